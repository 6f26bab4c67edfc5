//! Where f16 is exact enough for a part. It is judged from the real weights, for the worst picture.

use super::half_weights::HalfWeights;
use crate::describe::Encoding;
use crate::plan::Part;

/// The deepest codes that the kernel can turn into an exact f16.
const MAX_SOURCE_DEPTH: u32 = 10;

/// How far a result may be off before it is rounded, in codes: under half, so that it goes to the
/// floor or the ceiling.
const WORST_CODES: f64 = 0.45;
/// The same on average, which is also the share of samples that go to the farther code.
const TYPICAL_CODES: f64 = 0.07;
/// How far a float may be off, and how much of that its own rounding to f16 can take.
const WORST_FLOAT: f64 = 0.0014;
const HALF_ROUNDING: f64 = 0.0005;

/// How many f16s stand for each number: one, or two whose sum is nearly exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    pub across: u32,
    pub down: u32,
    /// For the values between the two products.
    pub ring: u32,
}

impl Precision {
    const CHEAPEST_FIRST: [Self; 5] = [
        Self::of(1, 1, 1),
        Self::of(1, 2, 1),
        Self::of(2, 1, 1),
        Self::of(2, 2, 1),
        Self::EXACT,
    ];
    const EXACT: Self = Self::of(2, 2, 2);

    const fn of(across: u32, down: u32, ring: u32) -> Self {
        Self { across, down, ring }
    }

    /// The cheapest that will do for `part`, given the weights of each of its inputs, or `None` if
    /// it needs f32.
    pub fn needed(part: &Part, weights: &[[HalfWeights; 2]]) -> Option<Self> {
        let inputs = part.inputs.iter().zip(weights);
        let channels = Vec::from_iter(inputs.flat_map(|(input, weights)| {
            input
                .channels
                .iter()
                .map(move |channel| (weights, channel.depth))
        }));
        // The most of an input's error that reaches any output channel, from 0 to 1 or in codes.
        let mixed = |error: &dyn Fn(&[HalfWeights; 2], u32) -> f64| {
            let is_integer = part.output.encoding == Encoding::Integer;
            let outputs = part
                .color
                .mix
                .iter()
                .zip(part.color.scale)
                .map(|(mix, codes)| {
                    let shares = channels.iter().zip(mix).map(|(&(weights, depth), share)| {
                        error(weights, depth) * f64::from(share.abs())
                    });
                    shares.sum::<f64>() * if is_integer { codes.into() } else { 1.0 }
                });
            outputs.fold(0.0, f64::max)
        };
        let (worst, typical) = match part.output.encoding {
            Encoding::Integer => (WORST_CODES, TYPICAL_CODES),
            Encoding::Half => (WORST_FLOAT - HALF_ROUNDING, f64::INFINITY),
            Encoding::Float => (WORST_FLOAT, f64::INFINITY),
        };
        // Dither uses up nearly all of the half code that a result may be off.
        let is_dithered = part.color.dither[0] != 0.0;
        // The tensor cores' sums are good to about a thousandth of an input code.
        if channels.iter().any(|&(_, depth)| depth > MAX_SOURCE_DEPTH)
            || mixed(&|_, _| 1.0) > if is_dithered { 4.0 } else { 17.0 }
        {
            return None;
        }
        // Where the ring holds the result, rounding it twice would send near ties the wrong way.
        let is_rounded_twice = weights
            .iter()
            .all(|[across, down]| down.only_picks && !across.only_picks);
        let will_do = |precision: &Self| {
            mixed(&|weights, depth| precision.worst_error(weights, depth)) <= worst
                && mixed(&|[across, _], depth| precision.rounding(across, depth) / 2.0) <= typical
        };
        let cheapest = Self::CHEAPEST_FIRST.into_iter().find(will_do);
        Some(
            cheapest
                .filter(|_| !is_dithered && !is_rounded_twice)
                .unwrap_or(Self::EXACT),
        )
    }

    /// The most that a value in the ring is rounded by, in source codes. An f16 has 11 bits.
    fn rounding(self, across: &HalfWeights, depth: u32) -> f64 {
        if across.only_picks || self.ring == 2 {
            0.0
        } else {
            half_range(depth) / 4096.0
        }
    }

    /// The most that a resampled value is off, in source codes.
    fn worst_error(self, [across, down]: &[HalfWeights; 2], depth: u32) -> f64 {
        let half_range = half_range(depth);
        let if_single = |pieces: u32, error: f64| if pieces == 1 { error } else { 0.0 };
        // Overshoot reaches the next power of two.
        let overshoot = if across.gain > 1.001 { 2.0 } else { 1.0 };
        let in_ring = if_single(
            self.across,
            across.error * half_range + across.drift * (1024.0 + half_range),
        ) + self.rounding(across, depth) * overshoot;
        down.gain * in_ring + if_single(self.down, down.error * across.gain * half_range)
    }
}

fn half_range(depth: u32) -> f64 {
    f64::from(1 << (depth - 1))
}
