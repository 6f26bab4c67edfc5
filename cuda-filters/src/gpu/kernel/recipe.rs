//! Which tiled kernel does a pass, and all that its launches need.

use bytemuck::Pod;
use cuda_core::{LaunchConfig, Overlap};

use super::abi::{CHUNK, Setup, WARP};
use super::{Hardware, KernelKind, mover, tensor, two_step};
use crate::plan::{Geometry, Pass};

/// The ratios from which the two-step resampler is faster than the tensor-core one, and than the
/// portable one, for a 4K frame on an H100.
const MOST_IN_ONE_LAUNCH: f64 = 26.0;
const LEAST_IN_TWO_STEPS: f64 = 4.0;

/// The most scratch for a batch. Frames that need more are large enough to go a few at a time.
const BATCH_SCRATCH_BYTES: usize = 32 << 20;

/// A tiled kernel, which is any but the portable one, made to measure for one pass and geometry.
pub(crate) struct Recipe {
    pub kind: KernelKind,
    /// The kernel's `SHAPE`. It holds formats and tile shapes, and no frame size.
    pub shape: Vec<u32>,
    /// The frames that its parameters have room for: 1 or [`super::abi::BATCH`].
    pub frames: usize,
    /// What to upload. The addresses in `setup` count from its start.
    pub tables: Vec<u8>,
    pub(super) setup: Setup,
    /// For each launch, the blocks that a frame takes.
    pub(super) blocks: Vec<u32>,
    pub threads: u32,
    pub shared_bytes: u32,
}

/// A launch for one frame. More frames stack along the grid's y.
pub(crate) struct Launch {
    pub config: LaunchConfig,
    pub setup: Setup,
}

impl Recipe {
    /// `None` if the portable kernel should do the pass.
    pub fn new(
        pass: &Pass,
        geometry: &Geometry,
        hardware: &Hardware,
        frames: usize,
    ) -> Option<Self> {
        let [across, down] = geometry.ratios();
        let ratio = across.max(down);
        // The mover and the tensor-core resampler read codes.
        let suits_one_launch = ratio <= MOST_IN_ONE_LAUNCH && !pass.source.format().is_float();
        if suits_one_launch
            && let Some(recipe) = mover::recipe(pass, geometry, hardware, frames)
                .or_else(|| tensor::recipe(pass, geometry, hardware, frames))
        {
            return Some(recipe);
        }
        if ratio < LEAST_IN_TWO_STEPS {
            return None;
        }
        two_step::recipe(pass, geometry, frames)
    }

    /// The most frames in a launch.
    pub fn capacity(&self) -> usize {
        let bytes_each = self.setup.scratch_floats as usize * size_of::<f32>();
        (BATCH_SCRATCH_BYTES / bytes_each.max(1)).clamp(1, self.frames)
    }

    /// How much scratch memory the launches need.
    pub fn scratch_floats(&self) -> usize {
        self.capacity() * self.setup.scratch_floats as usize
    }

    /// The launches, once the tables and the scratch lie at these addresses. Any that would have
    /// nothing to write, as when a field has no rows, is left out.
    pub fn launches(&self, tables: u64, scratch: u64, early_blocks: u32) -> Vec<Launch> {
        let steps = self
            .blocks
            .iter()
            .zip(0..)
            .filter(|&(&blocks, _)| blocks > 0);
        let launches = steps.map(|(&blocks, step)| Launch {
            config: LaunchConfig::new([blocks, 1, 1], [self.threads, 1, 1])
                .with_shared_memory(self.shared_bytes)
                .with_overlap(Overlap::Programmatic),
            setup: Setup {
                tiles: tables + self.setup.tiles,
                rounds: tables + self.setup.rounds,
                groups: tables + self.setup.groups,
                weights: tables + self.setup.weights,
                scratch,
                early_blocks,
                step,
                ..self.setup
            },
        });
        launches.collect()
    }
}

/// A recipe's tables, one after another.
#[derive(Default)]
pub(super) struct TableBytes(pub Vec<u8>);

impl TableBytes {
    /// Returns where the table starts, which suits a warp that reads a chunk in each lane.
    pub fn append<T: Pod>(&mut self, table: &[T]) -> u64 {
        let start = self.0.len().next_multiple_of((WARP * CHUNK) as usize);
        self.0.resize(start, 0);
        self.0.extend_from_slice(bytemuck::cast_slice(table));
        start as u64
    }
}
