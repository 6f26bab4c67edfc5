//! Picks the size of blocks, patches and tiles from the ratios and the bytes in a pixel.

use std::ops::Range;

use super::half_weights::SIDE;
use super::part::{Block, TiledPart};
use super::part_weights::PartWeights;
use crate::gpu::kernel::Hardware;
use crate::gpu::knob;

/// The most strips that a warp filters across: the kernel's `MAX_OWN_STRIPS`.
const MAX_OWN_STRIPS: u32 = 4;

pub fn block(parts: &[PartWeights], frames: usize) -> Block {
    let is_steep = parts.iter().any(|part| part.steepest() > f64::from(knob("STEEP", 12)));
    Block {
        warps: knob("WARPS", if is_steep { 8 } else { 4 }),
        slabs: knob("N", if frames == 1 || is_steep { 2 } else { 1 }),
        slab_bytes: knob("S", if is_steep { 64 } else { 32 }) << 10,
        held: knob("H", if is_steep { 32 } else { 16 }),
        starts_at_once: knob("FULL", 1) == 1,
    }
}

/// The strips and bands in a part's patches.
pub fn groups(part: &PartWeights, warps: u32) -> [u32; 2] {
    let most = [MAX_OWN_STRIPS * warps, warps];
    let can_grow = |groups: [u32; 2], d: usize| groups[d] < most[d] && groups[d] * SIDE < part.canvas[d];
    let output_bytes = |groups: u32| groups * SIDE * part.part.output.pixel_bytes;
    let fits = |groups: [u32; 2]| {
        let [read, written] = part.patch_bytes(groups);
        2 * (read + written) <= knob("B", 24) << 10
    };
    let mut groups = [1, 1];
    while part.swap && can_grow(groups, 1) && output_bytes(groups[1]) < knob("SW", 32) && fits(groups) {
        groups[1] *= 2;
    }
    while can_grow(groups, 0) && (groups[0] < knob("MS", 8) || part.row_bytes(groups[0]).max(output_bytes(groups[0])) < knob("W", 256) * 7 / 10) && (fits(groups) || part.row_bytes(groups[0]) < 128 && part.patch_bytes(groups)[0] > 4 * part.patch_bytes(groups)[1]) {
        groups[0] *= 2;
    }
    while can_grow(groups, 1) && fits(groups) {
        groups[1] *= 2;
    }
    groups
}

/// How many blocks fit on a multiprocessor, which has 64 Ki registers and keeps 1 KiB for each.
pub fn blocks(hardware: &Hardware, warps: u32, shared_bytes: u32, registers: u32) -> u32 {
    let by_registers = 65536 / (warps * 32 * registers.next_multiple_of(8));
    ((hardware.shared_bytes + 1024) / (shared_bytes + 1024)).min(by_registers).clamp(1, 32 / warps)
}

/// For each part, the patches that each row of tiles marches through. Tiles cost about the same,
/// and there are no more of them than can run at once, unless each has only one patch.
pub fn marches(parts: &[TiledPart], slots: u32, frames: usize) -> Vec<Vec<Range<usize>>> {
    let wanted = if frames == 1 { slots * knob("K", 4) / 4 } else { slots * knob("KB", 2) / 8 };
    let costs: Vec<_> = parts.iter().map(TiledPart::patch_costs).collect();
    let tile_count = |limit: u64| -> u32 {
        let tiles = parts.iter().zip(&costs).map(|(part, costs)| part.patch_counts()[0] * split(costs, limit).len() as u32);
        tiles.sum()
    };
    let (mut low, mut high) = (0, costs.iter().flatten().map(|&cost| u64::from(cost)).sum::<u64>());
    while low < high {
        let middle = low.midpoint(high);
        if tile_count(middle) <= wanted { high = middle } else { low = middle + 1 }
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
