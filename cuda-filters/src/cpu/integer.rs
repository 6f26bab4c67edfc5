//! Sums of rows of bytes with integer weights, which is faster than in `f32`.

use std::ops::Range;

use super::rows::Rows;
use super::taps::Taps;
use super::tile::{SEGMENT, Segment};
use super::vectors::Vectors;
use crate::describe::Encoding;
use crate::plan::Part;

/// The most that rounded weights may change a sum, in 8-bit codes. Later steps enlarge that to at most
/// about 1/8 of a code. An 8-bit output allows 1/2, and a 16-bit float 0.38.
const WORST_CODES: f32 = 1.0 / 64.0;

/// The most that weights are multiplied by. Sums then fit an `i32` while the positive weights total under 4.
const LARGEST_FACTOR: f32 = (1 << 21) as f32;

/// Whether the part's output is coarse enough for such sums.
pub(super) fn suits(part: &Part) -> bool {
    let is_fine = match part.output.encoding {
        Encoding::Integer => part.output.channels[0].depth > 8,
        Encoding::Float => true,
        Encoding::Half | Encoding::BFloat => false,
    };
    !is_fine && !part.color.is_dithered() && part.color.non_linear.is_none()
}

/// An axis's weights, each output's multiplied by a power of two of its own and rounded.
pub(super) struct IntegerTaps {
    /// `None` for an output that is left to `f32`.
    entries: Vec<Option<Entry>>,
    /// An odd number of taps ends in a zero.
    pairs: Vec<[i16; 2]>,
}

struct Entry {
    first: usize,
    last: usize,
    pairs: Range<usize>,
    /// What takes a sum back to codes.
    scale: f32,
}

impl IntegerTaps {
    pub fn new(taps: &Taps) -> Self {
        let mut pairs = Vec::new();
        let mut rounded = Vec::new();
        let entry = |i| {
            let (first, weights) = taps.of(i);
            let factor = round(weights, &mut rounded).filter(|_| weights.len() > 1)?;
            rounded.push(0);
            let start = pairs.len();
            pairs.extend(rounded.as_chunks().0);
            Some(Entry {
                first,
                last: first + weights.len() - 1,
                pairs: start..pairs.len(),
                scale: factor.recip(),
            })
        };
        let entries = (0..taps.count()).map(entry).collect();
        Self { entries, pairs }
    }

    /// Sums a segment of bytes from `column` on, for output row `y`. Returns false, and does nothing,
    /// if that row is left to `f32` or the segment would overrun the plane.
    #[inline(always)]
    pub fn sum_rows(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        column: usize,
        y: usize,
        segment: &mut Segment,
    ) -> bool {
        let Some(entry) = &self.entries[y] else {
            return false;
        };
        let pitch = source.pitch_bytes;
        let wanted = entry.first * pitch + column..entry.last * pitch + column + SEGMENT;
        let Some(bytes) = source.bytes.get(wanted) else {
            return false;
        };
        let rows = Rows::new(bytes, pitch);
        let sums = vectors.sum_byte_rows(rows, &self.pairs[entry.pairs.clone()]);
        for i in 0..SEGMENT {
            segment[i] = sums[i] as f32 * entry.scale;
        }
        true
    }
}

/// Fills `rounded` with `weights` times the factor that it returns. `None` if that is too coarse.
fn round(weights: &[f32], rounded: &mut Vec<i16>) -> Option<f32> {
    let largest = weights
        .iter()
        .fold(0.0_f32, |most, own| most.max(own.abs()));
    let mut factor = LARGEST_FACTOR;
    while largest * factor >= f32::from(i16::MAX - 1) {
        factor /= 2.0;
    }
    // Each weight passes its error on to the next. So they keep their sum, and flat stays flat.
    let mut carried = 0.0;
    let mut errors = 0.0;
    rounded.clear();
    rounded.extend(weights.iter().map(|weight| {
        let exact = weight * factor;
        let whole = (exact + carried + 0.5_f32.copysign(exact + carried)) as i16;
        let error = exact - f32::from(whole);
        (carried, errors) = (carried + error, errors + error.abs());
        whole
    }));
    // The errors sum to zero, so subtracting 128 from every sample would leave the sum's error as it
    // is. Each weight's error therefore counts at most 128 times.
    (errors * 128.0 <= WORST_CODES * factor).then_some(factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_weights_keep_their_sum() {
        let mut rounded = Vec::new();
        assert_eq!(round(&[1.0 / 3.0; 3], &mut rounded), Some(65536.0));
        assert_eq!(rounded, [21845, 21846, 21845]);
        let bicubic = [-3, -9, 29, 111, 111, 29, -9, -3_i16];
        let factor = round(&bicubic.map(|own| f32::from(own) / 256.0), &mut rounded);
        assert_eq!(factor, Some(65536.0));
        assert_eq!(rounded, bicubic.map(|own| own * 256));
    }

    #[test]
    fn a_very_long_sum_is_left_to_floats() {
        assert_eq!(round(&[1.0 / 30_000.0; 30_000], &mut Vec::new()), None);
    }
}
