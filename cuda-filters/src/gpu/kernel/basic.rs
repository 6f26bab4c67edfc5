//! Shapes, tables and parameters for `kernels/basic.cu`.

use std::ops::Range;

use super::abi::basic::{
    EMBEDDED_FRAMES, GROUP, GROUP_ROWS, InputShape, MOST_BLOCKS, Moves, PartShape, QUAD, Shape,
    Tile, UNBROKEN, WARPS,
};
use super::abi::padded;
use super::abi::pixels::{CHUNK, PartLayout, WARP};
use super::abi::tiled::{self, ByteRect, FramePair, InputSetup, Picture, Setup};
use super::{Hardware, KernelKind, Recipe, SMALL_PARAMS_BYTES, TableBytes, Variant, turned};
use crate::describe::Channel;
use crate::plan::{Axis, Geometry, Grid, Layout, Part, Pass, Weights};

const PARAMS_BYTES: usize =
    size_of::<Shape>() + size_of::<Setup>() + EMBEDDED_FRAMES * size_of::<FramePair>();
const _: () = assert!(PARAMS_BYTES <= SMALL_PARAMS_BYTES);
const _: () = assert!(size_of::<Shape>().is_multiple_of(align_of::<Setup>()));

const TILE_ROWS: u32 = WARPS * GROUP;
/// The columns that a tile of the embedded kernel may have. Of those that fit shared memory, the cheapest is taken.
const TILE_COLUMNS: [u32; 12] = [128, 112, 96, 80, 64, 48, 32, 16, 8, 4, 2, 1];
/// What a lap of filtering down costs, and what starting and storing a tile does, in laps across.
const LAP_DOWN_COST: u32 = 3;
const TILE_COST: u32 = 2;
/// The shared memory that every GPU gives a block unasked.
const UNASKED_BYTES: u32 = 48 << 10;

/// How the kernel is built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Build {
    Compiled,
    /// It reads only integers, and has no non-linear stage.
    Embedded,
}

/// `None` if the kernel cannot do the pass. Each sample must have bytes of its own.
pub(super) fn recipe(
    pass: &Pass,
    geometry: &Geometry,
    hardware: &Hardware,
    build: Build,
) -> Option<Recipe> {
    let [across, down] = geometry.ratios();
    let is_plain = !pass.source.format().is_float()
        && pass
            .parts
            .iter()
            .all(|part| part.color.non_linear.is_none());
    if across.max(down) > hardware.tuning.most_in_one_launch.into()
        || build == Build::Embedded && !is_plain
    {
        return None;
    }
    let most_bytes = match build {
        Build::Compiled => hardware
            .shared_bytes
            .min(hardware.tuning.basic_shared_bytes),
        Build::Embedded => UNASKED_BYTES,
    };
    let mut tiles = Vec::new();
    let mut tables = WeightTables::default();
    let mut shapes = Vec::new();
    let mut params = Vec::new();
    for (part, index) in pass.parts.iter().zip(0..) {
        let work = PartWork::new(pass, part, geometry, build)?;
        let (columns, shape) = work
            .widths()
            .map(|columns| (columns, work.shape(columns)))
            .filter(|(_, shape)| shared_bytes(shape) <= most_bytes)
            .min_by_key(|(columns, shape)| work.cost(*columns, shape, hardware))?;
        tiles.extend(work.tiles(index, columns));
        shapes.push(shape);
        params.push(work.params(&mut tables));
    }
    let mut bytes = TableBytes::default();
    let setup = Setup {
        tiles: bytes.append(&tiles),
        groups: bytes.append(&tables.entries),
        weights: bytes.append(&tables.weights),
        parts: padded(params),
        ..Setup::default()
    };
    let shape = Shape {
        swaps: geometry.swap.into(),
        is_padded: geometry.is_padded().into(),
        part_count: shapes.len() as u32,
        unused: 0,
        parts: padded(shapes.iter().copied()),
    };
    Some(Recipe {
        variant: Variant::new(KernelKind::Basic, &shape, EMBEDDED_FRAMES, PARAMS_BYTES),
        tables: bytes.0,
        setup,
        blocks: vec![tiles.len() as u32],
        threads: WARPS * WARP,
        shared_bytes: shapes.iter().map(shared_bytes).max()?,
    })
}

