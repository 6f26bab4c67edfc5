//! The structs and constants that the host and the kernels share. `cargo xtask codegen structs`
//! writes each file here as a header in `kernels/abi`, with its comments.

pub mod basic;
pub mod blend;
pub mod deinterlace;
pub mod jobs;
pub mod mover;
pub mod non_linear;
pub mod pixels;
pub mod portable;
pub mod regions;
pub mod tensor;
pub mod tiled;
pub mod two_step;
pub mod warp;

use bytemuck::Zeroable;

const _: () = assert!(non_linear::COARSE_TONE_TERMS == crate::plan::COARSE_TONE_TERMS);

/// A number that is never negative on the host, and that kernels hold as an `int`.
pub type Int = u32;

// Device addresses, which kernels hold as pointers to these things.
pub type BytesAt = u64;
pub type FloatsAt = u64;
pub type PairsAt = u64;
pub type ChunksAt = u64;

/// The items in an array, with zeros after them.
pub fn padded<T: Zeroable + Copy, const N: usize>(items: impl IntoIterator<Item = T>) -> [T; N] {
    let mut array = [T::zeroed(); N];
    for (index, item) in items.into_iter().enumerate() {
        array[index] = item;
    }
    array
}
