//! Bad jobs give errors that name the value and the limit.

use super::{crop, frame};
use crate::{
    FieldOrder, FrameDesc, Interpolation, Op, Pad, PixelFormat as F, Plan, Resampler, Sizing,
    Standardize, Turn,
};

#[track_caller]
fn assert_refused(source: FrameDesc, ops: &[Op], words: &str) {
    let message = Plan::new(&source, ops).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn geometry_outside_the_limits_is_refused() {
    let pad = Pad::new(80, 80);
    for (op, words) in [
        (
            crop(60, 0, 8, 8),
            "crop 8x8 at (60, 0) from a 64x48 picture",
        ),
        (crop(0, 0, 0, 8), "crop 0x8"),
        (crop(u32::MAX, 0, 2, 2), "at (4294967295, 0)"),
        (
            Op::scale(32769, 8),
            "a width of 32769 is outside the limits of 1 to 32768",
        ),
        (Op::scale(8, 0), "a height of 0"),
        (
            Op::scale(32768, 32768),
            "takes 3221225472 bytes, over the limit of 2147483648",
        ),
        (Op::Pad(Pad::new(60, 80)), "cannot pad to 60x80"),
        (Op::Pad(pad.at(u32::MAX, 0)), "does not fit"),
        (
            Op::Pad(pad.at(1, 2)),
            "at (1, 2), which is off its chroma grid",
        ),
    ] {
        assert_refused(frame(F::P010LE), &[op], words);
    }
}

#[test]
fn curves_outside_their_range_are_refused() {
    for (curve, words) in [
        (
            Interpolation::Bicubic { c: 1.5 },
            "is 1.5, but must be from 0 to 1",
        ),
        (Interpolation::Bicubic { c: f64::NAN }, "is NaN"),
        (
            Interpolation::Lanczos { radius: 0.0 },
            "is 0, but must be from 1 to 10",
        ),
    ] {
        let op = Op::Scale(Sizing::exact(8, 8), Resampler::new(curve));
        assert_refused(frame(F::NV12), &[op], words);
    }
}

#[test]
fn standardizing_needs_floats_and_finite_statistics() {
    let by = |mean, std| {
        [Op::Standardize(Standardize {
            mean: [mean; 3],
            std: [std; 3],
        })]
    };
    assert_refused(
        frame(F::RGB24),
        &by(0.5, 0.5),
        "rgbpf32 or rgbpf16, not rgb24",
    );
    assert_refused(frame(F::RGBPF32), &by(0.5, 0.0), "std is 0");
    assert_refused(frame(F::RGBPF32), &by(f64::INFINITY, 1.0), "mean is inf");
}

#[test]
fn a_pad_of_zeros_must_be_in_the_last_pass() {
    let pad = Op::Pad(Pad::new(64, 64).with_zeros());
    let scale = Op::scale(32, 32);
    let to_floats = Op::format(F::RGBPF32);
    let standardize = Op::Standardize(Standardize::IMAGENET);
    for ops in [
        &[pad, scale, to_floats][..],
        &[pad, scale, to_floats, standardize],
    ] {
        assert_refused(frame(F::NV12), ops, "put it after the scales");
    }
    assert!(Plan::new(&frame(F::NV12), &[scale, to_floats, standardize, pad]).is_ok());
}

#[test]
fn interlaced_video_needs_its_fields() {
    let source = frame(F::NV12).with_field_order(FieldOrder::TopFirst);
    assert_refused(source, &[Op::Turn(Turn::Cclock)], "deinterlace it first");
    assert_refused(source, &[crop(0, 0, 8, 2)], "but is 2 high");
}