fn shared_bytes(shape: &PartShape) -> u32 {
    shape.filtered_at + WARPS * shape.warp_bytes
}

/// The bytes of each sample, and the bit of them that it starts at. `None` if channels differ in
/// that, or share a byte.
fn samples_of(layout: &Layout) -> Option<(u32, u32)> {
    let place = |channel: &Channel| {
        let bytes = channel.depth.div_ceil(8);
        let shift = channel.bit % (8 * bytes);
        (channel.depth >= 8 && shift + channel.depth <= 8 * bytes).then_some((bytes, shift))
    };
    let first = place(&layout.channels[0])?;
    let mut places = layout.channels.iter().map(place);
    places.all(|own| own == Some(first)).then_some(first)
}

struct Input {
    /// It lacks the places of its filtered samples, which depend on the tiles.
    shape: InputShape,
    row_samples: u32,
    /// Along the source's x and y.
    weights: [Weights; 2],
}

impl Input {
    fn new(pass: &Pass, layout: &Layout, axes: &[Axis; 2]) -> Option<Self> {
        let (sample_bytes, shift) = samples_of(layout)?;
        let plane = pass.source.planes().nth(layout.channels[0].plane)?;
        let weights = axes.each_ref().map(Weights::new);
        let most_taps =
            |d: usize, group| longest(&reads_of_groups(&weights[d], axes[d].count, group));
        Some(Self {
            shape: InputShape {
                sample_bytes,
                shift,
                depth: layout.channels[0].depth,
                pixel_samples: layout.pixel_bytes / sample_bytes,
                most_taps: [most_taps(0, 1), most_taps(1, GROUP)],
                row_taps: row_taps(&weights[1], axes[1].count),
                ..InputShape::default()
            },
            row_samples: plane.row_bytes as u32 / sample_bytes,
            weights,
        })
    }

    /// The samples that some output columns read, as whole quads wherever the row has them.
    fn samples(&self, columns: Range<u32>) -> Range<u32> {
        let pixels = self.weights[0].reads(columns);
        let [start, end] = [pixels.start, pixels.end].map(|x| x * self.shape.pixel_samples);
        start - start % QUAD..end.next_multiple_of(QUAD).min(self.row_samples)
    }
}

struct PartWork<'a> {
    part: &'a Part,
    geometry: &'a Geometry,
    build: Build,
    /// The output's axes, along the source's x and y.
    axes: [Axis; 2],
    inputs: Vec<Input>,
}

impl<'a> PartWork<'a> {
    fn new(pass: &Pass, part: &'a Part, geometry: &'a Geometry, build: Build) -> Option<Self> {
        samples_of(&part.output)?;
        let input = |layout: &Layout| Input::new(pass, layout, &part.axes(geometry, &layout.grid));
        Some(Self {
            part,
            geometry,
            build,
            axes: part.axes(geometry, &Grid::LUMA),
            inputs: part.inputs.iter().map(input).collect::<Option<_>>()?,
        })
    }

    /// The columns that a tile may have. A compiled kernel takes any number that is whole chunks of the output.
    fn widths(&self) -> impl Iterator<Item = u32> {
        let is_whole =
            |columns: u32| (columns * self.part.output.pixel_bytes).is_multiple_of(CHUNK);
        let suits = move |columns: &u32| {
            TILE_COLUMNS.contains(columns) || self.build == Build::Compiled && is_whole(*columns)
        };
        (1..=TILE_COLUMNS[0]).rev().filter(suits)
    }

    /// The output's columns, `columns` at a time.
    fn cut(&self, columns: u32) -> impl Iterator<Item = Range<u32>> {
        let count = self.axes[0].count;
        let starts = (0..count).step_by(columns as usize);
        starts.map(move |start| start..count.min(start + columns))
    }

