//! Shares out a block's shared memory and a warp's registers among a part's inputs.

use super::input::TiledInput;
use crate::gpu::kernel::abi::pixels::{CHUNK, SIDE, WARP};
use crate::gpu::kernel::abi::tensor::WeightsShape;

/// What a block has to work with. All the parts of a launch share it.
#[derive(Clone, Copy)]
pub struct Budget {
    pub warps: u32,
    pub slabs: u32,
    /// The most that a round should stage.
    pub slab_bytes: u32,
    /// A slab of up to this size may hold a whole ring's worth.
    pub small_slab_bytes: u32,
    /// The most matrices that a warp should keep in registers.
    pub held: u32,
}

impl Budget {
    /// Places each input's slabs and ring after a patch of `strips` that takes `patch_bytes`, and
    /// returns the shared memory that all of them take.
    pub fn place_in_shared_memory(
        self,
        inputs: &mut [TiledInput],
        strips: u32,
        patch_bytes: u32,
    ) -> u32 {
        let mut used = patch_bytes.next_multiple_of(WARP * CHUNK);
        let staged_each: u32 = inputs
            .iter()
            .map(|input| input.slices_each() * input.slice_bytes())
            .sum();
        let teams = (self.warps / strips).max(1);
        for input in inputs {
            let least = input
                .slices_each()
                .div_ceil(staged_each.div_ceil(self.slab_bytes));
            let fits =
                |slices: u32, bytes: u32| (slices * input.slice_bytes() <= bytes).then_some(slices);
            let whole_ring = fits(input.down.ring_slices, self.small_slab_bytes);
            let for_all_teams = fits(
                least.next_multiple_of(teams).min(input.down.ring_slices),
                self.slab_bytes,
            );
            let slices = whole_ring.or(for_all_teams).unwrap_or(least);
            (input.shape.slabs.first, input.shape.slabs.rows) = (used, slices * SIDE);
            used += self.slabs * slices * input.slice_bytes();
            input.shape.ring_at = used;
            let fragments = input.down.ring_slices * strips * input.layout.channels.len() as u32;
            used += fragments * input.shape.ring_pieces * WARP * CHUNK;
        }
        used
    }

    /// Chooses the weights to keep in registers, and returns about how many registers a thread then
    /// needs. A strip's weights are used in every round and a band's in one, so strips come first.
    pub fn place_in_registers(
        self,
        inputs: &mut [TiledInput],
        strips: u32,
        is_centred: bool,
    ) -> u32 {
        let (own_strips, mut held) = (strips.div_ceil(self.warps), 0);
        let mut hold = |weights: &mut WeightsShape, copies: u32| {
            if held + copies * weights.matrices() <= self.held {
                held += copies * weights.matrices();
                weights.are_held = 1;
            }
        };
        inputs
            .iter_mut()
            .for_each(|input| hold(&mut input.shape.across, own_strips));
        inputs
            .iter_mut()
            .for_each(|input| hold(&mut input.shape.down, 1));
        let channels: usize = inputs.iter().map(|input| input.layout.channels.len()).sum();
        // This was fitted to what the compiler takes when it is given no limit.
        36 + 16 * inputs.len() as u32 + 8 * channels as u32 + 4 * held + 8 * u32::from(is_centred)
    }
}
