//! Range, matrix, depth and standardising, folded into one affine step on each pixel.

use super::MAX_CHANNELS;
use super::fold::Stage;
use super::notes::Meaning;
use crate::describe::{Channel, Component};
use crate::{Color, Dither, Family, Matrix, PixelFormat, Range, Standardize};

/// Added to every integer result, in codes. Without it, float error would round an exact tie up
/// here and down there, and a flat picture would come out speckled.
const TIE_BREAK: f64 = 1.0 / 1024.0;

/// Deeper samples are not dithered. They do not band, and float error on top of the dither could
/// carry them past the floor or the ceiling of the exact value.
const DEEPEST_DITHERED: u32 = 12;

/// Makes output channel `o` from the resampled codes of the input channels:
///
/// ```text
/// unit   = clamp(sum of mix[o][i] * input[i] + offset[o] + threshold * dither[o], 0, 1)
/// stored = unit * scale[o] + bias[o]      (to the nearest integer, in an integer format)
/// ```
///
/// Outside the picture, `unit` is `fill[o]`. The threshold is [`dither_threshold`].
#[derive(Clone, Debug, Default)]
pub(crate) struct ColorStep {
    pub mix: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    pub offset: [f32; MAX_CHANNELS],
    /// One code, or zero without dither.
    pub dither: [f32; MAX_CHANNELS],
    pub fill: [f32; MAX_CHANNELS],
    pub scale: [f32; MAX_CHANNELS],
    pub bias: [f32; MAX_CHANNELS],
    /// Whether every output channel is a constant, or the very codes of the one integer input
    /// channel that it mixes in.
    pub copies_codes: bool,
}

/// The ordered dither at (`x`, `y`) of an output plane or field, between -0.5 and 0.5.
pub(crate) fn dither_threshold(x: usize, y: usize) -> f32 {
    let level = (0..3).fold(0, |level, bit| {
        level << 2 | ((x ^ y) >> bit & 1) << 1 | y >> bit & 1
    });
    (level as f32 + 0.5) / 64.0 - 0.5
}

/// The conversion between two formats, from which each part takes its [`ColorStep`].
pub(super) struct Conversion {
    source: (PixelFormat, Meaning),
    output: (PixelFormat, Meaning),
    /// From the source's three colour components to the output's.
    matrix: Matrix3,
    /// Whether padding bytes are carried along, as a plain move of pixels would.
    keeps_padding: bool,
    dither: Dither,
    fill: Color,
    standardize: Option<Standardize>,
}

impl Conversion {
    pub fn new(
        source: (PixelFormat, Meaning),
        output: (PixelFormat, Meaning),
        stage: &Stage,
        is_unscaled: bool,
    ) -> Self {
        let (to_rgb, from_rgb) = (
            to_rgb(source.0, source.1.matrix),
            from_rgb(output.0, output.1.matrix),
        );
        Self {
            source,
            output,
            matrix: from_rgb.map(|row| [0, 1, 2].map(|column| dot(row, to_rgb.map(|r| r[column])))),
            keeps_padding: is_unscaled && source.0 == output.0,
            dither: stage.dither,
            fill: stage.fill,
            standardize: stage.standardize,
        }
    }

    /// How much of `input`'s value goes into `output`'s.
    pub fn share(&self, input: &Channel, output: &Channel) -> f64 {
        match (input.component, output.component) {
            (Component::Color(i), Component::Color(o)) => snapped(self.matrix[o][i]),
            (Component::Alpha, Component::Alpha) => 1.0,
            (Component::Padding, Component::Padding) => f64::from(self.keeps_padding),
            _ => 0.0,
        }
    }

