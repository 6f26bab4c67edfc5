//! One input of a part: its cuts, its place in shared memory, and what each round does with it.

use std::ops::Range;

use super::across::Across;
use super::down::Down;
use crate::gpu::kernel::abi::pixels::SIDE;
use crate::gpu::kernel::abi::tensor::{InputShape, Round};
use crate::plan::Layout;

pub struct TiledInput<'a> {
    pub layout: &'a Layout,
    pub row_bytes: u32,
    pub across: Across,
    pub down: Down,
    pub shape: InputShape,
}

impl TiledInput<'_> {
    /// The shared memory that a staged slice takes.
    pub fn slice_bytes(&self) -> u32 {
        SIDE * self.across.pitch * self.layout.planes().len() as u32
    }

    /// The most new slices that a patch needs once the march is under way.
    pub fn slices_each(&self) -> u32 {
        let new = self
            .down
            .new_slices(0..self.down.slices.len())
            .filter(|slices| !slices.is_empty());
        let later = new.skip(1).map(|slices| slices.len() as u32).max();
        later.unwrap_or(self.down.ring_slices)
    }

    /// Takes a slab's worth from the front of `waiting`.
    pub fn take_slab(&self, waiting: &mut Range<i32>) -> Range<i32> {
        let end = waiting
            .end
            .min(waiting.start + (self.shape.slabs.rows / SIDE).cast_signed());
        std::mem::replace(&mut waiting.start, end)..end
    }

    /// The round that filters some slices and stages others, in a tile that reads `rows`.
    pub fn round(&self, filtered: &Range<i32>, staged: &Range<i32>, rows: &Range<u32>) -> Round {
        let in_tile = |slice: i32| self.down.first_row(slice) - rows.start.cast_signed();
        Round {
            slices: filtered.len() as u16,
            place: self.down.place(filtered.start) as u16,
            first_row: in_tile(staged.start),
            end_row: if staged.is_empty() {
                0
            } else {
                in_tile(staged.end).clamp(0, rows.len() as i32)
            },
            first_band: -1,
        }
    }
}
