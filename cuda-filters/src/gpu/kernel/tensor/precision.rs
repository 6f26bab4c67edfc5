//! Whether f16 is exact enough for a part. It is judged from the real weights, for the worst picture.

use super::half_weights::HalfWeights;
use crate::describe::Encoding;
use crate::plan::Part;

/// The deepest codes that the kernel can turn into an exact f16.
const MAX_SOURCE_DEPTH: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// One f16 for each weight and each intermediate value.
    Single,
    /// The sum of two for each, at about twice the products.
    Split,
}

/// The errors of one channel's resampled value with single f16s, in its codes.
struct Errors {
    worst: f64,
    /// The mean error from rounding the intermediate, in a bright or dark picture.
    typical: f64,
    /// Whether the intermediate is the result. Rounding it twice would then send values that are
    /// near a tie the wrong way.
    is_rounded_twice: bool,
}

impl Errors {
    fn new([across, down]: &[HalfWeights; 2], depth: u32) -> Self {
        let half_range = f64::from(1 << (depth - 1));
        // An f16 has 11 significant bits. Overshoot reaches the next power of two.
        let rounding = if across.only_picks {
            0.0
        } else {
            half_range / 4096.0
        };
        let overshoot = if across.gain > 1.001 { 2.0 } else { 1.0 };
        let intermediate =
            across.error * half_range + across.drift * (1024.0 + half_range) + rounding * overshoot;
        Self {
            worst: down.gain * intermediate + down.error * across.gain * half_range,
            typical: rounding / 2.0,
            is_rounded_twice: down.only_picks && !across.only_picks,
        }
    }
}

/// What `part` needs, given the weights of each of its inputs, or `None` if it needs f32.
pub fn needed<'a>(
    part: &Part,
    weights: impl Iterator<Item = &'a [HalfWeights; 2]>,
) -> Option<Precision> {
    let inputs = part.inputs.iter().zip(weights);
    let depths = inputs.flat_map(|(input, weights)| {
        input
            .channels
            .iter()
            .map(move |channel| (weights, channel.depth))
    });
    let errors: Vec<Errors> = depths
        .map(|(weights, depth)| (depth <= MAX_SOURCE_DEPTH).then(|| Errors::new(weights, depth)))
        .collect::<Option<_>>()?;

    let color = &part.color;
    let is_rounded_twice =
        !errors.is_empty() && errors.iter().all(|errors| errors.is_rounded_twice);
    let mut needed = if is_rounded_twice {
        Precision::Split
    } else {
        Precision::Single
    };
    for o in 0..part.output.channels.len() {
        // A float may be 0.0015 off, a third of which its own rounding to f16 can take. That
        // leaves as much as an integer of this many codes has.
        let codes = if part.output.encoding == Encoding::Integer {
            color.scale[o]
        } else {
            420.0
        };
        let mixed = |error: fn(&Errors) -> f64| -> f64 {
            errors
                .iter()
                .zip(color.mix[o])
                .map(|(errors, share)| error(errors) * f64::from(share.abs() * codes))
                .sum()
        };
        // Dither uses up nearly all of the half code that a result may be off.
        let is_dithered = color.dither[o] != 0.0;
        // The tensor cores' sums are good to about a thousandth of an input code.
        if mixed(|_| 1.0) > if is_dithered { 4.0 } else { 17.0 } {
            return None;
        }
        if is_dithered
            || mixed(|errors| errors.worst) > 0.4
            || mixed(|errors| errors.typical) > 0.07
        {
            needed = Precision::Split;
        }
    }
    Some(needed)
}
