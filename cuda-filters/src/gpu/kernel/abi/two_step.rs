//! The two-step resampler's shape and tiles.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{MAX_INPUTS, MAX_PARTS, PartLayout};

pub const THREADS: u32 = 256;
/// The outputs along the first axis that a thread makes at once, from a run of lines.
pub const GROUP: usize = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartShape {
    pub layout: PartLayout,
    /// How many threads share a sum of the first step. Each is a power of two.
    pub shrinking_team: [Int; MAX_INPUTS],
    /// How many share a sum of the second step: at most a warp.
    pub finishing_team: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    /// How many blocks should fit on a multiprocessor.
    pub blocks: Int,
    /// The axis that is shrunk first: 0 for the source's x, 1 for its y.
    pub first_axis: Int,
    pub swaps: Int,
    pub part_count: Int,
    pub parts: [PartShape; MAX_PARTS],
}

/// A block's work in the first step: a group of outputs, on some lines of an input.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Tile {
    pub part: Int,
    pub input: Int,
    /// A multiple of RUN.
    pub first_line: Int,
    pub lines: Int,
    pub first_tap: Int,
    pub taps: Int,
    /// Where its weights start. Each tap has one for each of the group's outputs.
    pub weights: u32,
    pub outputs: Int,
    /// Where its first value goes in the scratch.
    pub scratch: u32,
    /// The floats from one channel to the next. An output's channels lie together.
    pub scratch_pitch: u32,
    pub unused: [Int; 2],
}
