//! Resamples a tile of the channels that share a plane.
//!
//! Source rows are summed word by word, whatever they interleave. [`LANES`] such sums are then
//! transposed, so that a sum along the rows is also one of whole vectors, and a channel is every
//! n-th of them. The result is already a turned tile; an upright one is transposed back.

use std::ops::Range;

use super::narrow::Narrowed;
use super::rows::Rows;
use super::sums;
use super::taps::Taps;
use super::tile::{LANES, Lanes, STRIP, Tile, pieces, transpose};
use super::vectors::Vectors;
use super::word::{Bits, Word};
use crate::describe::Channel;
use crate::plan::{Axis, Layout, MAX_CHANNELS};
use crate::{MAX_PLANES, Result};

/// The [`Lanes`] in a strip.
const BLOCKS: usize = STRIP / LANES;

/// A thread's working memory.
#[derive(Default)]
pub(super) struct Scratch {
    /// A strip of [`LANES`] rows, or a square, on its way to being transposed.
    rows: [[Lanes; BLOCKS]; LANES],
    /// [`LANES`] rows that are resampled down the columns, word by word.
    columns: Vec<Lanes>,
}

/// The channels of one plane that lie at the same bits of their words.
pub(super) struct Input {
    plane: usize,
    bits: Bits,
    pixel_words: usize,
    /// Each channel's word in the pixel, and its number in the colour step.
    channels: Vec<(usize, usize)>,
    across: Taps,
    down: Taps,
    swap: bool,
    narrowed: Option<Narrowed>,
}

