//! For warps and blends, which gather the taps of each pixel by itself.

use std::ops::Range;

use super::finish;
use super::rows::{Rows, Share};
use super::store::Store;
use super::tile::{LANES, Lanes, SEGMENT, Segment, Tile};
use super::vectors::Baseline;
use super::word::{Bits, Word};
use crate::plan::{ColorProgram, Grid, MAX_CHANNELS, Part};
use crate::{HostFrameRef, PixelFormat, Rect};

/// A number for each channel of a pixel.
pub(super) type Channels = [f32; MAX_CHANNELS];

/// One of a part's inputs, in one frame.
pub(super) struct Input<'a> {
    pub grid: Grid,
    /// The samples that may be read, along x and y.
    pub window: [Range<i64>; 2],
    /// Its channels' numbers among all the input channels.
    pub numbers: Range<usize>,
    pixel_bytes: usize,
    /// Each channel's rows, from its first word on.
    channels: Vec<(Rows<'a>, Bits)>,
    /// The channel that the others are multiplied by, if they are.
    multiplier: Option<usize>,
}

impl<'a> Input<'a> {
    /// The inputs of `part`, which read `picture` of `source`.
    pub fn all_of(part: &Part, source: HostFrameRef<'a>, picture: Rect) -> Vec<Self> {
        let word = Word::of(source.desc().format());
        let planes = Vec::from_iter(source.planes());
        let mut end = 0;
        let inputs = part.inputs.iter().map(|layout| {
            let channels = layout.channels.iter().map(|channel| {
                let (index, bits) = word.locate(channel);
                let plane = planes[channel.plane];
                (
                    Rows::new(&plane.bytes[index * word.bytes()..], plane.pitch_bytes),
                    bits,
                )
            });
            end += layout.channels.len();
            Self {
                grid: layout.grid,
                window: layout
                    .grid
                    .touched_by(picture)
                    .map(|range| range.start.into()..range.end.into()),
                numbers: end - layout.channels.len()..end,
                pixel_bytes: layout.pixel_bytes as usize,
                channels: channels.collect(),
                multiplier: part.alpha_channel().filter(|_| part.color.premultiplies()),
            }
        });
        inputs.collect()
    }

    /// The sample of channel `k` that is nearest to `tap` in the window.
    #[inline(always)]
    pub fn sample(&self, k: usize, tap: [i64; 2]) -> f32 {
        let nearest =
            |d: usize| tap[d].min(self.window[d].end - 1).max(self.window[d].start) as usize;
        let (rows, bits) = &self.channels[k];
        bits.read(&rows.bytes[nearest(1) * rows.pitch_bytes + nearest(0) * self.pixel_bytes..])
    }

    /// Whether channel `k` is zero all along the row that is nearest to `y` in the window.
    pub fn is_zero_in_row(&self, k: usize, y: i64) -> bool {
        let (rows, bits) = &self.channels[k];
        let [columns, window_rows] = &self.window;
        let row = rows.onward(y.clamp(window_rows.start, window_rows.end - 1) as usize);
        let pixels = row.chunks(self.pixel_bytes).take(columns.end as usize);
        pixels
            .skip(columns.start as usize)
            .all(|pixel| bits.read(pixel) == 0.0)
    }

    /// Adds `weight` times each channel at `tap` to its place in `sums`.
    #[inline(always)]
    pub fn add_tap(&self, sums: &mut Channels, tap: [i64; 2], weight: f32) {
        // An infinity or a NaN would spoil the sum even with a weight of zero.
        if weight == 0.0 {
            return;
        }
        let by_alpha = self
            .multiplier
            .map_or(weight, |k| weight * self.sample(k, tap));
        for (k, sum) in sums[self.numbers.clone()].iter_mut().enumerate() {
            *sum += self.sample(k, tap)
                * if self.multiplier == Some(k) {
                    weight
                } else {
                    by_alpha
                };
        }
    }
}

/// A pixel's input channels, and how its output channels are mixed with what lies behind it.
pub(super) struct Gathered {
    pub values: Channels,
    pub gains: Channels,
    pub behind: Channels,
}

/// Finishes and stores pixels that come one by one.
pub(super) struct RowWriter<'a> {
    color: &'a ColorProgram,
    /// It takes finished values, and only dithers and encodes them.
    store: Store,
}

impl<'a> RowWriter<'a> {
    pub fn new(part: &'a Part, format: PixelFormat) -> Self {
        let mut encoding = part.clone();
        encoding.color.non_linear = None;
        encoding.color.offset = [0.0; MAX_CHANNELS];
        encoding.color.mix = std::array::from_fn(|o| std::array::from_fn(|i| f32::from(i == o)));
        Self {
            color: &part.color,
            store: Store::new(&encoding, Word::of(format)),
        }
    }

    pub fn write_padding(&self, columns: Range<usize>, y: usize, share: &mut Share<'_>) {
        let rows = y..y + 1;
        self.store
            .write(Baseline, None, &Tile { columns, rows }, share);
    }

    /// Writes the `columns` of row `y` for which `gather` gives a pixel, and leaves the others as they are.
    pub fn write(
        &self,
        columns: Range<usize>,
        y: usize,
        share: &mut Share<'_>,
        mut gather: impl FnMut(usize, &mut Share<'_>) -> Option<Gathered>,
    ) {
        let mut run = Vec::with_capacity(SEGMENT);
        let mut units = [(); MAX_CHANNELS].map(|()| vec![Lanes::default(); SEGMENT / LANES]);
        for x in columns.start..=columns.end {
            let pixel = (x < columns.end).then(|| gather(x, share)).flatten();
            if !run.is_empty() && (pixel.is_none() || run.len() == SEGMENT) {
                self.finish(&run, &mut units);
                let tile = Tile {
                    columns: x - run.len()..x,
                    rows: y..y + 1,
                };
                self.store.write(Baseline, Some(&units), &tile, share);
                run.clear();
            }
            run.extend(pixel);
        }
    }

    fn finish(&self, run: &[Gathered], units: &mut [Vec<Lanes>; MAX_CHANNELS]) {
        let mut inputs: [Segment; MAX_CHANNELS] = [[0.0; SEGMENT]; MAX_CHANNELS];
        for (i, pixel) in run.iter().enumerate() {
            for (input, value) in inputs.iter_mut().zip(pixel.values) {
                input[i] = value;
            }
        }
        let own = finish::units(self.color, &inputs);
        for (c, units) in units.iter_mut().enumerate() {
            let units: &mut [f32] = bytemuck::cast_slice_mut(units);
            for (i, pixel) in run.iter().enumerate() {
                units[i] = own[c][i] * pixel.gains[c] + pixel.behind[c];
            }
        }
    }
}
