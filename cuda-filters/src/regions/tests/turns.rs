//! A turned source gives what its upright picture gives, in the same coordinates.

use crate::testing::{Case, Job};
use crate::{
    Backend, ChromaSiting, Converter, Fit, Flip, HostFrameRef, Op, PixelFormat as F, Plan, Region,
    RegionFilter, Resampler, Result, Slots, Turn,
};

#[test]
fn a_turned_source_equals_its_upright_picture() -> Result<()> {
    // A converter moves these chroma samples without resampling them, and they stay where they were.
    let stored = Job::new(F::NV12, 64, 50).visible(4, 2, 48, 36);
    let frame = Case::new(stored.in_siting(ChromaSiting::Center), 1).source();
    for (turn, resampler) in
        itertools::iproduct!(Turn::ALL, [Resampler::NEAREST, Resampler::BICUBIC])
    {
        let turned = frame.view().with_turn(Some(turn));
        let upright = Converter::new(&[], Backend::Cpu).convert(turned)?;
        let whole = Region::whole(0, turned.desc());
        assert_eq!(whole, Region::whole(0, upright.desc()));

        let regions = [
            whole,
            Region::new(0, [-5.25, 3.0, 20.5, 60.0]).with_flip(Flip::Vertical),
            Region::new(0, [7.0, 9.0, 31.0, 27.0]).with_turn(Some(Turn::Cclock)),
        ];
        let slots = Slots::new(F::RGBPF32, 12, 18).with_fit(Fit::Letterbox);
        let filter = RegionFilter::new(&slots.with_resampler(resampler))?;
        let made = |source: HostFrameRef<'_>| {
            let mut batch = vec![0_f32; regions.len() * 3 * 12 * 18];
            filter
                .run_on_cpu(&[source], &regions, &mut batch)
                .map(|()| batch)
        };
        for (direct, in_two_steps) in made(turned)?.into_iter().zip(made(upright.view())?) {
            assert!(
                (direct - in_two_steps).abs() < 1e-5,
                "{turn:?}, {resampler:?}"
            );
        }
    }
    Ok(())
}

/// A detector's boxes go from a plan's mapping straight into regions.
#[test]
fn a_plan_maps_back_to_the_coordinates_of_regions() -> Result<()> {
    let stored = Job::new(F::NV12, 64, 50).visible(4, 2, 48, 36).desc();
    for turn in [None].into_iter().chain(Turn::ALL.map(Some)) {
        let source = stored.with_turn(turn);
        let mapping = Plan::new(&source, &[Op::scale(16, 8)])?.mapping();
        let whole = Region::whole(0, &source);
        assert_eq!(
            mapping.box_to_source([0.0, 0.0, 16.0, 8.0]),
            whole.edges.map(f64::from)
        );
        let of_slot = Slots::new(F::NV12, 16, 8).mapping(&whole)?;
        assert_eq!(
            mapping.to_source([3.0, 1.0]),
            of_slot.to_source([3.0, 1.0]),
            "{turn:?}"
        );
    }
    Ok(())
}
