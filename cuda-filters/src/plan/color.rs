//! The colour program: range, matrix, depth, dither and standardising, for each pixel.

use half::{bf16, f16};

use super::fold::MergedOps;
use super::matrix::{Matrix3, dot, from_rgb, product, snapped, to_rgb};
use super::notes::Meaning;
use super::{ALPHA, MAX_CHANNELS, NonLinear, Steps};
use crate::describe::{Channel, Component, Encoding, Fill};
use crate::{AlphaMode, Color, Dither, PixelFormat, Range, Standardize};

/// Added to every integer result, in codes. Without it, float error would round an exact tie up
/// here and down there, and a flat picture would come out speckled.
const TIE_BREAK: f64 = 1.0 / 1024.0;

/// Deeper samples are not dithered. They do not band, and float error on top of the dither could
/// carry them past the floor or the ceiling of the exact value.
const DEEPEST_DITHERED: u32 = 12;

/// What turns the resampled input channels of a pixel into its stored output channels. Each back
/// end has one function that runs it, on all of a pixel's channels at once:
///
/// ```text
/// first:  input = the red, green, blue and alpha of the non-linear stage, if there is one
/// mix:    unit[o] = sum of mix[o][i] * input[i], plus offset[o]
/// dither: unit[o] += threshold * dither[o]
/// encode: stored[o] = clamp(unit[o], 0, 1) * scale[o] + bias[o], to the format's nearest number
/// ```
///
/// The mix is affine, and folds range, matrix and depth into one. The threshold is
/// [`dither_threshold`]. There is no clamp if the program [`is_unclipped`](Self::is_unclipped).
#[derive(Clone, Debug, Default)]
pub(crate) struct ColorProgram {
    pub non_linear: Option<NonLinear>,
    pub mix: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    pub offset: [f32; MAX_CHANNELS],
    /// One code, or zero without dither.
    pub dither: [f32; MAX_CHANNELS],
    pub scale: [f32; MAX_CHANNELS],
    pub bias: [f32; MAX_CHANNELS],
    /// The bits that each channel stores in the padding.
    pub fill: [u32; MAX_CHANNELS],
    /// Whether every output channel is a constant, or the very codes of the one integer input
    /// channel that it mixes in.
    pub copies_codes: bool,
    /// Whether values outside 0..1 are kept. Floats that come from floats may be depths, or a photo
    /// from 0 to 255. Only a transfer or gamut conversion must take them to run from 0 to 1.
    pub is_unclipped: bool,
}

impl ColorProgram {
    pub fn is_dithered(&self) -> bool {
        self.dither[0] != 0.0
    }

    /// Whether colours are multiplied by alpha before they are resampled.
    pub fn premultiplies(&self) -> bool {
        self.non_linear
            .is_some_and(|non_linear| non_linear.steps.premultiplies)
    }

    /// For a program that flattens onto black and makes `outputs`. If its non-linear stage only multiplies by
    /// alpha, that stage can give the output's own components in place of red, green and blue. Luma then
    /// needs no chroma unless the matrix changes.
    pub fn skip_rgb(&mut self, outputs: &[Channel]) {
        let only_multiplies = |stage: &&mut NonLinear| stage.steps.transfer_gamut.is_none();
        let Some(stage) = self.non_linear.as_mut().filter(only_multiplies) else {
            return;
        };
        let to_rgb = *stage;
        stage.mix[..ALPHA].fill([0.0; MAX_CHANNELS]);
        for (gains, output) in self.mix.iter_mut().zip(outputs) {
            let Component::Color(c) = output.component else {
                continue;
            };
            // Terms that cancel leave a float's error, which must not count as a gain.
            let folded = |of_rgb: [f32; MAX_CHANNELS]| {
                let terms = [0, 1, 2].map(|k| f64::from(gains[k]) * f64::from(of_rgb[k]));
                let sum: f64 = terms.iter().sum();
                let cancels = sum.abs() < 1e-6 * terms.map(f64::abs).iter().sum::<f64>();
                if cancels { 0.0 } else { sum as f32 }
            };
            stage.mix[c] = std::array::from_fn(|i| folded(to_rgb.mix.map(|row| row[i])));
            stage.offset[c] = folded(to_rgb.offset);
            *gains = std::array::from_fn(|k| f32::from(k == c));
        }
    }

    /// This program followed by `matrix`, whose rows make red, green and blue from those three and a
    /// constant. `outputs` are the channels that it makes, of full-range RGB.
    pub fn recolored(&self, outputs: &[Channel], matrix: &[[f32; 4]; 3]) -> Self {
        let colors = || {
            let outputs = outputs.iter().enumerate();
            outputs.filter_map(|(o, output)| match output.component {
                Component::Color(c) => Some((o, c)),
                _ => None,
            })
        };
        let mut program = self.clone();
        program.copies_codes = false;
        for (o, c) in colors() {
            let mixed = |term: &dyn Fn(usize) -> f32| -> f32 {
                colors().map(|(from, k)| matrix[c][k] * term(from)).sum()
            };
            program.mix[o] = std::array::from_fn(|i| mixed(&|from| self.mix[from][i]));
            program.offset[o] = mixed(&|from| self.offset[from]) + matrix[c][3];
        }
        program
    }
}

