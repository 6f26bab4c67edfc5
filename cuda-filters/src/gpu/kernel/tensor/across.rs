//! Cuts one input's rows into columns of tiles, and finds what each tile and strip reads.

use std::ops::Range;

use super::half_weights::{HalfWeights, SIDE};
use super::tables::Window;
use crate::gpu::kernel::abi::{CHUNK, RUN};

/// See `kernels/slab.cuh`.
const LINE: u32 = 128;

pub struct Across {
    /// The bytes of a row that each column of tiles stages. Empty for padding.
    pub staged: Vec<Range<u32>>,
    /// One for each strip of every tile, even past the end of the axis.
    pub windows: Vec<Window>,
    /// The matrices that the widest strip needs.
    pub steps: u32,
    /// The length of a slab's rows.
    pub pitch: u32,
}

impl Across {
    /// For source rows of `row_bytes`, with `strips` to a tile.
    pub fn new(weights: &HalfWeights, strips: u32, pixel_bytes: u32, row_bytes: u32) -> Self {
        let in_runs = |reads: Range<u32>| reads.start / RUN * RUN..reads.end;
        let tiles = weights.group_count().div_ceil(strips);
        let reads =
            Vec::from_iter((0..tiles * strips).map(|strip| weights.reads(strip).map(in_runs)));
        let staged = Vec::from_iter(reads.chunks(strips as usize).map(|reads| {
            let Range { start, end } = hull(reads).unwrap_or_default();
            start * pixel_bytes / CHUNK * CHUNK
                ..(end * pixel_bytes).next_multiple_of(CHUNK).min(row_bytes)
        }));
        let steps = reads
            .iter()
            .flatten()
            .map(|reads| (reads.len() as u32).div_ceil(SIDE))
            .fold(1, u32::max);
        let widest = staged
            .iter()
            .map(|bytes| bytes.len() as u32)
            .fold(steps * SIDE * pixel_bytes, u32::max);
        let pitch = widest.next_multiple_of(LINE);
        let windows = reads.iter().enumerate().map(|(strip, reads)| {
            let first_line = staged[strip / strips as usize].start / LINE * LINE;
            reads.as_ref().map_or_else(Window::default, |reads| Window {
                first_sample: reads.start.cast_signed(),
                in_shared: (reads.start * pixel_bytes - first_line) % pitch,
            })
        });
        Self {
            windows: windows.collect(),
            staged,
            steps,
            pitch,
        }
    }
}

/// The least range that holds all of these.
pub fn hull<T: Copy + Ord>(ranges: &[Option<Range<T>>]) -> Option<Range<T>> {
    let ranges = ranges.iter().flatten().cloned();
    ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
}
