//! Warps a picture into a slot. `kernels/warp.cu` does the same on a GPU.

use rayon::prelude::*;

use super::gather::{Channels, Gathered, Input, RowWriter};
use super::rows::shares;
use crate::plan::{Grid, MAX_CHANNELS, Pass};
use crate::{HostFrameMut, HostFrameRef, Interpolation, MAX_WARP_SHRINK, Resampler};

/// A turn alone widens nothing, though rounding may put its stretch just over one.
const LEAST_STRETCH: f64 = 1.00001;

/// A pixel with less than this share of its weight in the picture is padding.
const LEAST_COVERAGE: f32 = 1e-6;

/// The rows that a thread takes at a time.
const SHARE_ROWS: usize = 16;

/// `to_source` takes a pixel of `slot` to the stored frame. `pass` has one part.
pub(crate) fn warp(
    pass: &Pass,
    to_source: &[[f64; 3]; 3],
    source: HostFrameRef<'_>,
    mut slot: HostFrameMut<'_>,
) {
    let part = &pass.parts[0];
    let warper = Warper {
        inputs: Input::all_of(part, source, source.desc().crop()),
        resampler: pass.warp_resampler(),
        to_source,
    };
    let writer = RowWriter::new(part, pass.output.format());
    let padding = part.padding_units();
    let [width, height] = pass.output.size().sides().map(|side| side as usize);
    let planes = part.output.planes();
    let shares = shares(&mut slot, &pass.geometries[0], &planes, height, SHARE_ROWS);
    shares.into_par_iter().for_each(|mut share| {
        for y in share.rows.clone() {
            writer.write_padding(0..width, y, &mut share);
            writer.write(0..width, y, &mut share, |x, _| {
                let (values, coverage) = warper.resample(x as f64, y as f64)?;
                (coverage.abs() >= LEAST_COVERAGE).then(|| Gathered {
                    values,
                    gains: [coverage; MAX_CHANNELS],
                    behind: padding.map(|unit| (1.0 - coverage) * unit),
                })
            });
        }
    });
}

struct Warper<'a> {
    inputs: Vec<Input<'a>>,
    resampler: Resampler,
    to_source: &'a [[f64; 3]; 3],
}

/// A matrix of the form (across, skew; skew, down).
#[derive(Clone, Copy)]
struct Symmetric {
    across: f64,
    skew: f64,
    down: f64,
}

/// What an output pixel covers of one input: a parallelogram, in that input's samples.
struct Footprint {
    centre: [f64; 2],
    /// How far it reaches from its centre, along x and y.
    reach: [f64; 2],
    /// From an offset in samples to a position on the curve. `None` if the curve is not widened.
    to_curve: Option<Symmetric>,
}

/// The weight of a footprint's taps, and of those that are not dropped.
#[derive(Default)]
struct Weights {
    total: f64,
    counted: f64,
}

