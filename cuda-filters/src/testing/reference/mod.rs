//! What a job must produce, in `f64`, as `docs/pixels.md` defines it. It is slow and plain on
//! purpose, and calls nothing in the planner.

mod color;
mod resample;

use std::ops::Range;

use self::color::Colors;
pub(super) use self::color::usual_matrix;
use super::formats::{Number, Storage};
use super::picture::Samples;
use super::{Job, Picture};
use crate::{Dither, FieldOrder};

/// The exact output in codes: clipped, but not rounded.
pub(super) fn expected(job: &Job, source: &Picture) -> Picture {
    let (from, to) = (Storage::of(job.source), Storage::of(job.output));
    let colors = Colors::of(job);
    let component = |name: char| {
        let (shares, constant) = colors.shares(name);
        let shown = shown_samples(job, to.footprint_of(name));
        let mut picture = Samples::from_fn(shown.clone().map(|range| range.len()), |_, _| constant);
        for (input, share) in shares
            .into_iter()
            .filter(|_| !shown.iter().any(Range::is_empty))
        {
            let (black, span) = colors.source_levels(input);
            let footprints = [from.footprint_of(input), to.footprint_of(name)];
            let codes = resample::onto_output(job, &colors, &source.0[&input], footprints);
            for (value, code) in picture.values.iter_mut().zip(codes.values) {
                *value += share * (code - black) / span;
            }
        }
        let (black, span) = colors.output_levels(name);
        let fill = job.pad.map_or(0.0, |(.., color)| colors.fill(name, color));
        let largest = match to.number {
            Number::Integer => f64::from(1 << to.depth_of(name)) - 1.0,
            _ => 1.0,
        };
        let [mean, std] = job.statistics_of(name);
        let in_picture = picture_finder(job, &to, name);
        Samples::from_fn(to.size_of(name, job.output_size()), |x, y| {
            let value = match in_picture(x, y) {
                Some([x, y]) => picture.at(x, y),
                None if job.pads_with_zeros => return 0.0,
                None => fill,
            };
            ((black + span * value).clamp(0.0, largest) - mean) / std
        })
    };
    let names = to.places.iter().map(|place| place.name);
    Picture(names.map(|name| (name, component(name))).collect())
}

/// What is added to each exact sample of a component before it is rounded.
pub(super) fn dither(job: &Job, name: char) -> impl Fn(usize, usize) -> f64 {
    const BAYER: [[u8; 8]; 8] = [
        [0, 32, 8, 40, 2, 34, 10, 42],
        [48, 16, 56, 24, 50, 18, 58, 26],
        [12, 44, 4, 36, 14, 46, 6, 38],
        [60, 28, 52, 20, 62, 30, 54, 22],
        [3, 35, 11, 43, 1, 33, 9, 41],
        [51, 19, 59, 27, 49, 17, 57, 25],
        [15, 47, 7, 39, 13, 45, 5, 37],
        [63, 31, 55, 23, 61, 29, 53, 21],
    ];
    let to = Storage::of(job.output);
    let is_dithered = job.dither == Dither::Ordered && to.depth_of(name) <= 12;
    let fields = if job.fields == FieldOrder::Progressive {
        1
    } else {
        2
    };
    let in_picture = picture_finder(job, &to, name);
    move |x, y| match in_picture(x, y) {
        Some(_) if is_dithered => (f64::from(BAYER[y / fields % 8][x % 8]) - 31.5) / 64.0,
        _ => 0.0,
    }
}

/// Gives the place in the picture of a component's sample on the canvas, unless it is padding.
fn picture_finder(
    job: &Job,
    to: &Storage,
    name: char,
) -> impl Fn(usize, usize) -> Option<[usize; 2]> + use<> {
    let [columns, rows] = shown_samples(job, to.footprint_of(name));
    move |x, y| {
        (columns.contains(&x) && rows.contains(&y)).then(|| [x - columns.start, y - rows.start])
    }
}

/// The columns and rows of the canvas whose footprints have any pixel of the picture.
fn shown_samples(job: &Job, footprint: [u32; 2]) -> [Range<usize>; 2] {
    let (corner, kept) = (job.pad.map_or([0, 0], |pad| pad.1), job.kept());
    [0, 1].map(|i| match [kept.width, kept.height][i] {
        0 => 0..0,
        length => {
            (corner[i] / footprint[i]) as usize
                ..(corner[i] + length).div_ceil(footprint[i]) as usize
        }
    })
}
