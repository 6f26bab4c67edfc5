//! The host's side of the three kernels: which one does a pass, and its tables and parameters.
//! All of it is pure, so the tests can give it to the kernels built for the host.

pub(crate) mod abi;
mod mover;
pub(crate) mod portable;
mod source;
mod tensor;

use std::fmt;

use cuda_core::{ComputeCapability, LaunchConfig, Overlap};

use crate::plan::{Geometry, Pass};

/// One of the three kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelKind {
    /// Crops, turns, repacks and converts sample by sample. It needs NVRTC.
    Mover,
    /// Resamples on tensor cores. It needs NVRTC and compute capability 8.0.
    TensorCore,
    /// Does anything on any GPU, more slowly. Without NVRTC it runs from PTX that is part of this
    /// crate.
    Portable,
}

impl KernelKind {
    /// The kernel that does `pass` on a recent GPU, with NVRTC.
    pub(crate) fn usual_for(pass: &Pass) -> Self {
        Recipe::new(pass, &pass.geometries[0], &Hardware::H100, 1)
            .map_or(Self::Portable, |recipe| recipe.kind)
    }
}

impl fmt::Display for KernelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mover => "mover",
            Self::TensorCore => "tensor-core resampler",
            Self::Portable => "portable resampler",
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
}

impl Hardware {
    /// The card that a plan is explained for.
    pub const H100: Self = Self {
        capability: ComputeCapability::new(9, 0),
        multiprocessors: 132,
        shared_bytes: 227 << 10,
    };
}

/// A mover or a tensor-core resampler, made to measure for one pass and geometry.
pub(crate) struct Recipe {
    pub kind: KernelKind,
    /// The kernel's `SHAPE`. It holds formats and tile shapes, and no frame size.
    pub shape: Vec<u32>,
    /// The most frames in a launch: 1 or [`abi::BATCH`].
    pub frames: usize,
    /// What to upload. The addresses in `setup` count from its start.
    pub tables: Vec<u8>,
    setup: abi::Setup,
    pub tile_count: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Recipe {
    /// `None` if only the portable kernel can do the pass.
    pub fn new(
        pass: &Pass,
        geometry: &Geometry,
        hardware: &Hardware,
        frames: usize,
    ) -> Option<Self> {
        // The tiled kernels write whole rows.
        if pass.source.format().is_float()
            || !pass.parts.iter().all(|part| part.output.fills_its_pixels())
        {
            return None;
        }
        mover::recipe(pass, geometry, hardware, frames)
            .or_else(|| tensor::recipe(pass, geometry, hardware, frames))
    }

    /// The unchanging parameters, once the tables lie at `address`.
    pub fn setup(&self, address: u64, early_blocks: u32) -> abi::Setup {
        let abi::Setup {
            tiles,
            rounds,
            groups,
            weights,
            ..
        } = self.setup;
        abi::Setup {
            tiles: address + tiles,
            rounds: address + rounds,
            groups: address + groups,
            weights: address + weights,
            early_blocks,
            ..self.setup
        }
    }

    /// The launch for some frames, unless it has nothing to write, as when a field has no rows.
    pub fn config(&self, frames: usize) -> Option<LaunchConfig> {
        let config = LaunchConfig::new([self.tile_count, frames as u32, 1], [self.threads, 1, 1]);
        (self.tile_count > 0).then(|| {
            config
                .with_shared_memory(self.shared_bytes)
                .with_overlap(Overlap::Programmatic)
        })
    }
}

/// The least pitch in shared memory, from `row_bytes` up, at which the runs that a warp accesses
/// together, four from each of eight rows, lie in different banks.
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