    fn shape(&self, columns: u32) -> PartShape {
        let mut inputs = Vec::new();
        let mut channel_starts = Vec::new();
        let mut filtered = 0;
        for (input, layout) in self.inputs.iter().zip(&self.part.inputs) {
            let lengths = self.cut(columns).map(|own| input.samples(own).len() as u32);
            let plane_filtered = lengths.fold(0, u32::max).next_multiple_of(UNBROKEN);
            let planes = layout.planes().len() as u32;
            channel_starts.extend(layout.channels.iter().zip(0..).map(|(channel, c)| {
                filtered + c % planes * plane_filtered + channel.bit / 8 / input.shape.sample_bytes
            }));
            inputs.push(InputShape {
                first_filtered: filtered,
                plane_filtered,
                ..input.shape
            });
            filtered += planes * plane_filtered;
        }
        let output = &self.part.output;
        // The patch is copied in chunks, and an odd number of them in a row spreads the banks.
        let [patch_width, patch_height] = turned([columns, TILE_ROWS], self.geometry.swap);
        let patch_width = patch_width.next_multiple_of(CHUNK);
        let patch_pitch = ((patch_width * output.pixel_bytes / CHUNK) | 1) * CHUNK;
        PartShape {
            layout: self.part.into(),
            inputs: padded(inputs),
            moves: self
                .moves()
                .filter(|_| self.build == Build::Embedded)
                .unwrap_or_default(),
            input_channels: channel_starts.len() as u32,
            channel_starts: padded(channel_starts),
            patch_width,
            patch_height,
            patch_pitch,
            filtered_at: patch_height * patch_pitch * output.planes().len() as u32,
            warp_bytes: (filtered + filtered / UNBROKEN) * GROUP * size_of::<f32>() as u32,
        }
    }

    /// About how long a row of tiles takes. A warp goes over a tile's samples, and then over its
    /// columns, in laps that take as long however few lanes they keep busy.
    ///
    /// Blocks on one multiprocessor hide each other's waits: two, three and four go at about 3 : 4 : 5.
    fn cost(&self, columns: u32, shape: &PartShape, hardware: &Hardware) -> u32 {
        let inputs = self.part.inputs.iter().zip(&shape.inputs);
        let laps_down = inputs.map(|(layout, input)| {
            layout.planes().len() as u32 * input.plane_filtered.div_ceil(WARP * QUAD)
        });
        let each = LAP_DOWN_COST * laps_down.sum::<u32>() + columns.div_ceil(WARP) + TILE_COST;
        let blocks = hardware.blocks_that_fit(shared_bytes(shape));
        let laps = self.axes[0].count.div_ceil(columns) * each;
        laps * (MOST_BLOCKS + 1) / (blocks.min(MOST_BLOCKS) + 1)
    }

    /// `None` unless every output pixel is a source pixel of 1, 2 or 4 bytes.
    fn moves(&self) -> Option<Moves> {
        let part = self.part;
        let output = &self.part.output;
        let [input] = &part.inputs[..] else {
            return None;
        };
        let mixes = PartLayout::from(part).mixes;
        let keeps_pixels = part.color.copies_codes
            && input.channels == output.channels
            && (0..output.channels.len()).all(|c| mixes[c] == 1 << c)
            && output.fills_its_pixels()
            && matches!(output.pixel_bytes, 1 | 2 | 4);
        let moves = keeps_pixels && self.geometry.only_moves() && !self.geometry.is_padded();
        moves.then(|| {
            let axes = part.axes(self.geometry, &input.grid);
            let bits = |channel: &Channel| ((1 << channel.depth) - 1) << channel.bit;
            Moves {
                mask: output.channels.iter().fold(0, |mask, own| mask | bits(own)),
                first: axes.each_ref().map(|axis| axis.nearest(0)),
                strides: axes.each_ref().map(|axis| axis.stride.signum() as i32),
            }
        })
    }

    fn canvas(&self) -> [u32; 2] {
        turned(
            self.axes.each_ref().map(|axis| axis.count),
            self.geometry.swap,
        )
    }

