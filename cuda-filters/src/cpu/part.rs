//! Makes one part of a frame or a field: the output channels that share a grid.

use std::ops::Range;

use rayon::prelude::*;

use super::resample::{Input, LANES, Lanes, Scratch, Tile};
use super::rows::{Band, Rows, bands, pieces, source_rows};
use super::store::Store;
use super::word::Word;
use crate::plan::{Geometry, Grid, MAX_CHANNELS, Part, Pass};
use crate::{HostFrameMut, HostFrameRef, MAX_PLANES, Result};

pub(super) struct PartFilter {
    geometry: Geometry,
    inputs: Vec<Input>,
    store: Store,
    planes: Vec<usize>,
    /// The output's columns and rows.
    canvas: [usize; 2],
    /// The rest is padding.
    picture: Tile,
    /// A tile's columns and rows. A band is one row of tiles.
    tile_size: [usize; 2],
}

impl PartFilter {
    pub fn new(pass: &Pass, part: &Part, geometry: &Geometry) -> Result<Self> {
        let (mut inputs, mut number) = (Vec::new(), 0);
        for layout in &part.inputs {
            let (word, axes) = (
                Word::of(pass.source.format()),
                part.axes(geometry, &layout.grid),
            );
            inputs.extend(Input::all_of(layout, number, word, &axes, geometry.swap)?);
            number += layout.channels.len();
        }
        let [x, y] = part.axes(geometry, &Grid::LUMA);
        let [x, y] = if geometry.swap { [y, x] } else { [x, y] };
        let widened = |range: Range<u32>| range.start as usize..range.end as usize;
        Ok(Self {
            geometry: *geometry,
            inputs,
            store: Store::new(part, Word::of(pass.output.format())),
            planes: part.output.planes(),
            canvas: [x.count as usize, y.count as usize],
            picture: Tile {
                columns: widened(x.picture),
                rows: widened(y.picture),
            },
            tile_size: if geometry.swap {
                [64, 64]
            } else {
                [256, LANES]
            },
        })
    }

    pub fn run(&mut self, source: &HostFrameRef<'_>, output: &mut HostFrameMut<'_>) {
        let source = source_rows(source, &self.geometry);
        for input in &mut self.inputs {
            input.prepare(&source);
        }
        let [columns, rows] = self.tile_size;
        let memory = || {
            let values = vec![[0.0; LANES]; columns * rows / LANES];
            (Scratch::default(), vec![values; MAX_CHANNELS])
        };
        bands(output, &self.geometry, &self.planes, self.canvas[1], rows)
            .into_par_iter()
            .for_each_init(memory, |(scratch, values), mut band| {
                self.make(&source, &mut band, scratch, values);
            });
    }

    fn make(
        &self,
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
            self.store.padding(&Tile { columns, rows }, band);
        }
        if rows.is_empty() {
            return;
        }
        for columns in pieces(columns.clone(), self.tile_size[0]) {
            let rows = rows.clone();
            let tile = Tile { columns, rows };
            for input in &self.inputs {
                input.resample(source, &tile, scratch, values);
            }
            self.store.picture(values, &tile, band);
        }
    }
}
