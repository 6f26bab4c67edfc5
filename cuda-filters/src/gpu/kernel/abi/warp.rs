//! The parameters of the warp kernel. A launch has a block for each tile (x) of each warp (y).

use bytemuck::{Pod, Zeroable};

use super::jobs::PassShape;
use super::pixels::{ColorProgram, Frame, MAX_CHANNELS};
use super::{BytesAt, FloatsAt, Int};

pub const THREADS: u32 = 128;
pub const TILE_WIDTH: u32 = 16;
/// The most source pixels that a step of one output pixel may pass, if the warp is antialiased.
pub const MAX_SHRINK: u32 = 256;
pub const RECORD_BYTES: usize = 64;
/// The records in the parameters of the embedded PTX, which may take 4 KB in all.
pub const EMBEDDED_RECORDS: usize = 40;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub pass: PassShape,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct WarpJob {
    /// From a pixel of the slot to a position in the stored frame.
    pub to_source: [[f32; 3]; 3],
    /// The record of its `WarpSource`.
    pub source: i32,
    pub slot: Int,
}

/// The last three fields take an upright position to the stored frame: its x and y change places if
/// `swaps` is set, each is negated if its bit of `flips` is, and `origin` is added.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct WarpSource {
    pub frame: Frame,
    /// The visible picture: its two edges along x, and along y.
    pub picture: [[u16; 2]; 2],
    pub origin: [u16; 2],
    pub swaps: u16,
    pub flips: u16,
}

/// Matrices in device memory, from which the kernel makes its own jobs. All the records are then sources.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct MatrixList {
    /// Null if the jobs are in the records.
    pub matrices: FloatsAt,
    /// An `int` for each matrix, or null.
    pub sources: BytesAt,
    /// The rows of a matrix: 2 or 3.
    pub rows: Int,
    /// The matrix of this launch's first row of blocks.
    pub first_matrix: Int,
    /// These four are as in a `DeviceList`.
    pub first_source: Int,
    pub end_source: Int,
    pub source_count: Int,
    pub pads_strays: Int,
}

/// What the records follow in the parameters. Jobs fill them from the front, and sources from the back.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct WarpSetup {
    pub shape: Shape,
    pub color: ColorProgram,
    /// The padding, as each output channel's value before it is encoded.
    pub padding: [f32; MAX_CHANNELS],
    pub first_slot: Frame,
    pub slot_bytes: u64,
    pub slot_size: [Int; 2],
    pub tiles_across: Int,
    pub tile_rows: Int,
    pub list: MatrixList,
}
