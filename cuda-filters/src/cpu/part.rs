//! Makes one part of a frame or a field: the output channels that share a grid.

use std::ops::Range;

use rayon::prelude::*;

use super::mover::Mover;
use super::resample::{Input, Scratch};
use super::rows::{Band, Rows, bands, source_rows};
use super::store::Store;
use super::tile::{LANES, Lanes, STRIP, Tile, pieces};
use super::vectors::Vectors;
use super::word::Word;
use crate::plan::{Geometry, Grid, Part, Pass};
use crate::{HostFrameMut, HostFrameRef, MAX_PLANES, Result};

pub(super) struct PartFilter {
    geometry: Geometry,
    /// What makes the picture if its pixels only change places. There are then no inputs.
    mover: Option<Mover>,
    inputs: Vec<Input>,
    store: Store,
    planes: Vec<usize>,
    /// The output's columns and rows.
    canvas: [usize; 2],
    /// The rest is padding.
    picture: Tile,
    /// The most columns and rows in a tile, which is long the way that the source's rows run.
    /// A band is one row of tiles.
    tile_size: [usize; 2],
}

impl PartFilter {
    pub fn new(pass: &Pass, part: &Part, geometry: &Geometry) -> Result<Self> {
        let (mut inputs, mut number) = (Vec::new(), 0);
        let mover = Mover::new(part, geometry, Word::of(pass.output.format()));
        for layout in part.inputs.iter().filter(|_| mover.is_none()) {
            let (word, axes) = (
                Word::of(pass.source.format()),
                part.axes(geometry, &layout.grid),
            );
            inputs.extend(Input::all_of(layout, number, word, &axes, geometry.swap)?);
            number += layout.channels.len();
        }
        let [x, y] = part.axes(geometry, &Grid::LUMA);
        // A tile sums at least a strip of the source, so a steep enlargement must use all of it.
        let from_strip = (STRIP as f64 / x.ratio()).min(x.count.into()) as usize;
        let from_strip = from_strip.next_multiple_of(STRIP);
        let [x, y] = if geometry.swap { [y, x] } else { [x, y] };
        let widened = |range: Range<u32>| range.start as usize..range.end as usize;
        let tile_size = match (&mover, geometry.swap) {
            (Some(_), false) => [x.count as usize, LANES],
            (Some(_), true) => [128, 1024],
            (None, false) => [from_strip.max(512), LANES],
            (None, true) => [STRIP, from_strip.max(256)],
        };
        Ok(Self {
            geometry: *geometry,
            mover,
            inputs,
            store: Store::new(part, Word::of(pass.output.format())),
            planes: part.output.planes(),
            canvas: [x.count as usize, y.count as usize],
            picture: Tile {
                columns: widened(x.picture),
                rows: widened(y.picture),
            },
            tile_size,
        })
    }

    pub fn run(
        &mut self,
        vectors: impl Vectors,
        source: &HostFrameRef<'_>,
        output: &mut HostFrameMut<'_>,
    ) {
        let source = source_rows(source, &self.geometry);
        for input in &mut self.inputs {
            input.prepare(&source);
        }
        // Bands are lower than a tile if there would be too few for the threads.
        let share = self.canvas[1].div_ceil(2 * rayon::current_num_threads());
        let rows = share
            .next_multiple_of(LANES)
            .clamp(LANES, self.tile_size[1]);
        let channels = self.inputs.iter().map(Input::channel_count).sum();
        let memory = || {
            let widest = Tile {
                columns: 0..self.tile_size[0],
                rows: 0..rows,
            };
            let values = (0..channels).map(|_| vec![Lanes::default(); rows * widest.row_blocks()]);
            (Scratch::default(), Vec::from_iter(values))
        };
        bands(output, &self.geometry, &self.planes, self.canvas[1], rows)
            .into_par_iter()
            .for_each_init(memory, |(scratch, values), mut band| {
                self.make(vectors, &source, &mut band, scratch, values);
            });
    }

    fn make(
        &self,
        vectors: impl Vectors,
        source: &[Rows<'_>; MAX_PLANES],
        band: &mut Band<'_>,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let (Range { start, end }, width) = (band.rows.clone(), self.canvas[0]);
        let Tile { columns, rows } = &self.picture;
        let rows = rows.start.clamp(start, end)..rows.end.clamp(start, end);
        for (columns, rows) in [
            (0..width, start..rows.start),
            (0..columns.start, rows.clone()),
            (columns.end..width, rows.clone()),
            (0..width, rows.end..end),
        ] {
            self.store
                .write(vectors, None, &Tile { columns, rows }, band);
        }
        if rows.is_empty() {
            return;
        }
        for columns in pieces(columns.clone(), self.tile_size[0]) {
            let tile = Tile {
                columns,
                rows: rows.clone(),
            };
            if let Some(mover) = &self.mover {
                mover.write(vectors, source, &tile, band);
                continue;
            }
            for input in &self.inputs {
                input.resample(vectors, source, &tile, scratch, values);
            }
            self.store.write(vectors, Some(values), &tile, band);
        }
    }
}
