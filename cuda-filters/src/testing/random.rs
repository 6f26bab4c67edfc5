//! Seeded jobs over formats, sizes, options, pitches and alignments.

use fastrand::Rng;

use super::guarded::RowLayout;
use super::non_linear::DEEP_ALPHA_FORMATS;
use super::tables::{MATRICES, RANGES, RESAMPLERS, SITINGS};
use super::{Backend, Job, Memory, check};
use crate::{
    Color, Edge, Family, FieldOrder, Interpolation, PixelFormat, Rect, Resampler, Size,
    Standardize, Turn,
};

/// Checks the job of each seed, with sides of up to `longest` before padding.
pub fn check_random(seeds: std::ops::Range<u64>, longest: u32, backend: &mut Backend<'_>) {
    for seed in seeds {
        let mut draw = Draw(Rng::with_seed(seed));
        check(&draw.job(longest), draw.memory(), backend);
    }
}

pub(super) struct Draw(pub Rng);

impl Draw {
    fn job(&mut self, longest: u32) -> Job {
        let source = self.format();
        let size = self.size(longest);
        let mut job = Job::new(source, size.width, size.height);
        job.output = if self.chance(60) {
            self.format()
        } else {
            source
        };
        self.add_geometry(&mut job, longest);
        self.add_color(&mut job);
        let tall_enough = |rect: Rect| rect.height >= 4;
        if !job.swaps()
            && [job.visible, job.crop, Some(size.into())]
                .into_iter()
                .flatten()
                .all(tall_enough)
        {
            job.fields = self
                .maybe_one_of(25, &[FieldOrder::TopFirst, FieldOrder::BottomFirst])
                .unwrap_or_default();
        }
        job
    }

    fn add_geometry(&mut self, job: &mut Job, longest: u32) {
        job.visible = self.chance(15).then(|| self.rect(job.size));
        if self.chance(15) {
            job.visible = Some(self.rect(job.size));
        } else if self.chance(35) {
            job.crop = Some(self.rect(job.visible_rect().size()));
        }
        job.scale = self.chance(70).then(|| self.size(longest));
        job.resampler = self.resampler();
        job.turn = self.maybe_one_of(45, &Turn::ALL);
        job.turn_first = self.chance(50);
        if job.scaled_size() != job.cropped_size() && self.chance(20) {
            job.keep = Some(self.rect(job.turned_size()));
        }
        if self.chance(20) {
            let [x, y] = job.output.subsampling().map(|step| step * self.0.u32(..12));
            let Size { width, height } = job.kept().size();
            let canvas = [x + width, y + height].map(|side| side + self.0.u32(..20));
            *job = job.pad(canvas, [x, y], Color(self.0.u32(..).to_le_bytes()));
            job.pads_with_zeros = self.chance(15);
        }
    }

    pub fn add_color(&mut self, job: &mut Job) {
        job.in_range = self.maybe_one_of(30, &RANGES);
        job.out_range = self.maybe_one_of(30, &RANGES);
        if job.source.family() == Family::Yuv {
            job.in_matrix = self.maybe_one_of(40, &MATRICES);
            job.in_siting = self.maybe_one_of(40, &SITINGS);
        }
        if job.output.family() == Family::Yuv {
            job.out_matrix = self.maybe_one_of(25, &MATRICES);
            job.out_siting = self.maybe_one_of(20, &SITINGS);
        }
        if self.chance(15) {
            *job = job.dither();
        }
        if job.output.is_float() && self.chance(50) {
            job.standardize = Some(Standardize::IMAGENET);
        }
    }

    /// Any format but [`DEEP_ALPHA_FORMATS`], which have a table of their own. One more format to
    /// draw from would change the job of every seed.
    pub fn format(&mut self) -> PixelFormat {
        let mut formats = PixelFormat::ALL.to_vec();
        formats.retain(|format| !DEEP_ALPHA_FORMATS.contains(format));
        self.one_of(&formats)
    }

    pub fn resampler(&mut self) -> Resampler {
        let resampler = match self.0.u32(..10) {
            0 => Resampler::new(Interpolation::Bicubic { c: self.0.f64() }),
            1 => Resampler::new(Interpolation::Lanczos {
                radius: 1.0 + 5.0 * self.0.f64(),
            }),
            2 => Resampler::AREA,
            _ => self.one_of(&RESAMPLERS),
        };
        let resampler = if self.chance(30) {
            resampler.with_edge(Edge::Drop)
        } else {
            resampler
        };
        if self.chance(10) {
            resampler.aliased()
        } else {
            resampler
        }
    }

    pub fn memory(&mut self) -> Memory {
        if self.chance(40) {
            return self.one_of(&[Memory::ALIGNED, Memory::TIGHT]);
        }
        let [source, output] = [(); 2].map(|()| {
            let unit = self.one_of(&[1, 2, 4, 16]);
            RowLayout {
                pitch_multiple: unit,
                pitch_padding: unit * self.0.usize(..8),
                misalignment: unit * self.0.usize(..16),
            }
        });
        Memory {
            source,
            output,
            stray_bits: false,
        }
    }

    /// One side in five is tiny, since most faults are at edges.
    pub fn size(&mut self, longest: u32) -> Size {
        let [width, height] = [(); 2].map(|()| {
            let longest = if self.chance(20) { 5 } else { longest };
            self.0.u32(1..=longest)
        });
        Size::new(width, height)
    }

    pub fn rect(&mut self, within: Size) -> Rect {
        let (width, height) = (self.0.u32(1..=within.width), self.0.u32(1..=within.height));
        let (x, y) = (
            self.0.u32(..=within.width - width),
            self.0.u32(..=within.height - height),
        );
        Rect::new(x, y, width, height)
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn one_of<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.0.u32(..values.len() as u32) as usize]
    }

    fn maybe_one_of<T: Copy>(&mut self, percent: u32, values: &[T]) -> Option<T> {
        self.chance(percent).then(|| self.one_of(values))
    }
}
