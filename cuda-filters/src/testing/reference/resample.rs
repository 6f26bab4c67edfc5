//! One source component, resampled onto an output component's grid.

use std::f64::consts::PI;

use super::color::Colors;
use crate::testing::Job;
use crate::testing::formats::Storage;
use crate::testing::picture::Samples;
use crate::{ChromaSiting, Edge, FieldOrder, Interpolation, Rect, Resampler, Turn};

/// One output sample's source samples and their weights.
type Terms = Vec<(usize, f64)>;

/// One of the source's directions, in luma samples.
#[derive(Clone, Copy)]
struct Line {
    /// The start and length of what may be read, and of what is scaled.
    window: [u32; 2],
    extent: [f64; 2],
    scaled: u32,
    is_mirrored: bool,
    /// The start and length of what is kept, once scaled and mirrored.
    kept: [u32; 2],
    /// Where the picture starts on the canvas.
    corner: u32,
    /// The luma samples to a source sample and to an output sample.
    footprints: [u32; 2],
    /// How far through its footprint each lies: 0 on the first luma sample, 1 on the last.
    sites: [f64; 2],
    /// If interlaced: 1 where even output rows come from odd source rows, else 0.
    crossing: Option<u32>,
    /// If deinterlaced: the field that all output rows come from.
    only_field: Option<u32>,
}

/// `footprints` are the subsampling of the source component and of the output's.
pub(super) fn onto_output(
    job: &Job,
    colors: &Colors,
    source: &Samples,
    footprints: [[u32; 2]; 2],
) -> Samples {
    let lines = lines(job, footprints);
    let only_moves = only_moves(job, colors, &lines);
    let [across, down] = lines.map(|line| {
        if only_moves {
            line.moved()
        } else {
            line.resampled(job.resampler)
        }
    });
    // The order changes no result, but keeps what lies between small.
    let result = if across.len() * source.height < down.len() * source.width {
        along_rows(&along_rows(source, &across).transposed(), &down).transposed()
    } else {
        along_rows(
            &along_rows(&source.transposed(), &down).transposed(),
            &across,
        )
    };
    if job.swaps() {
        result.transposed()
    } else {
        result
    }
}

fn along_rows(source: &Samples, terms: &[Terms]) -> Samples {
    Samples::from_fn([terms.len(), source.height], |x, y| {
        terms[x]
            .iter()
            .map(|&(x, weight)| weight * source.at(x, y))
            .sum()
    })
}

/// The rectangle of the source that is read.
fn window(job: &Job) -> Rect {
    let visible = job.visible_rect();
    job.crop.map_or(visible, |crop| {
        Rect::new(
            visible.x + crop.x,
            visible.y + crop.y,
            crop.width,
            crop.height,
        )
    })
}

/// How far through its footprint a chroma sample lies, along x and y.
pub(super) fn sites(siting: ChromaSiting) -> [f64; 2] {
    match siting {
        ChromaSiting::Left => [0.0, 0.5],
        ChromaSiting::Center => [0.5, 0.5],
        ChromaSiting::TopLeft => [0.0, 0.0],
        ChromaSiting::Top => [0.5, 0.0],
        ChromaSiting::BottomLeft => [0.0, 1.0],
        ChromaSiting::Bottom => [0.5, 1.0],
    }
}

fn lines(job: &Job, [source_footprint, output_footprint]: [[u32; 2]; 2]) -> [Line; 2] {
    // Whether the output runs against the source's x, and against its y.
    let mirrored = match job.turn {
        None | Some(Turn::CclockFlip) => [false, false],
        Some(Turn::Hflip | Turn::Cclock) => [true, false],
        Some(Turn::Vflip | Turn::Clock) => [false, true],
        Some(Turn::Reversal | Turn::ClockFlip) => [true, true],
    };
    let site = |siting: Option<ChromaSiting>| match job.resampler.interpolation {
        Interpolation::Nearest => [0.5, 0.5],
        _ => sites(siting.unwrap_or(ChromaSiting::Left)),
    };
    let ranges = |rect: Rect| [[rect.x, rect.width], [rect.y, rect.height]];
    let scaled = job.scaled_size();
    let corner = job.pad.map_or([0, 0], |pad| pad.1);
    let flipped = if job.turn_first {
        job.cropped_size()
    } else {
        scaled
    };
    let rows_moved = job.visible_rect().y
        + job.crop.map_or(0, |crop| crop.y)
        + if mirrored[1] { flipped.height - 1 } else { 0 }
        + job.kept().y
        + corner[1];
    [0, 1].map(|i| {
        let o = if job.swaps() { 1 - i } else { i };
        let has_fields = i == 1 && job.fields != FieldOrder::Progressive;
        Line {
            window: ranges(window(job))[i],
            extent: job
                .edges
                .map_or(ranges(window(job))[i].map(f64::from), |edges| {
                    [edges[i], edges[i + 2] - edges[i]]
                }),
            scaled: [scaled.width, scaled.height][i],
            is_mirrored: mirrored[i],
            kept: ranges(job.kept())[o],
            corner: corner[o],
            footprints: [source_footprint[i], output_footprint[o]],
            sites: [
                site(job.in_siting)[i],
                site(job.out_siting.or(job.in_siting))[o],
            ],
            crossing: (has_fields && !job.deinterlaces).then_some(rows_moved % 2),
            only_field: (has_fields && job.deinterlaces)
                .then_some((job.fields == FieldOrder::BottomFirst).into()),
        }
    })
}

