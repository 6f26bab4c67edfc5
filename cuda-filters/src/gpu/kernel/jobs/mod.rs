//! Lists of jobs for the kernels that work out their own weights: see `kernels/common/jobs.cuh`.
//! The code that runs for each job is kept cheap, as in `plan/regions.rs`.

mod places;

use std::cmp::Reverse;
use std::ops::Range;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use cuda_core::LaunchConfig;

pub(crate) use self::places::PlacedJobs;
use super::abi::jobs::{
    self as abi, ColorList, DeviceList, FirstSlot, Job, JobPart, JobSetup, ListShape, ListedFrame,
    PassShape,
};
use super::abi::padded;
use super::abi::pixels::{ColorProgram, Frame, MAX_PARTS, WARP};
use super::abi::portable::{EMBEDDED_RECORDS, ROOM_BYTES, WARPS};
use super::regions::TileRule;
use super::{Hardware, KernelKind, Variant, centred, portable, regions, turned};
use crate::Rect;
use crate::describe::MAX_SCALED;
use crate::plan::{self, Geometry, Grid, Part, Pass, SUBPIXELS};

/// The parameters that every GPU takes, and the most that any does.
pub(crate) const SMALL_PARAMS_BYTES: usize = 4096;
pub(crate) const LARGE_PARAMS_BYTES: usize = 32_764;

const RECORD_BYTES: usize = size_of::<Job>();

/// The records that a job takes at most: itself, its source and its output.
const RECORDS_EACH: usize = 3;

// The kernels and the planner must count alike.
const _: () = assert!(
    SUBPIXELS == 1 << abi::EDGE_BITS
        && abi::MAX_SCALED == MAX_SCALED
        && abi::MAX_EDGE == crate::MAX_REGION_EDGE
);

/// A kernel for the jobs of one pass. It has no tables, so it serves any window of any source.
#[derive(Clone)]
pub(crate) struct JobRecipe {
    pub variant: Variant,
    pub threads: u32,
    pub shared_bytes: u32,
    /// The portable kernel's parameters start with its shape.
    shape_bytes: usize,
    setup: JobSetup,
    /// `None` for the portable kernel.
    tile_rule: Option<TileRule>,
}

impl JobRecipe {
    /// The region resampler, with parameters of up to `params_bytes`. `None` if it cannot do the pass.
    pub fn regions(
        pass: &Pass,
        geometry: &Geometry,
        hardware: &Hardware,
        params_bytes: usize,
    ) -> Option<Self> {
        let shape = regions::shape(pass, geometry, hardware)?;
        Some(Self {
            variant: variant(KernelKind::Regions, &shape, 0, params_bytes),
            threads: shape.warps * WARP,
            shared_bytes: shape.shared_bytes,
            shape_bytes: 0,
            setup: setup(pass, geometry, centred::color),
            tile_rule: Some(TileRule::new(pass, &shape, hardware)),
        })
    }

    /// The portable resampler. Its parameters suit the embedded PTX as well as its own variant.
    pub fn portable(pass: &Pass, geometry: &Geometry) -> Self {
        let shape = portable::shape(pass, geometry);
        let shape_bytes = size_of_val(&shape).next_multiple_of(align_of::<JobSetup>());
        let params_bytes = shape_bytes + size_of::<JobSetup>() + EMBEDDED_RECORDS * RECORD_BYTES;
        Self {
            variant: variant(KernelKind::Portable, &shape, shape_bytes, params_bytes),
            threads: WARPS * WARP,
            shared_bytes: WARPS * ROOM_BYTES,
            shape_bytes,
            setup: setup(pass, geometry, |part| (&part.color).into()),
            tile_rule: None,
        }
    }

    /// This recipe for another kind of list than plain slots.
    pub fn with_list(mut self, list: ListShape) -> Self {
        let shape: &mut [u8] = bytemuck::cast_slice_mut(&mut self.variant.shape);
        bytemuck::from_bytes_mut::<PassShape>(&mut shape[..size_of::<PassShape>()]).list = list;
        self
    }