impl Input {
    /// The inputs for `layout`, whose channels the colour step numbers from `first_number`.
    pub fn all_of(
        layout: &Layout,
        first_number: usize,
        word: Word,
        axes: &[Axis; 2],
        swap: bool,
    ) -> Result<Vec<Self>> {
        let pixel_words = layout.pixel_bytes as usize / word.bytes();
        let place = |channel: &Channel| (channel.plane, word.locate(channel).1);
        let mut numbers = first_number..;
        let input = |group: &[Channel]| {
            let (plane, bits) = place(&group[0]);
            let words = group.iter().map(|channel| word.locate(channel).0);
            let channels = words.zip(&mut numbers).collect();
            let [x, y] = axes;
            let (bits, across, down, narrowed) = if Narrowed::is_needed(axes) {
                let narrowed = Some(Narrowed::new(axes, bits, pixel_words)?);
                let y = Axis {
                    start: y.start - i64::from(y.window.start) * y.denominator,
                    window: 0..y.window.len() as u32,
                    ..y.clone()
                };
                (Bits::F32, Taps::identity(x.count), Taps::new(&y), narrowed)
            } else {
                (bits, Taps::new(x), Taps::new(y), None)
            };
            Ok(Self {
                plane,
                bits,
                pixel_words,
                channels,
                across,
                down,
                swap,
                narrowed,
            })
        };
        let groups = layout.channels.chunk_by(|a, b| place(a) == place(b));
        groups.map(input).collect()
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    /// Does the work that all tiles of a frame share.
    pub fn prepare(&mut self, source: &[Rows<'_>; MAX_PLANES]) {
        if let Some(narrowed) = &mut self.narrowed {
            narrowed.fill(source[self.plane]);
        }
    }

    /// Writes `tile` of each channel into that channel's `values`, row by row.
    pub fn resample(
        &self,
        vectors: impl Vectors,
        source: &[Rows<'_>; MAX_PLANES],
        tile: &Tile,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let source = self
            .narrowed
            .as_ref()
            .map_or(source[self.plane], Narrowed::rows);
        if !self.swap && self.across.copies(tile.columns.clone()) {
            vectors.run(
                #[inline(always)]
                || self.sum_down_only(vectors, source, tile, values),
            );
        } else {
            vectors.run(
                #[inline(always)]
                || self.sum_both_ways(vectors, source, tile, scratch, values),
            );
        }
    }

    /// For columns that stay as they are, and so need no transposing.
    #[inline(always)]
    fn sum_down_only(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        tile: &Tile,
        values: &mut [Vec<Lanes>],
    ) {
        let (reach, mut pixels) = (
            self.across.reach(tile.columns.clone()),
            [[0.0; STRIP]; MAX_CHANNELS],
        );
        for (strip, columns) in pieces(reach, STRIP).enumerate() {
            let words = columns.start * self.pixel_words..columns.end * self.pixel_words;
            for (row, y) in tile.rows.clone().enumerate() {
                for (words, sums) in pieces(words.clone(), STRIP).zip(&mut pixels) {
                    sums::of_rows(vectors, source, self.bits, &words, self.down.of(y), sums);
                }
                let block = row * tile.row_blocks() + strip * BLOCKS;
                for &(word, number) in &self.channels {
                    let channel = bytemuck::cast_slice_mut(&mut values[number][block..][..BLOCKS]);
                    let words = &pixels.as_flattened()[word..];
                    match self.pixel_words {
                        1 => pick::<1>(words, channel),
                        2 => pick::<2>(words, channel),
                        3 => pick::<3>(words, channel),
                        _ => pick::<4>(words, channel),
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn sum_both_ways(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        tile: &Tile,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let (across, down) = if self.swap {
            (&tile.rows, &tile.columns)
        } else {
            (&tile.columns, &tile.rows)
        };
        let (reach, stride) = (self.across.reach(across.clone()), tile.row_blocks());
        for (group, rows) in pieces(down.clone(), LANES).enumerate() {
            self.sum_down(vectors, source, &reach, rows, scratch);
            let (columns, square) = (&scratch.columns[..], scratch.rows.as_flattened_mut());
            for &(word, number) in &self.channels {
                for (block, outputs) in pieces(across.clone(), LANES).enumerate() {
                    let (sums, step) = if self.swap {
                        (
                            &mut values[number][block * LANES * stride + group..],
                            stride,
                        )
                    } else {
                        (&mut *square, 1)
                    };
                    for (i, x) in outputs.enumerate() {
                        let (first, weights) = self.across.of(x);
                        let columns = &columns[(first - reach.start) * self.pixel_words + word..];
                        sums::of_columns(
                            vectors,
                            columns,
                            self.pixel_words,
                            weights,
                            &mut sums[i * step],
                        );
                    }
                    if !self.swap {
                        let rows = &mut values[number][group * LANES * stride + block..];
                        transpose(vectors, square, 1, rows, stride);
                    }
                }
            }
        }
    }

    /// Resamples the source's columns `reach` to at most [`LANES`] `rows`, into `scratch.columns`.
    #[inline(always)]
    fn sum_down(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        reach: &Range<usize>,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) {
        let words = reach.start * self.pixel_words..reach.end * self.pixel_words;
        let length = words.len().next_multiple_of(STRIP);
        if scratch.columns.len() < length {
            scratch.columns.resize(length, Lanes::default());
        }
        for (words, columns) in pieces(words, STRIP).zip(scratch.columns.chunks_mut(STRIP)) {
            for (y, strip) in rows.clone().zip(&mut scratch.rows) {
                let strip = bytemuck::cast_mut(strip);
                sums::of_rows(vectors, source, self.bits, &words, self.down.of(y), strip);
            }
            let strips = scratch.rows.as_flattened();
            for (block, columns) in columns
                .chunks_mut(LANES)
                .take(words.len().div_ceil(LANES))
                .enumerate()
            {
                transpose(vectors, &strips[block..], BLOCKS, columns, 1);
            }
        }
    }
}

/// Fills a strip of `channel` with every `STEP`-th of `words`.
#[inline(always)]
fn pick<const STEP: usize>(words: &[f32], channel: &mut [f32]) {
    let words = &words[..=(STRIP - 1) * STEP];
    for (i, value) in channel[..STRIP].iter_mut().enumerate() {
        *value = words[i * STEP];
    }
}