/// The ordered dither at (`x`, `y`) of an output plane or field, between -0.5 and 0.5.
pub(crate) fn dither_threshold(x: usize, y: usize) -> f32 {
    let level = (0..3).fold(0, |level, bit| {
        level << 2 | ((x ^ y) >> bit & 1) << 1 | y >> bit & 1
    });
    (level as f32 + 0.5) / 64.0 - 0.5
}

/// The conversion between two formats, from which each part takes its [`ColorProgram`].
pub(super) struct Conversion {
    source: (PixelFormat, Meaning),
    output: (PixelFormat, Meaning),
    /// From the source's three colour components to the output's.
    matrix: Matrix3,
    steps: Option<Steps>,
    /// Whether padding bytes are carried along, as a plain move of pixels would.
    keeps_padding: bool,
    dither: Dither,
    fill: Fill,
    standardize: Option<Standardize>,
}

impl Conversion {
    pub fn new(
        source: (PixelFormat, Meaning),
        output: (PixelFormat, Meaning),
        merged: &MergedOps,
        steps: Option<Steps>,
        is_unscaled: bool,
    ) -> Self {
        Self {
            source,
            output,
            matrix: product(
                from_rgb(output.0, output.1.matrix),
                to_rgb(source.0, source.1.matrix),
            ),
            steps,
            keeps_padding: is_unscaled && source.0 == output.0 && steps.is_none(),
            dither: merged.dither,
            fill: merged.fill,
            standardize: merged.standardize,
        }
    }

    /// Whether `output` is made from `input`.
    pub fn reads(&self, input: &Channel, output: &Channel) -> bool {
        match (self.steps, input.component, output.component) {
            (Some(_), Component::Color(_), Component::Color(_)) => true,
            (Some(steps), Component::Alpha, Component::Color(_)) => steps.colors_need_alpha(),
            _ => self.share(input, output) != 0.0,
        }
    }

    /// How much of `input`'s value goes into `output`'s, if there is no non-linear stage.
    fn share(&self, input: &Channel, output: &Channel) -> f64 {
        match (input.component, output.component) {
            (Component::Color(i), Component::Color(o)) => snapped(self.matrix[o][i]),
            (Component::Alpha, Component::Alpha) => 1.0,
            (Component::Padding, Component::Padding) => f64::from(self.keeps_padding),
            _ => 0.0,
        }
    }

    pub fn program(&self, inputs: &[Channel], outputs: &[Channel]) -> ColorProgram {
        let (format, meaning) = self.output;
        let is_integer = !format.is_float();
        let converts_light = self
            .steps
            .is_some_and(|steps| steps.transfer_gamut.is_some());
        let mut program = ColorProgram {
            is_unclipped: !is_integer && self.source.0.is_float() && !converts_light,
            non_linear: self.steps.map(|steps| self.non_linear(inputs, steps)),
            copies_codes: is_integer && !self.source.0.is_float() && self.steps.is_none(),
            ..ColorProgram::default()
        };
        for (o, output) in outputs.iter().enumerate() {
            let (span, zero) = levels(format, meaning.range, output);
            let largest = if is_integer {
                f64::from(output.largest_value())
            } else {
                1.0
            };
            let (terms, constant) = match self.steps {
                Some(steps) => self.non_linear_terms(steps, output),
                None => self.terms(inputs, output),
            };
            let mut offset = zero + constant * span;
            for term in &terms {
                let gain = term.share * span / term.span;
                program.mix[o][term.input] = (gain / largest) as f32;
                offset -= gain * term.zero;
                program.copies_codes = program.copies_codes
                    && gain == 1.0
                    && offset == 0.0
                    && inputs[term.input].depth == output.depth
                    && terms.len() == 1;
            }
            let tie_break = if is_integer { TIE_BREAK } else { 0.0 };
            program.offset[o] = ((offset + tie_break) / largest) as f32;
            if output.depth <= DEEPEST_DITHERED && self.dither == Dither::Ordered {
                program.dither[o] = (1.0 / largest) as f32;
            }
            (program.scale[o], program.bias[o]) = match (self.standardize, output.component) {
                (Some(Standardize { mean, std }), Component::Color(c)) => {
                    ((1.0 / std[c]) as f32, (-mean[c] / std[c]) as f32)
                }
                _ => (largest as f32, 0.0),
            };
            if let Fill::Samples(samples) = self.fill {
                let index = format.channels().position(|channel| channel == *output);
                program.fill[o] = index.map_or(0, |index| samples[index].into());
            }
            if let Fill::Color(color) = self.fill {
                let is_multiplied = meaning.alpha == Some(AlphaMode::Premultiplied)
                    && format.has_alpha()
                    && output.component != Component::Alpha;
                let opacity = if is_multiplied { color.0[3] } else { u8::MAX };
                let value = self.value_of(color, output) * (f64::from(opacity) / 255.0);
                let code = (value * span + zero).clamp(0.0, largest);
                let stored = (code as f32).mul_add(program.scale[o], program.bias[o]);
                program.fill[o] = match format.encoding() {
                    // An exact tie goes up, though float error may have put it just below.
                    Encoding::Integer => (code + 1e-9).round() as u32,
                    Encoding::Half => f16::from_f32(stored).to_bits().into(),
                    Encoding::Float => stored.to_bits(),
                    Encoding::BFloat => bf16::from_f32(stored).to_bits().into(),
                };
            }
        }
        program
    }

