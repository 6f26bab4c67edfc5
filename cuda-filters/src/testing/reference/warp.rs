//! What a warp must produce.

use std::collections::BTreeMap;

use itertools::iproduct;

use super::color::Colors;
use super::non_linear::Resampled;
use super::resample::height;
use super::{Expected, position_of, stored};
use crate::testing::formats::Storage;
use crate::testing::picture::Samples;
use crate::testing::{Job, Picture};
use crate::{ChromaSiting, Color, Interpolation};

/// Takes a position in the slot to one in the stored frame. Pixels have their centres on whole numbers.
pub type ToSource<'a> = dyn Fn([f64; 2]) -> [f64; 2] + 'a;

/// `job` gives the source, the colours, the curve and the slot's size. A pixel of `pad` lies outside the picture.
pub fn warped(
    job: &Job,
    source: &Picture,
    to_source: &ToSource<'_>,
    pad: Color,
) -> BTreeMap<char, Expected> {
    let colors = Colors::of(job);
    let from = Storage::of(job.source);
    let to = Storage::of(job.output);
    let size = to.size_of('r', job.output_size());
    // A component's mean in the picture under each pixel, and the share of the pixel's weight that is there.
    let resample = |footprint: [u32; 2], values: &Samples, wanted: usize| {
        Samples::from_fn(size, |x, y| {
            under_pixel(job, footprint, values, to_source, [x as f64, y as f64])[wanted]
        })
    };
    let luma = source.0.get(&'y').unwrap_or_else(|| &source.0[&'r']);
    let coverage = resample([1, 1], luma, 1);
    let component = |name: char| {
        let resampled = Resampled::by(job, &colors, source, name, |input, values| {
            resample(from.footprint_of(input), values, 0)
        });
        let fill = if job.pads_with_zeros {
            job.statistics_of(name)[0]
        } else {
            colors.fill(name, pad)
        };
        let made = |nudge| {
            let picture = match name {
                'a' | 'x' => Samples::from_fn(size, |x, y| resampled.alpha_at(x, y)),
                _ => resampled.after_non_linear(nudge),
            };
            let mixed = |x, y| fill + coverage.at(x, y) * (picture.at(x, y) - fill);
            stored(job, &colors, name, &Samples::from_fn(size, mixed))
        };
        Expected::wholly_visible(job, size, made)
    };
    to.places
        .iter()
        .map(|place| (place.name, component(place.name)))
        .collect()
}

/// The mean of `values` under one pixel, and the share of its weight that is in the picture.
fn under_pixel(
    job: &Job,
    footprint: [u32; 2],
    values: &Samples,
    to_source: &ToSource<'_>,
    pixel: [f64; 2],
) -> [f64; 2] {
    const STEP: f64 = 1e-4;
    let curve = job.resampler.interpolation;
    let is_nearest = curve == Interpolation::Nearest;
    let siting = if is_nearest {
        Some(ChromaSiting::Center)
    } else {
        job.in_siting
    };
    let in_samples = |across: f64, down: f64| {
        let position = to_source([pixel[0] + across, pixel[1] + down]);
        [0, 1].map(|d| {
            (position[d] - position_of(0.0, footprint, siting, d)) / f64::from(footprint[d])
        })
    };
    let centre = in_samples(0.0, 0.0);
    let slope = |across: f64, down: f64| {
        let ends = [in_samples(across, down), in_samples(-across, -down)];
        [0, 1].map(|d| (ends[0][d] - ends[1][d]) / (2.0 * STEP))
    };
    let steps = [slope(STEP, 0.0), slope(0.0, STEP)];
    let widens = job.resampler.antialias && !is_nearest;
    let is_too_steep = widens && steps.as_flattened().iter().any(|step| step.abs() > 256.0);
    if is_too_steep || !centre.iter().all(|position| position.abs() < 1e6) {
        return [0.0; 2];
    }

    // A unit circle round the pixel becomes an ellipse. These are its axes, and their lengths of at least one.
    let product = |d: usize, e: usize| steps[0][d] * steps[0][e] + steps[1][d] * steps[1][e];
    let (sine, cosine) =
        (0.5 * (2.0 * product(0, 1)).atan2(product(0, 0) - product(1, 1))).sin_cos();
    let axes = [[cosine, sine], [-sine, cosine]];
    let along = |axis: [f64; 2], vector: [f64; 2]| axis[0] * vector[0] + axis[1] * vector[1];
    let length = |axis| along(axis, steps[0]).hypot(along(axis, steps[1])).max(1.0);
    let lengths = if widens { axes.map(length) } else { [1.0; 2] };

    let visible = job.visible_rect();
    let edges = [
        [visible.x, visible.x + visible.width],
        [visible.y, visible.y + visible.height],
    ];
    let window = [0, 1].map(|d| {
        f64::from(edges[d][0] / footprint[d])..=f64::from(edges[d][1].div_ceil(footprint[d]) - 1)
    });
    let radius = match curve {
        Interpolation::Lanczos { radius } => radius,
        Interpolation::Bicubic { .. } => 2.0,
        _ => 1.0,
    };
    let reach = (1.5 * radius * lengths[0] + 1.0).ceil() as i32;
    if (0..2).any(|d| {
        centre[d] + f64::from(reach) < *window[d].start()
            || centre[d] - f64::from(reach) > *window[d].end()
    }) {
        return [0.0; 2];
    }
    let [mut sum, mut counted, mut total] = [0.0; 3];
    for (down, across) in iproduct!(-reach..=reach, -reach..=reach) {
        let tap = [
            centre[0].round() + f64::from(across),
            centre[1].round() + f64::from(down),
        ];
        let offset = [tap[0] - centre[0], tap[1] - centre[1]];
        let shrunk = |d: usize| {
            (0..2)
                .map(|a| axes[a][d] * along(axes[a], offset) / lengths[a])
                .sum::<f64>()
        };
        let weight = match curve {
            Interpolation::Nearest => f64::from(across == 0 && down == 0),
            _ if shrunk(0).abs().max(shrunk(1).abs()) >= radius => 0.0,
            _ => height(curve, shrunk(0).abs()) * height(curve, shrunk(1).abs()),
        };
        total += weight;
        let [x, y] = [0, 1].map(|d| tap[d].clamp(*window[d].start(), *window[d].end()));
        if footprint != [1, 1] || [x, y] == tap {
            sum += weight * values.at(x as usize, y as usize);
            counted += weight;
        }
    }
    if counted == 0.0 {
        [0.0; 2]
    } else {
        [sum / counted, counted / total]
    }
}
