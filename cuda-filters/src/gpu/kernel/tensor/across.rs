//! Cuts one input's rows into columns of tiles, and finds what each tile and strip reads.

use std::ops::Range;

use super::groups::{GroupStart, hull};
use super::half_weights::HalfWeights;
use crate::gpu::kernel::abi::pixels::{CHUNK, RUN, SIDE};
use crate::gpu::kernel::abi::tensor::LINE;

pub struct Across {
    /// The bytes of a row that each column of tiles stages. Empty for padding.
    pub staged: Vec<Range<u32>>,
    /// One for each strip of every tile, even past the end of the axis.
    pub starts: Vec<GroupStart>,
    /// The slices that the widest strip reads.
    pub slices: u32,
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
        let slices = reads
            .iter()
            .flatten()
            .map(|reads| (reads.len() as u32).div_ceil(SIDE))
            .fold(1, u32::max);
        let widest = staged
            .iter()
            .map(|bytes| bytes.len() as u32)
            .fold(slices * SIDE * pixel_bytes, u32::max);
        let pitch = widest.next_multiple_of(LINE);
        let starts = reads.iter().enumerate().map(|(strip, reads)| {
            let first_line = staged[strip / strips as usize].start / LINE * LINE;
            reads
                .as_ref()
                .map_or_else(GroupStart::default, |reads| GroupStart {
                    first_sample: reads.start.cast_signed(),
                    in_shared: (reads.start * pixel_bytes - first_line) % pitch,
                })
        });
        Self {
            starts: starts.collect(),
            staged,
            slices,
            pitch,
        }
    }
}
