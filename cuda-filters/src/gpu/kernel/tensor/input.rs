//! One input of a part: its cuts, its place in shared memory, and what each round does with it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::across::Across;
use super::down::Down;
use super::half_weights::SIDE;
use crate::plan::Layout;

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct WeightsShape {
    pub steps: u32,
    pub pieces: u32,
    pub are_held: u32,
}

impl WeightsShape {
    pub fn matrices(self) -> u32 {
        self.steps * self.pieces
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct InputShape {
    pub across: WeightsShape,
    pub down: WeightsShape,
    pub first_slab: u32,
    pub slab_rows: u32,
    pub pitch: u32,
    pub ring_at: u32,
    pub ring_slots: u32,
    pub ring_pieces: u32,
    pub is_centred: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Round {
    blocks: u16,
    slot: u16,
    first_row: i32,
    end_row: i32,
    pub first_band: i32,
}

pub struct Input<'a> {
    pub layout: &'a Layout,
    pub row_bytes: u32,
    pub across: Across,
    pub down: Down,
    pub shape: InputShape,
}

impl Input<'_> {
    /// The shared memory that a staged block of rows takes.
    pub fn block_bytes(&self) -> u32 {
        SIDE * self.across.pitch * self.layout.planes().len() as u32
    }

    /// The most new blocks that a patch needs once the march is under way.
    pub fn blocks_each(&self) -> u32 {
        let new = self
            .down
            .new_blocks(0..self.down.blocks.len())
            .filter(|blocks| !blocks.is_empty());
        let later = new.skip(1).map(|blocks| blocks.len() as u32).max();
        later.unwrap_or(self.down.ring_slots)
    }

    /// Takes a slab's worth from the front of `waiting`.
    pub fn take_slab(&self, waiting: &mut Range<i32>) -> Range<i32> {
        let end = waiting
            .end
            .min(waiting.start + (self.shape.slab_rows / SIDE).cast_signed());
        std::mem::replace(&mut waiting.start, end)..end
    }

    /// The round that filters some blocks and stages others, in a tile that reads `rows`.
    pub fn round(&self, filtered: &Range<i32>, staged: &Range<i32>, rows: &Range<u32>) -> Round {
        let in_region = |block: i32| self.down.first_row(block) - rows.start.cast_signed();
        Round {
            blocks: filtered.len() as u16,
            slot: self.down.slot(filtered.start) as u16,
            first_row: in_region(staged.start),
            end_row: if staged.is_empty() {
                0
            } else {
                in_region(staged.end).clamp(0, rows.len() as i32)
            },
            first_band: -1,
        }
    }
}