    fn tiles(&self, index: u32, columns: u32) -> Vec<Tile> {
        let swap = self.geometry.swap;
        let top_row = Vec::from_iter(self.cut(columns).map(|own| {
            let samples = || self.inputs.iter().map(|input| input.samples(own.clone()));
            Tile {
                part: index,
                first: [own.start, 0],
                columns: own.len() as u32,
                first_sample: padded(samples().map(|samples| samples.start)),
                samples: padded(samples().map(|samples| samples.len() as u32)),
                output: ByteRect::default(),
            }
        }));
        let lowered = |top: &Tile, y: u32| {
            let first = [top.first[0], y];
            let size = turned([columns, TILE_ROWS], swap);
            let pixel_bytes = self.part.output.pixel_bytes;
            Tile {
                first,
                output: ByteRect::of_output(turned(first, swap), size, self.canvas(), pixel_bytes),
                ..*top
            }
        };
        let tops = (0..self.axes[1].count).step_by(TILE_ROWS as usize);
        Vec::from_iter(tops.flat_map(|y| top_row.iter().map(move |top| lowered(top, y))))
    }

    fn params(&self, tables: &mut WeightTables) -> tiled::Part {
        let inputs = self.inputs.iter().map(|input| InputSetup {
            first_group: [(0, 1), (1, GROUP)]
                .map(|(d, group)| tables.add(&input.weights[d], self.axes[d].count, group)),
            ..InputSetup::default()
        });
        tiled::Part {
            color: (&self.part.color).into(),
            picture: Picture::new(turned(self.axes.each_ref(), self.geometry.swap)),
            canvas: self.canvas(),
            inputs: padded(inputs),
        }
    }
}

/// The source samples that each `group` of an axis's `count` outputs reads.
fn reads_of_groups(weights: &Weights, count: u32, group: u32) -> Vec<Range<u32>> {
    let firsts = (0..count).step_by(group as usize);
    Vec::from_iter(firsts.map(|first| weights.reads(first..count.min(first + group))))
}

/// See [`InputShape::row_taps`].
fn row_taps(weights: &Weights, rows: u32) -> [[u32; 2]; GROUP_ROWS] {
    let groups = reads_of_groups(weights, rows, GROUP);
    let mut taps = [[longest(&groups), 0]; GROUP_ROWS];
    for row in 0..rows {
        let own = weights.reads(row..row + 1);
        let [first, end] = &mut taps[(row % GROUP) as usize];
        if !own.is_empty() {
            let start = groups[(row / GROUP) as usize].start;
            *first = (own.start - start).min(*first);
            *end = (own.end - start).max(*end);
        }
    }
    taps
}

fn longest(reads: &[Range<u32>]) -> u32 {
    reads.iter().map(|taps| taps.len() as u32).fold(0, u32::max)
}

#[derive(Default)]
struct WeightTables {
    /// For each group of outputs: its first tap and its number of taps, in 16 bits each, and where
    /// its weights start, counted in groups.
    entries: Vec<[u32; 2]>,
    /// Those of columns run by tap and then by column, so that neighbouring lanes read neighbouring
    /// weights. Those of rows run by group, as a whole warp reads one group's.
    weights: Vec<f32>,
}

impl WeightTables {
    /// Adds an axis of `count` outputs, in groups of `group`, and returns its first entry.
    fn add(&mut self, weights: &Weights, count: u32, group: u32) -> u32 {
        let groups = count.div_ceil(group);
        let reads = reads_of_groups(weights, count, group);
        let most_taps = longest(&reads);
        let start = (self.weights.len() as u32).div_ceil(group);
        let end = (start + most_taps * groups) * group;
        self.weights.resize(end as usize, 0.0);
        let [per_group, per_tap] = if group == 1 {
            [1, groups]
        } else {
            [most_taps, 1]
        };
        for output in 0..count {
            let g = output / group;
            let (first, values) = weights.row(output as usize);
            for (&weight, sample) in values.iter().zip(first..) {
                let tap = sample - reads[g as usize].start;
                let place = (start + g * per_group + tap * per_tap) * group + output % group;
                self.weights[place as usize] = weight as f32;
            }
        }
        let first_entry = self.entries.len() as u32;
        let entry = |(taps, at): (&Range<u32>, u32)| [taps.start | (taps.len() as u32) << 16, at];
        self.entries.extend(
            reads
                .iter()
                .zip((0..).map(|g| start + g * per_group))
                .map(entry),
        );
        first_entry
    }
}
