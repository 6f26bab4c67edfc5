//! Picks what a block has to work with, and finds how many blocks fit on a multiprocessor.

use super::budget::Budget;
use super::part::TiledPart;
use super::part_weights::PartWeights;
use crate::gpu::kernel::abi::pixels::WARP;
use crate::gpu::kernel::{Hardware, REGISTERS, Tuning};

/// The usual budget, which has a ring.
pub fn budget(parts: &[PartWeights], hardware: &Hardware) -> Budget {
    let tuning = &hardware.tuning;
    let usual = Budget {
        warps: tuning.warps,
        slabs: 2,
        has_ring: true,
        slab_bytes: tuning.slab_bytes,
        small_slab_bytes: tuning.small_slab_bytes,
        held: if parts.iter().any(PartWeights::converts_light) {
            tuning.transfer_held_matrices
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
        slab_bytes: hardware.shared_bytes * 2 / 7,
        held: 2 * tuning.held_matrices,
        ..usual
    }
}

/// The budget with no ring, if that is likely to be faster. That is so when few rows are read by
/// two bands, or when a ring would have to hold two inputs.
pub fn direct(parts: &[PartWeights], usual: Budget, tuning: &Tuning) -> Option<Budget> {
    let gains = |part: &PartWeights| part.keeps_most_rows() || part.part.inputs.len() > 1;
    parts.iter().all(gains).then_some(Budget {
        slabs: 1,
        has_ring: false,
        slab_bytes: tuning.direct_bytes,
        ..usual
    })
}

/// Whether one slab would be better than the budget's two. A block that converts the transfer is busy while
/// its rows arrive, so the second slab's memory is better spent on more blocks, if the launch has
/// the patches for them.
pub fn wants_more_blocks(
    parts: &[TiledPart],
    occupancy: Occupancy,
    hardware: &Hardware,
    frames: usize,
) -> bool {
    let patches = parts.iter().map(|part| part.patch_counts());
    let patches: u32 = patches.map(|[columns, rows]| columns * rows).sum();
    let waits_for_transfer = |part: &TiledPart| {
        part.source.converts_light() && part.budget.warps == hardware.tuning.warps
    };
    parts.iter().any(waits_for_transfer)
        && (frames > 1 || patches > hardware.multiprocessors * occupancy.blocks)
}

/// What to try when a budget does not fit in shared memory.
pub fn least(budget: Budget) -> Budget {
    Budget {
        slabs: 1,
        slab_bytes: budget.slab_bytes / 2,
        ..budget
    }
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
        let by_memory = hardware.blocks_that_fit(shared_bytes);
        let by_registers = (REGISTERS / (budget.warps * WARP * registers)).max(1);
        (by_memory > 0).then_some(Self {
            blocks: by_memory.min(by_registers).min(hardware.tuning.most_blocks),
            shared_bytes,
        })
    }
}
