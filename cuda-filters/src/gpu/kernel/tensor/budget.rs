//! Shares out a block's shared memory and a warp's registers among a part's inputs.

use super::input::TiledInput;
use super::part_weights::PartWeights;
use super::ring::Ring;
use crate::gpu::kernel::abi::pixels::{CHUNK, SIDE, WARP};
use crate::gpu::kernel::abi::tensor::{MAX_HELD, WeightsShape};

/// What a block has to work with. All the parts of a launch share it.
#[derive(Clone, Copy)]
pub struct Budget {
    pub warps: u32,
    pub slabs: u32,
    pub has_ring: bool,
    /// The most that a round should stage.
    pub slab_bytes: u32,
    /// A slab of up to this size may hold a whole ring's worth.
    pub small_slab_bytes: u32,
    /// The most matrices that a warp should keep in registers.
    pub held: u32,
}

impl Budget {
    /// Whether the kernel can make the part's patches directly, with no ring.
    pub fn suits_direct(self, part: &PartWeights, inputs: &[TiledInput], groups: [u32; 2]) -> bool {
        let cells = groups[0] * groups[1];
        // With no ring, the loop over a warp's cells is unrolled, and a non-linear stage is too long for that.
        let suits_warps =
            cells == self.warps || cells > self.warps && part.part.color.non_linear.is_none();
        let bytes = inputs
            .iter()
            .map(|input| input.staged_bytes(input.down.patch_rows()));
        let can_stage =
            |input: &TiledInput| input.down.patch_rows() <= input.most_staged_rows(self.warps);
        suits_warps && bytes.sum::<u32>() <= self.slab_bytes && inputs.iter().all(can_stage)
    }

    /// Places each input's slabs and ring after a patch of `strips` that takes `patch_bytes`, and
    /// returns the shared memory that all of them take.
    pub fn place_in_shared_memory(
        self,
        inputs: &mut [TiledInput],
        strips: u32,
        patch_bytes: u32,
    ) -> u32 {
        let mut used = patch_bytes.next_multiple_of(WARP * CHUNK);
        let staged_each = inputs.iter().filter_map(|input| {
            Some(input.staged_bytes(input.down.ring.as_ref()?.slices_each() * SIDE))
        });
        let staged_each: u32 = staged_each.sum();
        for input in inputs {
            let rows = match &input.down.ring {
                Some(ring) => {
                    self.slab_rows(input, ring, strips, staged_each.div_ceil(self.slab_bytes))
                }
                None => input.down.patch_rows(),
            };
            (input.shape.slabs.first, input.shape.slabs.rows) = (used, rows);
            used += self.slabs * input.staged_bytes(rows);
            input.shape.ring_at = used;
            let fragments = input.shape.ring_places * strips * input.layout.channels.len() as u32;
            used += fragments * input.shape.between_pieces * WARP * CHUNK;
        }
        used
    }

    /// The rows of a slab that fills a ring, when a patch may take `rounds_each`.
    fn slab_rows(self, input: &TiledInput, ring: &Ring, strips: u32, rounds_each: u32) -> u32 {
        let least = ring.slices_each().div_ceil(rounds_each);
        let teams = (self.warps / strips).max(1);
        let fits = |slices: u32, bytes: u32| {
            (input.staged_bytes(slices * SIDE) <= bytes).then_some(slices)
        };
        let whole_ring = fits(ring.places, self.small_slab_bytes);
        let for_all_teams = fits(
            least.next_multiple_of(teams).min(ring.places),
            self.slab_bytes,
        );
        let slices = whole_ring.or(for_all_teams).unwrap_or(least);
        (slices * SIDE).min(input.most_staged_rows(self.warps))
    }

    /// Chooses the weights to keep in registers, and returns about how many registers a thread then
    /// needs. A strip's weights are used in every round and a band's in one, so strips come first.
    pub fn place_in_registers(
        self,
        inputs: &mut [TiledInput],
        [strips, bands]: [u32; 2],
        is_centred: bool,
    ) -> u32 {
        let own_strips = strips.div_ceil(self.warps);
        let mut held = 0;
        let mut hold = |weights: &mut WeightsShape, copies: u32| {
            if held + copies * weights.matrices() <= self.held.min(MAX_HELD) {
                held += copies * weights.matrices();
                weights.are_held = 1;
            }
        };
        inputs
            .iter_mut()
            .for_each(|input| hold(&mut input.shape.across, own_strips));
        for input in inputs.iter_mut() {
            let has_all_bands = !self.has_ring && strips >= self.warps;
            hold(&mut input.shape.down, if has_all_bands { bands } else { 1 });
        }
        let channels: usize = inputs.iter().map(|input| input.layout.channels.len()).sum();
        let reads_tables = inputs
            .iter()
            .any(|input| input.shape.across.are_held & input.shape.down.are_held == 0);
        let extras = u32::from(is_centred) + u32::from(reads_tables);
        // This was fitted to what the compiler needs.
        36 + 16 * inputs.len() as u32 + 8 * channels as u32 + 4 * held + 8 * extras
    }
}
