//! Shapes, tiles and parameters for `kernels/mover.cu`, which explains the structs' fields.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::abi::{self, CHUNK, MAX_PARTS, PartLayout, Picture, Region, padded};
use super::{Hardware, KernelKind, Recipe, conflict_free_pitch, turned};
use crate::plan::{Axis, Geometry, Layout, Part, Pass};

const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PartShape {
    layout: PartLayout,
    copies_codes: u32,
    size: [u32; 2],
    staged_pitch: u32,
    staged_bytes: u32,
    step: [i32; 2],
    output_at: u32,
    output_pitch: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Shape {
    swaps: u32,
    is_padded: u32,
    part_count: u32,
    parts: [PartShape; MAX_PARTS],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Tile {
    input: Region,
    output: Region,
    part: u32,
    x: u32,
    staged_at: u32,
    corner: u32,
}

pub(super) fn recipe(
    pass: &Pass,
    geometry: &Geometry,
    hardware: &Hardware,
    frames: usize,
) -> Option<Recipe> {
    if !geometry.only_moves() || pass.parts.iter().any(|part| part.inputs.len() > 1) {
        return None;
    }
    let parts: Vec<PartMove> = pass
        .parts
        .iter()
        .map(|part| PartMove::new(part, geometry))
        .collect::<Option<_>>()?;
    let tiles: Vec<Tile> = parts
        .iter()
        .zip(0..)
        .flat_map(|(part, index)| part.tiles(index))
        .collect();
    let shape = Shape {
        swaps: geometry.swap.into(),
        is_padded: geometry.is_padded().into(),
        part_count: parts.len() as u32,
        parts: padded(parts.iter().map(|part| part.shape)),
    };
    let shared_bytes = parts.iter().map(PartMove::shared_bytes).max()?;
    (shared_bytes <= hardware.shared_bytes).then(|| Recipe {
        kind: KernelKind::Mover,
        shape: bytemuck::cast_slice(&[shape]).to_vec(),
        frames,
        tables: bytemuck::cast_slice(&tiles).to_vec(),
        setup: abi::Setup {
            parts: padded(parts.iter().map(PartMove::params)),
            ..abi::Setup::default()
        },
        blocks: vec![tiles.len() as u32],
        threads: THREADS,
        shared_bytes,
    })
}

struct PartMove<'a> {
    part: &'a Part,
    /// The part's input, or for a constant part any layout.
    input: &'a Layout,
    /// Along the source's x and y.
    axes: [Axis; 2],
    swap: bool,
    shape: PartShape,
}

impl<'a> PartMove<'a> {
    /// `None` if a staged row has more chunks than the block has threads.
    fn new(part: &'a Part, geometry: &Geometry) -> Option<Self> {
        let (input, swap) = (part.inputs.first().unwrap_or(&part.output), geometry.swap);
        let axes = part.axes(geometry, &input.grid);
        let size = tile_size(input, &part.output, swap);
        let [source_width, source_rows] = turned(size, swap);
        // A row may start anywhere in its first chunk. An odd number of chunks spreads the banks.
        let staged_pitch = ((source_width * input.pixel_bytes / CHUNK + 1) | 1) * CHUNK;
        let steps = [input.pixel_bytes, staged_pitch].map(u32::cast_signed);
        let shape = PartShape {
            layout: part.into(),
            copies_codes: part.color.copies_codes.into(),
            size,
            staged_pitch,
            staged_bytes: source_rows * staged_pitch,
            step: turned(
                [0, 1].map(|d| steps[d] * axes[d].step.signum() as i32),
                swap,
            ),
            output_at: source_rows * staged_pitch * input.planes().len() as u32,
            output_pitch: conflict_free_pitch(
                size[0] * part.output.pixel_bytes,
                part.output.pixel_bytes,
            ),
        };
        (staged_pitch <= THREADS * CHUNK).then_some(Self {
            part,
            input,
            axes,
            swap,
            shape,
        })
    }

    fn shared_bytes(&self) -> u32 {
        self.shape.output_at
            + self.shape.size[1] * self.shape.output_pitch * self.part.output.planes().len() as u32
    }

    fn params(&self) -> abi::Part {
        let picture = Picture::new(turned(self.axes.each_ref(), self.swap));
        abi::Part {
            color: (&self.part.color).into(),
            picture,
            ..abi::Part::default()
        }
    }

    fn tiles(&self, index: u32) -> impl Iterator<Item = Tile> {
        let starts = |d: usize| {
            (0..self.axes[d].count).step_by(turned(self.shape.size, self.swap)[d] as usize)
        };
        starts(1).flat_map(move |y| starts(0).map(move |x| self.tile(index, [x, y])))
    }

    /// The tile whose first output sample is `start`, along the source's axes.
    fn tile(&self, index: u32, start: [u32; 2]) -> Tile {
        let (pixel_bytes, pitch) = (
            i64::from(self.input.pixel_bytes),
            i64::from(self.shape.staged_pitch),
        );
        let size = turned(self.shape.size, self.swap);
        let [x, y] = [0, 1].map(|d| Footprint::new(&self.axes[d], start[d]..start[d] + size[d]));
        let chunk_start =
            |column: i64| (column * pixel_bytes).div_euclid(CHUNK.into()) * i64::from(CHUNK);
        let in_shared = |byte: i64, row: i64| {
            ((row - y.whole.start) * pitch + byte - chunk_start(x.whole.start)) as u32
        };

        let corner = turned(start, self.swap);
        let canvas = turned(self.axes.each_ref().map(|axis| axis.count), self.swap);
        let mut tile = Tile {
            input: Region::default(),
            output: Region::of_output(
                corner,
                self.shape.size,
                canvas,
                self.part.output.pixel_bytes,
            ),
            part: index,
            x: corner[0],
            staged_at: 0,
            corner: in_shared(x.corner * pixel_bytes, y.corner),
        };
        if !x.shown.is_empty() && !y.shown.is_empty() {
            let first_byte = chunk_start(x.shown.start);
            tile.input = Region {
                first_byte: first_byte as u32,
                bytes: (x.shown.end * pixel_bytes - first_byte) as u32,
                first_row: y.shown.start as u32,
                rows: (y.shown.end - y.shown.start) as u32,
            };
            tile.staged_at = in_shared(first_byte, y.shown.start);
        }
        tile
    }
}

/// The source samples of a tile along one axis.
struct Footprint {
    /// That of the tile's first output sample.
    corner: i64,
    /// Those of the whole tile, as if the picture had no end.
    whole: Range<i64>,
    /// Those that are really shown.
    shown: Range<i64>,
}

impl Footprint {
    fn new(axis: &Axis, outputs: Range<u32>) -> Self {
        let source = |i: u32| axis.position(i).div_euclid(axis.denominator);
        let sources = |outputs: Range<u32>| {
            if outputs.is_empty() {
                return 0..0;
            }
            let (first, last) = (source(outputs.start), source(outputs.end - 1));
            first.min(last)..first.max(last) + 1
        };
        Self {
            corner: source(outputs.start),
            shown: sources(
                outputs.start.max(axis.picture.start)..outputs.end.min(axis.picture.end),
            ),
            whole: sources(outputs),
        }
    }
}

/// An output tile of at most 16 KiB on either side: flat, or after a swap as square as can be,
/// since then its columns are rows in the source.
fn tile_size(input: &Layout, output: &Layout, swap: bool) -> [u32; 2] {
    let bytes =
        |layout: &Layout| (layout.pixel_bytes * layout.planes().len() as u32).next_power_of_two();
    let pixels = (16 << 10) / bytes(input).max(bytes(output));
    let width = if swap {
        (1 << pixels.ilog2().div_ceil(2)).max(64)
    } else {
        (pixels / 16).min(256)
    };
    [width, pixels / width]
}
