//! Makes one part of a frame or a field: the output channels that share a grid.

use std::ops::Range;

use rayon::prelude::*;

use super::integer;
use super::memory::with_memory;
use super::mover::Mover;
use super::premultiply::Premultiplier;
use super::resample::{PlaneResampler, Scratch};
use super::rows::{Rows, Share, shares, source_rows};
use super::store::Store;
use super::tile::{LANES, Lanes, SEGMENT, Tile, stretches};
use super::vectors::{Baseline, InstructionSet, Vectors};
use super::word::Word;
use crate::plan::{Axis, Geometry, Grid, Layout, Part, Pass};
use crate::{HostFrameMut, HostFrameRef, MAX_PLANES, Result};

pub(super) struct PartFilter {
    geometry: Geometry,
    /// What makes the picture if its pixels only change places. There are then no inputs.
    mover: Option<Mover>,
    /// What makes the plane that the inputs read, if colours count by their opacity.
    premultiplier: Option<Premultiplier>,
    inputs: Vec<PlaneResampler>,
    store: Store,
    planes: Vec<usize>,
    /// The output's columns and rows.
    canvas: [usize; 2],
    /// The rest is padding.
    picture: Tile,
    /// The most columns and rows in a tile, which is long the way that the source's rows run.
    /// A thread's share is one row of tiles.
    tile_size: [usize; 2],
}

impl PartFilter {
    /// A filter for each part of `pass`.
    pub fn all_of(pass: &Pass, geometry: Geometry) -> impl Iterator<Item = Self> {
        pass.parts
            .iter()
            .map(move |part| Self::new(pass, part, &geometry))
    }

    fn new(pass: &Pass, part: &Part, geometry: &Geometry) -> Self {
        let mut inputs = Vec::new();
        let mut number = 0;
        let mut premultiplier = None;
        let mover = Mover::new(part, geometry, Word::of(pass.output.format()));
        let alpha_channel = part.alpha_channel().filter(|_| part.color.premultiplies());
        for layout in part.inputs.iter().filter(|_| mover.is_none()) {
            let word = Word::of(pass.source.format());
            let axes = part.axes(geometry, &layout.grid);
            let resamplers = |layout: &Layout, word, axes: &[Axis; 2]| {
                PlaneResampler::all_of(
                    layout,
                    number,
                    word,
                    axes,
                    geometry.swap,
                    integer::suits(part),
                )
            };
            if let Some(channel) = alpha_channel {
                let (made, layout, axes) = Premultiplier::new(layout, channel, word, &axes);
                inputs.extend(resamplers(&layout, Word::F32, &axes));
                premultiplier = Some(made);
            } else {
                inputs.extend(resamplers(layout, word, &axes));
            }
            number += layout.channels.len();
        }
        let [x, y] = part.axes(geometry, &Grid::LUMA);
        // A tile sums at least a segment of the source, so a steep enlargement must use all of it.
        let from_segment = (SEGMENT as f64 / x.ratio()).min(x.count.into()) as usize;
        let from_segment = from_segment.next_multiple_of(SEGMENT);
        let [x, y] = if geometry.swap { [y, x] } else { [x, y] };
        let widened = |range: Range<u32>| range.start as usize..range.end as usize;
        let tile_size = match (&mover, geometry.swap) {
            (Some(_), false) => [x.count as usize, LANES],
            (Some(_), true) => [128, 1024],
            (None, false) => [from_segment.max(1024), LANES],
            (None, true) => [2 * SEGMENT, from_segment.max(256)],
        };
        Self {
            geometry: *geometry,
            mover,
            premultiplier,
            inputs,
            store: Store::new(part, Word::of(pass.output.format())),
            planes: part.output.planes(),
            canvas: [x.count as usize, y.count as usize],
            picture: Tile {
                columns: widened(x.picture),
                rows: widened(y.picture),
            },
            tile_size,
        }
    }

    pub fn run(
        &self,
        instructions: InstructionSet,
        source: &HostFrameRef<'_>,
        output: &mut HostFrameMut<'_>,
    ) -> Result<()> {
        match instructions {
            InstructionSet::Baseline => self.run_with(Baseline, source, output),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(vectors) => self.run_with(vectors, source, output),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(vectors) => self.run_with(vectors, source, output),
        }
    }

    fn run_with(
        &self,
        vectors: impl Vectors,
        source: &HostFrameRef<'_>,
        output: &mut HostFrameMut<'_>,
    ) -> Result<()> {
        let mut source = source_rows(source, &self.geometry);
        let premultiplied;
        if let Some(premultiplier) = &self.premultiplier {
            premultiplied = premultiplier.premultiplied(&source)?;
            source[0] = Rows::new(&premultiplied.bytes, premultiplied.pitch_bytes);
        }
        let narrowed = self.inputs.iter().map(|input| input.narrowed(&source));
        let narrowed: Vec<_> = narrowed.collect::<Result<_>>()?;
        let inputs = self.inputs.iter().zip(&narrowed);
        let input_rows =
            Vec::from_iter(inputs.map(|(input, narrowed)| input.rows(&source, narrowed)));
        // Shares are lower than a tile if there would be too few for the threads.
        let rows_each = self.canvas[1].div_ceil(2 * rayon::current_num_threads());
        let rows = rows_each
            .next_multiple_of(LANES)
            .clamp(LANES, self.tile_size[1]);
        let channels = self.inputs.iter().map(PlaneResampler::channel_count).sum();
        let widest = Tile {
            columns: 0..self.tile_size[0].min(self.canvas[0]),
            rows: 0..rows,
        };
        shares(output, &self.geometry, &self.planes, self.canvas[1], rows)
            .into_par_iter()
            .for_each(|mut share| {
                with_memory(channels, rows * widest.row_lanes(), |scratch, values| {
                    self.make(vectors, &source, &input_rows, &mut share, scratch, values);
                });
            });
        Ok(())
    }

    fn make(
        &self,
        vectors: impl Vectors,
        source: &[Rows<'_>; MAX_PLANES],
        input_rows: &[Rows<'_>],
        share: &mut Share<'_>,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let Range { start, end } = share.rows.clone();
        let width = self.canvas[0];
        let Tile { columns, rows } = &self.picture;
        let rows = rows.start.clamp(start, end)..rows.end.clamp(start, end);
        for (columns, rows) in [
            (0..width, start..rows.start),
            (0..columns.start, rows.clone()),
            (columns.end..width, rows.clone()),
            (0..width, rows.end..end),
        ] {
            self.store
                .write(vectors, None, &Tile { columns, rows }, share);
        }
        if rows.is_empty() {
            return;
        }
        for columns in stretches(columns.clone(), self.tile_size[0]) {
            let tile = Tile {
                columns,
                rows: rows.clone(),
            };
            if let Some(mover) = &self.mover {
                mover.write(vectors, source, &tile, share);
                continue;
            }
            for (input, &rows) in self.inputs.iter().zip(input_rows) {
                input.resample(vectors, rows, &tile, scratch, values);
            }
            self.store.write(vectors, Some(values), &tile, share);
        }
    }
}
