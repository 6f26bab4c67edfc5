//! Cuts one input's two axes into tiles, and finds what each tile, strip and band reads.

use std::ops::Range;

use super::half_weights::{HalfWeights, SIDE};
use super::tables::Window;
use crate::gpu::kernel::abi::CHUNK;

/// The pixels that a lane reads at once, so a strip starts at a multiple of this.
const RUN: u32 = 4;

/// One axis of one input, cut into tiles.
pub struct Cuts {
    /// What each column or row of tiles stages: bytes of a row, or rows. Empty for padding.
    pub staged: Vec<Range<u32>>,
    /// One for each strip or band of every tile, even past the end of the axis.
    pub windows: Vec<Window>,
    /// The matrices that the widest strip or band needs.
    pub steps: u32,
}

impl Cuts {
    /// Along the source's rows, which are `row_bytes` long, with `strips` to a tile.
    pub fn across(weights: &HalfWeights, strips: u32, pixel_bytes: u32, row_bytes: u32) -> Self {
        let mut cuts = Self {
            staged: Vec::new(),
            windows: Vec::new(),
            steps: 1,
        };
        for tile in tiles(weights, strips) {
            let reads = weights.reads(tile.clone()).unwrap_or_default();
            let first_byte = reads.start / RUN * RUN * pixel_bytes / CHUNK * CHUNK;
            cuts.staged.push(
                first_byte
                    ..(reads.end * pixel_bytes)
                        .next_multiple_of(CHUNK)
                        .min(row_bytes),
            );
            for strip in tile {
                let window = weights.reads(strip..strip + 1).map(|reads| {
                    let first_sample = reads.start / RUN * RUN;
                    cuts.steps = cuts.steps.max((reads.end - first_sample).div_ceil(SIDE));
                    Window {
                        first_sample,
                        in_tile: first_sample * pixel_bytes - first_byte,
                    }
                });
                cuts.windows.push(window.unwrap_or_default());
            }
        }
        cuts
    }

    /// Down the source's columns, with `bands` to a tile.
    pub fn down(weights: &HalfWeights, bands: u32) -> Self {
        let staged: Vec<_> = tiles(weights, bands)
            .map(|tile| weights.reads(tile).unwrap_or_default())
            .collect();
        let band_blocks = |band: u32| {
            let first_row = staged[(band / bands) as usize].start;
            let reads = weights.reads(band..band + 1);
            reads.map_or(0..0, |reads| {
                (reads.start - first_row) / SIDE..(reads.end - first_row).div_ceil(SIDE)
            })
        };
        let blocks: Vec<_> = tiles(weights, bands).flatten().map(band_blocks).collect();
        let steps = blocks
            .iter()
            .map(|blocks| blocks.len() as u32)
            .fold(1, u32::max);
        let mut cuts = Self {
            staged,
            windows: Vec::new(),
            steps,
        };
        for (blocks, band) in blocks.iter().zip(0..) {
            // Blocks past the tile's last are never filtered, and may hold anything.
            let tile = (band / bands) as usize;
            let in_tile = blocks.start.min(cuts.blocks(tile) - steps);
            cuts.windows.push(Window {
                first_sample: cuts.staged[tile].start + in_tile * SIDE,
                in_tile,
            });
        }
        cuts
    }

    /// The blocks of rows that the kernel filters for a row of tiles.
    pub fn blocks(&self, tile: usize) -> u32 {
        (self.staged[tile].len() as u32)
            .div_ceil(SIDE)
            .max(self.steps)
    }

    pub fn most_blocks(&self) -> u32 {
        (0..self.staged.len())
            .map(|tile| self.blocks(tile))
            .fold(1, u32::max)
    }

    /// The most bytes of a row that a tile stages.
    pub fn most_staged(&self) -> u32 {
        self.staged
            .iter()
            .map(|bytes| bytes.len() as u32)
            .fold(0, u32::max)
    }

    /// The most bytes of a row that a tile stages or a strip looks at.
    pub fn most_touched(&self, pixel_bytes: u32) -> u32 {
        let ends = self
            .windows
            .iter()
            .map(|window| window.in_tile + self.steps * SIDE * pixel_bytes);
        ends.fold(self.most_staged(), u32::max)
    }
}

/// The strips or bands of each tile.
fn tiles(weights: &HalfWeights, groups: u32) -> impl Iterator<Item = Range<u32>> {
    (0..weights.group_count().div_ceil(groups)).map(move |tile| tile * groups..(tile + 1) * groups)
}
