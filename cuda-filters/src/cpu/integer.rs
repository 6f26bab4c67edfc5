//! Sums of rows of bytes with integer weights, which is faster than in `f32`.
//!
//! Rows are summed two at a time. A pair that many output rows weigh is widened only once for them.

use std::ops::Range;

use bytemuck::Zeroable;

use super::rows::Rows;
use super::taps::Taps;
use super::tile::{RowPair, SEGMENT, Segment};
use super::vectors::Vectors;
use crate::describe::Encoding;
use crate::plan::Part;

/// The most that rounded weights may change a sum, in 8-bit codes. Later steps enlarge that to at most
/// about 1/8 of a code. An 8-bit output allows 1/2, and a 16-bit float 0.38.
const WORST_CODES: f32 = 1.0 / 64.0;

/// The most that weights are multiplied by. Sums then fit an `i32` while the positive weights total under 4.
const LARGEST_FACTOR: f32 = (1 << 21) as f32;

/// How many output rows must weigh the average pair, for storing it to be faster than widening it for each.
const USES_TO_STORE: usize = 3;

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
    /// A row of a pair that is no tap has a weight of zero.
    weights: Vec<[i16; 2]>,
    /// Source row `y` is in pair `(y + shift) / 2`.
    shift: usize,
    /// Whether pairs are weighed often enough to be worth storing.
    stores_pairs: bool,
}

struct Entry {
    first_pair: usize,
    weights: Range<usize>,
    /// What takes a sum back to codes.
    scale: f32,
}

/// A segment of some pairs of source rows.
#[derive(Default)]
pub(super) struct RowPairs {
    first: usize,
    pairs: Vec<RowPair>,
}

impl RowPairs {
    pub fn bytes(&self) -> usize {
        self.pairs.capacity() * size_of::<RowPair>()
    }
}

impl IntegerTaps {
    pub fn new(taps: &Taps) -> Self {
        // At a whole ratio all taps may start on odd rows, and then so do the pairs.
        let middle = taps.of_each(0..taps.count()).nth(taps.count() / 2);
        let shift = middle.map_or(0, |(first, _)| first % 2);
        let mut paired = Vec::new();
        let mut rounded = Vec::new();
        let entry = |i| {
            let (first, weights) = taps.of(i);
            let factor = round(weights, &mut rounded).filter(|_| weights.len() > 1)?;
            if (first + shift) % 2 == 1 {
                rounded.insert(0, 0);
            }
            rounded.push(0);
            let start = paired.len();
            paired.extend(rounded.as_chunks().0);
            Some(Entry {
                first_pair: (first + shift) / 2,
                weights: start..paired.len(),
                scale: factor.recip(),
            })
        };
        let entries: Vec<_> = (0..taps.count()).map(entry).collect();
        let stores_pairs = paired.len() >= USES_TO_STORE * pairs_of(&entries).len();
        Self {
            entries,
            weights: paired,
            shift,
            stores_pairs,
        }
    }

    /// Whether output row `y` is summed here, and not left to `f32`.
    #[inline(always)]
    pub fn has_row(&self, y: usize) -> bool {
        self.entries[y].is_some()
    }

    /// Makes room in `stored` for the pairs that the output's `rows` are made from.
    pub fn choose_pairs(&self, rows: Range<usize>, stored: &mut RowPairs) {
        if self.stores_pairs {
            let pairs = pairs_of(&self.entries[rows]);
            stored.first = pairs.start;
            stored.pairs.resize(pairs.len(), RowPair::zeroed());
        }
    }

