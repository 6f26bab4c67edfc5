//! The parameters of the deinterlacer. A launch has a block for each stretch (x) of each band of rows (y)
//! of each plane (z).

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{Frame, MAX_PLANES};

pub const THREADS: u32 = 128;
/// The bytes of a row that a thread makes.
pub const THREAD_BYTES: u32 = 4;
/// The missing rows in a band. Each shares most of what it reads with the next.
pub const ROWS: u32 = 4;

/// A sample is `word >> shift & largest`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Shape {
    pub word_bytes: Int,
    pub shift: Int,
    pub largest: Int,
}

/// `FieldPlan` in `src/plan/fields.rs` explains the frames and the last three fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Params {
    pub earlier: Frame,
    pub current: Frame,
    pub later: Frame,
    pub output: Frame,
    pub row_bytes: [Int; MAX_PLANES],
    pub rows: [Int; MAX_PLANES],
    pub shape: Shape,
    pub first_row: Int,
    pub is_second: Int,
    pub is_alone: Int,
}
