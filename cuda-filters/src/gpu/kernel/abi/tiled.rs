//! The parameters of the tiled kernels, which read their tiles and weights from tables.

use bytemuck::{Pod, Zeroable};

use super::pixels::{ColorProgram, Frame, MAX_INPUTS, MAX_PARTS};
use super::{ChunksAt, FloatsAt, Int, PairsAt};
use crate::plan::Axis;

/// A rectangle of each plane of a layout. `first_byte` is a multiple of CHUNK.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ByteRect {
    pub first_byte: Int,
    pub bytes: Int,
    pub first_row: Int,
    pub rows: Int,
}

/// The output samples that show the picture, along the output's x and y. The rest are padding.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Picture {
    pub first: [Int; 2],
    pub count: [Int; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct InputSetup {
    /// Where its entries along the source's x and y start in `Setup::groups`. The tensor-core
    /// resampler has those along y in its rounds instead.
    pub first_group: [Int; 2],
    pub row_bytes: Int,
    pub prefetched_rows: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Part {
    pub color: ColorProgram,
    pub picture: Picture,
    /// The output's width and height.
    pub canvas: [Int; 2],
    pub inputs: [InputSetup; MAX_INPUTS],
}

/// What stays the same from one frame to the next. The frames follow it in the parameters.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Setup {
    pub tiles: ChunksAt,
    pub rounds: ChunksAt,
    /// For each group of outputs, where its samples start and where its weights do.
    pub groups: PairsAt,
    pub weights: ChunksAt,
    pub scratch: FloatsAt,
    /// For each frame.
    pub scratch_floats: u64,
    /// How many blocks fit on the GPU at once.
    pub early_blocks: Int,
    /// Which of the two-step resampler's launches this is.
    pub step: Int,
    pub parts: [Part; MAX_PARTS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct FramePair {
    pub source: Frame,
    pub output: Frame,
}

impl ByteRect {
    /// The tile of `size` pixels at `corner`, as far as it lies on a canvas of `canvas` pixels.
    pub fn of_output(corner: [u32; 2], size: [u32; 2], canvas: [u32; 2], pixel_bytes: u32) -> Self {
        let [width, rows] = [0, 1].map(|d| size[d].min(canvas[d] - corner[d]));
        Self {
            first_byte: corner[0] * pixel_bytes,
            bytes: width * pixel_bytes,
            first_row: corner[1],
            rows,
        }
    }
}

impl Picture {
    /// From the axes along the output's x and y.
    pub fn new(axes: [&Axis; 2]) -> Self {
        Self {
            first: axes.map(|axis| axis.picture.start),
            count: axes.map(|axis| axis.picture.len() as u32),
        }
    }
}
