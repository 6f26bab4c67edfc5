//! The parameters and the tiles of `kernels/warp.cu`.

use std::ops::Range;

use bytemuck::{Pod, bytes_of};
use cuda_core::LaunchConfig;

use super::abi::pixels::Frame;
use super::abi::warp::{
    EMBEDDED_RECORDS, MAX_SHRINK, MatrixList, RECORD_BYTES, Shape, THREADS, TILE_WIDTH, WarpJob,
    WarpSetup, WarpSource,
};
use super::pass_shape::pass_shape;
use super::{KernelKind, SMALL_PARAMS_BYTES, Variant};
use crate::plan::{Pass, SourcePicture};

pub(crate) const EMBEDDED_PARAMS_BYTES: usize =
    size_of::<WarpSetup>() + EMBEDDED_RECORDS * RECORD_BYTES;

/// The rows that a block makes at once, and the most times that it does so.
const ROWS_AT_ONCE: u32 = THREADS / TILE_WIDTH;
const MOST_TURNS: u32 = 8;

/// Tiles are made lower until a launch has about this many, which fill a large GPU.
const ENOUGH_BLOCKS: u64 = 4096;

const _: () =
    assert!(EMBEDDED_PARAMS_BYTES <= SMALL_PARAMS_BYTES && MAX_SHRINK == crate::MAX_WARP_SHRINK);

/// The kernel for the warps of one pass.
pub(crate) struct WarpRecipe {
    pub variant: Variant,
    setup: WarpSetup,
}

impl WarpRecipe {
    pub const SHARED_BYTES: u32 = size_of::<WarpJob>() as u32;

    /// `pass` has one part. The parameters take up to `params_bytes`.
    pub fn new(pass: &Pass, params_bytes: usize) -> Self {
        let mut geometry = pass.geometries[0];
        geometry.resampler = pass.warp_resampler();
        let shape = Shape {
            pass: pass_shape(pass, &geometry, |part| part.into()),
        };
        let records = (params_bytes - size_of::<WarpSetup>()) / RECORD_BYTES;
        let params_bytes = size_of::<WarpSetup>() + records * RECORD_BYTES;
        let size = pass.output.size();
        Self {
            variant: Variant::new(KernelKind::Warp, &shape, records, params_bytes),
            setup: WarpSetup {
                shape,
                color: (&pass.parts[0].color).into(),
                padding: pass.parts[0].padding_units(),
                slot_bytes: pass.output.packed_bytes() as u64,
                slot_size: size.sides(),
                tiles_across: size.width.div_ceil(TILE_WIDTH),
                ..WarpSetup::default()
            },
        }
    }
}

/// The parameters of one launch, while they are gathered. It does not allocate.
pub(crate) struct WarpJobs<'a> {
    setup: WarpSetup,
    params: &'a mut [u8],
    /// The records that are free. Jobs take them from the front, and sources from the back.
    free: Range<usize>,
    /// The index and the record of the last job's source.
    last_source: Option<(usize, usize)>,
}

impl<'a> WarpJobs<'a> {
    /// An empty list in `memory`, which has room for the recipe's parameters.
    pub fn new(recipe: &WarpRecipe, first_slot: Frame, memory: &'a mut [u8]) -> Self {
        Self {
            setup: WarpSetup {
                first_slot,
                ..recipe.setup
            },
            params: &mut memory[..recipe.variant.params_bytes],
            free: 0..recipe.variant.capacity,
            last_source: None,
        }
    }

    /// Whether one more job and its source might not fit.
    pub fn is_full(&self) -> bool {
        self.free.len() < 2
    }

    /// Adds a job for the source of this `index`. Jobs that follow each other share a source's record.
    pub fn push(
        &mut self,
        slot: usize,
        to_source: &[[f64; 3]; 3],
        index: usize,
        source: &WarpSource,
    ) {
        let record = match self.last_source {
            Some((last, record)) if last == index => record,
            _ => {
                self.free.end -= 1;
                self.put(self.free.end, source);
                self.free.end
            }
        };
        self.last_source = Some((index, record));
        let mut job = WarpJob {
            source: record as i32,
            slot: slot as u32,
            ..WarpJob::default()
        };
        for (to, from) in job
            .to_source
            .as_flattened_mut()
            .iter_mut()
            .zip(to_source.as_flattened())
        {
            *to = *from as f32;
        }
        self.put(self.free.start, &job);
        self.free.start += 1;
    }

    /// Calls `launch` for the jobs, if there are any. The list is empty afterwards.
    pub fn flush<E>(
        &mut self,
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let jobs = self.free.start as u32;
        self.free = 0..(self.params.len() - size_of::<WarpSetup>()) / RECORD_BYTES;
        self.last_source = None;
        if jobs == 0 {
            return Ok(());
        }
        self.launch(MatrixList::default(), jobs, launch)
    }

    /// Calls `launch` for `count` matrices in device memory. `sources` are those from
    /// `list.first_source` on, with an empty one for each that is left to another launch.
    pub fn launch_from_device<E>(
        &mut self,
        list: MatrixList,
        count: u16,
        sources: impl Iterator<Item = WarpSource>,
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        for (record, source) in sources.enumerate() {
            self.put(record, &source);
        }
        self.launch(list, count.into(), launch)
    }

    fn launch<E>(
        &mut self,
        list: MatrixList,
        warps: u32,
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let setup = &mut self.setup;
        let all_turns = setup.slot_size[1].div_ceil(ROWS_AT_ONCE);
        let most_blocks = u64::from(setup.tiles_across * all_turns) * u64::from(warps);
        let turns = (most_blocks / ENOUGH_BLOCKS).clamp(1, MOST_TURNS.into()) as u32;
        let tiles_down = all_turns.div_ceil(turns);
        setup.tile_rows = all_turns.div_ceil(tiles_down) * ROWS_AT_ONCE;
        setup.list = list;
        self.params[..size_of::<WarpSetup>()].copy_from_slice(bytes_of(setup));
        let config =
            LaunchConfig::new([setup.tiles_across * tiles_down, warps, 1], [THREADS, 1, 1]);
        launch(
            config.with_shared_memory(WarpRecipe::SHARED_BYTES),
            self.params,
        )
    }

    fn put(&mut self, record: usize, contents: &impl Pod) {
        let at = size_of::<WarpSetup>() + record * RECORD_BYTES;
        self.params[at..at + size_of_val(contents)].copy_from_slice(bytes_of(contents));
    }
}

impl WarpSource {
    pub fn new(frame: Frame, picture: SourcePicture) -> Self {
        let stored = picture.to_stored();
        let crop = picture.crop;
        let edges = |first: u32, length: u32| [first as u16, (first + length) as u16];
        Self {
            frame,
            picture: [edges(crop.x, crop.width), edges(crop.y, crop.height)],
            origin: [stored.origin[0] as u16, stored.origin[1] as u16],
            swaps: stored.swaps.into(),
            flips: u16::from(stored.flips[0]) | u16::from(stored.flips[1]) << 1,
        }
    }
}
