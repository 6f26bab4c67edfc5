//! Resamples a tile of the channels that share a plane.
//!
//! Source rows are summed word by word, whatever they interleave. [`LANES`] such sums are then
//! transposed, so that a sum along the rows is also one of whole vectors, and a channel is every
//! n-th of them. The result is already a turned tile; an upright one is transposed back.

use std::ops::Range;

use super::integer::IntegerTaps;
use super::narrow::Narrower;
use super::rows::Rows;
use super::sums;
use super::taps::Taps;
use super::tile::{LANES, Lanes, SEGMENT, Segment, Tile, stretches, transpose};
use super::vectors::Vectors;
use super::word::{Bits, Word};
use crate::describe::Channel;
use crate::plan::{Axis, Layout, MAX_CHANNELS};
use crate::{HostPlane, MAX_PLANES, Result};

/// The [`Lanes`] in a segment.
const SEGMENT_LANES: usize = SEGMENT / LANES;

/// What resampling a tile takes, beside its values.
#[derive(Default)]
pub(super) struct Scratch {
    /// A segment of [`LANES`] rows, or a square, on its way to being transposed.
    rows: [[Lanes; SEGMENT_LANES]; LANES],
    /// [`LANES`] rows that are resampled down the columns, word by word.
    pub columns: Vec<Lanes>,
}

/// The channels of one plane that lie at the same bits of their words.
pub(super) struct PlaneResampler {
    plane: usize,
    bits: Bits,
    pixel_words: usize,
    /// Each channel's word in the pixel, and its number in the colour program.
    channels: Vec<(usize, usize)>,
    across: Taps,
    down: Taps,
    /// The same weights, for a source of bytes whose output can bear their rounding.
    integer_down: Option<IntegerTaps>,
    swap: bool,
    narrower: Option<Narrower>,
}

impl PlaneResampler {
    /// The resamplers for `layout`, whose channels the colour program numbers from `first_number`.
    pub fn all_of(
        layout: &Layout,
        first_number: usize,
        word: Word,
        axes: &[Axis; 2],
        swap: bool,
        allows_integers: bool,
    ) -> Vec<Self> {
        let pixel_words = layout.pixel_bytes as usize / word.bytes();
        let place = |channel: &Channel| (channel.plane, word.locate(channel).1);
        let mut numbers = first_number..;
        let input = |group: &[Channel]| {
            let (plane, bits) = place(&group[0]);
            let words = group.iter().map(|channel| word.locate(channel).0);
            let channels = words.zip(&mut numbers).collect();
            let [x, y] = axes;
            let (bits, across, down, narrower) = if Narrower::is_needed(axes) {
                let narrower = Some(Narrower::new(axes, bits, pixel_words));
                let down = Taps::new(&y.within_window());
                (Bits::F32, Taps::identity(x.count), down, narrower)
            } else {
                (bits, Taps::new(x), Taps::new(y), None)
            };
            Self {
                plane,
                bits,
                pixel_words,
                channels,
                across,
                integer_down: (allows_integers && bits.word == Word::U8)
                    .then(|| IntegerTaps::new(&down)),
                down,
                swap,
                narrower,
            }
        };
        let groups = layout.channels.chunk_by(|a, b| place(a) == place(b));
        groups.map(input).collect()
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    /// Does the work that all tiles of a frame share, if the plane must be narrowed first.
    pub fn narrowed(&self, source: &[Rows<'_>; MAX_PLANES]) -> Result<Option<HostPlane<Vec<u8>>>> {
        let narrower = self.narrower.as_ref();
        narrower
            .map(|narrower| narrower.narrowed(source[self.plane]))
            .transpose()
    }

    /// The rows to resample: those that [`Self::narrowed`] gave, or else the source's own.
    pub fn rows<'a>(
        &self,
        source: &[Rows<'a>; MAX_PLANES],
        narrowed: &'a Option<HostPlane<Vec<u8>>>,
    ) -> Rows<'a> {
        let own = |plane: &'a HostPlane<Vec<u8>>| Rows::new(&plane.bytes, plane.pitch_bytes);
        narrowed.as_ref().map_or(source[self.plane], own)
    }

    /// Writes `tile` of each channel into that channel's `values`, row by row.
    pub fn resample(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        tile: &Tile,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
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

    /// Resamples at most a segment of the source's `words` to output row `y`.
    #[inline(always)]
    fn sum_rows(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        words: &Range<usize>,
        y: usize,
        segment: &mut Segment,
    ) {
        if let Some(taps) = &self.integer_down
            && taps.sum_rows(vectors, source, words.start, y, segment)
        {
            return;
        }
        sums::of_rows(vectors, source, self.bits, words, self.down.of(y), segment);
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
        let reach = self.across.reach(tile.columns.clone());
        let mut pixels = [[0.0; SEGMENT]; MAX_CHANNELS];
        for (segment, columns) in stretches(reach, SEGMENT).enumerate() {
            let words = columns.start * self.pixel_words..columns.end * self.pixel_words;
            for (row, y) in tile.rows.clone().enumerate() {
                for (words, sums) in stretches(words.clone(), SEGMENT).zip(&mut pixels) {
                    self.sum_rows(vectors, source, &words, y, sums);
                }
                let lanes = row * tile.row_lanes() + segment * SEGMENT_LANES;
                for &(word, number) in &self.channels {
                    let channel =
                        bytemuck::cast_slice_mut(&mut values[number][lanes..][..SEGMENT_LANES]);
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
        let reach = self.across.reach(across.clone());
        let stride = tile.row_lanes();
        for (group, rows) in stretches(down.clone(), LANES).enumerate() {
            self.sum_down(vectors, source, &reach, rows, scratch);
            let columns = &scratch.columns[..];
            let square = scratch.rows.as_flattened_mut();
            for &(word, number) in &self.channels {
                for (lanes, outputs) in stretches(across.clone(), LANES).enumerate() {
                    let (sums, gap) = if self.swap {
                        (
                            &mut values[number][lanes * LANES * stride + group..],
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
                            &mut sums[i * gap],
                        );
                    }
                    if !self.swap {
                        let rows = &mut values[number][group * LANES * stride + lanes..];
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
        let length = words.len().next_multiple_of(SEGMENT);
        if scratch.columns.len() < length {
            scratch.columns.resize(length, Lanes::default());
        }
        for (words, columns) in stretches(words, SEGMENT).zip(scratch.columns.chunks_mut(SEGMENT)) {
            for (y, segment) in rows.clone().zip(&mut scratch.rows) {
                self.sum_rows(vectors, source, &words, y, bytemuck::cast_mut(segment));
            }
            let segments = scratch.rows.as_flattened();
            for (lanes, columns) in columns
                .chunks_mut(LANES)
                .take(words.len().div_ceil(LANES))
                .enumerate()
            {
                transpose(vectors, &segments[lanes..], SEGMENT_LANES, columns, 1);
            }
        }
    }
}

/// Fills a segment of `channel` with every `STRIDE`-th of `words`.
#[inline(always)]
fn pick<const STRIDE: usize>(words: &[f32], channel: &mut [f32]) {
    let words = &words[..=(SEGMENT - 1) * STRIDE];
    for (i, value) in channel[..SEGMENT].iter_mut().enumerate() {
        *value = words[i * STRIDE];
    }
}
