#![doc = include_str!("../README.md")]

mod chain;
mod cpu;
mod describe;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod error;
mod gpu;
mod host;
mod pattern;
mod pipeline;
mod plan;
#[cfg(test)]
mod testing;

/// Devices, contexts, streams and memory: the version that this crate works with.
pub use cuda_core;

pub use chain::{Chain, ChainError};
pub use cpu::CpuFilter;
pub use describe::{
    ChromaSiting, Color, ColorTags, Convert, Dither, Family, FieldOrder, Fitting, FrameDesc,
    Interpolation, MAX_FRAME_BYTES, MAX_PLANES, MAX_SIDE, Matrix, Op, Pad, PixelFormat, PlaneSize,
    Primaries, Range, Ratio, Rect, Resampler, Side, Size, Sizing, Standardize, Transfer, Turn,
};
pub use error::{Error, Result};
pub use gpu::{
    BoxFilter, DeviceFrame, DeviceFrameMut, DeviceFrameRef, GpuFilter, KernelKind, SourceBox,
};
pub use host::{HostFrame, HostFrameMut, HostFrameRef, HostPlane};
pub use pipeline::Pipeline;
pub use plan::{Assumption, Mapping, Plan, Warning};

/// Compiles the example in the workspace's README.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct WorkspaceReadme;
