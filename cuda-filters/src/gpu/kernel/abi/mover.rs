//! The mover's shape and tiles.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{MAX_PARTS, PartLayout};
use super::tiled::ByteRect;

pub const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartShape {
    /// It has at most one input.
    pub layout: PartLayout,
    /// Whether each output channel is an input channel as it stands, or constant.
    pub copies_codes: Int,
    /// The output tile, in pixels. Both are powers of two, from 16.
    pub width: Int,
    pub height: Int,
    /// The bytes from one staged row to the next, and from one staged plane to the next.
    pub staged_pitch: Int,
    pub staged_bytes: Int,
    /// The bytes from a staged pixel to the one that the output shows right of it, and below it.
    pub strides: [i32; 2],
    /// Where the output tile starts in shared memory.
    pub output_at: Int,
    pub output_pitch: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub swaps: Int,
    pub is_padded: Int,
    pub part_count: Int,
    pub parts: [PartShape; MAX_PARTS],
}

/// Shared memory has room for a whole tile's source, even where that would lie outside the window.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Tile {
    pub input: ByteRect,
    pub output: ByteRect,
    pub part: Int,
    /// The output tile's first column.
    pub x: Int,
    /// Where the input rectangle goes in shared memory.
    pub staged_at: Int,
    /// Where the source of the tile's first pixel is in shared memory.
    pub corner: Int,
}
