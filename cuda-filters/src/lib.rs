#![doc = include_str!("../README.md")]

mod cache;
mod chain;
mod compositor;
mod converter;
mod cpu;
mod deinterlacer;
mod describe;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod error;
mod gpu;
mod host;
mod pattern;
pub mod pipeline;
mod plan;
mod pool;
mod regions;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;

/// Devices, contexts, streams and memory: the version that this crate works with.
pub use cuda_core;

pub use chain::{Chain, ChainError};
pub use compositor::{Compositor, Layer};
pub use converter::{Backend, Converter, FrameMut, FrameRef};
pub use deinterlacer::{Deinterlacer, Field};
pub use describe::{
    AlphaMode, ChromaSiting, CodePoints, Color, ColorTags, Convert, Dither, Edge, Family,
    FieldOrder, Fit, Fitting, Flip, FrameDesc, Interpolation, MAX_FRAME_BYTES, MAX_PLANES,
    MAX_REGION_EDGE, MAX_SIDE, MAX_WARP_SHRINK, Matrix, Op, Pad, Patches, PixelFormat, Place,
    Places, PlaneSize, Primaries, Range, Ratio, Rect, Region, Resampler, Rounding, SdrSpace, Side,
    Size, Sizing, Slots, Standardize, TensorAxes, TensorLayout, ToneMap, Transfer, Turn, Warp,
};
pub use error::{Error, ErrorKind, Result};
pub use gpu::{DeviceFrame, DeviceFrameMut, DeviceFrameRef, KernelKind};
pub use host::{HostFrame, HostFrameMut, HostFrameRef, HostPlane};
pub use pipeline::Pipeline;
pub use plan::{Assumption, Mapping, Plan, Warning};
pub use regions::{RegionFilter, RegionList, RegionOutput, RegionSource, WarpList};
