//! The portable resampler's shape.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::jobs::PassShape;

pub const WARPS: u32 = 4;
/// The most output rows that a warp makes.
pub const ROWS: u32 = 8;
/// The shared memory of a warp: the size of the kernel's `Scratch`.
pub const ROOM_BYTES: u32 = 6208;
/// The records in the parameters of the embedded PTX, which may take 4 KB in all.
pub const EMBEDDED_RECORDS: usize = 42;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub pass: PassShape,
    pub is_padded: Int,
}
