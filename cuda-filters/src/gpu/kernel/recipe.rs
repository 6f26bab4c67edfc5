//! Which tiled kernel does a pass, and all that its launches need.

use bytemuck::Pod;
use cuda_core::LaunchConfig;

use super::abi::pixels::{CHUNK, WARP};
use super::abi::tiled::{FramePair, Setup};
use super::{
    Build, Hardware, KernelKind, RESERVED_BYTES, SMALL_PARAMS_BYTES, Variant, basic, mover, tensor,
    two_step,
};
use crate::plan::{Geometry, Pass};

/// The frames in one launch of a tiled kernel that is built for batches.
pub(crate) const BATCH: usize = 32;

const _: () = assert!(size_of::<Setup>() + BATCH * size_of::<FramePair>() <= SMALL_PARAMS_BYTES);

/// A tiled kernel, made to measure for one pass and geometry.
pub(crate) struct Recipe {
    pub variant: Variant,
    /// What to upload. The addresses in `setup` count from its start.
    pub tables: Vec<u8>,
    pub(super) setup: Setup,
    /// For each launch, the blocks that a frame takes.
    pub(super) blocks: Vec<u32>,
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Recipe {
    /// For launches of up to `frames`, which is 1 or [`BATCH`]. `None` if no tiled kernel suits.
    pub fn new(
        pass: &Pass,
        geometry: &Geometry,
        hardware: &Hardware,
        frames: usize,
    ) -> Option<Self> {
        // These kernels sum samples as they are stored.
        if pass.premultiplies() {
            return None;
        }
        let [across, down] = geometry.ratios();
        let tuning = &hardware.tuning;
        let ratio = across.max(down);
        // The mover and the tensor-core resampler read only integers.
        let suits_one_launch =
            ratio <= tuning.most_in_one_launch.into() && !pass.source.format().is_float();
        if suits_one_launch
            && let Some(recipe) = mover::recipe(pass, geometry, hardware, frames)
                .or_else(|| tensor::recipe(pass, geometry, hardware, frames))
        {
            return Some(recipe.spread_evenly(hardware));
        }
        if ratio < tuning.least_in_two_steps.into() {
            return None;
        }
        two_step::recipe(pass, geometry, tuning, frames)
    }

    /// Pads a single frame's shared memory, so that no multiprocessor can take more than its share
    /// of the blocks. A launch that overlaps another would crowd onto those that are free first.
    /// A frame with at most a block for each gains nothing, and leaves the room to other streams.
    fn spread_evenly(mut self, hardware: &Hardware) -> Self {
        let share = self.blocks[0].div_ceil(hardware.multiprocessors);
        if share > 1 && self.variant.capacity == 1 && hardware.capability.major >= 9 {
            let fitting = (hardware.shared_bytes + RESERVED_BYTES) / (share + 1);
            // With this much, one block more than the share does not quite fit.
            let too_much = fitting.saturating_sub(RESERVED_BYTES * 3 / 4);
            self.shared_bytes = self.shared_bytes.max(too_much);
        }
        self
    }

    /// The basic resampler. `None` if it cannot do the pass.
    pub fn basic(
        pass: &Pass,
        geometry: &Geometry,
        hardware: &Hardware,
        build: Build,
    ) -> Option<Self> {
        basic::recipe(pass, geometry, hardware, build)
    }

    pub(super) fn variant(kind: KernelKind, shape: &impl Pod, frames: usize) -> Variant {
        Variant::new(
            kind,
            shape,
            frames,
            size_of::<Setup>() + frames * size_of::<FramePair>(),
        )
    }

    /// The scratch memory that each frame of a launch needs.
    pub fn scratch_bytes(&self) -> usize {
        self.setup.scratch_floats as usize * size_of::<f32>()
    }

    /// Says that the tables now lie at `address`, and how many blocks the GPU runs at once.
    pub fn place(&mut self, address: u64, early_blocks: u32) {
        let Setup {
            tiles,
            rounds,
            groups,
            weights,
            ..
        } = &mut self.setup;
        for table in [tiles, rounds, groups, weights] {
            *table += address;
        }
        (self.setup.early_blocks, self.tables) = (early_blocks, Vec::new());
    }

    /// Calls `launch` with the grid and the parameters of each launch for `frames`, which fit the
    /// variant and the scratch. One that has nothing to write, as when a field has no rows, is left out.
    pub fn for_each_launch<E>(
        &self,
        frames: &[FramePair],
        scratch: u64,
        mut launch: impl FnMut(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut params = [0; SMALL_PARAMS_BYTES];
        let pairs: &[u8] = bytemuck::cast_slice(frames);
        let mut setup_at = 0;
        if self.variant.kind == KernelKind::Basic {
            let shape: &[u8] = bytemuck::cast_slice(&self.variant.shape);
            params[..shape.len()].copy_from_slice(shape);
            setup_at = shape.len();
        }
        params[setup_at + size_of::<Setup>()..][..pairs.len()].copy_from_slice(pairs);
        for (&blocks, step) in self
            .blocks
            .iter()
            .zip(0..)
            .filter(|&(&blocks, _)| blocks > 0)
        {
            let setup = Setup {
                scratch,
                step,
                ..self.setup
            };
            params[setup_at..][..size_of::<Setup>()].copy_from_slice(bytemuck::bytes_of(&setup));
            let config = LaunchConfig::new([blocks, frames.len() as u32, 1], [self.threads, 1, 1])
                .with_shared_memory(self.shared_bytes);
            launch(config, &params[..self.variant.params_bytes])?;
        }
        Ok(())
    }
}

/// A recipe's tables, one after another.
#[derive(Default)]
pub(super) struct TableBytes(pub Vec<u8>);

impl TableBytes {
    /// Returns where the table starts. That is aligned for a warp whose lanes each read a chunk.
    pub fn append<T: Pod>(&mut self, table: &[T]) -> u64 {
        let start = self.0.len().next_multiple_of((WARP * CHUNK) as usize);
        self.0.resize(start, 0);
        self.0.extend_from_slice(bytemuck::cast_slice(table));
        start as u64
    }
}
