//! Picks the size of blocks, patches and tiles from the ratios and the bytes in a pixel.

use std::ops::Range;

use super::budget::Budget;
use super::part::TiledPart;
use super::part_weights::PartWeights;
use crate::gpu::kernel::abi::pixels::{SIDE, WARP};
use crate::gpu::kernel::{Hardware, REGISTERS, RESERVED_BYTES, Tuning};

/// A single frame needs a second slab to hide the memory's latency. A batch has other blocks for
/// that, and more of them fit with one slab.
pub fn budget(parts: &[PartWeights], hardware: &Hardware, frames: usize) -> Budget {
    let tuning = &hardware.tuning;
    let usual = Budget {
        warps: tuning.warps,
        slabs: if frames == 1 { 2 } else { 1 },
        slab_bytes: tuning.slab_bytes,
        small_slab_bytes: tuning.small_slab_bytes,
        held: if parts.iter().any(PartWeights::converts_light) {
            tuning.light_held_matrices
        } else {
            tuning.held_matrices
        },
    };
    if parts
        .iter()
        .all(|part| part.steepest() <= tuning.steep_ratio.into())
    {
        return usual;
    }
    Budget {
        warps: 2 * usual.warps,
        slabs: 2,
        slab_bytes: hardware.shared_bytes * 2 / 7,
        held: 2 * tuning.held_matrices,
        ..usual
    }
}

/// Whether one slab would be better than the budget's two. Arithmetic on light hides the memory's
/// latency too, so then more blocks count for more, if the frame has the patches for them.
pub fn wants_more_blocks(parts: &[TiledPart], occupancy: Occupancy, hardware: &Hardware) -> bool {
    let patches = parts.iter().map(|part| part.patch_counts());
    let patches: u32 = patches.map(|[columns, rows]| columns * rows).sum();
    let is_usual =
        |part: &TiledPart| part.budget.warps == hardware.tuning.warps && part.budget.slabs == 2;
    parts
        .iter()
        .any(|part| part.source.converts_light() && is_usual(part))
        && patches > hardware.multiprocessors * occupancy.blocks
}

/// What to try when a budget does not fit in shared memory.
pub fn least(budget: Budget) -> Budget {
    Budget {
        slabs: 1,
        slab_bytes: budget.slab_bytes / 2,
        ..budget
    }
}

/// The strips and bands in a part's patches.
pub fn groups(part: &PartWeights, budget: Budget, tuning: &Tuning) -> [u32; 2] {
    let fits_twice = |groups: [u32; 2]| {
        let [read, written] = part.patch_bytes(groups);
        2 * (read + 2 * written) <= tuning.patch_bytes
    };
    let is_cut_short = |groups: [u32; 2], d: usize| groups[d] * SIDE < part.canvas[d];
    let with_two_bands = |groups: [u32; 2]| {
        if is_cut_short(groups, 1) && fits_twice(groups) {
            [groups[0], 2]
        } else {
            groups
        }
    };
    // After a swap, bands lie along the output's rows. One band of bytes would be 16 bytes of each
    // row, which is only half of the 32 that memory is written in.
    let mut groups = if part.swap && part.part.output.pixel_bytes == 1 {
        with_two_bands([1, 1])
    } else {
        [1, 1]
    };
    while is_cut_short(groups, 0) {
        let (row_bytes, own_strips) = (part.row_bytes(groups[0]), groups[0] / budget.warps);
        let has_room = |most_own_strips: u32| fits_twice(groups) && own_strips < most_own_strips;
        let is_small = own_strips == 0 && 3 * part.patch_bytes(groups)[0] <= 2 * tuning.patch_bytes;
        let is_narrow = row_bytes < tuning.narrow_row_bytes
            && (is_small || has_room(4 / part.part.output.pixel_bytes));
        if !(is_narrow || row_bytes < tuning.wide_row_bytes && has_room(2)) {
            break;
        }
        groups[0] *= 2;
    }
    groups = with_two_bands(groups);
    while part.converts_light()
        && groups[0] * groups[1] < budget.warps
        && is_cut_short(groups, 0)
        && part.row_bytes(2 * groups[0]) <= tuning.light_row_bytes
    {
        groups[0] *= 2;
    }
    groups
}

/// How a launch's blocks share a multiprocessor.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub blocks: u32,
    pub shared_bytes: u32,
}

impl Occupancy {
    /// `None` if a block does not fit.
    pub fn new(parts: &[TiledPart], budget: Budget, hardware: &Hardware) -> Option<Self> {
        let shared_bytes = parts.iter().map(|part| part.shared_bytes).max()?;
        let registers = parts
            .iter()
            .map(|part| part.registers.next_multiple_of(8))
            .max()?;
        let by_memory = (hardware.shared_bytes + RESERVED_BYTES) / (shared_bytes + RESERVED_BYTES);
        let by_registers = (REGISTERS / (budget.warps * WARP * registers)).max(1);
        (by_memory > 0).then_some(Self {
            blocks: by_memory.min(by_registers),
            shared_bytes,
        })
    }
}

/// For each part, the patches that each row of tiles marches through. Tiles cost about the same.
/// A single frame gets as many tiles as the GPU runs at once. In a batch, four frames share that many.
pub fn marches(
    parts: &[TiledPart],
    occupancy: Occupancy,
    hardware: &Hardware,
    frames: usize,
) -> Vec<Vec<Range<usize>>> {
    let tuning = &hardware.tuning;
    let costs = Vec::from_iter(parts.iter().map(|part| part.patch_costs(tuning)));
    let at_once = hardware.multiprocessors * occupancy.blocks;
    let wanted = match frames {
        1 => at_once * waves(parts, &costs, at_once, tuning),
        _ => at_once / tuning.frames_at_once,
    };
    let tile_count = |limit: u64| -> u32 {
        let tiles = parts
            .iter()
            .zip(&costs)
            .map(|(part, costs)| part.patch_counts()[0] * split(costs, limit).len() as u32);
        tiles.sum()
    };
    let (mut low, mut high): (u64, u64) =
        (0, costs.iter().map(|costs| cost_of_column(costs)).sum());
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

/// How many tiles a single frame has for each of the blocks that run `at_once`.
fn waves(parts: &[TiledPart], costs: &[Vec<u32>], at_once: u32, tuning: &Tuning) -> u32 {
    if !parts.iter().any(|part| part.source.converts_light()) {
        return 1;
    }
    let cost_of_part = |(part, costs): (&TiledPart, &Vec<u32>)| {
        u64::from(part.patch_counts()[0]) * cost_of_column(costs)
    };
    let total: u64 = parts.iter().zip(costs).map(cost_of_part).sum();
    total.div_ceil(u64::from(at_once) * u64::from(tuning.light_tile_bytes)) as u32
}

fn cost_of_column(patch_costs: &[u32]) -> u64 {
    patch_costs.iter().copied().map(u64::from).sum()
}

/// Cuts the patches into the fewest marches that each cost at most `limit`. A patch that costs more
/// is a march of its own.
fn split(costs: &[u32], limit: u64) -> Vec<Range<usize>> {
    let mut marches: Vec<Range<usize>> = Vec::new();
    let mut total = 0;
    for (patch, &cost) in costs.iter().enumerate() {
        total += u64::from(cost);
        match marches.last_mut() {
            Some(last) if total <= limit => last.end += 1,
            _ => {
                marches.push(patch..patch + 1);
                total = cost.into();
            }
        }
    }
    marches
}