    pub fn step(&self, inputs: &[Channel], outputs: &[Channel]) -> ColorStep {
        let (format, meaning) = self.output;
        let is_integer = !format.is_float();
        let mut step = ColorStep {
            copies_codes: is_integer && !self.source.0.is_float(),
            ..ColorStep::default()
        };
        for (o, output) in outputs.iter().enumerate() {
            let (span, zero) = levels(format, meaning.range, output);
            let largest = if is_integer {
                f64::from(output.largest_code())
            } else {
                1.0
            };
            let mixed = || {
                inputs
                    .iter()
                    .enumerate()
                    .filter(|(_, input)| self.share(input, output) != 0.0)
            };
            let is_opaque =
                mixed().count() == 0 && !matches!(output.component, Component::Color(_));
            let mut offset = if is_opaque { largest } else { zero };
            for (i, input) in mixed() {
                let (input_span, input_zero) = levels(self.source.0, self.source.1.range, input);
                let gain = self.share(input, output) * span / input_span;
                step.mix[o][i] = (gain / largest) as f32;
                offset -= gain * input_zero;
                step.copies_codes &= gain == 1.0
                    && offset == 0.0
                    && input.depth == output.depth
                    && mixed().count() == 1;
            }
            let tie_break = if is_integer { TIE_BREAK } else { 0.0 };
            step.offset[o] = ((offset + tie_break) / largest) as f32;
            step.fill[o] = ((self.fill_value(output) * span + zero + tie_break) / largest)
                .clamp(0.0, 1.0) as f32;
            if output.depth <= DEEPEST_DITHERED && self.dither == Dither::Ordered {
                step.dither[o] = (1.0 / largest) as f32;
            }
            (step.scale[o], step.bias[o]) = match (self.standardize, output.component) {
                (Some(Standardize { mean, std }), Component::Color(c)) => {
                    ((1.0 / std[c]) as f32, (-mean[c] / std[c]) as f32)
                }
                _ => (largest as f32, 0.0),
            };
        }
        step
    }

    fn fill_value(&self, output: &Channel) -> f64 {
        let [red, green, blue, alpha] = self.fill.0.map(|code| f64::from(code) / 255.0);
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

/// (span, zero) such that `code = value * span + zero`, with chroma from -0.5 to 0.5 and the rest
/// from 0 to 1 (ITU-T H.273, section 8.3).
fn levels(format: PixelFormat, range: Range, channel: &Channel) -> (f64, f64) {
    if format.is_float() {
        return (1.0, 0.0);
    }
    let step = f64::from(channel.largest_code() + 1) / 256.0;
    let is_limited = range == Range::Limited && matches!(channel.component, Component::Color(_));
    match (is_limited, channel.is_chroma) {
        (true, true) => (224.0 * step, 128.0 * step),
        (true, false) => (219.0 * step, 16.0 * step),
        (false, true) => (channel.largest_code().into(), 128.0 * step),
        (false, false) => (channel.largest_code().into(), 0.0),
    }
}

type Matrix3 = [[f64; 3]; 3];

const IDENTITY: Matrix3 = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

fn from_rgb(format: PixelFormat, matrix: Matrix) -> Matrix3 {
    if format.family() == Family::Rgb {
        return IDENTITY;
    }
    let (kr, kb) = matrix.kr_kb();
    let kg = 1.0 - kr - kb;
    [
        [kr, kg, kb],
        [-kr, -kg, 1.0 - kb].map(|share| share / (2.0 - 2.0 * kb)),
        [1.0 - kr, -kg, -kb].map(|share| share / (2.0 - 2.0 * kr)),
    ]
}

fn to_rgb(format: PixelFormat, matrix: Matrix) -> Matrix3 {
    if format.family() == Family::Rgb {
        return IDENTITY;
    }
    let (kr, kb) = matrix.kr_kb();
    let (kg, red, blue) = (1.0 - kr - kb, 2.0 - 2.0 * kr, 2.0 - 2.0 * kb);
    [
        [1.0, 0.0, red],
        [1.0, -kb * blue / kg, -kr * red / kg],
        [1.0, blue, 0.0],
    ]
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Drops the float error from a share that is really 0 or 1.
fn snapped(share: f64) -> f64 {
    if (share - share.round()).abs() < 1e-12 {
        share.round()
    } else {
        share
    }
}
