//! The variables of expressions.

use crate::{FrameDesc, Ratio};

/// What the variables stand for. One that is not known yet is NaN, as in FFmpeg.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Values {
    pub input: [f64; 2],
    pub output: [f64; 2],
    pub position: [f64; 2],
    pub sample_aspect: f64,
    pub subsampling: [f64; 2],
    pub output_subsampling: [f64; 2],
}

impl Values {
    /// The values before anything about the output is known.
    pub fn of(input: &FrameDesc) -> Self {
        let subsampling = input.format().subsampling().map(f64::from);
        Self {
            input: input.size().sides().map(f64::from),
            output: [f64::NAN; 2],
            position: [f64::NAN; 2],
            sample_aspect: input.sample_aspect().map_or(1.0, Ratio::value),
            subsampling,
            output_subsampling: subsampling,
        }
    }
}

/// A variable's name and how to look it up.
pub(super) type Variable = (&'static str, fn(&Values) -> f64);

/// Groups of variables that an expression may name.
pub(super) type Scope = &'static [&'static [Variable]];

/// For options that take a plain number.
pub(super) const NUMBER: Scope = &[CONSTANTS];
/// For `scale`.
pub(super) const SCALING: Scope = &[SIZES, SHAPE, OUTPUT_SUBSAMPLING, CONSTANTS];
/// For `crop` and `pad`.
pub(super) const PLACING: Scope = &[SIZES, SHAPE, POSITION, CONSTANTS];
/// For `overlay`, whose picture takes the place of the output.
pub(super) const OVERLAYING: Scope = &[LAYER_SIZES, SHAPE, POSITION, CONSTANTS];
/// For `setsar` and `setdar`.
pub(super) const SHAPING: Scope = &[SIDES, SHAPE, CONSTANTS];

const CONSTANTS: &[Variable] = &[
    ("PI", |_| std::f64::consts::PI),
    ("E", |_| std::f64::consts::E),
    ("PHI", |_| (1.0 + 5f64.sqrt()) / 2.0),
];

const SIZES: &[Variable] = &[
    ("iw", |v| v.input[0]),
    ("ih", |v| v.input[1]),
    ("in_w", |v| v.input[0]),
    ("in_h", |v| v.input[1]),
    ("ow", |v| v.output[0]),
    ("oh", |v| v.output[1]),
    ("out_w", |v| v.output[0]),
    ("out_h", |v| v.output[1]),
];

const LAYER_SIZES: &[Variable] = &[
    ("W", |v| v.input[0]),
    ("H", |v| v.input[1]),
    ("main_w", |v| v.input[0]),
    ("main_h", |v| v.input[1]),
    ("w", |v| v.output[0]),
    ("h", |v| v.output[1]),
    ("overlay_w", |v| v.output[0]),
    ("overlay_h", |v| v.output[1]),
];

const SIDES: &[Variable] = &[("w", |v| v.input[0]), ("h", |v| v.input[1])];

const SHAPE: &[Variable] = &[
    ("a", |v| v.input[0] / v.input[1]),
    ("sar", |v| v.sample_aspect),
    ("dar", |v| v.input[0] / v.input[1] * v.sample_aspect),
    ("hsub", |v| v.subsampling[0]),
    ("vsub", |v| v.subsampling[1]),
];

const OUTPUT_SUBSAMPLING: &[Variable] = &[
    ("ohsub", |v| v.output_subsampling[0]),
    ("ovsub", |v| v.output_subsampling[1]),
];

const POSITION: &[Variable] = &[("x", |v| v.position[0]), ("y", |v| v.position[1])];
