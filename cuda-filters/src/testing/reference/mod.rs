//! What a job must produce, in `f64`, as `docs/pixels.md` defines it. It is slow and plain on
//! purpose, and calls nothing in the planner.

mod color;
mod layers;
mod non_linear;
mod resample;
mod transfer;
mod warp;

use std::collections::BTreeMap;
use std::ops::Range;

use self::color::Colors;
pub(super) use self::color::usual_matrix;
pub(super) use self::layers::{Spot, blended};
use self::non_linear::Resampled;
pub(super) use self::warp::warped;
use super::formats::{Number, Storage};
use super::picture::Samples;
use super::{Job, Picture};
use crate::{AlphaMode, ChromaSiting, Dither, FieldOrder};

/// What one component of an output must be, in codes.
pub(super) struct Expected {
    /// Not rounded, and clipped unless floats stay floats with the same transfer and gamut.
    pub exact: Samples,
    /// Where the transfer or the gamut is converted: the same for the sources that are half a 10-bit code away.
    pub near: Vec<Samples>,
    /// How much each sample's error counts. A straight colour's counts by its opacity.
    pub visibility: Samples,
}

impl Expected {
    /// Every error counts in full. `made` gives the samples for a source that is nudged by so much.
    fn wholly_visible(job: &Job, size: [usize; 2], made: impl Fn([f64; 3]) -> Samples) -> Self {
        Self {
            exact: made([0.0; 3]),
            near: nudges(job).map(made).collect(),
            visibility: Samples::from_fn(size, |_, _| 1.0),
        }
    }
}

pub(super) fn expected(job: &Job, source: &Picture) -> BTreeMap<char, Expected> {
    let to = Storage::of(job.output);
    let colors = Colors::of(job);
    let component = |name: char| {
        let size = to.size_of(name, job.output_size());
        let has_picture = !shown_samples(job, to.footprint_of(name))
            .iter()
            .any(Range::is_empty);
        let stored = |picture: Samples| stored(job, &colors, name, &picture);
        if !(job.is_non_linear() && has_picture && to.colors().contains(name)) {
            return Expected {
                exact: stored(mixed(job, &colors, source, name)),
                near: Vec::new(),
                visibility: Samples::from_fn(size, |_, _| 1.0),
            };
        }
        let resampled = Resampled::new(job, &colors, source, name);
        let in_picture = picture_finder(job, &to, name);
        Expected {
            exact: stored(resampled.after_non_linear([0.0; 3])),
            near: nudges(job)
                .map(|nudge| stored(resampled.after_non_linear(nudge)))
                .collect(),
            visibility: Samples::from_fn(size, |x, y| {
                match resampled.divisor().zip(in_picture(x, y)) {
                    Some((alpha, [x, y])) => alpha.at(x, y).clamp(0.0, 1.0),
                    None => 1.0,
                }
            }),
        }
    };
    let names = to.places.iter().map(|place| place.name);
    names.map(|name| (name, component(name))).collect()
}

/// If the job converts the transfer or the gamut: the changes that move a source by half a 10-bit code.
fn nudges(job: &Job) -> impl Iterator<Item = [f64; 3]> {
    let corners = (0..8).filter(|_| job.converts_light());
    corners.map(|bits| [0, 1, 2].map(|c| (f64::from(bits >> c & 1) - 0.5) / 1024.0))
}

/// Where a sample lies among the luma samples along x (`d` 0) or y (1), with centres on whole numbers.
fn position_of(sample: f64, footprint: [u32; 2], siting: Option<ChromaSiting>, d: usize) -> f64 {
    let site = resample::sites(siting.unwrap_or(ChromaSiting::Left))[d];
    sample * f64::from(footprint[d]) + site * f64::from(footprint[d] - 1)
}

/// The picture's values of a component that is a weighted sum of the source's.
fn mixed(job: &Job, colors: &Colors, source: &Picture, name: char) -> Samples {
    let (from, to) = (Storage::of(job.source), Storage::of(job.output));
    let (shares, constant) = colors.shares(name);
    let shown = shown_samples(job, to.footprint_of(name));
    let mut picture = Samples::from_fn(shown.clone().map(|range| range.len()), |_, _| constant);
    for (input, share) in shares
        .into_iter()
        .filter(|_| !shown.iter().any(Range::is_empty))
    {
        let (black, span) = colors.source_levels(input);
        let footprints = [from.footprint_of(input), to.footprint_of(name)];
        let codes = resample::onto_output(job, colors, &source.0[&input], footprints);
        for (value, code) in picture.values.iter_mut().zip(codes.values) {
            *value += share * (code - black) / span;
        }
    }
    picture
}

/// A component's codes on the whole canvas, from its values in the picture.
fn stored(job: &Job, colors: &Colors, name: char, picture: &Samples) -> Samples {
    let to = Storage::of(job.output);
    let (black, span) = colors.output_levels(name);
    let is_multiplied =
        job.alpha == Some(AlphaMode::Premultiplied) && to.has('a') && job.background.is_none();
    let fill = job.pad.map_or(0.0, |(.., color)| match name {
        'a' => colors.fill('a', color),
        _ if is_multiplied => colors.fill(name, color) * colors.fill('a', color),
        _ => colors.fill(name, color),
    });
    let largest = match to.number {
        Number::Integer => f64::from(1 << to.depth_of(name)) - 1.0,
        _ => 1.0,
    };
    let stays_float =
        Storage::of(job.source).number != Number::Integer && to.number != Number::Integer;
    let is_clipped = !stays_float || job.converts_light();
    let [mean, std] = job.statistics_of(name);
    let in_picture = picture_finder(job, &to, name);
    Samples::from_fn(to.size_of(name, job.output_size()), |x, y| {
        let value = match in_picture(x, y) {
            Some([x, y]) => picture.at(x, y),
            None if job.pads_with_zeros => return 0.0,
            None => fill,
        };
        let code = black + span * value;
        let code = if is_clipped {
            code.clamp(0.0, largest)
        } else {
            code
        };
        (code - mean) / std
    })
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
    let fields = if job.fields == FieldOrder::Progressive || job.deinterlaces {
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
    let corner = job.pad.map_or([0, 0], |pad| pad.1);
    let kept = job.kept();
    [0, 1].map(|i| match [kept.width, kept.height][i] {
        0 => 0..0,
        length => {
            (corner[i] / footprint[i]) as usize
                ..(corner[i] + length).div_ceil(footprint[i]) as usize
        }
    })
}
