//! The basic resampler's shape and tiles.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{MAX_CHANNELS, MAX_INPUTS, MAX_PARTS, PartLayout};
use super::tiled::ByteRect;

pub const WARPS: u32 = 8;
/// The most blocks whose registers fit on a multiprocessor.
pub const MOST_BLOCKS: u32 = 4;
/// The output rows that a warp makes.
pub const GROUP: u32 = 4;
/// The same, as the length of an array.
pub const GROUP_ROWS: usize = 4;
/// The neighbouring samples of a row that a thread filters down at once.
pub const QUAD: u32 = 4;
/// One place is left empty after so many filtered samples, which spreads the banks.
pub const UNBROKEN: u32 = 8;
/// The frames in its parameters, which may take 4 KB in all.
pub const EMBEDDED_FRAMES: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct InputShape {
    /// A sample is `depth` bits of one, two or four bytes, from bit `shift` on.
    pub sample_bytes: Int,
    pub shift: Int,
    pub depth: Int,
    pub pixel_samples: Int,
    /// Where its first plane starts among a warp's filtered samples, and how many each plane has.
    pub first_filtered: Int,
    pub plane_filtered: Int,
    /// The most taps of an output column, and of a group of rows.
    pub most_taps: [Int; 2],
    /// For each row of a group: the first of the group's taps at which it may have a weight, and the one after the last.
    pub row_taps: [[Int; 2]; GROUP_ROWS],
}

/// For a part whose output pixels are source pixels, just as they are.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Moves {
    /// The bits of a pixel that count. There are none if the part does more than move pixels.
    pub mask: u32,
    /// Along the source's x and y: the first output's source pixel, and how far on the next one's is.
    pub first: [Int; 2],
    pub strides: [i32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartShape {
    pub layout: PartLayout,
    pub inputs: [InputShape; MAX_INPUTS],
    pub moves: Moves,
    pub input_channels: Int,
    /// Where each input channel's first sample is among a warp's filtered samples.
    pub channel_starts: [Int; MAX_CHANNELS],
    /// The patch starts shared memory. Its sides are the output's own.
    pub patch_width: Int,
    pub patch_height: Int,
    pub patch_pitch: Int,
    /// Each warp's filtered samples follow.
    pub filtered_at: Int,
    pub warp_bytes: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub swaps: Int,
    pub is_padded: Int,
    pub part_count: Int,
    /// The struct after this one has pointers, so this must be a multiple of 8 bytes long.
    pub unused: Int,
    pub parts: [PartShape; MAX_PARTS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Tile {
    pub output: ByteRect,
    pub part: Int,
    /// Its first output along the source's x and y, and its columns.
    pub first: [Int; 2],
    pub columns: Int,
    /// The samples of each input's rows that it reads. The first is a multiple of QUAD.
    pub first_sample: [Int; MAX_INPUTS],
    pub samples: [Int; MAX_INPUTS],
}