impl Warper<'_> {
    /// The input channels of a pixel, and the share of its weight that lies in the picture. `None`
    /// if it is padding.
    fn resample(&self, x: f64, y: f64) -> Option<(Channels, f32)> {
        let m = self.to_source;
        let mapped = |r: usize| m[r][0] * x + m[r][1] * y + m[r][2];
        let per_depth = mapped(2).recip();
        let centre = [mapped(0) * per_depth, mapped(1) * per_depth];
        let slope = |d: usize, e: usize| (m[d][e] - centre[d] * m[2][e]) * per_depth;
        let slopes = [[slope(0, 0), slope(0, 1)], [slope(1, 0), slope(1, 1)]];
        let widens =
            self.resampler.antialias && self.resampler.interpolation != Interpolation::Nearest;
        let is_bounded = |slope: &f64| slope.abs() <= f64::from(MAX_WARP_SHRINK) * LEAST_STRETCH;
        if widens && !slopes.as_flattened().iter().all(is_bounded) {
            return None;
        }

        let mut values = [0.0; MAX_CHANNELS];
        let mut coverage = 0.0;
        for (i, input) in self.inputs.iter().enumerate() {
            let footprint = self.footprint(input.grid, centre, widens.then_some(slopes));
            // Both comparisons fail for a NaN.
            let is_near = |d: usize| {
                footprint.centre[d] + footprint.reach[d] >= input.window[d].start as f64
                    && footprint.centre[d] - footprint.reach[d] < (input.window[d].end - 1) as f64
            };
            if i == 0 && !(is_near(0) && is_near(1)) {
                return None;
            }
            let weights = self.add_taps(&mut values, input, &footprint);
            if i == 0 {
                coverage = (weights.counted / weights.total) as f32;
            }
            for value in &mut values[input.numbers.clone()] {
                *value /= weights.counted as f32;
            }
        }
        Some((values, coverage))
    }

    /// With `slopes`, which is the warp's Jacobian, the curve is widened along the two directions in
    /// which that is steepest and flattest.
    fn footprint(&self, grid: Grid, centre: [f64; 2], slopes: Option<[[f64; 2]; 2]>) -> Footprint {
        let radius = self.resampler.interpolation.radius();
        let grid = match self.resampler.interpolation {
            Interpolation::Nearest => Grid {
                site: [0, 0],
                ..grid
            },
            _ => grid,
        };
        let plain = Footprint {
            centre: [grid.to_own(0, centre[0]), grid.to_own(1, centre[1])],
            reach: [radius; 2],
            to_curve: None,
        };
        let Some(slopes) = slopes else {
            return plain;
        };
        let [x, y] = [0, 1].map(|d| slopes[d].map(|slope| slope / f64::from(grid.subsampling[d])));
        let xx = x[0] * x[0] + x[1] * x[1];
        let yy = y[0] * y[0] + y[1] * y[1];
        let xy = x[0] * y[0] + x[1] * y[1];
        let half_gap = (xx - yy) / 2.0;
        let spread = (half_gap * half_gap + xy * xy).sqrt();
        let most = ((xx + yy) / 2.0 + spread).sqrt();
        if most <= LEAST_STRETCH {
            return plain;
        }
        let least = ((x[0] * y[1] - x[1] * y[0]).abs() / most).max(1.0);
        // The cosine and the sine of twice the angle of the steepest direction.
        let cosine = half_gap / spread.max(f64::MIN_POSITIVE);
        let sine = xy / spread.max(f64::MIN_POSITIVE);
        let with_stretches = |steepest: f64, flattest: f64| {
            let mean = (steepest + flattest) / 2.0;
            let half = (steepest - flattest) / 2.0;
            Symmetric {
                across: mean + half * cosine,
                skew: half * sine,
                down: mean - half * cosine,
            }
        };
        let stretch = with_stretches(most, least);
        Footprint {
            reach: [stretch.across, stretch.down].map(|own| radius * (own + stretch.skew.abs())),
            to_curve: Some(with_stretches(most.recip(), least.recip())),
            ..plain
        }
    }

    /// Taps outside the window are dropped, but in subsampled chroma they take the nearest sample.
    fn add_taps(&self, values: &mut Channels, input: &Input<'_>, footprint: &Footprint) -> Weights {
        let Footprint {
            centre,
            reach,
            to_curve,
        } = *footprint;
        let radius = self.resampler.interpolation.radius();
        let curve = |position: f64| self.resampler.weight(1.0, position);
        let drops_edges = input.grid == Grid::LUMA;
        // The taps after `centre + low`, and up to `centre + high`.
        let taps =
            |d: usize, low: f64, high: f64| floor(centre[d] + low) + 1..=floor(centre[d] + high);
        let mut weights = Weights::default();
        for y in taps(1, -reach[1], reach[1]) {
            let down = y as f64 - centre[1];
            let [left, right] = to_curve.map_or([-radius, radius], |m| m.row_within(radius, down));
            let row_weight = curve(down);
            // A sum for each row keeps the rounding small in a footprint of a million taps.
            let mut row = [0.0; MAX_CHANNELS];
            for x in taps(0, left.max(-reach[0]), right.min(reach[0])) {
                let across = x as f64 - centre[0];
                let weight = match to_curve {
                    Some(m) => {
                        curve(m.across * across + m.skew * down)
                            * curve(m.skew * across + m.down * down)
                    }
                    None => curve(across) * row_weight,
                };
                weights.total += weight;
                if !drops_edges || input.window[0].contains(&x) && input.window[1].contains(&y) {
                    weights.counted += weight;
                    input.add_tap(&mut row, [x, y], weight as f32);
                }
            }
            for (value, sum) in values.iter_mut().zip(row) {
                *value += sum;
            }
        }
        weights
    }
}

impl Symmetric {
    /// The offsets across at which the row at offset `down` lies within `radius` along both of the curve's axes.
    fn row_within(self, radius: f64, down: f64) -> [f64; 2] {
        let left = (-radius - self.skew * down) / self.across;
        let right = (radius - self.skew * down) / self.across;
        if self.skew.abs() < 1e-9 {
            return [left, right];
        }
        let middle = -self.down * down / self.skew;
        let half = radius / self.skew.abs();
        [left.max(middle - half), right.min(middle + half)]
    }
}

/// `f64::floor` is a call into the C library, unless the build targets SSE4.1.
#[inline(always)]
fn floor(value: f64) -> i64 {
    let whole = value as i64;
    whole - i64::from(whole as f64 > value)
}
