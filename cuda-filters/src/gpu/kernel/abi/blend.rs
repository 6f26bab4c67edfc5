//! The parameters of the blend kernel. A launch has a block for each tile of a row (x), and for each row of tiles
//! of one part after the other (y).

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::jobs::PassShape;
use super::pixels::{ColorProgram, Frame, MAX_PARTS};

/// Each warp of a block makes one row of a tile.
pub const WARPS: u32 = 4;
/// The samples that a thread makes, if it takes words. Otherwise it makes one.
pub const WORD_SAMPLES: u32 = 8;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub pass: PassShape,
    /// Whether the layer has alpha.
    pub has_alpha: Int,
    /// Whether the canvas's colours count by its own alpha, and are not multiplied by it.
    pub is_canvas_straight: Int,
    /// Whether the frames are read and written a word at a time: see `blend/words.cuh`.
    pub takes_words: Int,
    /// The structs after this one have pointers, so this must be a multiple of 8 bytes long.
    pub unused: Int,
}

/// `BlendGeometry` in `src/plan/layers.rs` explains the rectangles. Each is its two edges along x, and along y.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Params {
    pub shape: Shape,
    pub colors: [ColorProgram; MAX_PARTS],
    pub layer: Frame,
    pub canvas: Frame,
    pub covered: [[Int; 2]; 2],
    pub visible: [[Int; 2]; 2],
    pub picture: [[Int; 2]; 2],
    pub to_layer: [i32; 2],
    pub opacity: f32,
    /// The rows of tiles in the second part, if there is one.
    pub second_part_rows: Int,
}