    /// The shapes of both kernels start with this.
    fn pass_shape(&self) -> &PassShape {
        let shape: &[u8] = bytemuck::cast_slice(&self.variant.shape);
        bytemuck::from_bytes(&shape[..size_of::<PassShape>()])
    }

    /// The size of each part's tiles.
    fn tile_sizes(&self, parts: &[JobPart; MAX_PARTS], load: &Load) -> [[u32; 2]; MAX_PARTS] {
        match &self.tile_rule {
            Some(rule) => rule.tile_sizes(parts, load),
            None => [portable::tile_size(load); MAX_PARTS],
        }
    }

    /// The size of the region resampler's parameters, with room for this many jobs and their frames.
    pub const fn params_bytes_for(jobs: usize) -> usize {
        size_of::<JobSetup>() + jobs * RECORDS_EACH * RECORD_BYTES
    }

    /// The most sources in a launch for a list in device memory.
    pub fn most_sources(&self) -> usize {
        self.variant.capacity - 1
    }
}

fn variant(kind: KernelKind, shape: &impl Pod, shape_bytes: usize, most_bytes: usize) -> Variant {
    let before_records = shape_bytes + size_of::<JobSetup>();
    let records = (most_bytes - before_records) / RECORD_BYTES;
    Variant::new(
        kind,
        shape,
        records,
        before_records + records * RECORD_BYTES,
    )
}

fn setup(pass: &Pass, geometry: &Geometry, color: fn(&Part) -> ColorProgram) -> JobSetup {
    let part = |part: &Part| JobPart {
        color: color(part),
        canvas: part.axes(geometry, &Grid::LUMA).map(|axis| axis.count),
        ..JobPart::default()
    };
    JobSetup {
        parts: padded(pass.parts.iter().map(part)),
        source_field: geometry.source_field().unwrap_or(0),
        output_field: geometry.output_field().unwrap_or(0),
        slot_bytes: pass.output.packed_bytes() as u64,
        ..JobSetup::default()
    }
}

/// How much work a launch has, which its tiles are sized by.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub jobs: u32,
    /// The luma samples that all the jobs read.
    pub samples: f64,
    /// The largest ratio along the source's x, and along its y.
    pub steepest: [f64; 2],
}

impl Load {
    #[inline]
    fn add(&mut self, samples: f64, ratios: [f64; 2]) {
        self.jobs += 1;
        self.samples += samples;
        self.steepest = [
            self.steepest[0].max(ratios[0]),
            self.steepest[1].max(ratios[1]),
        ];
    }
}

/// The parameters of one launch, while they are gathered. It does not allocate.
pub(crate) struct Jobs<'a> {
    recipe: &'a JobRecipe,
    params: &'a mut [u8],
    device_list: DeviceList,
    colors: ColorList,
    load: Load,
    /// The records that are free. Jobs take them from the front, and frames from the back.
    free: Range<usize>,
    /// The record and the contents of the last source, and of the last output that got a record.
    source: Option<(u16, ListedFrame)>,
    output: Option<(u16, Frame)>,
    slot: u16,
}

impl<'a> Jobs<'a> {
    /// An empty list in `memory`, which has room for the recipe's parameters.
    pub fn new(recipe: &'a JobRecipe, memory: &'a mut [u8]) -> Self {
        Self {
            recipe,
            params: &mut memory[..recipe.variant.params_bytes],
            device_list: DeviceList::default(),
            colors: ColorList::default(),
            load: Load::default(),
            free: 0..recipe.variant.capacity,
            source: None,
            output: None,
            slot: 0,
        }
    }

    /// This list, for a kernel whose slots have colour matrices.
    pub fn with_colors(self, colors: ColorList) -> Self {
        Self { colors, ..self }
    }

