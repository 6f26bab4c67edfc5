//! The vector instructions that the loops are compiled for.
//!
//! The loops work on arrays of fixed length, which the compiler turns into vectors. Each is built
//! once for every [`Vectors`], and gets its instructions only by being inlined into
//! [`Vectors::run`]: hence `#[inline(always)]` on all that they call.

use super::tile::{self, Lanes, RowPair, SEGMENT};

/// A row of the squares that [`Vectors::transpose`] works on.
pub(super) type Line = [u8; 16];

/// An instruction set that this processor has.
pub(super) trait Vectors: Copy + Sync {
    /// Calls `work`, which must be inlined, with the instructions enabled.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    /// `a * b + c`, with one rounding where that is as fast.
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32;

    /// Starts to fetch the memory `offset` bytes from the start of `bytes`, in them or not.
    fn prefetch(self, bytes: &[u8], offset: isize);

    /// Transposes two squares of `N` by `N` equal items, which lie side by side in `rows`.
    fn transpose<const N: usize>(self, rows: [[Line; 2]; N]) -> [[Line; 2]; N];

    /// Transposes a square of [`Lanes`], whose rows lie `from_stride` apart in `from`, into rows that
    /// lie `to_stride` apart in `to`.
    #[inline(always)]
    fn transpose_lanes(
        self,
        from: &[Lanes],
        from_stride: usize,
        to: &mut [Lanes],
        to_stride: usize,
    ) {
        tile::transpose(self, from, from_stride, to, to_stride);
    }

    /// Widens a segment of two rows of bytes, in the order that [`Self::add_pair`] reads.
    fn pair_rows(self, upper: &[u8; SEGMENT], lower: &[u8; SEGMENT]) -> RowPair;

    /// Adds each row of `pair`, times its weight, to `sums`.
    fn add_pair(self, pair: &RowPair, weights: [i16; 2], sums: &mut [i32; SEGMENT]);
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
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a * b + c
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn prefetch(self, bytes: &[u8], offset: isize) {
        if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
            prefetch(sse, bytes, offset);
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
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
    fn pair_rows(self, upper: &[u8; SEGMENT], lower: &[u8; SEGMENT]) -> RowPair {
        let mut pair = RowPair([0; 2 * SEGMENT]);
        for i in 0..SEGMENT {
            pair.0[i] = upper[i].into();
            pair.0[SEGMENT + i] = lower[i].into();
        }
        pair
    }

    #[inline(always)]
    fn add_pair(self, pair: &RowPair, weights: [i16; 2], sums: &mut [i32; SEGMENT]) {
        for (row, weight) in pair.0.as_chunks::<SEGMENT>().0.iter().zip(weights) {
            for i in 0..SEGMENT {
                sums[i] += i32::from(row[i]) * i32::from(weight);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(sse: pulp::core_arch::x86::Sse, bytes: &[u8], offset: isize) {
    let address = bytes.as_ptr().wrapping_offset(offset).cast();
    sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
}

/// AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V3 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn prefetch(self, bytes: &[u8], offset: isize) {
        prefetch(self.sse, bytes, offset);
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

    /// The rows are interleaved.
    #[inline(always)]
    fn pair_rows(self, upper: &[u8; SEGMENT], lower: &[u8; SEGMENT]) -> RowPair {
        let Self { avx, avx2, .. } = self;
        let zero = avx._mm256_setzero_si256();
        // Unpacking works on each 128 bits apart, so each four bytes are first dealt out to them in turn.
        let order = pulp::cast([0, 2, 4, 6, 1, 3, 5, 7_u32]);
        let mut halves = [[zero; 4]; SEGMENT / 32];
        for (i, half) in halves.iter_mut().enumerate() {
            let upper =
                avx2._mm256_permutevar8x32_epi32(pulp::cast(upper.as_chunks::<32>().0[i]), order);
            let lower =
                avx2._mm256_permutevar8x32_epi32(pulp::cast(lower.as_chunks::<32>().0[i]), order);
            let low = avx2._mm256_unpacklo_epi8(upper, lower);
            let high = avx2._mm256_unpackhi_epi8(upper, lower);
            *half = [
                avx2._mm256_unpacklo_epi8(low, zero),
                avx2._mm256_unpackhi_epi8(low, zero),
                avx2._mm256_unpacklo_epi8(high, zero),
                avx2._mm256_unpackhi_epi8(high, zero),
            ];
        }
        pulp::cast(halves)
    }

    /// One instruction weighs and adds both rows of a pair.
    #[inline(always)]
    fn add_pair(self, pair: &RowPair, weights: [i16; 2], sums: &mut [i32; SEGMENT]) {
        let Self { avx, avx2, .. } = self;
        let weights = avx._mm256_set1_epi32(pulp::cast(weights));
        let samples = pair.0.as_chunks::<16>().0;
        for (i, sums) in sums.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let terms = avx2._mm256_madd_epi16(pulp::cast(samples[i]), weights);
            *sums = pulp::cast(avx2._mm256_add_epi32(pulp::cast(*sums), terms));
        }
    }
}
