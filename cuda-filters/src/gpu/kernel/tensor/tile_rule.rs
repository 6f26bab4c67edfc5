//! Picks the size of blocks, patches and tiles from the ratios and the bytes in a pixel.
//! The numbers come from sweeps on an H100.

use std::ops::Range;

use super::half_weights::SIDE;
use super::part::{Block, TiledPart};
use super::part_weights::PartWeights;
use crate::gpu::kernel::Hardware;
use crate::gpu::kernel::abi::WARP;

/// Past this ratio a frame has fewer tiles than the GPU has multiprocessors, so a block takes one
/// to itself.
const STEEP_RATIO: f64 = 12.0;

/// What a patch may read and write, with the latter counted again for the ring. With more,
/// too few blocks fit on a multiprocessor.
const PATCH_BYTES: u32 = 24 << 10;

/// Patches are widened until they read rows of about this length, so that few bytes are read twice.
const WIDE_ROW_BYTES: u32 = 240;
/// Below this length, a wider patch is worth more shared memory or registers.
const NARROW_ROW_BYTES: u32 = 128;

/// The registers of a multiprocessor, and the shared memory that it keeps back for each block.
const REGISTERS: u32 = 64 << 10;
const RESERVED_BYTES: u32 = 1 << 10;

/// A lone frame needs a second slab to hide the memory's latency. A batch has other blocks for that,
/// and more of them fit with one.
pub fn block(parts: &[PartWeights], hardware: &Hardware, frames: usize) -> Block {
    if parts.iter().any(|part| part.steepest() > STEEP_RATIO) {
        Block {
            warps: 8,
            slabs: 2,
            slab_bytes: hardware.shared_bytes * 2 / 7,
            held: 32,
        }
    } else {
        Block {
            warps: 4,
            slabs: if frames == 1 { 2 } else { 1 },
            slab_bytes: 32 << 10,
            held: 16,
        }
    }
}

/// What to try when that does not fit in shared memory.
pub fn least(block: Block) -> Block {
    Block {
        slabs: 1,
        slab_bytes: block.slab_bytes / 2,
        ..block
    }
}

/// The strips and bands in a part's patches.
pub fn groups(part: &PartWeights, block: Block) -> [u32; 2] {
    let fits_twice = |groups: [u32; 2]| {
        let [read, written] = part.patch_bytes(groups);
        2 * (read + 2 * written) <= PATCH_BYTES
    };
    let is_cut_short = |groups: [u32; 2], d: usize| groups[d] * SIDE < part.canvas[d];
    let with_two_bands = |groups: [u32; 2]| {
        if is_cut_short(groups, 1) && fits_twice(groups) {
            [groups[0], 2]
        } else {
            groups
        }
    };
    // After a swap, bands lie along the output's rows, and one would write only half a sector.
    let mut groups = if part.swap && part.part.output.pixel_bytes == 1 {
        with_two_bands([1, 1])
    } else {
        [1, 1]
    };
    while is_cut_short(groups, 0) {
        let (row_bytes, own_strips) = (part.row_bytes(groups[0]), groups[0] / block.warps);
        let has_room = |most_own_strips: u32| fits_twice(groups) && own_strips < most_own_strips;
        let is_small = own_strips == 0 && 3 * part.patch_bytes(groups)[0] <= 2 * PATCH_BYTES;
        let is_narrow = row_bytes < NARROW_ROW_BYTES
            && (is_small || has_room(4 / part.part.output.pixel_bytes));
        if !(is_narrow || row_bytes < WIDE_ROW_BYTES && has_room(2)) {
            break;
        }
        groups[0] *= 2;
    }
    with_two_bands(groups)
}

/// How a launch's blocks share a multiprocessor.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub blocks: u32,
    pub shared_bytes: u32,
}

impl Occupancy {
    /// `None` if a block does not fit.
    pub fn new(parts: &[TiledPart], block: Block, hardware: &Hardware) -> Option<Self> {
        let shared_bytes = parts.iter().map(|part| part.shared_bytes).max()?;
        let registers = parts
            .iter()
            .map(|part| part.registers.next_multiple_of(8))
            .max()?;
        let by_memory = (hardware.shared_bytes + RESERVED_BYTES) / (shared_bytes + RESERVED_BYTES);
        let by_registers = (REGISTERS / (block.warps * WARP * registers)).max(1);
        (by_memory > 0).then_some(Self {
            blocks: by_memory.min(by_registers),
            shared_bytes,
        })
    }
}

/// For each part, the patches that each row of tiles marches through. Tiles cost about the same.
/// Those of a lone frame can all run at once, and in a batch four frames' can.
pub fn marches(
    parts: &[TiledPart],
    occupancy: Occupancy,
    hardware: &Hardware,
    frames: usize,
) -> Vec<Vec<Range<usize>>> {
    let wanted = hardware.multiprocessors * occupancy.blocks / if frames == 1 { 1 } else { 4 };
    let costs: Vec<_> = parts.iter().map(TiledPart::patch_costs).collect();
    let tile_count = |limit: u64| -> u32 {
        let tiles = parts
            .iter()
            .zip(&costs)
            .map(|(part, costs)| part.patch_counts()[0] * split(costs, limit).len() as u32);
        tiles.sum()
    };
    let (mut low, mut high) = (
        0,
        costs
            .iter()
            .flatten()
            .map(|&cost| u64::from(cost))
            .sum::<u64>(),
    );
    while low < high {
        let middle = low.midpoint(high);
        if tile_count(middle) <= wanted {
            high = middle
        } else {
            low = middle + 1
        }
    }
    costs.iter().map(|costs| split(costs, high)).collect()
}

/// The fewest stretches that each cost at most `limit`, or have one patch.
fn split(costs: &[u32], limit: u64) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut total = 0;
    for (patch, &cost) in costs.iter().enumerate() {
        total += u64::from(cost);
        match stretches.last_mut() {
            Some(last) if total <= limit => last.end += 1,
            _ => {
                stretches.push(patch..patch + 1);
                total = cost.into();
            }
        }
    }
    stretches
}