    /// Whether one more job might not fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.free.len() < RECORDS_EACH
    }

    /// Adds a job to a list that is not full. `geometry` differs from the recipe's only in its spans,
    /// and its window lies in `picture`, the visible part of `source`.
    ///
    /// Jobs that follow each other share the record of a source that they have in common. An output
    /// that lies a whole number of packed frames past the last one shares its record too.
    #[inline]
    pub fn push(&mut self, geometry: &Geometry, source: Frame, picture: Rect, output: Frame) {
        let source = self.put_source(source, picture);
        let output = self.place_output(output);
        self.put_job(geometry, source, output);
    }

    /// Returns the record of a source, which is new unless the last job had the same source.
    #[inline(always)]
    fn put_source(&mut self, source: Frame, picture: Rect) -> u16 {
        let listed = listed(source, picture);
        let record = match self.source {
            Some((record, known)) if known == listed => record,
            _ => self.put_frame(&listed),
        };
        self.source = Some((record, listed));
        record
    }

    #[inline(always)]
    fn put_job(&mut self, geometry: &Geometry, source: u16, output: u16) {
        let [x, y] = &geometry.spans;
        let job = Job {
            spans: [span(x), span(y)],
            source,
            output,
            slot: self.slot,
            only_moves: geometry.only_moves().into(),
        };
        self.put(self.free.start, &job);
        self.free.start += 1;
        self.load
            .add(f64::from(x.length * y.length), geometry.ratios());
    }

    /// Makes this empty list one of `count` regions in device memory. `sources` are those
    /// from `list.first_source` on, or `None` if left to another launch.
    pub fn take_from_device(
        &mut self,
        list: DeviceList,
        count: u16,
        first_slot: &FirstSlot,
        sources: impl Iterator<Item = Option<(Frame, Rect)>>,
    ) {
        self.put(0, first_slot);
        let mut largest = [1.0_f64; 2];
        for (source, record) in sources.zip(1..) {
            self.put(
                record,
                &source.map_or_else(ListedFrame::default, |(frame, picture)| {
                    listed(frame, picture)
                }),
            );
            let sides = source.map_or([1, 1], |(_, picture)| picture.size().sides());
            largest = [0, 1].map(|d| largest[d].max(sides[d].into()));
        }
        // The regions' sizes are not known here. The region resampler's tiles are sized for a ratio
        // of 2, as is usual for a detector's boxes. The portable one's are sized for a whole source,
        // which would otherwise be left to a few warps.
        let slot = turned(list.slot_size.map(f64::from), first_slot.source_swaps != 0);
        let samples = (4.0 * slot[0] * slot[1]).min(largest[0] * largest[1]);
        self.load = Load {
            jobs: count.into(),
            samples: samples * f64::from(count),
            steepest: [0, 1].map(|d| largest[d] / slot[d]),
        };
        self.device_list = list;
    }

    /// Calls `launch` with the grid and the parameters, unless there is nothing to write. The list
    /// is empty afterwards.
    pub fn flush<E>(
        &mut self,
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let recipe = self.recipe;
        let load = std::mem::take(&mut self.load);
        let mut setup = JobSetup {
            device_list: std::mem::take(&mut self.device_list),
            colors: self.colors,
            ..recipe.setup
        };
        if setup.device_list.boxes == 0 {
            self.put_largest_first(0..load.jobs as usize);
        }
        self.free_all_records();
        if load.jobs == 0 {
            return Ok(());
        }
        let sizes = recipe.tile_sizes(&setup.parts, &load);
        let mut tiles = 0;
        for (part, size) in setup.parts.iter_mut().zip(sizes) {
            part.tile_size = size;
            part.tiles_across = part.canvas[0].div_ceil(size[0]);
            part.first_tile = tiles;
            tiles += part.tiles_across * part.canvas[1].div_ceil(size[1]);
        }
        // A field may have no rows.
        if tiles == 0 {
            return Ok(());
        }
        self.launch(&setup, [tiles, load.jobs, 1], launch)
    }

    fn free_all_records(&mut self) {
        self.free = 0..self.recipe.variant.capacity;
        self.source = None;
        self.output = None;
    }

    /// Puts the shape and `setup` in front of the records, and calls `launch`.
    fn launch<E>(
        &mut self,
        setup: &JobSetup,
        grid: [u32; 3],
        launch: impl FnOnce(LaunchConfig, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let recipe = self.recipe;
        if recipe.shape_bytes > 0 {
            let shape: &[u8] = bytemuck::cast_slice(&recipe.variant.shape);
            self.params[..shape.len()].copy_from_slice(shape);
        }
        self.params[recipe.shape_bytes..][..size_of::<JobSetup>()].copy_from_slice(bytes_of(setup));
        let config =
            LaunchConfig::new(grid, [recipe.threads, 1, 1]).with_shared_memory(recipe.shared_bytes);
        launch(config, self.params)
    }

    /// Blocks start in the order of their jobs. With the small jobs last, the multiprocessors all
    /// finish at about the same time.
    fn put_largest_first(&mut self, jobs: Range<usize>) {
        let records = &mut self.params[self.recipe.shape_bytes + size_of::<JobSetup>()..];
        records.as_chunks_mut::<RECORD_BYTES>().0[jobs].sort_unstable_by_key(|record| {
            let [x, y] = pod_read_unaligned::<Job>(record).spans;
            let length = |span: abi::Span| u32::from(span.window[1] - span.window[0]);
            Reverse(length(x) * length(y))
        });
    }

    /// Returns the record that `output` counts from, and sets `self.slot` to how far past it it lies.
    #[inline]
    fn place_output(&mut self, output: Frame) -> u16 {
        let slot_bytes = self.recipe.setup.slot_bytes;
        let in_last_batch = self.output.and_then(|(record, first)| {
            let slot =
                u16::try_from(output.planes[0].checked_sub(first.planes[0])? / slot_bytes).ok()?;
            (output == first.shifted(u64::from(slot) * slot_bytes)).then_some((record, slot))
        });
        let record;
        (record, self.slot) = in_last_batch.unwrap_or_else(|| {
            let record = self.put_frame(&ListedFrame {
                frame: output,
                ..ListedFrame::default()
            });
            self.output = Some((record, output));
            (record, 0)
        });
        record
    }

    #[inline]
    fn put_frame(&mut self, frame: &impl Pod) -> u16 {
        self.free.end -= 1;
        self.put(self.free.end, frame);
        self.free.end as u16
    }

    fn put(&mut self, record: usize, contents: &impl Pod) {
        let at = self.offset_of(record);
        self.params[at..at + size_of_val(contents)].copy_from_slice(bytes_of(contents));
    }

    fn get<T: Pod>(&self, record: usize) -> T {
        pod_read_unaligned(&self.params[self.offset_of(record)..][..size_of::<T>()])
    }

    #[inline]
    fn offset_of(&self, record: usize) -> usize {
        self.recipe.shape_bytes + size_of::<JobSetup>() + record * RECORD_BYTES
    }
}

#[inline]
fn listed(frame: Frame, picture: Rect) -> ListedFrame {
    ListedFrame {
        frame,
        picture: [
            edges(picture.x, picture.width),
            edges(picture.y, picture.height),
        ],
    }
}

#[inline]
fn edges(first: u32, length: u32) -> [u16; 2] {
    [first as u16, (first + length) as u16]
}

#[inline]
fn span(span: &plan::Span) -> abi::Span {
    const SHIFT: u32 = abi::POSITION_BITS - abi::EDGE_BITS;
    let edges_in_subpixels = span.edges();
    let start = edges_in_subpixels[0] << SHIFT;
    let end = edges_in_subpixels[1] << SHIFT;
    let scaled = i64::from(span.scaled);
    let stride = (end - start + scaled / 2) / scaled;
    let (start, stride) = if span.flip {
        (end, -stride)
    } else {
        (start, stride)
    };
    abi::Span {
        start: start + stride * i64::from(span.skip),
        stride,
        window: edges(span.origin, span.length),
        shown: edges(span.offset, span.shown),
    }
}