    /// Sums the source's segment from `column` on into `segments`, for each of the output's `rows`,
    /// whose pairs are chosen. Returns false if it left a row to `f32`.
    pub fn sum_rows(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        column: usize,
        rows: Range<usize>,
        stored: &mut RowPairs,
        segments: &mut [Segment],
    ) -> bool {
        let first_stored = stored.first;
        let stored = &mut stored.pairs[..];
        let entries = &self.entries[rows];
        let Self {
            shift,
            stores_pairs,
            ..
        } = *self;
        let weights = &self.weights[..];
        vectors.run(
            #[inline(always)]
            move || {
                if stores_pairs {
                    let mut reader = PairReader::new(source, column, first_stored, shift);
                    for pair in &mut *stored {
                        *pair = reader.read(vectors);
                    }
                }
                let mut is_complete = true;
                for (entry, segment) in entries.iter().zip(segments) {
                    let Some(entry) = entry else {
                        is_complete = false;
                        continue;
                    };
                    let weights = &weights[entry.weights.clone()];
                    let mut sums = [0; SEGMENT];
                    if stores_pairs {
                        let pairs = &stored[entry.first_pair - first_stored..];
                        for (pair, &weights) in pairs.iter().zip(weights) {
                            vectors.add_pair(pair, weights, &mut sums);
                        }
                    } else {
                        let mut reader = PairReader::new(source, column, entry.first_pair, shift);
                        for &weights in weights {
                            vectors.add_pair(&reader.read(vectors), weights, &mut sums);
                        }
                    }
                    let scale = entry.scale;
                    for i in 0..SEGMENT {
                        segment[i] = sums[i] as f32 * scale;
                    }
                }
                is_complete
            },
        )
    }
}

/// The pairs that `entries` weigh.
fn pairs_of(entries: &[Option<Entry>]) -> Range<usize> {
    let entries = entries.iter().flatten();
    let starts = entries.clone().map(|entry| entry.first_pair);
    let ends = entries.map(|entry| entry.first_pair + entry.weights.len());
    starts.min().unwrap_or(0)..ends.max().unwrap_or(0)
}

/// Reads a segment of one pair of rows after another. A row outside the plane has no weight, so any
/// samples may stand in for it.
struct PairReader<'a> {
    source: Rows<'a>,
    /// Where the next pair's segments start in the source's bytes.
    upper: usize,
    lower: usize,
}

impl<'a> PairReader<'a> {
    #[inline(always)]
    fn new(source: Rows<'a>, column: usize, first_pair: usize, shift: usize) -> Self {
        let lower_row = 2 * first_pair + 1 - shift;
        Self {
            source,
            upper: lower_row.saturating_sub(1) * source.pitch_bytes + column,
            lower: lower_row * source.pitch_bytes + column,
        }
    }

    #[inline(always)]
    fn read(&mut self, vectors: impl Vectors) -> RowPair {
        let Self {
            source,
            upper,
            lower,
        } = *self;
        let bytes = source.bytes;
        self.upper = lower + source.pitch_bytes;
        self.lower = self.upper + source.pitch_bytes;
        // The processor's own prefetching cannot follow this many rows at once.
        vectors.prefetch(bytes, (upper + 2 * SEGMENT) as isize);
        vectors.prefetch(bytes, (lower + 2 * SEGMENT) as isize);
        // A segment that starts before this lies in the plane.
        let limit = bytes.len().saturating_sub(SEGMENT - 1);
        let copies;
        let [upper, lower] = if upper < limit && lower < limit {
            let segment = |start: usize| &bytes[start..start + SEGMENT].as_chunks().0[0];
            [segment(upper), segment(lower)]
        } else {
            copies = [padded(bytes, upper), padded(bytes, lower)];
            copies.each_ref()
        };
        vectors.pair_rows(upper, lower)
    }
}

/// The segment of `bytes` from `start` on, with zeros past their end.
#[cold]
fn padded(bytes: &[u8], start: usize) -> [u8; SEGMENT] {
    let rest = bytes.get(start..).unwrap_or_default();
    let count = rest.len().min(SEGMENT);
    let mut segment = [0; SEGMENT];
    segment[..count].copy_from_slice(&rest[..count]);
    segment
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
