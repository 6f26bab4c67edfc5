//! Weighted sums of vectors in `f32`: the innermost loops.

use std::ops::Range;

use super::rows::Rows;
use super::tile::{LANES, Lanes, SEGMENT, Segment};
use super::vectors::Vectors;
use super::word::{Bits, Word};

/// The most taps that are summed in `f32`. Longer sums add such sums up in `f64`: over thousands
/// of taps, the rounding errors would reach a 16-bit code.
const SHORT_SUM: usize = 32;

/// Rows of fewer words are not worth summing a whole segment for.
const FEW_WORDS: usize = 8;

/// Sums `words` of the rows from `first` on. The rest of `segment` then means nothing.
#[inline(always)]
pub(super) fn of_rows(
    vectors: impl Vectors,
    source: Rows<'_>,
    bits: Bits,
    words: &Range<usize>,
    (first, weights): (usize, &[f32]),
    segment: &mut Segment,
) {
    let size = bits.word.bytes();
    let pitch = source.pitch_bytes;
    let rows = Rows::new(&source.bytes[first * pitch + words.start * size..], pitch);
    let overruns_plane = (weights.len() - 1) * pitch + SEGMENT * size > rows.bytes.len();
    if overruns_plane || words.end < FEW_WORDS {
        for (i, sum) in segment[..words.len()].iter_mut().enumerate() {
            *sum = of_words(&rows.bytes[i * size..], pitch, bits, weights);
        }
        return;
    }
    // Each arm is a loop of its own, which knows its word.
    let of = |word| Words(rows, Bits { word, ..bits });
    match bits.word {
        Word::U8 => weighted(vectors, weights, &of(Word::U8), segment),
        Word::U16 => weighted(vectors, weights, &of(Word::U16), segment),
        Word::U32 => weighted(vectors, weights, &of(Word::U32), segment),
        Word::F16 => weighted(vectors, weights, &of(Word::F16), segment),
        Word::BF16 => weighted(vectors, weights, &of(Word::BF16), segment),
        Word::F32 => weighted(vectors, weights, &of(Word::F32), segment),
    }
}

/// The sum of single words that lie `stride_bytes` apart.
pub(super) fn of_words(bytes: &[u8], stride_bytes: usize, bits: Bits, weights: &[f32]) -> f32 {
    let words = weights.iter().zip(bytes.chunks(stride_bytes));
    let terms = words.map(|(&weight, word)| f64::from(weight) * f64::from(bits.read(word)));
    terms.sum::<f64>() as f32
}

/// Sums one `word` of the pixels that `columns` starts with, which have `WORDS` words each.
#[inline(always)]
pub(super) fn of_columns<const WORDS: usize>(
    vectors: impl Vectors,
    columns: &[[Lanes; WORDS]],
    word: usize,
    weights: &[f32],
    sums: &mut Lanes,
) {
    let terms = Columns(&columns[..weights.len()], word);
    weighted(vectors, weights, &terms, &mut sums.0);
}

/// The vectors that a sum weighs.
trait Terms<const N: usize> {
    fn term(&self, vectors: impl Vectors, tap: usize) -> [f32; N];
}

struct Words<'a>(Rows<'a>, Bits);

impl Terms<SEGMENT> for Words<'_> {
    #[inline(always)]
    fn term(&self, vectors: impl Vectors, tap: usize) -> Segment {
        let size = self.1.word.bytes();
        let mut samples = [0.0; SEGMENT];
        let words = &self.0.onward(tap)[..SEGMENT * size];
        // The processor's own prefetching cannot follow this many rows at once.
        for line in 0..size {
            vectors.prefetch(words, ((2 * size + line) * SEGMENT) as isize);
        }
        for (i, sample) in samples.iter_mut().enumerate() {
            *sample = self.1.read(&words[i * size..]);
        }
        samples
    }
}

struct Columns<'a, const WORDS: usize>(&'a [[Lanes; WORDS]], usize);

impl<const WORDS: usize> Terms<LANES> for Columns<'_, WORDS> {
    #[inline(always)]
    fn term(&self, _: impl Vectors, tap: usize) -> [f32; LANES] {
        self.0[tap][self.1].0
    }
}

#[inline(always)]
fn weighted<const N: usize>(
    vectors: impl Vectors,
    weights: &[f32],
    terms: &impl Terms<N>,
    sums: &mut [f32; N],
) {
    if weights.len() <= SHORT_SUM {
        *sums = short_sum(vectors, 0, weights, terms);
        return;
    }
    let mut totals = [0.0; N];
    for (run, weights) in weights.chunks(SHORT_SUM).enumerate() {
        let sums = short_sum(vectors, run * SHORT_SUM, weights, terms);
        for i in 0..N {
            totals[i] += f64::from(sums[i]);
        }
    }
    for i in 0..N {
        sums[i] = totals[i] as f32;
    }
}

#[inline(always)]
fn short_sum<const N: usize>(
    vectors: impl Vectors,
    first: usize,
    weights: &[f32],
    terms: &impl Terms<N>,
) -> [f32; N] {
    let mut sums = [0.0; N];
    for (tap, &weight) in (0..weights.len()).zip(weights) {
        let term = terms.term(vectors, first + tap);
        for i in 0..N {
            sums[i] = vectors.mul_add(weight, term[i], sums[i]);
        }
    }
    sums
}
