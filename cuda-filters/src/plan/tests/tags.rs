//! The tags that come out, those that are assumed, and warnings.

use super::{crop, frame, plan};
use crate::{
    Assumption, ChromaSiting, ColorTags, Convert, FieldOrder, FrameDesc, Matrix, Op, Pad,
    PixelFormat as F, Plan, Primaries, Range, Ratio, Rect, Resampler, Sizing, Transfer, Turn,
    Warning,
};

fn hdr() -> ColorTags {
    let tags = ColorTags::default()
        .with_range(Range::Full)
        .with_matrix(Matrix::Bt2020);
    let tags = tags
        .with_siting(ChromaSiting::TopLeft)
        .with_primaries(Primaries::BT2020);
    tags.with_transfer(Transfer::PQ)
}

#[test]
fn tags_stay_within_a_family() {
    let ops = [
        Op::scale(20, 20),
        Op::Turn(Turn::Clock),
        Op::format(F::YUV420P12LE),
        Op::scale(8, 8),
    ];
    let plan = plan(frame(F::P010LE).with_tags(hdr()), &ops);
    assert_eq!(plan.output().tags(), hdr());
    assert_eq!(plan.assumptions(), []);
}

#[test]
fn another_family_takes_its_usual_range_and_keeps_the_light() {
    let source = frame(F::P010LE).with_tags(hdr().with_range(Range::Limited));
    for format in [F::RGB48LE, F::GRAY16LE] {
        let expected = ColorTags {
            matrix: None,
            siting: None,
            ..hdr()
        };
        assert_eq!(
            plan(source, &[Op::format(format)]).output().tags(),
            expected
        );
    }
}

#[test]
fn a_default_matrix_goes_by_the_source_for_yuv_and_by_the_final_size_otherwise() {
    let ops = [
        Op::format(F::NV12),
        Op::scale(100, 100),
        Op::scale(1280, 720),
    ];
    let matrix = |format| plan(frame(format), &ops).output().tags().matrix;
    assert_eq!(matrix(F::NV12), Some(Matrix::Bt601));
    assert_eq!(matrix(F::RGB24), Some(Matrix::Bt709));
}

#[test]
fn a_default_matrix_goes_by_the_stored_size_whatever_the_crop() {
    let hd = FrameDesc::new(F::NV12, 1920, 1088).unwrap();
    let pal = FrameDesc::new(F::NV12, 720, 576).unwrap();
    let zoomed = |desc: FrameDesc| desc.with_crop(Rect::new(0, 0, 640, 360)).unwrap();
    for (source, matrix) in [
        (hd, Matrix::Bt709),
        (zoomed(hd), Matrix::Bt709),
        (pal, Matrix::Bt601),
        (zoomed(pal), Matrix::Bt601),
    ] {
        let to_rgb = plan(source, &[Op::format(F::RGB24)]);
        assert!(to_rgb.assumptions().contains(&Assumption::Matrix(matrix)));
        assert_eq!(plan(source, &[]).output().tags().matrix, Some(matrix));
    }
}

#[test]
fn only_missing_tags_that_matter_are_assumed() {
    let limited = Assumption::Range(Range::Limited);
    let sd = Assumption::Matrix(Matrix::Bt601);
    let left = Assumption::Siting(ChromaSiting::Left);
    assert_eq!(plan(frame(F::NV12), &[]).assumptions(), [limited, sd, left]);
    assert_eq!(plan(frame(F::YUV444P), &[]).assumptions(), [limited, sd]);
    assert_eq!(
        plan(frame(F::BGRA), &[]).assumptions(),
        [Assumption::Range(Range::Full)]
    );
    assert_eq!(plan(frame(F::NV12), &[Op::Assume(hdr())]).assumptions(), []);
}

#[test]
fn assumed_tags_overrule_the_sources_and_conversions_overrule_both() {
    let ops = [
        Op::Assume(ColorTags::default().with_matrix(Matrix::Bt709)),
        Op::Convert(Convert::default().with_range(Range::Limited)),
    ];
    let tags = plan(frame(F::NV12).with_tags(hdr()), &ops).output().tags();
    assert_eq!(
        tags,
        hdr().with_matrix(Matrix::Bt709).with_range(Range::Limited)
    );
}

