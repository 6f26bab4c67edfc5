//! Gives anamorphic video square samples, for an output whose readers take them to be square.

use anyhow::{Result, bail};
use cuda_filters::{Chain, Fitting, FrameDesc, Op, Ratio, Resampler, Side, Size, Sizing};

/// Samples that are within this share of square look square.
const NEARLY_SQUARE: f64 = 0.01;

pub fn is_anamorphic(desc: &FrameDesc) -> bool {
    let aspect = desc.sample_aspect().map_or(1.0, Ratio::value);
    (aspect - 1.0).abs() > NEARLY_SQUARE
}

/// The operations of a `chain` on `source`, changed so that they end in square samples. A chain whose
/// scale gives both sides is left as it is.
///
/// A scale that keeps the proportions keeps those that are shown. With no scale, one is added at the
/// end, which keeps the height.
pub fn square_ops(chain: &Chain, source: &FrameDesc) -> Result<Vec<Op>> {
    let mut ops = chain.ops(source)?;
    let pictures = pictures(source, &ops)?;
    if !is_anamorphic(source) || !is_anamorphic(&pictures[ops.len()]) {
        return Ok(ops);
    }
    let to_square = Sizing::new(Side::Proportional(1), Side::Same, Fitting::Stretch);
    let to_square = Op::Scale(to_square.square_samples(), Resampler::default());
    // What the chain would do if the source had been made square before it.
    let square_source = to_square.describe(source)?;
    let square_ops = chain.ops(&square_source).ok();

    let mut first_scale = None;
    for (index, (&op, picture)) in ops.iter().zip(&pictures).enumerate() {
        let Op::Scale(sizing, resampler) = op else {
            continue;
        };
        let size = pictures[index + 1].size();
        if Op::Scale(sizing.square_samples(), resampler)
            .describe(picture)?
            .size()
            != size
        {
            first_scale.get_or_insert((index, sizing, resampler));
        } else if size != picture.size()
            || square_ops.as_ref().and_then(|ops| ops.get(index)) == Some(&op)
        {
            // The scale names both sides: it changes the size, or is the same for a square source.
            return Ok(ops);
        }
    }
    let Some((index, sizing, resampler)) = first_scale else {
        ops.push(to_square);
        return Ok(ops);
    };
    // A chain works out each filter's numbers from the size before it, so those after a changed
    // scale must be worked out again.
    let has_sizes = |ops: &[Op]| ops.iter().any(has_size);
    if !has_sizes(&ops[index + 1..]) {
        ops[index] = Op::Scale(sizing.square_samples(), resampler);
        return Ok(ops);
    }
    if has_sizes(&ops[..index]) {
        bail!("the video is anamorphic: give the chain's scale reset_sar=1, or else both sides");
    }
    ops = chain.ops(&square_source)?;
    let Size { width, height } = self::pictures(&square_source, &ops)?[index + 1].size();
    ops[index] = Op::Scale(Sizing::exact(width, height).square_samples(), resampler);
    Ok(ops)
}

/// Whether an operation's numbers may depend on the size and shape of what it is given.
fn has_size(op: &Op) -> bool {
    matches!(
        op,
        Op::Crop(_)
            | Op::CropCenter(_)
            | Op::CropCenterRounded(..)
            | Op::Pad(_)
            | Op::Scale(..)
            | Op::AssumeSampleAspect(_)
    )
}

/// What each operation is given, and then what the last one makes.
fn pictures(source: &FrameDesc, ops: &[Op]) -> Result<Vec<FrameDesc>> {
    let mut picture = Op::Assume(Default::default()).describe(source)?;
    let mut pictures = vec![picture];
    for op in ops {
        picture = op.describe(&picture)?;
        pictures.push(picture);
    }
    Ok(pictures)
}
