//! Resamples a tile of the channels that share a plane.
//!
//! Source rows are summed word by word, whatever they interleave. [`LANES`] such sums are then
//! transposed, so that a sum along the rows is also one of whole vectors, and a channel is every
//! n-th of them. The result is already a turned tile; an upright one is transposed back.

use std::ops::Range;

use super::narrow::Narrowed;
use super::rows::{Rows, pieces};
use super::taps::{SHORT_SUM, Taps};
use super::word::{Bits, Word};
use crate::plan::{Axis, Layout};
use crate::{MAX_PLANES, Result};

/// The rows that are resampled together.
pub(super) const LANES: usize = 16;

/// One sample of each of [`LANES`] rows.
pub(super) type Lanes = [f32; LANES];

/// A rectangle of the output, in its own x and y.
pub(super) struct Tile {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Tile {
    /// The blocks of [`LANES`] samples in a row of the tile's values.
    #[inline(always)]
    pub fn row_blocks(&self) -> usize {
        self.columns.len().div_ceil(LANES)
    }
}

/// A thread's working memory.
#[derive(Default)]
pub(super) struct Scratch {
    /// [`LANES`] rows, resampled down the columns.
    rows: Vec<Lanes>,
    /// The same, transposed.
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
        let place = |channel| (word.locate(channel).1, channel.plane);
        let mut numbers = first_number..;
        let groups = layout.channels.iter().map(|c| (place(c), word.locate(c).0));
        let groups: Vec<_> = groups.zip(&mut numbers).collect();
        let input = |group: &[(((Bits, usize), usize), usize)]| {
            let (bits, plane) = group[0].0.0;
            let channels = group
                .iter()
                .map(|&((_, at), number)| (at, number))
                .collect();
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
        groups.chunk_by(|a, b| a.0.0 == b.0.0).map(input).collect()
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
        source: &[Rows<'_>; MAX_PLANES],
        tile: &Tile,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let source = self
            .narrowed
            .as_ref()
            .map_or(source[self.plane], Narrowed::rows);
        let (across, down) = if self.swap {
            (&tile.rows, &tile.columns)
        } else {
            (&tile.columns, &tile.rows)
        };
        let reach = self.across.reach(across.clone());
        let words = reach.start * self.pixel_words..reach.end * self.pixel_words;
        let blocks = words.len().div_ceil(LANES);
        scratch.rows.resize(LANES * blocks, [0.0; LANES]);
        scratch.columns.resize(LANES * blocks, [0.0; LANES]);
        let stride = tile.row_blocks();
        for (group, rows) in pieces(down.clone(), LANES).enumerate() {
            for (y, sums) in rows.zip(scratch.rows.chunks_mut(blocks)) {
                let (first, weights) = self.down.of(y);
                let sums = &mut sums.as_flattened_mut()[..words.len()];
                let mut totals = vec![0.0; sums.len()];
                for (y, &weight) in (first..).zip(weights) {
                    let size = self.bits.word.bytes();
                    let row = source.onward(y)[words.start * size..].chunks(size);
                    for (total, word) in totals.iter_mut().zip(row) {
                        *total += f64::from(weight) * f64::from(self.bits.read(word));
                    }
                }
                for (sum, total) in sums.iter_mut().zip(totals) {
                    *sum = total as f32;
                }
            }
            for (i, column) in scratch.columns.iter_mut().enumerate() {
                *column = std::array::from_fn(|y| scratch.rows[y * blocks + i / LANES][i % LANES]);
            }
            for &(word, number) in &self.channels {
                for (i, x) in across.clone().enumerate() {
                    let (first, weights) = self.across.of(x);
                    let columns =
                        &scratch.columns[(first - reach.start) * self.pixel_words + word..];
                    let sum = weighted_sum(weights, columns, self.pixel_words);
                    if self.swap {
                        values[number][i * stride + group] = sum;
                    } else {
                        for (y, value) in (group * LANES..).zip(sum) {
                            values[number][y * stride + i / LANES][i % LANES] = value;
                        }
                    }
                }
            }
        }
    }
}

fn weighted_sum(weights: &[f32], columns: &[Lanes], step: usize) -> Lanes {
    let mut total = [0.0; LANES];
    for (weights, columns) in weights
        .chunks(SHORT_SUM)
        .zip(columns.chunks(SHORT_SUM * step))
    {
        let mut sum = [0.0; LANES];
        for (weight, column) in weights.iter().zip(columns.iter().step_by(step)) {
            sum = std::array::from_fn(|i| sum[i] + weight * column[i]);
        }
        total = std::array::from_fn(|i| total[i] + f64::from(sum[i]));
    }
    total.map(|total| total as f32)
}
