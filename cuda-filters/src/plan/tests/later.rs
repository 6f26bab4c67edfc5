//! Outputs that are settled before the frames come, and stay as they are.

use super::frame;
use crate::{
    Chain, ColorTags, FrameDesc, Matrix, Op, PixelFormat, Primaries, Range, Ratio, Rect, Transfer,
};

fn chain(text: &str) -> Chain {
    text.parse().unwrap()
}

#[test]
fn an_output_that_the_chain_gives_anyway_adds_no_operation() {
    let source = frame(PixelFormat::NV12);
    let own = chain("scale=32:-2,transpose");
    let output = *own.plan(&source).unwrap().output();
    let fixed = own.clone().with_fixed_output(&source, &output).unwrap();
    assert_eq!(fixed.ops(&source).unwrap(), own.ops(&source).unwrap());
}

#[test]
fn a_crop_that_the_output_did_not_expect_is_stretched_wherever_it_moves() {
    let square_at = |x| frame(PixelFormat::NV12).with_crop(Rect::new(x, 0, 48, 48));
    let output = FrameDesc::new(PixelFormat::NV12, 32, 24).unwrap();
    let fixed = chain("scale=-2:24").with_fixed_output(&square_at(0).unwrap(), &output);
    for x in [0, 6] {
        let plan = fixed
            .as_ref()
            .unwrap()
            .plan(&square_at(x).unwrap())
            .unwrap();
        assert_eq!(plan.output().size(), output.size());
        assert_eq!(plan.output().sample_aspect(), Ratio::new(3, 4));
        assert_eq!(plan.pass_count(), 1);
        assert!(!plan.ops().iter().any(|op| matches!(op, Op::Pad(_))));
    }
}

#[test]
fn colours_are_known_without_a_size() {
    let untagged = ColorTags::default();
    for (text, format, tags) in [
        (
            "crop=4000:3000,pad=5000:4000",
            PixelFormat::P010LE,
            untagged,
        ),
        ("format=nv12|p010le", PixelFormat::P010LE, untagged),
        (
            "scale=9:9:format=yuvj420p:out_color_matrix=bt709",
            PixelFormat::YUV420P,
            untagged.with_range(Range::Full).with_matrix(Matrix::Bt709),
        ),
    ] {
        let colors = chain(text).colors(PixelFormat::P010LE, untagged).unwrap();
        assert_eq!(colors, (format, tags), "{text}");
    }
}

#[test]
fn later_hdr_is_tone_mapped_to_what_an_untagged_output_is_taken_for() {
    let hdr =
        frame(PixelFormat::P010LE).with_tags(ColorTags::default().with_transfer(Transfer::PQ));
    for (format, transfer) in [
        (PixelFormat::NV12, Transfer::BT709),
        (PixelFormat::RGB24, Transfer::SRGB),
    ] {
        let first = frame(format);
        let fixed = chain("null").with_fixed_output(&first, &first).unwrap();
        let made = fixed.plan(&hdr).unwrap().output().tags();
        assert_eq!(
            (made.transfer, made.primaries),
            (Some(transfer), Some(Primaries::BT709))
        );
    }
}
