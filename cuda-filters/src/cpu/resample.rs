//! Resamples a tile of the channels that share a plane.
//!
//! Source rows are summed word by word, whatever they interleave. [`LANES`] such sums are then
//! transposed, so that a sum along the rows is also one of whole vectors, and a channel is every
//! n-th of them. The result is already a turned tile; an upright one is transposed back.

use std::ops::Range;

use super::integer::{IntegerTaps, RowPairs};
use super::narrow::Narrower;
use super::rows::Rows;
use super::sums;
use super::taps::Taps;
use super::tile::{LANES, Lanes, SEGMENT, Segment, Tile, stretches};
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
    /// Up to a segment of pixels in [`LANES`] rows, or a square on its way to being transposed.
    rows: [[[Lanes; SEGMENT_LANES]; LANES]; MAX_CHANNELS],
    /// [`LANES`] rows that are resampled down the columns, word by word.
    columns: Vec<Lanes>,
    pairs: RowPairs,
}

impl Scratch {
    /// The size of the parts that grow.
    pub fn grown_bytes(&self) -> usize {
        size_of_val(&self.columns[..]) + self.pairs.bytes()
    }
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
                || self.sum_down_only(vectors, source, tile, scratch, values),
            );
        } else {
            self.sum_both_ways(vectors, source, tile, scratch, values);
        }
    }

    /// Prepares `pairs` for [`Self::sum_rows`] to make the output's `rows`.
    fn choose_pairs(&self, rows: &Range<usize>, pairs: &mut RowPairs) {
        if let Some(taps) = &self.integer_down {
            taps.choose_pairs(rows.clone(), pairs);
        }
    }

    /// Resamples at most a segment of the source's `words` to each of the output's `rows`.
    fn sum_rows(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        words: &Range<usize>,
        rows: &Range<usize>,
        pairs: &mut RowPairs,
        segments: &mut [Segment],
    ) {
        let integers = self.integer_down.as_ref();
        if let Some(taps) = integers {
            let is_complete =
                taps.sum_rows(vectors, source, words.start, rows.clone(), pairs, segments);
            if is_complete {
                return;
            }
        }
        vectors.run(
            #[inline(always)]
            move || {
                for (y, segment) in rows.clone().zip(segments) {
                    if !integers.is_some_and(|taps| taps.has_row(y)) {
                        sums::of_rows(vectors, source, self.bits, words, self.down.of(y), segment);
                    }
                }
            },
        );
    }

    /// For columns that stay as they are, and so need no transposing. `tile` has at most [`LANES`] rows.
    #[inline(always)]
    fn sum_down_only(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        tile: &Tile,
        scratch: &mut Scratch,
        values: &mut [Vec<Lanes>],
    ) {
        let reach = self.across.reach(tile.columns.clone());
        let pairs = &mut scratch.pairs;
        let sums: &mut [[Segment; LANES]] = bytemuck::cast_slice_mut(&mut scratch.rows);
        let mut pixels = [[0.0; SEGMENT]; MAX_CHANNELS];
        self.choose_pairs(&tile.rows, pairs);
        for (segment, columns) in stretches(reach, SEGMENT).enumerate() {
            let words = columns.start * self.pixel_words..columns.end * self.pixel_words;
            for (words, sums) in stretches(words, SEGMENT).zip(&mut *sums) {
                self.sum_rows(vectors, source, &words, &tile.rows, pairs, sums);
            }
            for row in 0..tile.rows.len() {
                for (words, sums) in pixels.iter_mut().zip(&sums[..self.pixel_words]) {
                    *words = sums[row];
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

    /// Each step is a function of its own, so that its loops have all the registers.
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
        let reach = vectors.run(
            #[inline(always)]
            || self.across.reach(across.clone()),
        );
        let stride = tile.row_lanes();
        for (group, rows) in stretches(down.clone(), LANES).enumerate() {
            vectors.run(
                #[inline(always)]
                || self.sum_down(vectors, source, &reach, rows, scratch),
            );
            let columns = &scratch.columns[..];
            let square = scratch.rows[0].as_flattened_mut();
            for &(word, number) in &self.channels {
                let channel = ChannelColumns {
                    columns,
                    first: reach.start,
                    word,
                };
                for (lanes, outputs) in stretches(across.clone(), LANES).enumerate() {
                    if self.swap {
                        let rows = &mut values[number][lanes * LANES * stride + group..];
                        self.sum_across(vectors, channel, outputs, rows, stride);
                    } else {
                        self.sum_across(vectors, channel, outputs, square, 1);
                        let rows = &mut values[number][group * LANES * stride + lanes..];
                        vectors.run(
                            #[inline(always)]
                            || vectors.transpose_lanes(square, 1, rows, stride),
                        );
                    }
                }
            }
        }
    }

    /// Resamples `channel` to the columns `outputs`, which lie `stride` apart in `sums`.
    fn sum_across(
        &self,
        vectors: impl Vectors,
        channel: ChannelColumns<'_>,
        outputs: Range<usize>,
        sums: &mut [Lanes],
        stride: usize,
    ) {
        let taps = &self.across;
        // Each arm is a loop of its own, which knows how far apart its terms lie.
        match self.pixel_words {
            1 => channel.sum::<1>(vectors, taps, outputs, sums, stride),
            2 => channel.sum::<2>(vectors, taps, outputs, sums, stride),
            3 => channel.sum::<3>(vectors, taps, outputs, sums, stride),
            _ => channel.sum::<4>(vectors, taps, outputs, sums, stride),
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
        let pairs = &mut scratch.pairs;
        let segments = scratch.rows[0].as_flattened_mut();
        self.choose_pairs(&rows, pairs);
        for (words, columns) in stretches(words, SEGMENT).zip(scratch.columns.chunks_mut(SEGMENT)) {
            self.sum_rows(
                vectors,
                source,
                &words,
                &rows,
                pairs,
                bytemuck::cast_slice_mut(segments),
            );
            for (lanes, columns) in columns
                .chunks_mut(LANES)
                .take(words.len().div_ceil(LANES))
                .enumerate()
            {
                vectors.transpose_lanes(&segments[lanes..], SEGMENT_LANES, columns, 1);
            }
        }
    }
}

/// One channel of the source's columns, once they are resampled down.
#[derive(Clone, Copy)]
struct ChannelColumns<'a> {
    /// Every word of each pixel, from the source's column `first` on.
    columns: &'a [Lanes],
    first: usize,
    /// The channel's word in the pixel.
    word: usize,
}

impl ChannelColumns<'_> {
    fn sum<const WORDS: usize>(
        self,
        vectors: impl Vectors,
        taps: &Taps,
        outputs: Range<usize>,
        sums: &mut [Lanes],
        stride: usize,
    ) {
        vectors.run(
            #[inline(always)]
            move || {
                let pixels = self.columns.as_chunks::<WORDS>().0;
                for (i, (first, weights)) in taps.of_each(outputs).enumerate() {
                    let pixels = &pixels[first - self.first..];
                    sums::of_columns(vectors, pixels, self.word, weights, &mut sums[i * stride]);
                }
            },
        );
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
