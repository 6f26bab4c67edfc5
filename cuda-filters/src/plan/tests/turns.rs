//! Sources that are not stored upright.

use crate::testing::{Case, Job};
use crate::{
    Backend, Chain, Converter, Error, FieldOrder, FrameDesc, Op, PixelFormat as F, Plan, Result,
    Size, Turn,
};

#[test]
fn a_source_is_set_upright_before_the_operations_and_in_their_pass() -> Result<()> {
    let stored = Job::new(F::NV12, 96, 64).visible(3, 2, 81, 60);
    for turn in Turn::ALL {
        let job = stored
            .scale(50, 36)
            .turn(turn)
            .turn_first()
            .output(F::RGB24);
        let case = Case::new(job, 1);
        let size = job.plan().output().size();
        let chain = format!("scale={}:{},format=rgb24", size.width, size.height);
        let converter = Converter::parse(&chain, Backend::Cpu)?;
        let frame = case.source();
        let source = frame.view().with_turn(Some(turn));

        let made = converter.convert(source)?;
        case.assert_made(made.as_bytes());
        assert_eq!(made.desc(), job.plan().output());
        assert_eq!(converter.plan(source.desc())?.pass_count(), 1);
    }
    Ok(())
}

#[test]
fn expressions_and_mappings_see_the_upright_picture() -> Result<()> {
    let stored = FrameDesc::new(F::GRAY, 96, 64)?;
    let chain: Chain = "crop=iw/2:ih/4:4:8,scale=iw/2:ih/2".parse()?;
    for turn in Turn::ALL {
        let source = stored.with_turn(Some(turn));
        let upright = stored.after(&[Op::Turn(turn)])?;
        assert_eq!(source.after(&[])?, upright);
        let plan = chain.plan(&source)?;
        assert_eq!(plan.output(), chain.plan(&upright)?.output());
        assert_eq!(
            plan.mapping().to_source([3.0, 5.0]),
            [10.0, 18.0],
            "{turn:?}"
        );
        assert!(!Plan::new(&source, &[])?.is_copy());
    }
    Ok(())
}

#[test]
fn fields_are_dealt_with_before_a_quarter_turn() -> Result<()> {
    let fields = FrameDesc::new(F::NV12, 96, 64)?.with_field_order(FieldOrder::TopFirst);
    let source = fields.with_turn(Some(Turn::Clock));
    let plan = |chain: &str| chain.parse::<Chain>()?.plan(&source);
    for chain in ["setfield=prog,scale=32:-2", "scale=32:-2,deinterlace"] {
        assert_eq!(plan(chain)?.output().size(), Size::new(32, 48), "{chain}");
    }
    assert!(matches!(plan("null"), Err(Error::InterlacedQuarterTurn)));
    Ok(())
}

#[test]
fn a_fixed_output_holds_when_the_turn_changes() -> Result<()> {
    let stored = FrameDesc::new(F::NV12, 96, 64)?;
    let first = stored.with_turn(Some(Turn::Clock));
    let output = *Plan::new(&first, &[])?.output();
    let chain = Chain::default().with_fixed_output(&first, &output)?;
    for source in [first, stored, stored.with_turn(Some(Turn::Cclock))] {
        assert_eq!(chain.plan(&source)?.output().size(), Size::new(64, 96));
    }
    Ok(())
}
