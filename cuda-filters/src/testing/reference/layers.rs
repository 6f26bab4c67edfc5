//! What an unscaled layer must make of a canvas.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::iproduct;

use super::color::Colors;
use super::non_linear::Resampled;
use super::{Expected, position_of};
use crate::testing::formats::{Number, Storage};
use crate::testing::picture::Samples;
use crate::testing::{Job, Picture};
use crate::{AlphaMode, Rect};

/// Where a layer lies, and how much of it shows.
pub struct Spot {
    /// The pixels of the layer that are used.
    pub picture: Rect,
    /// Where the first of them lies on the stored canvas.
    pub corner: [i64; 2],
    pub opacity: f64,
}

/// `job` flattens the layer onto black in the colours of `canvas`, whose samples are `under`.
pub fn blended(
    job: &Job,
    layer: &Picture,
    spot: &Spot,
    canvas: &Job,
    under: &Picture,
) -> BTreeMap<char, Expected> {
    let colors = Colors::of(job);
    let from = Storage::of(job.source);
    let to = Storage::of(job.output);
    let value_under = |name: char, x: usize, y: usize| {
        let (black, span) = colors.output_levels(name);
        (under.0[&name].at(x, y) - black) / span
    };
    let is_straight =
        to.has('a') && to.chroma == [1, 1] && canvas.alpha != Some(AlphaMode::Premultiplied);
    let component = |name: char| {
        let footprint = to.footprint_of(name);
        let size = to.size_of(name, canvas.size);
        let resampled = Resampled::by(job, &colors, layer, name, |input, values| {
            let footprints = [from.footprint_of(input), footprint];
            Samples::from_fn(size, |x, y| {
                let [across, down] = [0, 1].map(|d| taps(job, spot, footprints, d, [x, y][d]));
                iproduct!(across, down)
                    .map(|((x, a), (y, b))| a * b * values.at(x, y))
                    .sum()
            })
        });
        let (black, span) = colors.output_levels(name);
        let largest = match to.number {
            Number::Integer => f64::from(1 << to.depth_of(name)) - 1.0,
            _ => 1.0,
        };
        let made = |nudge| {
            let flat = resampled.after_non_linear(nudge);
            Samples::from_fn(size, |x, y| {
                let opacity =
                    spot.opacity * coverage(spot, canvas.visible_rect(), footprint, [x, y]);
                let hidden = opacity * resampled.alpha_at(x, y);
                let behind = value_under(name, x, y) * (1.0 - hidden);
                let value = match name {
                    _ if hidden == 0.0 || name == 'x' => return under.0[&name].at(x, y),
                    'a' => hidden + behind,
                    _ if is_straight => {
                        let alpha = value_under('a', x, y);
                        (opacity * flat.at(x, y) + alpha * behind)
                            / (hidden + alpha * (1.0 - hidden))
                    }
                    _ => opacity * flat.at(x, y) + behind,
                };
                (black + span * value).clamp(0.0, largest)
            })
        };
        Expected::wholly_visible(job, size, made)
    };
    to.places
        .iter()
        .map(|place| (place.name, component(place.name)))
        .collect()
}

fn extent(rect: Rect, d: usize) -> Range<i64> {
    let [first, length] = [[rect.x, rect.width], [rect.y, rect.height]][d].map(i64::from);
    first..first + length
}

/// The layer's samples under one of the canvas's, along one axis, and their weights. `footprints` are
/// those of the layer's component and of the canvas's.
fn taps(
    job: &Job,
    spot: &Spot,
    footprints: [[u32; 2]; 2],
    d: usize,
    sample: usize,
) -> Vec<(usize, f64)> {
    let pixels = extent(spot.picture, d);
    let centre = position_of(sample as f64, footprints[1], job.out_siting, d)
        + (pixels.start - spot.corner[d]) as f64;
    let step = i64::from(footprints[0][d]);
    let radius = f64::from(footprints[0][d].max(footprints[1][d]));
    let near = centre as i64 / step;
    let tap = |tap: i64| {
        let distance = (position_of(tap as f64, footprints[0], job.in_siting, d) - centre).abs();
        let inside = tap.clamp(pixels.start / step, (pixels.end - 1) / step);
        (
            inside as usize,
            (1.0 - distance / radius) * step as f64 / radius,
        )
    };
    (near - 6..=near + 6)
        .map(tap)
        .filter(|tap| tap.1 > 0.0)
        .collect()
}

/// The share of a sample's visible pixels that lie under the layer.
fn coverage(spot: &Spot, visible: Rect, footprint: [u32; 2], sample: [usize; 2]) -> f64 {
    let share = |d: usize| {
        let step = i64::from(footprint[d]);
        let pixels = sample[d] as i64 * step..(sample[d] as i64 + 1) * step;
        let shown = pixels.filter(|pixel| extent(visible, d).contains(pixel));
        let length = extent(spot.picture, d).count() as i64;
        let covered = shown
            .clone()
            .filter(|pixel| (0..length).contains(&(pixel - spot.corner[d])));
        covered.count() as f64 / shown.count().max(1) as f64
    };
    share(0) * share(1)
}