#[test]
fn hdr_reduced_to_eight_bits_warns() {
    let warnings = |source, transfer, output| {
        let source = frame(source).with_tags(hdr().with_transfer(transfer));
        plan(source, &[Op::format(output)]).warnings()
    };
    assert_eq!(
        warnings(F::P010LE, Transfer::PQ, F::NV12),
        [Warning::NoToneMapping]
    );
    assert_eq!(
        warnings(F::P010LE, Transfer::HLG, F::RGB24),
        [Warning::NoToneMapping]
    );
    assert_eq!(warnings(F::P010LE, Transfer::BT709, F::NV12), []);
    assert_eq!(warnings(F::P016LE, Transfer::PQ, F::P010LE), []);
    assert_eq!(warnings(F::NV12, Transfer::HLG, F::YUV420P), []);
}

#[test]
fn fields_change_places_when_rows_move_by_an_odd_number() {
    let source = frame(F::YUV422P).with_field_order(FieldOrder::TopFirst);
    let order = |source: FrameDesc, op| plan(source, &[op]).output().field_order();
    for op in [
        crop(0, 1, 8, 8),
        Op::Turn(Turn::Vflip),
        Op::Pad(Pad::new(64, 60).at(0, 3)),
    ] {
        assert_eq!(order(source, op), FieldOrder::BottomFirst, "{op:?}");
    }
    for op in [crop(0, 2, 8, 8), Op::Turn(Turn::Hflip), Op::scale(9, 9)] {
        assert_eq!(order(source, op), FieldOrder::TopFirst, "{op:?}");
    }
    let from_row_one = source.with_crop(Rect::new(0, 1, 64, 40)).unwrap();
    assert_eq!(
        order(from_row_one, Op::scale(9, 9)),
        FieldOrder::BottomFirst
    );
}

#[test]
fn an_unknown_sample_aspect_stays_unknown_unless_it_is_reset() {
    let aspect = |op| plan(frame(F::NV12), &[op]).output().sample_aspect();
    assert_eq!(aspect(Op::scale(10, 40)), None);
    let reset = Op::Scale(Sizing::exact(10, 40).square_samples(), Resampler::BICUBIC);
    assert_eq!(aspect(reset), Some(Ratio::ONE));
}

#[test]
fn a_conversion_of_light_fills_in_its_tags_and_drops_the_peak() {
    let tags = ColorTags::default()
        .with_transfer(Transfer::PQ)
        .with_peak_nits(4000);
    let source = FrameDesc::new(F::P010LE, 64, 48).unwrap().with_tags(tags);
    let converted = |convert| Plan::new(&source, &[Op::Convert(convert)]).unwrap();

    let narrower = converted(Convert::default().with_primaries(Primaries::DISPLAY_P3));
    assert!(
        narrower
            .assumptions()
            .contains(&Assumption::Primaries(Primaries::BT2020))
    );
    let kept = narrower.output().tags();
    assert_eq!(
        (kept.transfer, kept.peak_nits),
        (Some(Transfer::PQ), Some(4000))
    );

    let dimmer = converted(Convert::default().with_transfer(Transfer::SRGB));
    let kept = dimmer.output().tags();
    assert_eq!(
        (kept.primaries, kept.peak_nits),
        (Some(Primaries::BT2020), None)
    );
    assert!(
        dimmer.to_string().contains("a peak of 4000 nits"),
        "{dimmer}"
    );
    let overruled = converted(Convert::default().with_srgb().with_peak_nits(600));
    assert!(
        overruled.to_string().contains("a peak of 600 nits"),
        "{overruled}"
    );
}

#[test]
fn an_untagged_transfer_goes_by_the_source_in_every_pass() {
    let to_linear = Op::Convert(Convert::default().with_transfer(Transfer::LINEAR));
    let ops = [
        Op::format(F::RGB24),
        Op::scale(8, 8),
        Op::scale(4, 4),
        to_linear,
    ];
    let plan = Plan::new(&FrameDesc::new(F::NV12, 16, 16).unwrap(), &ops).unwrap();
    assert_eq!(
        plan.passes()[1].source.tags().transfer,
        Some(Transfer::BT709)
    );
}
