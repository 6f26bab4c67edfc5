//! The colour program of the two kernels on tensor cores. Their resampled values are centred on
//! zero, and a part of bytes or of f16 is rounded only when it is packed.

use half::f16;

use super::abi::pixels::{ColorProgram, PartLayout};
use crate::describe::Encoding;
use crate::plan::{Layout, NonLinear, Part, TransferCurve};

/// How far an integer result may be off before it is rounded, in codes. Under half a code, it goes
/// to the floor or the ceiling.
pub const WORST_CODES: f64 = 0.45;
/// How far a float from 0 to 1 may be off.
pub const WORST_FLOAT: f64 = 0.0014;

/// Whether a code of so many bits takes two f16, and counts in units of 256.
pub fn is_deep(depth: u32) -> bool {
    depth > 10
}

/// The code of mid-grey, which is also how far any code can be from it.
pub fn half_range(depth: u32) -> f64 {
    f64::from(1 << (depth - 1))
}

/// For a part with a non-linear stage: how far a resampled value may be off, as a share of all the codes.
/// That stage has no single gain that an error could be multiplied by.
pub fn non_linear_tolerance(part: &Part) -> Option<f64> {
    let transfer_gamut = part.color.non_linear?.steps.transfer_gamut;
    let depths = part.output.channels.iter().map(|channel| channel.depth);
    let depth = match part.output.encoding {
        Encoding::Integer => depths.fold(8, u32::max),
        _ => 8,
    };
    // A colour matrix and alpha together multiply an error by less than nine.
    let share_of_code = |depth: u32| WORST_CODES / 9.0 / f64::from(1 << depth);
    Some(match (transfer_gamut, part.alpha_channel()) {
        // The conversion is defined for any source within half a 10-bit code of the true one. In limited
        // range that is 0.43 codes of each channel, which move red, green and blue by 0.87 codes or
        // more. The short fit of PQ may use the 0.26 of those that an error of 0.3 leaves. It needs
        // more only where the light is too dim to change an 8-bit code.
        (Some(transfer_gamut), None)
            if transfer_gamut.is_coarse && transfer_gamut.source == TransferCurve::Pq =>
        {
            0.3 / 1024.0
        }
        (Some(_), None) if depth == 8 => 0.4 / 1024.0,
        (Some(_), None) => share_of_code(depth.min(12)),
        // Dither leaves a hundredth of the usual room.
        _ if part.color.is_dithered() => share_of_code(depth) / 100.0,
        _ => share_of_code(depth),
    })
}

/// Whether every sample is a byte, and every byte a sample.
fn has_bytes(output: &Layout) -> bool {
    output.encoding == Encoding::Integer
        && output.channels.iter().all(|channel| channel.depth == 8)
        && output.fills_its_pixels()
}

pub fn layout(part: &Part) -> PartLayout {
    let mut layout = PartLayout::from(part);
    layout.rounds_late = (has_bytes(&part.output) || part.output.encoding == Encoding::Half).into();
    layout.steps.shares_luma = shares_luma(part).into();
    layout
}

/// Centred chroma is zero for grey. So red, green and blue from YUV all start at the same multiple of luma.
fn shares_luma(part: &Part) -> bool {
    let channels = part.inputs.iter().flat_map(|input| &input.channels);
    let is_chroma = Vec::from_iter(channels.map(|channel| channel.is_chroma));
    let makes_rgb = |stage: NonLinear| stage.steps.transfer_gamut.is_some();
    is_chroma == [false, true, true] && part.color.non_linear.is_some_and(makes_rgb)
}

/// The part's colour program, for values that are centred on zero.
pub fn color(part: &Part) -> ColorProgram {
    let mut color = ColorProgram::from(&part.color);
    let (offsets, mixes) = match part.color.non_linear {
        Some(_) => (&mut color.non_linear.offset, &mut color.non_linear.mix),
        None => (&mut color.offset, &mut color.mix),
    };
    for (offset, mix) in offsets.iter_mut().zip(mixes) {
        let channels = part.inputs.iter().flat_map(|input| &input.channels);
        let mut at_centre = f64::from(*offset);
        for (channel, gain) in channels.zip(mix) {
            at_centre += f64::from(*gain) * half_range(channel.depth);
            if is_deep(channel.depth) {
                *gain *= 256.0;
            }
        }
        *offset = at_centre as f32;
    }
    if has_bytes(&part.output) {
        let others = [&mut color.offset, &mut color.dither];
        let units = color.mix.iter_mut().chain(others).flatten();
        units.for_each(|unit| *unit *= 255.0);
        color.fill = color.fill.map(|code| (code as f32).to_bits());
    }
    if part.output.encoding == Encoding::Half {
        color.fill = color
            .fill
            .map(|bits| f16::from_bits(bits as u16).to_f32().to_bits());
    }
    color
}
