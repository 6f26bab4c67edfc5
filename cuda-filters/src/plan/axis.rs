//! The exact position in a source plane of each output sample, along one direction.
//! `kernels/common/axis.cuh` does the same for the kernels that work out their own weights.

use std::ops::Range;

use super::{Geometry, Grid, SUBPIXELS};
use crate::{Edge, Resampler};

/// A chroma sample at the end of an odd side can have its centre outside the window. If taps are
/// dropped, it is moved in until it is at most this far out, in units of the widened curve. Further
/// out, the taps that are left could sum to zero.
pub(crate) const MOST_OUTSIDE: f64 = 0.375;

/// Output sample `i` is centred on `(start + i * stride) / denominator` in the source plane, where
/// sample `j` covers `j` to `j + 1`. In a field, both count that field's rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axis {
    pub start: i64,
    pub stride: i64,
    pub denominator: i64,
    /// The source samples that may be read.
    pub window: Range<u32>,
    /// The output samples that show the picture. The rest are padding.
    pub picture: Range<u32>,
    /// How many output samples there are.
    pub count: u32,
    pub resampler: Resampler,
}

impl Axis {
    /// The map along the source's x (`direction` 0) or y (1), from planes on one grid to planes
    /// on another. When the geometry swaps, it runs along the output's other direction.
    pub fn new(geometry: &Geometry, direction: usize, source: &Grid, output: &Grid) -> Self {
        let span = &geometry.spans[direction];
        let output_direction = direction ^ usize::from(geometry.swap);
        let sub_in = source.subsampling[direction];
        let sub_out = output.subsampling[output_direction];
        let window = span.window(sub_in);
        let first = span.offset / sub_out;

        // Positions are in half samples, so that centres and sitings are whole numbers.
        let (start, stride, denominator) = if geometry.only_moves() {
            let (start, end) = (i64::from(window.start), i64::from(window.end));
            if span.flip {
                (2 * end - 1, -2, 2)
            } else {
                (2 * start + 1, 2, 2)
            }
        } else {
            let shift = |site: i32, subsampling: u32| {
                if geometry.ignores_siting() {
                    0
                } else {
                    i64::from(site) * i64::from(subsampling - 1)
                }
            };
            let [scaled, footprint] = [span.scaled, sub_out].map(i64::from);
            // A region's picture may start inside a chroma sample's footprint.
            let skip = i64::from(span.skip) - i64::from(span.offset % sub_out);
            let centre = 2 * skip + footprint + shift(output.site[output_direction], sub_out);
            let (centre, stride) = if span.flip {
                (2 * scaled - centre, -2 * footprint)
            } else {
                (centre, 2 * footprint)
            };
            let [start, end] = span.edges();
            let length = end - start;
            let origin = 2 * start - shift(source.site[direction], sub_in) * SUBPIXELS;
            (
                centre * length + origin * scaled,
                stride * length,
                2 * i64::from(sub_in) * scaled * SUBPIXELS,
            )
        };
        let axis = Self {
            start: start - i64::from(first) * stride,
            stride,
            denominator,
            window,
            picture: first..(span.offset + span.shown).div_ceil(sub_out),
            count: span.canvas.div_ceil(sub_out),
            resampler: geometry.effective_resampler(),
        };
        if direction == 0 {
            return axis;
        }
        axis.reading_field(geometry.source_field())
            .writing_field(geometry.output_field())
    }

    /// The same positions, counted in every second source row from `first_row` on.
    fn reading_field(self, first_row: Option<u32>) -> Self {
        let Some(first_row) = first_row else {
            return self;
        };
        Self {
            start: 2 * self.start + (1 - 2 * i64::from(first_row)) * self.denominator,
            stride: 2 * self.stride,
            denominator: 4 * self.denominator,
            window: in_field(self.window, first_row),
            ..self
        }
    }

    /// The positions of every second output row, from `first_row` on.
    fn writing_field(self, first_row: Option<u32>) -> Self {
        let Some(first_row) = first_row else {
            return self;
        };
        Self {
            start: self.position(first_row),
            stride: 2 * self.stride,
            picture: in_field(self.picture, first_row),
            count: in_field(0..self.count, first_row).end,
            ..self
        }
    }

    /// The same map, for a copy of the window alone.
    pub fn within_window(&self) -> Self {
        Self {
            start: self.start - i64::from(self.window.start) * self.denominator,
            window: 0..self.window.len() as u32,
            ..self.clone()
        }
    }

    /// The numerator of output sample `i`'s position.
    pub fn position(&self, i: u32) -> i64 {
        self.start + i64::from(i) * self.stride
    }

    /// The source sample under output sample `i`'s centre.
    pub fn nearest(&self, i: u32) -> u32 {
        let under = self.position(i).div_euclid(self.denominator);
        under.clamp(self.window.start.into(), i64::from(self.window.end) - 1) as u32
    }

    /// How many source samples one output sample covers.
    pub fn ratio(&self) -> f64 {
        self.stride.abs() as f64 / self.denominator as f64
    }

    /// Output sample `i`'s centre, as the source sample under it and how far it lies past that
    /// sample's own centre.
    pub fn centre(&self, i: u32) -> (i64, f64) {
        let position = self.position(i);
        let denominator = self.denominator;
        let under = position.div_euclid(denominator);
        let past = (2 * position.rem_euclid(denominator) - denominator) as f64;
        let past = past / (2 * denominator) as f64;
        if self.resampler.edge == Edge::Mirror {
            return (under, past);
        }
        let margin = MOST_OUTSIDE * self.resampler.widening(self.ratio());
        let (first, last) = (i64::from(self.window.start), i64::from(self.window.end) - 1);
        if (under - first) as f64 + past < -0.5 - margin {
            (first, -0.5 - margin)
        } else if (under - last) as f64 + past > 0.5 + margin {
            (last, 0.5 + margin)
        } else {
            (under, past)
        }
    }

    /// The sample that stands in for `tap`, which may lie outside the window. A dropped tap has none.
    pub fn sample_for(&self, tap: i64) -> Option<u32> {
        let (first, end) = (i64::from(self.window.start), i64::from(self.window.end));
        let mirrored = if tap < first {
            2 * first - 1 - tap
        } else {
            tap.min(2 * end - 1 - tap)
        };
        let is_kept = mirrored == tap || self.resampler.edge == Edge::Mirror;
        is_kept.then_some(mirrored.clamp(first, end - 1) as u32)
    }
}

/// The `rows` that are in the field that starts at `first_row`, counted within that field.
fn in_field(rows: Range<u32>, first_row: u32) -> Range<u32> {
    (rows.start + 1 - first_row) / 2..(rows.end + 1 - first_row) / 2
}
