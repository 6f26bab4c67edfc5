//! The structs and constants that the host and the kernels share. `cargo xtask codegen structs`
//! writes `batch.rs` as a header in `kernels/abi`, with its comments.

mod batch;

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

pub use self::batch::*;

/// A number that is never negative on the host, and that kernels hold as an `int`.
pub type Int = u32;

/// A device address, which kernels hold as a pointer to `T`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct At<T>(u64, PhantomData<T>);

impl<T> At<T> {
    pub fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }
}