    /// `output`'s value as a sum of terms of the input channels, and a constant.
    fn terms(&self, inputs: &[Channel], output: &Channel) -> (Vec<Term>, f64) {
        let terms = inputs.iter().enumerate().map(|(input, channel)| {
            let (span, zero) = levels(self.source.0, self.source.1.range, channel);
            Term {
                input,
                share: self.share(channel, output),
                span,
                zero,
            }
        });
        let terms = Vec::from_iter(terms.filter(|term| term.share != 0.0));
        let is_opaque = terms.is_empty() && !matches!(output.component, Component::Color(_));
        (terms, f64::from(is_opaque))
    }

    /// The same in terms of the non-linear stage's red, green, blue and alpha.
    fn non_linear_terms(&self, steps: Steps, output: &Channel) -> (Vec<Term>, f64) {
        let (shares, constant) = match (output.component, steps.background) {
            (Component::Color(c), background) => {
                let [red, green, blue] = from_rgb(self.output.0, self.output.1.matrix)[c];
                let behind = background.map_or(0.0, |color| self.value_of(color, output));
                ([red, green, blue, -behind], behind)
            }
            (Component::Alpha, None) if self.source.0.has_alpha() => ([0.0, 0.0, 0.0, 1.0], 0.0),
            _ => ([0.0; MAX_CHANNELS], 1.0),
        };
        let terms = shares.into_iter().enumerate().map(|(input, share)| Term {
            input,
            share,
            span: 1.0,
            zero: 0.0,
        });
        (terms.filter(|term| term.share != 0.0).collect(), constant)
    }

    fn non_linear(&self, inputs: &[Channel], steps: Steps) -> NonLinear {
        let (format, meaning) = self.source;
        let to_rgb = to_rgb(format, meaning.matrix);
        let mut mix = [[0.0; MAX_CHANNELS]; MAX_CHANNELS];
        let mut offset = [0.0; MAX_CHANNELS];
        let mut alpha = None;
        for (i, input) in inputs.iter().enumerate() {
            let (span, zero) = levels(format, meaning.range, input);
            if let Component::Color(c) = input.component {
                for (row, shares) in to_rgb.iter().enumerate() {
                    mix[row][i] = shares[c] / span;
                    offset[row] -= shares[c] * zero / span;
                }
            } else {
                mix[ALPHA][i] = 1.0 / span;
                alpha = Some((i, span));
            }
        }
        // A colour is `mix * code + offset`. With the code multiplied by alpha's, the offset must be too.
        if let Some((alpha, opaque)) = alpha.filter(|_| steps.premultiplies) {
            for (row, offset) in mix[..ALPHA].iter_mut().zip(&mut offset) {
                row[alpha] = std::mem::take(offset);
                *row = row.map(|gain| gain / opaque);
            }
        }
        NonLinear {
            mix: mix.map(|row| row.map(|gain| gain as f32)),
            offset: offset.map(|offset| offset as f32),
            steps,
        }
    }

    fn value_of(&self, color: Color, output: &Channel) -> f64 {
        let [red, green, blue, alpha] = color.0.map(|code| f64::from(code) / 255.0);
        match output.component {
            Component::Color(c) => dot(
                from_rgb(self.output.0, self.output.1.matrix)[c],
                [red, green, blue],
            ),
            Component::Alpha => alpha,
            Component::Padding => 1.0,
        }
    }
}

/// `share * (code - zero) / span`, for the code of one input channel.
struct Term {
    input: usize,
    share: f64,
    span: f64,
    zero: f64,
}

/// (span, zero) such that `code = value * span + zero`, with chroma from -0.5 to 0.5 and the rest
/// from 0 to 1 (ITU-T H.273, section 8.3).
fn levels(format: PixelFormat, range: Range, channel: &Channel) -> (f64, f64) {
    if format.is_float() {
        return (1.0, 0.0);
    }
    let eight_bit_code = f64::from(channel.largest_value() + 1) / 256.0;
    let is_limited = range == Range::Limited && matches!(channel.component, Component::Color(_));
    match (is_limited, channel.is_chroma) {
        (true, true) => (224.0 * eight_bit_code, 128.0 * eight_bit_code),
        (true, false) => (219.0 * eight_bit_code, 16.0 * eight_bit_code),
        (false, true) => (channel.largest_value().into(), 128.0 * eight_bit_code),
        (false, false) => (channel.largest_value().into(), 0.0),
    }
}
