//! The parameters of the blend kernel. A launch has a block for each tile of each part.

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::jobs::PassShape;
use super::pixels::{ColorProgram, Frame, MAX_PARTS};

pub const WARPS: u32 = 4;
/// The rows that a thread makes. A tile is a warp wide, and has these for each warp.
pub const ROWS: u32 = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Shape {
    pub pass: PassShape,
    /// Whether the layer has alpha.
    pub has_alpha: Int,
    /// Whether the canvas's colours count by its own alpha, and are not multiplied by it.
    pub is_canvas_straight: Int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct BlendPart {
    pub color: ColorProgram,
    pub tiles_across: Int,
    pub tiles: Int,
}

/// `BlendGeometry` in `src/plan/layers.rs` explains the rectangles. Each is its two edges along x, and along y.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Params {
    pub shape: Shape,
    pub parts: [BlendPart; MAX_PARTS],
    pub layer: Frame,
    pub canvas: Frame,
    pub covered: [[Int; 2]; 2],
    pub visible: [[Int; 2]; 2],
    pub picture: [[Int; 2]; 2],
    pub to_layer: [i32; 2],
    pub opacity: f32,
    /// A struct with pointers must be a multiple of 8 bytes long.
    pub unused: Int,
}
