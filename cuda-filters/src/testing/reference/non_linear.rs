//! The colours of a job that converts the transfer or gamut, premultiplies or flattens.

use super::color::Colors;
use super::resample::onto_output;
use super::transfer::TransferGamut;
use crate::testing::formats::Storage;
use crate::testing::picture::Samples;
use crate::testing::{Job, Picture};
use crate::{AlphaMode, Color, FieldOrder, Interpolation, Transfer};

impl Job {
    /// Whether each colour counts by its opacity when it is resampled.
    pub(in crate::testing) fn premultiplies(&self) -> bool {
        let (from, to) = (Storage::of(self.source), Storage::of(self.output));
        let is_opacity = match self.alpha {
            Some(AlphaMode::Premultiplied) => false,
            Some(AlphaMode::Straight) => to.has('a') || self.flattens(),
            None => self.flattens(),
        };
        let blends = self.scaled_size() != self.cropped_size()
            || self.edges.is_some()
            || self.deinterlaces && self.fields != FieldOrder::Progressive
            || to.chroma != [1, 1];
        let picks = self.resampler.interpolation == Interpolation::Nearest;
        from.has('a') && from.chroma == [1, 1] && is_opacity && blends && !picks
    }

    pub(in crate::testing) fn flattens(&self) -> bool {
        self.flattened_onto().is_some()
    }

    /// What shows through the picture, if it is flattened.
    fn flattened_onto(&self) -> Option<Color> {
        let (from, to) = (Storage::of(self.source), Storage::of(self.output));
        let usual = match self.out_space.or(self.in_space).map(|light| light.1) {
            _ if to.has('u') => 0,
            // The signal levels of BT.2408's white: 58% and 75%.
            Some(Transfer::PQ) => 148,
            Some(Transfer::HLG) => 191,
            _ => 255,
        };
        let loses_opacity = self.alpha.is_some() && !to.has('a');
        let unasked = loses_opacity.then_some(Color::rgb(usual, usual, usual));
        self.background.or(unasked).filter(|_| from.has('a'))
    }

    pub(in crate::testing) fn converts_light(&self) -> bool {
        self.out_space.is_some() && self.out_space != self.in_space
    }

    pub(super) fn is_non_linear(&self) -> bool {
        self.premultiplies() || self.flattens() || self.converts_light()
    }
}

/// A source on the grid of one output component, in values from 0 to 1.
pub(super) struct Resampled<'a> {
    job: &'a Job,
    colors: &'a Colors,
    name: char,
    inputs: Vec<(char, Samples)>,
    alpha: Option<Samples>,
}

impl<'a> Resampled<'a> {
    pub fn new(job: &'a Job, colors: &'a Colors, source: &Picture, name: char) -> Self {
        let from = Storage::of(job.source);
        let to = Storage::of(job.output);
        Self::by(job, colors, source, name, |input, values| {
            let footprints = [from.footprint_of(input), to.footprint_of(name)];
            onto_output(job, colors, values, footprints)
        })
    }

    /// As [`Self::new`], where `resample` takes a component's name and values onto the output's grid.
    pub fn by(
        job: &'a Job,
        colors: &'a Colors,
        source: &Picture,
        name: char,
        resample: impl Fn(char, &Samples) -> Samples,
    ) -> Self {
        let from = Storage::of(job.source);
        let value = |input: char, x, y| {
            let (black, span) = colors.source_levels(input);
            (source.0[&input].at(x, y) - black) / span
        };
        let resampled = |input: char, premultiplies: bool| {
            let values = Samples::from_fn(from.size_of(input, job.size), |x, y| {
                value(input, x, y) * if premultiplies { value('a', x, y) } else { 1.0 }
            });
            resample(input, &values)
        };
        let premultiplies = job.premultiplies();
        let inputs = from.colors().chars();
        Self {
            job,
            colors,
            name,
            inputs: inputs
                .map(|input| (input, resampled(input, premultiplies)))
                .collect(),
            alpha: from.has('a').then(|| resampled('a', false)),
        }
    }

    pub fn alpha_at(&self, x: usize, y: usize) -> f64 {
        self.alpha.as_ref().map_or(1.0, |alpha| alpha.at(x, y))
    }

    /// The alpha that the colours were divided by, if they were.
    pub fn divisor(&self) -> Option<&Samples> {
        let stays_straight = self.job.premultiplies() && !self.job.flattens();
        self.alpha.as_ref().filter(|_| stays_straight)
    }

    /// The component's values, with `nudge` added to the source's three.
    pub fn after_non_linear(&self, nudge: [f64; 3]) -> Samples {
        let job = self.job;
        let light = job
            .in_space
            .zip(job.out_space)
            .filter(|_| job.converts_light());
        let peak = job.peak_nits.unwrap_or(1000).into();
        let light = light.map(|(from, to)| TransferGamut::new(from, to, job.tone_map, peak));
        let is_premultiplied = self.alpha.is_some() && job.alpha == Some(AlphaMode::Premultiplied);
        let arrives_multiplied = job.premultiplies() || is_premultiplied;
        let behind = job.flattened_onto();
        let behind = behind.map(|color| self.colors.fill(self.name, color));
        let first = &self.inputs[0].1;
        Samples::from_fn([first.width, first.height], |x, y| {
            let alpha = self.alpha_at(x, y);
            let inputs = self.inputs.iter().zip(nudge);
            let values = inputs.map(|((input, values), nudge)| (*input, values.at(x, y) + nudge));
            let mut rgb = self.colors.source_rgb(values);
            // What the colours in `rgb` have been multiplied by.
            let mut factor = if arrives_multiplied { alpha } else { 1.0 };
            let wanted = if is_premultiplied || behind.is_some() {
                alpha
            } else {
                1.0
            };
            if light.is_some() || wanted != factor {
                (rgb, factor) = (rgb.map(|value| value / factor.max(1e-9)), wanted);
                rgb = light.as_ref().map_or(rgb, |light| light.convert(rgb));
                rgb = rgb.map(|value| value * factor);
            }
            self.colors.output_value(self.name, rgb) + behind.unwrap_or(0.0) * (1.0 - alpha)
        })
    }
}
