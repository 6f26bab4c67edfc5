//! The units that the kernel counts in: see `kernels/codes.cuh` and `patch.cuh`.

use crate::describe::Encoding;
use crate::plan::{ColorStep, Layout, Part};

/// Whether a code of so many bits takes two f16, and counts in units of 256.
pub fn is_deep(depth: u32) -> bool {
    depth > 10
}

/// The code of mid-grey, which is also how far any code can be from it.
pub fn half_range(depth: u32) -> f64 {
    f64::from(1 << (depth - 1))
}

/// Whether every sample is a byte, and every byte a sample.
pub fn has_bytes(output: &Layout) -> bool {
    output.encoding == Encoding::Integer
        && output.channels.iter().all(|channel| channel.depth == 8)
        && output.fills_its_pixels()
}

/// The part's colour step, from resampled codes that are centred on zero. It makes bytes as codes.
pub fn color_step(part: &Part) -> ColorStep {
    let mut color = part.color.clone();
    for (offset, mix) in color.offset.iter_mut().zip(&mut color.mix) {
        let channels = part.inputs.iter().flat_map(|input| &input.channels);
        let mut at_centre = f64::from(*offset);
        for (channel, share) in channels.zip(mix) {
            at_centre += f64::from(*share) * half_range(channel.depth);
            if is_deep(channel.depth) {
                *share *= 256.0;
            }
        }
        *offset = at_centre as f32;
    }
    if has_bytes(&part.output) {
        let others = [&mut color.offset, &mut color.dither, &mut color.fill];
        let units = color.mix.iter_mut().chain(others).flatten();
        units.for_each(|unit| *unit *= 255.0);
    }
    color
}
