//! The host's side of the kernels: which one does a pass, and its tables and parameters.
//! All of it is pure, so the tests can give it to the kernels built for the host.

pub(crate) mod abi;
mod basic;
mod centred;
mod jobs;
mod mover;
mod pass_shape;
mod portable;
mod recipe;
mod regions;
mod tensor;
mod tuning;
mod two_step;
mod variant;
mod warp;

use std::fmt;

use cuda_core::ComputeCapability;

pub(crate) use basic::Build;
pub(crate) use jobs::{JobRecipe, Jobs, LARGE_PARAMS_BYTES, PlacedJobs, SMALL_PARAMS_BYTES};
pub(crate) use pass_shape::pass_shape;
use recipe::TableBytes;
pub(crate) use recipe::{BATCH, Recipe};
pub(crate) use tuning::Tuning;
#[cfg(test)]
pub(crate) use variant::HEADERS;
pub(crate) use variant::Variant;
pub(crate) use warp::{EMBEDDED_PARAMS_BYTES, WarpJobs, WarpRecipe};

/// One of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelKind {
    /// Crops, turns, repacks and converts sample by sample. It needs NVRTC.
    Mover,
    /// Resamples on tensor cores. It needs NVRTC and compute capability 8.0.
    TensorCore,
    /// Shrinks by steep ratios, one axis in each of two launches. It needs NVRTC.
    TwoStep,
    /// Does anything on any GPU, more slowly. Without NVRTC it runs from PTX that is part of this
    /// crate.
    Portable,
    /// Resamples on tensor cores and works out its own weights, so every region, box or crop may
    /// have its own size. It needs NVRTC and compute capability 8.0.
    Regions,
    /// Resamples and turns in `f32`, on any GPU. It takes floats and straight alpha. Without NVRTC it
    /// takes only plain integers, and runs from PTX that is part of this crate.
    Basic,
    /// Makes affine and perspective warps, on any GPU.
    Warp,
    /// Blends a layer onto a canvas, on any GPU.
    Blend,
    /// Makes a frame from a field and its neighbours, on any GPU.
    Deinterlace,
}

impl fmt::Display for KernelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mover => "mover",
            Self::TensorCore => "tensor-core resampler",
            Self::TwoStep => "two-step resampler",
            Self::Portable => "portable resampler",
            Self::Regions => "region resampler",
            Self::Basic => "basic resampler",
            Self::Warp => "warp kernel",
            Self::Blend => "blend kernel",
            Self::Deinterlace => "deinterlacer",
        })
    }
}

/// What the choice of kernel and tiles depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hardware {
    pub capability: ComputeCapability,
    pub multiprocessors: u32,
    /// The most shared memory that a block may have.
    pub shared_bytes: u32,
    pub tuning: Tuning,
}

/// The registers of a multiprocessor, and the shared memory that it keeps back for each block.
const REGISTERS: u32 = 64 << 10;
const RESERVED_BYTES: u32 = 1 << 10;

impl Hardware {
    /// How many blocks of `shared_bytes` a multiprocessor has the shared memory for.
    fn blocks_that_fit(&self, shared_bytes: u32) -> u32 {
        (self.shared_bytes + RESERVED_BYTES) / (shared_bytes + RESERVED_BYTES)
    }

    #[cfg(test)]
    pub const H100: Self = Self {
        capability: ComputeCapability::new(9, 0),
        multiprocessors: 132,
        shared_bytes: 227 << 10,
        tuning: Tuning::H100,
    };
}

/// A warp accesses four runs from each of eight rows at once. This is the least pitch in shared
/// memory, from `row_bytes` up, at which those runs lie in different banks.
fn conflict_free_pitch(row_bytes: u32, pixel_bytes: u32) -> u32 {
    let unit = match pixel_bytes {
        4 => 64,
        2 | 6 => 32,
        _ => 16,
    };
    (row_bytes.div_ceil(unit) | 1) * unit
}

/// A pair along the source's x and y as one along the output's, or the reverse.
fn turned<T>([x, y]: [T; 2], swap: bool) -> [T; 2] {
    if swap { [y, x] } else { [x, y] }
}
