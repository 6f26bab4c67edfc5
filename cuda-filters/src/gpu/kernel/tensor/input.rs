//! One input of a part: its cuts, its place in shared memory, and what its slabs are filled with.

use std::ops::Range;

use super::across::Across;
use super::down::Down;
use crate::gpu::kernel::abi::pixels::{CHUNK, SIDE, WARP};
use crate::gpu::kernel::abi::tensor::{InputShape, MAX_STEPS};
use crate::plan::Layout;

pub struct TiledInput<'a> {
    pub layout: &'a Layout,
    pub row_bytes: u32,
    pub across: Across,
    pub down: Down,
    pub shape: InputShape,
}

/// What a slab holds for one round.
#[derive(Clone, Default)]
pub struct Filling {
    /// The source's rows, of which the first and the last may lie outside it.
    pub rows: Range<i32>,
    /// Where their first slice goes in the ring, if there is one.
    pub place: u32,
}

impl TiledInput<'_> {
    /// The shared memory that so many staged rows take.
    pub fn staged_bytes(&self, rows: u32) -> u32 {
        rows * self.across.pitch * self.layout.planes().len() as u32
    }

    /// The most rows that a block of `warps` can stage in a round: see `row_stride` in
    /// `kernels/tensor/slab.cuh`.
    pub fn most_staged_rows(&self, warps: u32) -> u32 {
        MAX_STEPS << (warps * WARP * CHUNK / self.across.pitch).ilog2()
    }

    /// For each of some patches, what must be staged before it can be made.
    pub fn fillings(&self, patches: Range<usize>) -> Vec<Vec<Filling>> {
        let Some(ring) = &self.down.ring else {
            let whole = |rows: &Range<u32>| Filling {
                rows: rows.start.cast_signed()..rows.end.cast_signed(),
                place: 0,
            };
            let patches = self.down.rows[patches].iter();
            return Vec::from_iter(patches.map(|rows| rows.iter().map(whole).collect()));
        };
        let step = self.shape.slabs.rows / SIDE;
        let cut = |slices: Range<i32>| {
            let end = slices.end;
            Vec::from_iter(slices.step_by(step as usize).map(|first| Filling {
                rows: ring.first_row(first)..ring.first_row(end.min(first + step.cast_signed())),
                place: ring.place(first),
            }))
        };
        ring.new_slices(patches).map(cut).collect()
    }
}
