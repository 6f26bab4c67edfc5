#![doc = include_str!("../README.md")]

mod abi;
mod baseline;
mod batch;
mod decoder;
mod error;
mod exif;
mod header;
mod huffman;
mod layout;
mod markers;
mod picture;
mod plan;
mod scan;

/// Devices, contexts, streams and memory: the version that this crate works with.
pub use cuda_core;
/// Frames and region filters: the version that this crate works with.
pub use cuda_filters;

pub use baseline::{MAX_PIXELS, MAX_SCAN_BYTES};
pub use batch::Batch;
pub use decoder::Decoder;
pub use error::{Error, Refusal, Result, Unsupported};
pub use header::Header;
pub use picture::{Input, Picture};
pub use plan::MAX_BATCH_BYTES;

/// What this workspace needs to run the kernels on the host. It is no part of the released API.
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing {
    pub use crate::abi::Params;
    pub use crate::decoder::program;
    pub use crate::layout::Addresses;
    pub use crate::plan::Plan;
}
