//! The parameters of the kernels that work out their own weights. They take a list of jobs, each
//! of which makes one output from one rectangle of a source.

use bytemuck::{Pod, Zeroable};

use super::pixels::{ColorProgram, Frame, MAX_CHANNELS, MAX_INPUTS, MAX_PARTS, PartLayout};
use super::{BytesAt, FloatsAt, Int};

/// Positions count in samples, with this many bits after the point.
pub const POSITION_BITS: u32 = 44;
/// A region's edges have this many.
pub const EDGE_BITS: u32 = 20;
/// How far a region's edges may lie from the frame's corner.
pub const MAX_EDGE: u32 = 65536;
/// The most samples that a region's side is scaled to.
pub const MAX_SCALED: u32 = 262144;
/// The floats in a row of a list in device memory: source, left, top, right and bottom.
pub const BOX_FLOATS: usize = 5;

/// The curves.
pub const NEAREST: Int = 0;
pub const BILINEAR: Int = 1;
pub const BICUBIC: Int = 2;
pub const LANCZOS: Int = 3;
pub const AREA: Int = 4;

/// What becomes of a region's proportions.
pub const STRETCH: Int = 0;
pub const FIT: Int = 1;
pub const FILL: Int = 2;

/// The kinds of list. Each is compiled apart, so the usual one has no code for the others.
/// With SLOTS all the outputs have one size, and a list in device memory is only flipped.
pub const SLOTS: Int = 0;
/// As SLOTS, but a list in device memory is turned as its `FirstSlot` says.
pub const TURNED_SLOTS: Int = 1;
/// Each job has a `Canvas` of its own. The first record is a `JobCount`, and the jobs follow it.
pub const PLACES: Int = 2;

/// An output channel that is no colour.
pub const HOLDS_ALPHA: Int = 3;
pub const HOLDS_NOTHING: Int = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Curve {
    pub interpolation: Int,
    pub antialiases: Int,
    pub drops_edges: Int,
    /// The bits of two floats, since a shape is made of whole numbers.
    pub radius_bits: Int,
    pub c_bits: Int,
}

/// A grid along one direction.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Spacing {
    /// The subsampling's base-2 logarithm.
    pub shift: Int,
    /// A sample's distance from the middle of its footprint, in half luma samples.
    pub site: i32,
}

/// A part's layouts, and their grids along the source's x and y.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartGrids {
    pub layout: PartLayout,
    pub inputs: [[Spacing; 2]; MAX_INPUTS],
    pub output: [Spacing; 2],
    /// What each output channel holds: 0 to 2 for a colour, or HOLDS_ALPHA or HOLDS_NOTHING.
    pub components: [Int; MAX_CHANNELS],
}

/// How the outputs of a list of PLACES are cut into patches. `Patches` in `src/describe/patches.rs`
/// has their order. A frame's planes then start in its first patch, and its pitches are those of a
/// row of blocks.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct PatchShape {
    pub size: [Int; 2],
    /// It is zero if outputs are stored by rows.
    pub merge: Int,
    pub frames: Int,
    /// How many of a patch's frames a job fills: one, or all.
    pub copies: Int,
}

/// What differs between the kernels for one pass.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct ListShape {
    /// SLOTS, TURNED_SLOTS or PLACES.
    pub listing: Int,
    /// Whether each slot has a colour matrix.
    pub has_colors: Int,
    pub patches: PatchShape,
}

/// What all the jobs of a pass have in common. It holds no size.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PassShape {
    pub list: ListShape,
    pub swaps: Int,
    pub reads_field: Int,
    pub writes_field: Int,
    pub curve: Curve,
    pub part_count: Int,
    pub parts: [PartGrids; MAX_PARTS],
}

/// One direction of a job, in luma samples.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Span {
    /// The source position of the leading edge of the first output sample that is shown.
    pub start: i64,
    /// How far on the next output sample lies. It is negative in a flip.
    pub stride: i64,
    /// The first source sample that may be read, and the one after the last.
    pub window: [u16; 2],
    /// The same for the output samples that show the picture. The rest are padding.
    pub shown: [u16; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Job {
    /// Along the source's x and y.
    pub spans: [Span; 2],
    /// The records that hold its frames.
    pub source: u16,
    pub output: u16,
    /// How many times `slot_bytes` past that frame its output lies.
    pub slot: u16,
    /// Whether samples only change places.
    pub only_moves: u16,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ListedFrame {
    pub frame: Frame,
    /// A source's visible picture: its two edges along x, and along y.
    pub picture: [[u16; 2]; 2],
}

/// The output of one job, in a list of PLACES.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Canvas {
    pub frame: Frame,
    /// Its luma samples along the source's x and y.
    pub size: [u16; 2],
    /// The block that makes its first tile. The tiles of its second part follow those of the first.
    pub first_tile: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct JobCount {
    pub jobs: Int,
}

/// The first record of a list in device memory: the first output, and the turns of this launch.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct FirstSlot {
    pub frame: Frame,
    /// The turn that sets the sources upright: whether it swaps their axes, and whether it then
    /// mirrors x (bit 0) and y (bit 1).
    pub source_swaps: u16,
    pub source_flips: u16,
    /// The bit of a region's byte that transposes it, or zero if none does.
    pub transpose_bit: u16,
    /// Whether this launch makes the regions that are transposed, or the others.
    pub transposes: u16,
}

/// Regions in device memory, from which the kernel makes its own jobs. The first record is then
/// a `FirstSlot`, and the others are sources. Sizes are along the upright source's x and y.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct DeviceList {
    /// Null if the jobs are in the records.
    pub boxes: FloatsAt,
    /// A byte for each region, or null.
    pub flips: BytesAt,
    /// The sources that this launch has records for. One with an empty picture is of another
    /// format or colour, and is left to another launch.
    pub first_source: Int,
    pub end_source: Int,
    /// The sources that the regions may name.
    pub source_count: Int,
    /// Whether this launch pads the slots of the regions that name no source.
    pub pads_strays: Int,
    pub slot_size: [Int; 2],
    /// STRETCH, FIT or FILL, and the size that it goes by.
    pub fitting: Int,
    pub target: [Int; 2],
    pub is_centred: Int,
    pub truncates_sides: Int,
    pub has_even_offsets: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct JobPart {
    pub color: ColorProgram,
    /// The output's samples along the source's x and y. A list of PLACES uses only `color` and
    /// `tile_size`.
    pub canvas: [Int; 2],
    /// The same for a tile, which is the work of one block.
    pub tile_size: [Int; 2],
    pub tiles_across: Int,
    /// The block that makes its first tile.
    pub first_tile: Int,
}

/// A 3x4 colour matrix for each slot of a batch.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ColorList {
    pub matrices: FloatsAt,
    /// The first plane of the slot that has the first matrix.
    pub first_slot: BytesAt,
}

/// What the records follow in the parameters. The launch has a block for each tile (x) of each
/// job (y). For a list of PLACES it has one row of blocks, with the tiles of one job after another.
/// Jobs fill the records from the front, and frames from the back.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct JobSetup {
    pub parts: [JobPart; MAX_PARTS],
    /// The first rows of the two fields, if the pass is over a field.
    pub source_field: Int,
    pub output_field: Int,
    pub slot_bytes: u64,
    pub device_list: DeviceList,
    pub colors: ColorList,
}
