//! The units in which a picture is worked on, sized to stay in the processor's nearest caches.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::vectors::{Line, Vectors};

/// The rows that are resampled together.
pub(super) const LANES: usize = 32;

/// The samples of a row that are summed together: as many as the vector registers hold.
pub(super) const SEGMENT: usize = 64;

/// [`LANES`] samples in cache lines of their own.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub [f32; LANES]);

/// [`SEGMENT`] samples of a row.
pub(super) type Segment = [f32; SEGMENT];

/// A segment of two rows of bytes, widened by [`Vectors::pair_rows`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct RowPair(pub [i16; 2 * SEGMENT]);

/// A rectangle of the output, in its own x and y.
pub(super) struct Tile {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Tile {
    /// The [`Lanes`] from one row of the tile's values to the next: whole segments, and one more
    /// so that the rows fall into different sets of the cache.
    #[inline(always)]
    pub fn row_lanes(&self) -> usize {
        self.columns.len().next_multiple_of(SEGMENT) / LANES + 1
    }
}

/// `range` in stretches of `length`, and a shorter one at the end.
#[inline(always)]
pub(super) fn stretches(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    let starts = range.step_by(length);
    starts.map(move |start| start..end.min(start + length))
}

/// Transposes a square of [`LANES`] samples a side, whose rows lie `from_stride` apart in `from`,
/// into rows that lie `to_stride` apart in `to`.
#[inline(always)]
pub(super) fn transpose(
    vectors: impl Vectors,
    from: &[Lanes],
    from_stride: usize,
    to: &mut [Lanes],
    to_stride: usize,
) {
    let (from, to) = (
        &from[..=(LANES - 1) * from_stride],
        &mut to[..=(LANES - 1) * to_stride],
    );
    for eights in 0..LANES / 8 {
        for fours in 0..LANES / 4 {
            let mut rows = [[Line::default(); 2]; 4];
            for y in 0..8 {
                let row: &[Line; LANES / 4] =
                    bytemuck::cast_ref(&from[(8 * eights + y) * from_stride]);
                rows[y % 4][y / 4] = row[fours];
            }
            for (x, column) in vectors.transpose(rows).into_iter().enumerate() {
                let row: &mut [[Line; 2]; LANES / 8] =
                    bytemuck::cast_mut(&mut to[(4 * fours + x) * to_stride]);
                row[eights] = column;
            }
        }
    }
}
