//! The tensor-core resampler's shape, tiles and rounds.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{MAX_INPUTS, MAX_PARTS, PartLayout};
use super::tiled::ByteRect;

/// The bytes in a line of the caches, and in a row of shared memory's banks.
pub const LINE: u32 = 128;
/// The most bands in a patch.
pub const MAX_BANDS: usize = 2;
/// The most strips that one warp filters across.
pub const MAX_OWN_STRIPS: u32 = 4;
/// The most matrices that a warp keeps in registers.
pub const MAX_HELD: u32 = 32;
/// The most rows of a slab that one thread stages.
pub const MAX_STEPS: u32 = 32;

/// The weights of a strip or a band.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct WeightsShape {
    /// The slices that it reads. It has a matrix for each.
    pub slices: Int,
    /// 2 if each weight is the sum of two f16, else 1.
    pub pieces: Int,
    /// Whether they are kept in registers, or read from the table as they are used.
    pub are_held: Int,
}

/// How one input is staged.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Slabs {
    /// Where the first slab starts in shared memory.
    pub first: Int,
    /// The rows of each plane of a slab.
    pub rows: Int,
    /// A multiple of LINE.
    pub pitch: Int,
}

/// How one input passes through shared memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct InputShape {
    pub across: WeightsShape,
    pub down: WeightsShape,
    pub slabs: Slabs,
    /// Where the ring starts. It holds fragments by place, strip, channel and piece, then by lane.
    pub ring_at: Int,
    pub ring_places: Int,
    /// 2 if each value between the two products is the sum of two f16, else 1.
    pub between_pieces: Int,
    /// Whether codes are centred on zero before they are multiplied: see `tensor/codes.cuh`.
    pub is_centred: Int,
}

/// The finished pixels, which lie at the start of shared memory, one plane after another.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Patch {
    pub width: Int,
    /// The rows that are stored in the frame.
    pub height: Int,
    pub pitch: Int,
    /// From one plane to the next. It has room for whole cells, even if the band is thin.
    pub plane_bytes: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartShape {
    pub layout: PartLayout,
    /// The strips and bands in a patch. Both are powers of two, and the bands are at most MAX_BANDS.
    pub strips: Int,
    pub bands: Int,
    /// The output rows in a band. A thin band has fewer than SIDE. It is alone in its patch, and
    /// is never swapped.
    pub band_rows: Int,
    pub patch: Patch,
    pub inputs: [InputShape; MAX_INPUTS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub warps: Int,
    /// How many blocks should fit on a multiprocessor.
    pub blocks: Int,
    pub slabs: Int,
    /// Whether slices are kept once they are filtered across. If not, there is one slab, which holds
    /// all that a patch reads, and a patch has a cell for every warp.
    pub has_ring: Int,
    pub swaps: Int,
    pub is_padded: Int,
    pub part_count: Int,
    pub parts: [PartShape; MAX_PARTS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Tile {
    pub inputs: [ByteRect; MAX_INPUTS],
    pub part: Int,
    pub first_strip: Int,
    pub first_round: Int,
    pub rounds: Int,
}

/// What a round does with one input.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Round {
    /// With a ring, how many slices of the oldest slab it filters across.
    pub slices: u16,
    /// The first of the ring's places that they go to.
    pub place: u16,
    /// The rows of the tile's rectangle that it then fetches into that slab.
    pub first_row: i32,
    pub end_row: i32,
    /// The first band of the patch that it makes, or -1 if it makes none. Only input 0 has it.
    pub first_band: i32,
    /// For each band of that patch, or else of the next one: where it starts to read, and where its
    /// weights start.
    pub bands: [[Int; 2]; MAX_BANDS],
}

impl WeightsShape {
    pub fn matrices(self) -> u32 {
        self.slices * self.pieces
    }
}
