//! Shapes, tiles and parameters for `kernels/mover.cu`.

use std::ops::Range;

use super::abi::mover::{PartShape, Shape, THREADS, Tile};
use super::abi::padded;
use super::abi::pixels::CHUNK;
use super::abi::tiled::{self, ByteRect, Picture};
use super::{Hardware, KernelKind, Recipe, conflict_free_pitch, turned};
use crate::plan::{Axis, Geometry, Layout, Part, Pass};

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
        variant: Recipe::variant(KernelKind::Mover, &shape, frames),
        tables: bytemuck::cast_slice(&tiles).to_vec(),
        setup: tiled::Setup {
            parts: padded(parts.iter().map(PartMove::params)),
            ..tiled::Setup::default()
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
        let input = part.inputs.first().unwrap_or(&part.output);
        let swap = geometry.swap;
        let axes = part.axes(geometry, &input.grid);
        let size = tile_size(input, &part.output, swap);
        let [source_width, source_rows] = turned(size, swap);
        // A row may start anywhere in its first chunk. An odd number of chunks spreads the banks.
        let staged_pitch = ((source_width * input.pixel_bytes / CHUNK + 1) | 1) * CHUNK;
        let strides = [input.pixel_bytes, staged_pitch].map(u32::cast_signed);
        let shape = PartShape {
            layout: part.into(),
            copies_codes: part.color.copies_codes.into(),
            width: size[0],
            height: size[1],
            staged_pitch,
            staged_bytes: source_rows * staged_pitch,
            strides: turned(
                [0, 1].map(|d| strides[d] * axes[d].stride.signum() as i32),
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

    fn size(&self) -> [u32; 2] {
        [self.shape.width, self.shape.height]
    }

    fn shared_bytes(&self) -> u32 {
        self.shape.output_at
            + self.shape.height * self.shape.output_pitch * self.part.output.planes().len() as u32
    }

    fn params(&self) -> tiled::Part {
        let picture = Picture::new(turned(self.axes.each_ref(), self.swap));
        tiled::Part {
            color: (&self.part.color).into(),
            picture,
            ..tiled::Part::default()
        }
    }

    fn tiles(&self, index: u32) -> impl Iterator<Item = Tile> {
        let starts =
            |d: usize| (0..self.axes[d].count).step_by(turned(self.size(), self.swap)[d] as usize);
        starts(1).flat_map(move |y| starts(0).map(move |x| self.tile(index, [x, y])))
    }

    /// The tile whose first output sample is `start`, along the source's axes.
    fn tile(&self, index: u32, start: [u32; 2]) -> Tile {
        let pixel_bytes = i64::from(self.input.pixel_bytes);
        let pitch = i64::from(self.shape.staged_pitch);
        let size = turned(self.size(), self.swap);
        let [x, y] = [0, 1].map(|d| Footprint::new(&self.axes[d], start[d]..start[d] + size[d]));
        let chunk_start =
            |column: i64| (column * pixel_bytes).div_euclid(CHUNK.into()) * i64::from(CHUNK);
        let in_shared = |byte: i64, row: i64| {
            ((row - y.whole.start) * pitch + byte - chunk_start(x.whole.start)) as u32
        };

        let corner = turned(start, self.swap);
        let canvas = turned(self.axes.each_ref().map(|axis| axis.count), self.swap);
        let mut tile = Tile {
            input: ByteRect::default(),
            output: ByteRect::of_output(corner, self.size(), canvas, self.part.output.pixel_bytes),
            part: index,
            x: corner[0],
            staged_at: 0,
            corner: in_shared(x.corner * pixel_bytes, y.corner),
        };
        if !x.shown.is_empty() && !y.shown.is_empty() {
            let first_byte = chunk_start(x.shown.start);
            tile.input = ByteRect {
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

/// The size of an output tile, which reads at most 16 KiB and writes at most as much. It is wide and
/// low. After a swap it is as square as can be, since its columns are then rows of the source.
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
