//! The vector instructions that the loops are compiled for.
//!
//! The loops work on arrays of fixed length, which the compiler turns into vectors. Each is built
//! once for every [`Vectors`], and gets its instructions only by being inlined into
//! [`Vectors::run`]: hence `#[inline(always)]` on all that they call.

use super::rows::Rows;
use super::tile::SEGMENT;

/// A row of the squares that [`Vectors::transpose`] works on.
pub(super) type Line = [u8; 16];

/// An instruction set that this processor has.
pub(super) trait Vectors: Copy + Sync {
    /// Calls `work`, which must be inlined, with the instructions enabled.
    fn run(self, work: impl FnOnce());

    /// `a * b + c`, with one rounding where that is as fast.
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32;

    /// Starts to fetch the memory `offset` bytes from the start of `bytes`, in them or not.
    fn prefetch(self, bytes: &[u8], offset: isize);

    /// Transposes two squares of `N` by `N` equal items, which lie side by side in `rows`.
    fn transpose<const N: usize>(self, rows: [[Line; 2]; N]) -> [[Line; 2]; N];

    /// Sums a segment of bytes down `rows`, with two rows to each pair of weights. `rows` ends with
    /// the last row's segment, and a weight past that row is zero.
    fn sum_byte_rows(self, rows: Rows<'_>, pairs: &[[i16; 2]]) -> [i32; SEGMENT];
}

/// The segments of the two rows that pair `index` weighs. The last row stands in for one past it.
#[inline(always)]
fn pair_of_rows<'a>(rows: Rows<'a>, index: usize) -> [&'a [u8; SEGMENT]; 2] {
    let last = rows.bytes.len() - SEGMENT;
    let segment = |row: usize| {
        let start = (row * rows.pitch_bytes).min(last);
        &rows.bytes[start..].as_chunks().0[0]
    };
    [segment(2 * index), segment(2 * index + 1)]
}

/// One of the [`Vectors`], chosen at run time.
#[derive(Clone, Copy)]
pub(super) enum InstructionSet {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
}

impl InstructionSet {
    /// Those that this processor has, from the narrowest to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        let sets = [
            Some(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
        ];
        sets.into_iter().flatten()
    }

    pub fn widest() -> Self {
        Self::available().last().unwrap_or(Self::Baseline)
    }
}

/// What the build's target always has, such as SSE2 or NEON.
#[derive(Clone, Copy)]
pub(super) struct Baseline;

impl Vectors for Baseline {
    fn run(self, work: impl FnOnce()) {
        work();
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a * b + c
    }

    #[inline(always)]
    fn prefetch(self, _: &[u8], _: isize) {}

    #[inline(always)]
    fn transpose<const N: usize>(self, rows: [[Line; 2]; N]) -> [[Line; 2]; N] {
        let mut columns = rows;
        let size = size_of::<Line>() / N;
        for (x, column) in columns.iter_mut().enumerate() {
            for (y, row) in rows.iter().enumerate() {
                for (to, from) in column.iter_mut().zip(row) {
                    to[y * size..][..size].copy_from_slice(&from[x * size..][..size]);
                }
            }
        }
        columns
    }

    #[inline(always)]
    fn sum_byte_rows(self, rows: Rows<'_>, pairs: &[[i16; 2]]) -> [i32; SEGMENT] {
        let mut sums = [0; SEGMENT];
        for (index, &weights) in pairs.iter().enumerate() {
            for (row, weight) in pair_of_rows(rows, index).into_iter().zip(weights) {
                for i in 0..SEGMENT {
                    sums[i] += i32::from(row[i]) * i32::from(weight);
                }
            }
        }
        sums
    }
}

/// AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V3 {
    #[inline(always)]
    fn run(self, work: impl FnOnce()) {
        self.vectorize(work);
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn prefetch(self, bytes: &[u8], offset: isize) {
        let address = bytes.as_ptr().wrapping_offset(offset).cast();
        self.sse
            ._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }

    /// Interleaving the upper rows with the lower ones, log2(N) times over, is a transpose.
    #[inline(always)]
    fn transpose<const N: usize>(self, rows: [[Line; 2]; N]) -> [[Line; 2]; N] {
        let Self { avx, avx2, .. } = self;
        let mut vectors = [avx._mm256_setzero_si256(); N];
        for (vector, [low, high]) in vectors.iter_mut().zip(rows) {
            *vector = avx._mm256_set_m128i(pulp::cast(high), pulp::cast(low));
        }
        for _ in 0..N.ilog2() {
            let before = vectors;
            for i in 0..N / 2 {
                let (a, b) = (before[i], before[i + N / 2]);
                (vectors[2 * i], vectors[2 * i + 1]) = match N {
                    16 => (
                        avx2._mm256_unpacklo_epi8(a, b),
                        avx2._mm256_unpackhi_epi8(a, b),
                    ),
                    8 => (
                        avx2._mm256_unpacklo_epi16(a, b),
                        avx2._mm256_unpackhi_epi16(a, b),
                    ),
                    4 => (
                        avx2._mm256_unpacklo_epi32(a, b),
                        avx2._mm256_unpackhi_epi32(a, b),
                    ),
                    _ => (
                        avx2._mm256_unpacklo_epi64(a, b),
                        avx2._mm256_unpackhi_epi64(a, b),
                    ),
                };
            }
        }
        let mut columns = rows;
        for (column, vector) in columns.iter_mut().zip(vectors) {
            *column = pulp::cast(vector);
        }
        columns
    }

    /// Two rows are interleaved and widened to 16 bits, and one instruction then weighs and adds both.
    #[inline(always)]
    fn sum_byte_rows(self, rows: Rows<'_>, pairs: &[[i16; 2]]) -> [i32; SEGMENT] {
        let Self { avx, avx2, .. } = self;
        let zero = avx._mm256_setzero_si256();
        let mut sums = [[zero; 4]; SEGMENT / 32];
        for (index, &weights) in pairs.iter().enumerate() {
            let [upper, lower] = pair_of_rows(rows, index);
            // The processor's own prefetching cannot follow this many rows at once.
            self.prefetch(upper, 2 * SEGMENT as isize);
            self.prefetch(lower, 2 * SEGMENT as isize);
            let weights = avx._mm256_set1_epi32(pulp::cast(weights));
            for (half, sums) in sums.iter_mut().enumerate() {
                let [a, b] = [upper, lower].map(|row| pulp::cast(row.as_chunks::<32>().0[half]));
                let low = avx2._mm256_unpacklo_epi8(a, b);
                let high = avx2._mm256_unpackhi_epi8(a, b);
                let widened = [
                    avx2._mm256_unpacklo_epi8(low, zero),
                    avx2._mm256_unpackhi_epi8(low, zero),
                    avx2._mm256_unpacklo_epi8(high, zero),
                    avx2._mm256_unpackhi_epi8(high, zero),
                ];
                for i in 0..4 {
                    let terms = avx2._mm256_madd_epi16(widened[i], weights);
                    sums[i] = avx2._mm256_add_epi32(sums[i], terms);
                }
            }
        }
        // Interleaving works on each 128 bits apart, so the sums are put back in order.
        for sums in &mut sums {
            let [a, b, c, d] = *sums;
            *sums = [
                avx2._mm256_permute2x128_si256::<0x20>(a, b),
                avx2._mm256_permute2x128_si256::<0x20>(c, d),
                avx2._mm256_permute2x128_si256::<0x31>(a, b),
                avx2._mm256_permute2x128_si256::<0x31>(c, d),
            ];
        }
        pulp::cast(sums)
    }
}

/// AVX-512. The loops get its wider vectors, and the rest is as for AVX2.
#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V4 {
    #[inline(always)]
    fn run(self, work: impl FnOnce()) {
        self.vectorize(work);
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        (*self).mul_add(a, b, c)
    }

    #[inline(always)]
    fn prefetch(self, bytes: &[u8], offset: isize) {
        (*self).prefetch(bytes, offset);
    }

    #[inline(always)]
    fn transpose<const N: usize>(self, rows: [[Line; 2]; N]) -> [[Line; 2]; N] {
        (*self).transpose(rows)
    }

    #[inline(always)]
    fn sum_byte_rows(self, rows: Rows<'_>, pairs: &[[i16; 2]]) -> [i32; SEGMENT] {
        (*self).sum_byte_rows(rows, pairs)
    }
}
