//! Where f16 is exact enough for a part. It is judged from the real weights, for the worst picture.

use super::half_weights::HalfWeights;
use crate::describe::Encoding;
use crate::gpu::kernel::centred::{
    WORST_CODES, WORST_FLOAT, half_range, is_deep, non_linear_tolerance,
};
use crate::plan::Part;

/// How far a result may be off on average, in codes. That is also the share of samples that go to
/// the farther code.
const TYPICAL_CODES: f64 = 0.07;
/// Dither uses up nearly all of the half code that a result may be off.
const WORST_DITHERED_CODES: f64 = 0.005;
/// How much of a float's error its own rounding to f16 can take.
const HALF_ROUNDING: f64 = 0.0005;

/// How many f16s stand for each number: one, or two whose sum is nearly exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    pub across: u32,
    pub down: u32,
    /// For the values between the two products.
    pub between: u32,
    /// Whether codes are centred on zero before the first product.
    pub is_centred: bool,
}

impl Precision {
    /// The pieces across, down and between the products.
    const CHEAPEST_FIRST: [[u32; 3]; 5] = [[1, 1, 1], [1, 2, 1], [2, 1, 1], [2, 2, 1], [2, 2, 2]];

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
        if let Some(tolerance) = non_linear_tolerance(part) {
            return Self::within(tolerance, &channels);
        }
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
        let is_dithered = part.color.is_dithered();
        let (worst, typical) = match part.output.encoding {
            Encoding::Integer if is_dithered => (WORST_DITHERED_CODES, TYPICAL_CODES),
            Encoding::Integer => (WORST_CODES, TYPICAL_CODES),
            Encoding::Half => (WORST_FLOAT - HALF_ROUNDING, f64::INFINITY),
            Encoding::Float | Encoding::BFloat => (WORST_FLOAT, f64::INFINITY),
        };
        // A sum of codes that are not centred is good to about a thousandth of a code. The limits
        // leave room for that, unless the colour program multiplies it by much.
        let is_centred = channels.iter().any(|&(_, depth)| is_deep(depth))
            || mixed(&|_, _| 1.0) > if is_dithered { 4.0 } else { 17.0 };
        let cut_off = if is_centred { mixed(&cut_off) } else { 0.0 };
        let will_do = |precision: &Self| {
            let most = mixed(&|weights, depth| precision.worst_error(weights, depth));
            let rounding = mixed(&|[across, _], depth| precision.rounding(across, depth));
            most + 3.0 * cut_off <= worst && rounding / 2.0 + cut_off <= typical
        };
        // If rows are only picked, the first product gives the final value. Rounding that to f16 and then to
        // a code would turn 100.48 into 100.5, and then perhaps into 101.
        let is_rounded_twice = channels
            .iter()
            .all(|&([across, down], depth)| down.only_picks() && !fits_one_piece(across, depth));
        // The same happens where rows are alike, since summing down then changes nothing. With 9
        // bits or more in the output, an f16 can put over a fifth of the values on such ties.
        let has_fine_codes = part.output.encoding == Encoding::Integer
            && part.output.channels.iter().any(|channel| channel.depth > 8);
        let makes_ties = has_fine_codes
            && channels
                .iter()
                .any(|&([across, _], depth)| !fits_one_piece(across, depth));
        let least_between = if is_dithered || is_rounded_twice || makes_ties {
            2
        } else {
            1
        };
        Self::cheapest_first(is_centred)
            .filter(|precision| precision.between >= least_between)
            .find(will_do)
    }

    /// The cheapest that keeps each channel's error under `tolerance`, a share of all its codes.
    fn within(tolerance: f64, channels: &[(&[HalfWeights; 2], u32)]) -> Option<Self> {
        // Codes that are not centred add a thousandth of a code, which only a loose limit can take.
        let is_centred = channels.iter().any(|&(_, depth)| is_deep(depth)) || tolerance < 1e-4;
        Self::cheapest_first(is_centred).find(|precision| {
            channels.iter().all(|&(weights, depth)| {
                let most = precision.worst_error(weights, depth) + 3.0 * cut_off(weights, depth);
                most <= tolerance * 2.0 * half_range(depth)
            })
        })
    }

    fn cheapest_first(is_centred: bool) -> impl Iterator<Item = Self> {
        let pieces = Self::CHEAPEST_FIRST.into_iter();
        pieces.map(move |[across, down, between]| Self {
            across,
            down,
            between,
            is_centred,
        })
    }

    /// The most that a value between the products is rounded by, in source codes. An f16 has 11 bits.
    fn rounding(self, across: &HalfWeights, depth: u32) -> f64 {
        if fits_one_piece(across, depth) || self.between == 2 {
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
        let between = if_single(
            self.across,
            across.error * half_range + across.drift * (1024.0 + half_range),
        ) + self.rounding(across, depth) * overshoot;
        down.gain * between + if_single(self.down, down.error * across.gain * half_range)
    }
}

/// Whether one f16 holds the first product exactly.
fn fits_one_piece(across: &HalfWeights, depth: u32) -> bool {
    across.only_picks() && !is_deep(depth)
}

/// About what the tensor cores cut off a sum of centred codes, in source codes, where the picture is
/// black or white. Each term loses what lies 24 bits below the largest, and at worst it is three
/// times this.
fn cut_off([across, down]: &[HalfWeights; 2], depth: u32) -> f64 {
    let terms = 0.8 * (across.taps + down.taps) as f64 + 8.0;
    terms * half_range(depth) / f64::from(1 << 25)
}
