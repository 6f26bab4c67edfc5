//! The colour program: range, matrix, depth, dither and standardising, for each pixel.

use half::{bf16, f16};

use super::MAX_CHANNELS;
use super::fold::Draft;
use super::notes::Meaning;
use crate::describe::{Channel, Component, Encoding, Fill};
use crate::{Color, Dither, Family, Matrix, PixelFormat, Range, Standardize};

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
/// mix:    unit[o] = sum of mix[o][i] * input[i], plus offset[o]
/// dither: unit[o] += threshold * dither[o]
/// encode: stored[o] = clamp(unit[o], 0, 1) * scale[o] + bias[o], to the format's nearest number
/// ```
///
/// The mix is affine, and folds range, matrix and depth into one. The threshold is
/// [`dither_threshold`].
#[derive(Clone, Debug, Default)]
pub(crate) struct ColorProgram {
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
}

impl ColorProgram {
    pub fn is_dithered(&self) -> bool {
        self.dither[0] != 0.0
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
        draft: &Draft,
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
            dither: draft.dither,
            fill: draft.fill,
            standardize: draft.standardize,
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

    pub fn program(&self, inputs: &[Channel], outputs: &[Channel]) -> ColorProgram {
        let (format, meaning) = self.output;
        let is_integer = !format.is_float();
        let mut program = ColorProgram {
            copies_codes: is_integer && !self.source.0.is_float(),
            ..ColorProgram::default()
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
                program.mix[o][i] = (gain / largest) as f32;
                offset -= gain * input_zero;
                program.copies_codes &= gain == 1.0
                    && offset == 0.0
                    && input.depth == output.depth
                    && mixed().count() == 1;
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
            if let Fill::Color(color) = self.fill {
                let code = (self.value_of(color, output) * span + zero).clamp(0.0, largest);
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

/// (span, zero) such that `code = value * span + zero`, with chroma from -0.5 to 0.5 and the rest
/// from 0 to 1 (ITU-T H.273, section 8.3).
fn levels(format: PixelFormat, range: Range, channel: &Channel) -> (f64, f64) {
    if format.is_float() {
        return (1.0, 0.0);
    }
    let eight_bit_code = f64::from(channel.largest_code() + 1) / 256.0;
    let is_limited = range == Range::Limited && matches!(channel.component, Component::Color(_));
    match (is_limited, channel.is_chroma) {
        (true, true) => (224.0 * eight_bit_code, 128.0 * eight_bit_code),
        (true, false) => (219.0 * eight_bit_code, 16.0 * eight_bit_code),
        (false, true) => (channel.largest_code().into(), 128.0 * eight_bit_code),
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
