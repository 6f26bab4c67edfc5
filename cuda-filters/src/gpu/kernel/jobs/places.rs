//! Lists whose jobs each have a canvas of their own. A launch has one row of blocks, with just the
//! tiles that each canvas needs, so a small output costs little beside a large one.

use cuda_core::LaunchConfig;

use super::{JobRecipe, Jobs};
use crate::Rect;
use crate::gpu::kernel::abi::jobs::{Canvas, Job, JobCount, PartGrids};
use crate::gpu::kernel::abi::pixels::Frame;
use crate::plan::Geometry;

/// The record of the first job. The one before it is the [`JobCount`].
const FIRST_JOB: usize = 1;

/// A launch takes no further job once its canvases have this many luma samples. One more canvas adds
/// as many at most. A tile has four rows or more, so two parts then still have under 2³¹ tiles.
const MOST_SAMPLES: u64 = 1 << 30;

/// The parameters of one launch of a kernel whose list is of `PLACES`. It does not allocate.
pub(crate) struct PlacedJobs<'a> {
    list: Jobs<'a>,
    canvas_samples: u64,
    /// The sums of the squares of the canvases' sides, along the source's x and y.
    squared_sides: [u64; 2],
}

impl<'a> PlacedJobs<'a> {
    /// An empty list in `memory`, which has room for the recipe's parameters.
    pub fn new(recipe: &'a JobRecipe, memory: &'a mut [u8]) -> Self {
        let mut list = Jobs::new(recipe, memory);
        list.free.start = FIRST_JOB;
        Self {
            list,
            canvas_samples: 0,
            squared_sides: [0; 2],
        }
    }

    /// Whether one more job might not fit.
    pub fn is_full(&self) -> bool {
        self.list.is_full() || self.canvas_samples >= MOST_SAMPLES
    }

    /// As [`Jobs::push`], but the spans of `geometry` also give the size of `output`.
    pub fn push(&mut self, geometry: &Geometry, source: Frame, picture: Rect, output: Frame) {
        let size = geometry.spans.map(|span| span.canvas as u16);
        let source = self.list.put_source(source, picture);
        let output = self.list.put_frame(&Canvas {
            frame: output,
            size,
            first_tile: 0,
        });
        self.list.put_job(geometry, source, output);
        let [across, down] = size.map(u64::from);
        self.canvas_samples += across * down;
        self.squared_sides[0] += across * across;
        self.squared_sides[1] += down * down;
    }

    /// As [`Jobs::flush`].
    pub fn flush<E>(
        &mut self,
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let list = &mut self.list;
        let load = std::mem::take(&mut list.load);
        let squared_sides = std::mem::take(&mut self.squared_sides);
        self.canvas_samples = 0;
        list.free_all_records();
        list.free.start = FIRST_JOB;
        if load.jobs == 0 {
            return Ok(());
        }

        // All the jobs have one size of tile, which suits a canvas of about the mean area.
        let shape = list.recipe.pass_shape();
        let grids = &shape.parts[..shape.part_count as usize];
        let typical = squared_sides.map(|sum| (sum / u64::from(load.jobs)).isqrt() as u16);
        let mut setup = list.recipe.setup;
        for (part, grids) in setup.parts.iter_mut().zip(grids) {
            part.canvas = part_canvas(typical, grids);
        }
        let sizes = list.recipe.tile_sizes(&setup.parts, &load);
        for (part, size) in setup.parts.iter_mut().zip(sizes) {
            part.tile_size = size;
        }

        let jobs = FIRST_JOB..FIRST_JOB + load.jobs as usize;
        list.put(0, &JobCount { jobs: load.jobs });
        list.put_largest_first(jobs.clone());
        let mut tiles = 0;
        for job in jobs {
            let record = usize::from(list.get::<Job>(job).output);
            let canvas = Canvas {
                first_tile: tiles,
                ..list.get(record)
            };
            list.put(record, &canvas);
            for (grids, tile) in grids.iter().zip(sizes) {
                let [across, down] = part_canvas(canvas.size, grids);
                tiles += across.div_ceil(tile[0]) * down.div_ceil(tile[1]);
            }
        }
        list.launch(&setup, [tiles, 1, 1], launch)
    }
}

/// A part's samples on a canvas of `size` luma samples.
fn part_canvas(size: [u16; 2], grids: &PartGrids) -> [u32; 2] {
    [0, 1].map(|d| u32::from(size[d]).div_ceil(1 << grids.output[d].shift))
}
