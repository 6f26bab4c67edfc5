//! The region resampler's shape.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::jobs::PassShape;
use super::pixels::{MAX_INPUTS, MAX_PARTS};

/// The most strips that a tile has, and the most bands.
pub const MAX_GROUPS: u32 = 32;
/// The shared memory that a 16x16 matrix of f16 takes.
pub const MATRIX_BYTES: u32 = 512;
/// The start of shared memory, where a block keeps its job and what each strip and band reads.
pub const HEADER_BYTES: u32 = 1536;
/// What a march of several legs keeps back, to carry a cell's sums from one leg to the next.
pub const CARRY_BYTES: u32 = 4096;

/// How one part uses shared memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartRoom {
    /// For each input, 2 if each of its weights is the sum of two f16, else 1.
    pub weight_pieces: [Int; MAX_INPUTS],
    /// The same for its filtered values. They have no more pieces than the weights.
    pub value_pieces: [Int; MAX_INPUTS],
    /// The most matrices that are kept for a band. The rest are worked out as they are used.
    pub kept_matrices: Int,
    /// The panels in a leg, when one strip reads more than shared memory holds.
    pub leg_panels: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub pass: PassShape,
    pub warps: Int,
    /// How many blocks should fit on a multiprocessor.
    pub blocks: Int,
    pub shared_bytes: Int,
    /// How much of the next round's source a block asks L2 for.
    pub prefetched_bytes: Int,
    pub rooms: [PartRoom; MAX_PARTS],
}