fn only_moves(job: &Job, colors: &Colors, lines: &[Line; 2]) -> bool {
    let (from, mut to) = (
        Storage::of(job.source).chroma,
        Storage::of(job.output).chroma,
    );
    if job.swaps() {
        to.reverse();
    }
    let can_move = |(line, chroma): (&Line, u32)| {
        let [start, length] = line.window;
        let keeps_fields = |footprint: u32| {
            let first = Line {
                footprints: [footprint; 2],
                ..*line
            }
            .moved()[0][0]
                .0 as u32;
            line.crossing
                .is_none_or(|crossing| (first + line.corner / footprint) % 2 == crossing)
        };
        line.scaled == length
            && line.only_field.is_none()
            && line.kept == [0, length]
            && start % chroma == 0
            && keeps_fields(1)
            && keeps_fields(chroma)
    };
    from == to
        && job.edges.is_none()
        && !job.is_non_linear()
        && colors.keeps_matrix()
        && job.out_siting.is_none()
        && lines.iter().zip(from).all(can_move)
}

impl Line {
    /// The source samples that the window touches.
    fn readable(&self) -> std::ops::Range<usize> {
        let [start, length] = self.window;
        let footprint = self.footprints[0];
        (start / footprint) as usize..(start + length).div_ceil(footprint) as usize
    }

    fn moved(&self) -> Vec<Terms> {
        let mut terms: Vec<Terms> = self.readable().map(|sample| vec![(sample, 1.0)]).collect();
        if self.is_mirrored {
            terms.reverse();
        }
        terms
    }

    fn resampled(&self, resampler: Resampler) -> Vec<Terms> {
        let [footprint_in, footprint_out] = self.footprints.map(f64::from);
        let [start, length] = self.extent;
        let scaled = f64::from(self.scaled);
        let rows_kept = if self.only_field.is_some() { 0.5 } else { 1.0 };
        let ratio = rows_kept * length / scaled * footprint_out / footprint_in;
        let widening = match resampler.interpolation {
            Interpolation::Area => ratio,
            _ if resampler.antialias => ratio.max(1.0),
            _ => 1.0,
        };
        // A region's picture may start inside a footprint.
        let lead = self.corner % self.footprints[1];
        // The samples of each field, or of the whole frame.
        let spacing = if self.crossing.or(self.only_field).is_some() {
            2
        } else {
            1
        };
        let fields =
            [0, 1].map(|field| Vec::from_iter(self.readable().filter(|j| j % spacing == field)));
        let terms = |i: u32| {
            let centre = f64::from(self.kept[0]) - f64::from(lead)
                + f64::from(i) * footprint_out
                + 0.5
                + self.sites[1] * (footprint_out - 1.0);
            let centre = start
                + length / scaled
                    * if self.is_mirrored {
                        scaled - centre
                    } else {
                        centre
                    };
            let field = self
                .crossing
                .map_or(self.only_field.unwrap_or(0), |crossing| {
                    (i + self.corner / self.footprints[1] + crossing) % 2
                });
            let samples = &fields[field as usize];
            let first_centre =
                samples[0] as f64 * footprint_in + 0.5 + self.sites[0] * (footprint_in - 1.0);
            let at = (centre - first_centre) / footprint_in / spacing as f64;
            weigh(samples, at, resampler, widening)
        };
        (0..(lead + self.kept[1]).div_ceil(self.footprints[1]))
            .map(terms)
            .collect()
    }
}

/// The terms for position `at`, where `samples[j]` is at `j`.
fn weigh(samples: &[usize], at: f64, resampler: Resampler, widening: f64) -> Terms {
    let last = samples.len() as i64 - 1;
    let curve = resampler.interpolation;
    let reach = match curve {
        // A tie goes to the later sample. No position is within 1e-9 of a tie without being one.
        Interpolation::Nearest => {
            let nearest = (at + 0.5 + 1e-9).floor() as i64;
            return vec![(samples[nearest.clamp(0, last) as usize], 1.0)];
        }
        Interpolation::Bilinear => widening,
        Interpolation::Bicubic { .. } => 2.0 * widening,
        Interpolation::Lanczos { radius } => radius * widening,
        Interpolation::Area => (widening + 1.0) / 2.0,
    };
    let drops = resampler.edge == Edge::Drop;
    let margin = if drops {
        0.5 + 0.375 * widening
    } else {
        f64::INFINITY
    };
    let at = at.clamp(-margin, last as f64 + margin);
    let term = |j: i64| {
        let mirrored = match j {
            ..0 => -1 - j,
            _ if j > last => 2 * last + 1 - j,
            _ => j,
        };
        let distance = j as f64 - at;
        let weight = match curve {
            _ if drops && mirrored != j => 0.0,
            Interpolation::Area => {
                (distance + 0.5).min(widening / 2.0) - (distance - 0.5).max(-widening / 2.0)
            }
            _ => height(curve, distance.abs() / widening),
        };
        (samples[mirrored.clamp(0, last) as usize], weight)
    };
    let terms: Terms = ((at - reach).ceil() as i64..=(at + reach).floor() as i64)
        .map(term)
        .collect();
    let total: f64 = terms.iter().map(|(_, weight)| weight).sum();
    terms
        .into_iter()
        .map(|(sample, weight)| (sample, weight / total))
        .collect()
}

/// The curve at a distance within its radius.
pub(super) fn height(curve: Interpolation, x: f64) -> f64 {
    let sinc = |x: f64| {
        if x == 0.0 {
            1.0
        } else {
            (PI * x).sin() / (PI * x)
        }
    };
    match curve {
        // Keys's cubic, with a = -C.
        Interpolation::Bicubic { c } if x <= 1.0 => {
            (2.0 - c) * x.powi(3) - (3.0 - c) * x.powi(2) + 1.0
        }
        Interpolation::Bicubic { c } => -c * (x.powi(3) - 5.0 * x.powi(2) + 8.0 * x - 4.0),
        Interpolation::Lanczos { radius } => sinc(x) * sinc(x / radius),
        _ => 1.0 - x,
    }
}
