#![doc = include_str!("../README.md")]

mod generated;
mod loader;

pub use generated::*;
pub use loader::{DRIVER_VARIABLE, LoadError, load, load_from};

/// The handle of the legacy default stream.
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);

/// The handle that means each thread's own default stream.
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);
