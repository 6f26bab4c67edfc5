//! The parameters of the deinterlacer. A launch has a block for each stretch (x) of each pair of rows (y)
//! of each plane (z).

use bytemuck::{Pod, Zeroable};

use super::Int;
use super::pixels::{Frame, MAX_PLANES};

pub const THREADS: u32 = 128;
/// The bytes of a row that a thread makes.
pub const THREAD_BYTES: u32 = 4;

/// `FieldPlan` in `src/plan/fields.rs` explains the frames and the last five fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Params {
    pub earlier: Frame,
    pub current: Frame,
    pub later: Frame,
    pub output: Frame,
    pub row_bytes: [Int; MAX_PLANES],
    pub rows: [Int; MAX_PLANES],
    pub word_bytes: Int,
    pub shift: Int,
    pub largest: Int,
    pub first_row: Int,
    pub is_second: Int,
    pub is_alone: Int,
}
