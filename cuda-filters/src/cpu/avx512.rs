//! AVX-512. The loops get its wider vectors, and the steps that the compiler cannot find are written out.

use std::arch::x86_64::__m512i;

use pulp::x86::V4;

use super::tile::{LANES, Lanes, RowPair, SEGMENT};
use super::vectors::{Line, Vectors};

/// The samples in a vector.
const WIDTH: usize = 16;

impl Vectors for V4 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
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
    fn transpose_lanes(
        self,
        from: &[Lanes],
        from_stride: usize,
        to: &mut [Lanes],
        to_stride: usize,
    ) {
        for top in (0..LANES).step_by(WIDTH) {
            for left in (0..LANES).step_by(WIDTH) {
                let mut rows = [self.avx512f._mm512_setzero_si512(); WIDTH];
                for (y, row) in rows.iter_mut().enumerate() {
                    let samples = &from[(top + y) * from_stride].0;
                    *row = pulp::cast(samples.as_chunks::<WIDTH>().0[left / WIDTH]);
                }
                for (x, column) in transpose_square(self, rows).into_iter().enumerate() {
                    let samples = &mut to[(left + x) * to_stride].0;
                    samples.as_chunks_mut::<WIDTH>().0[top / WIDTH] = pulp::cast(column);
                }
            }
        }
    }

    /// The rows are interleaved, as for AVX2.
    #[inline(always)]
    fn pair_rows(self, upper: &[u8; SEGMENT], lower: &[u8; SEGMENT]) -> RowPair {
        let Self {
            avx512f, avx512bw, ..
        } = self;
        let zero = avx512f._mm512_setzero_si512();
        // Unpacking works on each quarter apart, so each four bytes are first dealt out to them in turn.
        let order = pulp::cast([0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15_u32]);
        let upper = avx512f._mm512_permutexvar_epi32(order, pulp::cast(*upper));
        let lower = avx512f._mm512_permutexvar_epi32(order, pulp::cast(*lower));
        let low = avx512bw._mm512_unpacklo_epi8(upper, lower);
        let high = avx512bw._mm512_unpackhi_epi8(upper, lower);
        pulp::cast([
            avx512bw._mm512_unpacklo_epi8(low, zero),
            avx512bw._mm512_unpackhi_epi8(low, zero),
            avx512bw._mm512_unpacklo_epi8(high, zero),
            avx512bw._mm512_unpackhi_epi8(high, zero),
        ])
    }

    #[inline(always)]
    fn add_pair(self, pair: &RowPair, weights: [i16; 2], sums: &mut [i32; SEGMENT]) {
        let Self {
            avx512f, avx512bw, ..
        } = self;
        let weights = avx512f._mm512_set1_epi32(pulp::cast(weights));
        let samples = pair.0.as_chunks::<{ 2 * WIDTH }>().0;
        for (i, sums) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let terms = avx512bw._mm512_madd_epi16(pulp::cast(samples[i]), weights);
            *sums = pulp::cast(avx512f._mm512_add_epi32(pulp::cast(*sums), terms));
        }
    }
}

/// Transposes 16 by 16 samples: first within each block of 4 by 4, and then the blocks.
#[inline(always)]
fn transpose_square(vectors: V4, mut rows: [__m512i; WIDTH]) -> [__m512i; WIDTH] {
    for four in rows.as_chunks_mut().0 {
        *four = transpose_within_quarters(vectors, *four);
    }
    for i in 0..4 {
        let blocks = [rows[i], rows[i + 4], rows[i + 8], rows[i + 12]];
        [rows[i], rows[i + 4], rows[i + 8], rows[i + 12]] = transpose_quarters(vectors, blocks);
    }
    rows
}

/// Transposes the 4 by 4 samples that lie in each quarter of four vectors.
#[inline(always)]
fn transpose_within_quarters(V4 { avx512f, .. }: V4, [a, b, c, d]: [__m512i; 4]) -> [__m512i; 4] {
    let low_ab = avx512f._mm512_unpacklo_epi32(a, b);
    let high_ab = avx512f._mm512_unpackhi_epi32(a, b);
    let low_cd = avx512f._mm512_unpacklo_epi32(c, d);
    let high_cd = avx512f._mm512_unpackhi_epi32(c, d);
    [
        avx512f._mm512_unpacklo_epi64(low_ab, low_cd),
        avx512f._mm512_unpackhi_epi64(low_ab, low_cd),
        avx512f._mm512_unpacklo_epi64(high_ab, high_cd),
        avx512f._mm512_unpackhi_epi64(high_ab, high_cd),
    ]
}

/// Transposes the 4 by 4 quarters of four vectors.
#[inline(always)]
fn transpose_quarters(V4 { avx512f, .. }: V4, [a, b, c, d]: [__m512i; 4]) -> [__m512i; 4] {
    // Each picks the same two quarters from both of its vectors.
    const LOW: i32 = 0b01_00_01_00;
    const HIGH: i32 = 0b11_10_11_10;
    const EVEN: i32 = 0b10_00_10_00;
    const ODD: i32 = 0b11_01_11_01;
    let low_ab = avx512f._mm512_shuffle_i32x4::<LOW>(a, b);
    let high_ab = avx512f._mm512_shuffle_i32x4::<HIGH>(a, b);
    let low_cd = avx512f._mm512_shuffle_i32x4::<LOW>(c, d);
    let high_cd = avx512f._mm512_shuffle_i32x4::<HIGH>(c, d);
    [
        avx512f._mm512_shuffle_i32x4::<EVEN>(low_ab, low_cd),
        avx512f._mm512_shuffle_i32x4::<ODD>(low_ab, low_cd),
        avx512f._mm512_shuffle_i32x4::<EVEN>(high_ab, high_cd),
        avx512f._mm512_shuffle_i32x4::<ODD>(high_ab, high_cd),
    ]
}
