//! `scale_cuda`, with the options of FFmpeg's CPU `scale` that mean the same.

use super::ChainError;
use super::error::{listed, quoted};
use super::names::{self, MATRICES, PRIMARIES, RANGES, SITINGS, TRANSFERS};
use super::options::{
    Choices, Computed, EVAL_MODES, Options, Signature, choose, evaluate_pair, number,
};
use super::variables::{SCALING, Values};
use crate::{
    ColorTags, Convert, Dither, Edge, Fitting, FrameDesc, Interpolation, Op, Resampler, Side,
    Sizing,
};

pub(super) const OPTIONS: Signature = &[
    &["w", "width"],
    &["h", "height"],
    &["interp_algo"],
    &["format"],
    &["passthrough"],
    &["use_filters"],
    &["param"],
    &["force_original_aspect_ratio"],
    &["force_divisible_by"],
    &["reset_sar"],
    &["in_range"],
    &["out_range"],
    &["in_color_matrix"],
    &["out_color_matrix"],
    &["in_chroma_loc"],
    &["out_chroma_loc"],
    &["in_transfer"],
    &["dither"],
    &["size", "s"],
    &["flags", "sws_flags"],
    &["eval"],
    &["edge"],
    &["in_primaries"],
    &["out_primaries"],
    &["out_transfer"],
];

/// `scale_npp` has fewer options, in another order.
pub(super) const NPP_OPTIONS: Signature = &[
    &["w"],
    &["h"],
    &["format"],
    &["size", "s"],
    &["interp_algo"],
    &["force_original_aspect_ratio"],
    &["force_divisible_by"],
    &["reset_sar"],
    &["eval"],
];

/// The third value of FFmpeg's `scale` is its flags, so their names are taken here too.
pub(super) const ALGORITHMS: Choices<Option<Resampler>> = &[
    (0, &["default"], None),
    (1, &["nearest", "neighbor"], Some(Resampler::NEAREST)),
    (2, &["bilinear", "fast_bilinear"], Some(Resampler::BILINEAR)),
    (3, &["bicubic"], Some(Resampler::BICUBIC)),
    (4, &["lanczos"], Some(Resampler::LANCZOS)),
    (5, &["area", "super"], Some(Resampler::AREA)),
];

pub(super) const NPP_ALGORITHMS: Choices<Option<Resampler>> = &[
    (4, &["cubic"], Some(Resampler::BICUBIC)),
    (1, &["nn"], Some(Resampler::NEAREST)),
    (2, &["linear"], Some(Resampler::BILINEAR)),
    (6, &["cubic2p_catmullrom"], Some(Resampler::BICUBIC)),
    (8, &["super"], Some(Resampler::AREA)),
    (16, &["lanczos"], Some(Resampler::LANCZOS)),
];

const EDGES: Choices<Edge> = &[(0, &["mirror"], Edge::Mirror), (1, &["drop"], Edge::Drop)];

/// swscale's flags. Those with no resampler ask for care that is always taken here.
const FLAGS: &[(&str, Option<Resampler>)] = &[
    ("neighbor", Some(Resampler::NEAREST)),
    ("fast_bilinear", Some(Resampler::BILINEAR)),
    ("bilinear", Some(Resampler::BILINEAR)),
    ("bicubic", Some(Resampler::BICUBIC)),
    ("lanczos", Some(Resampler::LANCZOS)),
    ("area", Some(Resampler::AREA)),
    ("accurate_rnd", None),
    ("full_chroma_int", None),
    ("full_chroma_inp", None),
    ("bitexact", None),
];

const ANTIALIASING: Choices<bool> = &[
    (-1, &["auto"], true),
    (0, &["false"], false),
    (1, &["true"], true),
];

const FITTINGS: Choices<Fitting> = &[
    (0, &["disable"], Fitting::Stretch),
    (1, &["decrease"], Fitting::Fit),
    (2, &["increase"], Fitting::Fill),
];

const DITHERS: Choices<Dither> = &[
    (0, &["none"], Dither::None),
    (1, &["ordered"], Dither::Ordered),
];

/// The value of `param` that FFmpeg takes for "not set".
const NO_PARAM: f64 = 999_999.0;

#[derive(Clone, Debug)]
pub(super) struct Scale {
    sides: [Computed; 2],
    fitting: Fitting,
    divisor: u32,
    square_samples: bool,
    resampler: Resampler,
    assumed: ColorTags,
    convert: Convert,
}

impl Scale {
    pub fn parse(
        options: &Options,
        algorithms: Choices<Option<Resampler>>,
    ) -> Result<Self, ChainError> {
        // A scale that changes nothing is a plain copy whichever way these are set.
        options.is_set("passthrough")?;
        options.choice("eval", EVAL_MODES)?;
        Ok(Self {
            sides: sides(options)?,
            fitting: options.choice("force_original_aspect_ratio", FITTINGS)?,
            divisor: options.parsed("force_divisible_by", divisor)?.unwrap_or(1),
            square_samples: options.is_set("reset_sar")?,
            resampler: resampler(options, algorithms)?,
            assumed: ColorTags {
                range: options.choice("in_range", RANGES)?,
                matrix: options.choice("in_color_matrix", MATRICES)?,
                siting: options.choice("in_chroma_loc", SITINGS)?,
                primaries: options.choice("in_primaries", PRIMARIES)?,
                transfer: options.choice("in_transfer", TRANSFERS)?,
                ..ColorTags::default()
            },
            convert: conversion(options)?,
        })
    }

    pub fn ops(&self, input: &FrameDesc) -> Result<Vec<Op>, ChainError> {
        let ops = [
            (self.assumed != ColorTags::default()).then_some(Op::Assume(self.assumed)),
            Some(Op::Scale(self.sizing(input)?, self.resampler)),
            (self.convert != Convert::default()).then_some(Op::Convert(self.convert)),
        ];
        Ok(ops.into_iter().flatten().collect())
    }

    pub fn color_ops(&self) -> [Op; 2] {
        [Op::Assume(self.assumed), Op::Convert(self.convert)]
    }

    fn sizing(&self, input: &FrameDesc) -> Result<Sizing, ChainError> {
        let mut values = Values::of(input);
        if let Some(format) = self.convert.format {
            values.output_subsampling = format.subsampling().map(f64::from);
        }
        evaluate_pair(&self.sides, &mut values, |values, axis, value| {
            let is_zero = value.trunc() == 0.0;
            values.output[axis] = if is_zero {
                values.input[axis]
            } else {
                value.trunc()
            };
        });
        let side = |axis: usize| {
            let length: i32 = self.sides[axis].whole(values.output[axis])?;
            Ok(match length {
                ..0 => Side::Proportional(length.unsigned_abs()),
                _ => Side::Exact(length.unsigned_abs()),
            })
        };
        let sizing = Sizing::new(side(0)?, side(1)?, self.fitting).divisible_by(self.divisor);
        Ok(if self.square_samples {
            sizing.square_samples()
        } else {
            sizing
        })
    }
}

fn sides(options: &Options) -> Result<[Computed; 2], ChainError> {
    let size = match (options.get("size"), options.get("w"), options.get("h")) {
        (Some(size), None, None) => Some(size),
        (Some(size), ..) => return Err(size.refused("w or h is given too")),
        // As in `scale=1280x720`.
        (None, Some(width), None) if names::sides(&width.text).is_ok() => Some(width),
        _ => None,
    };
    let Some(size) = size else {
        return Ok([
            options.computed("w", "iw", SCALING)?,
            options.computed("h", "ih", SCALING)?,
        ]);
    };
    let sides = size.parsed(names::sides)?;
    Ok(sides.map(|side| size.constant(side as f64)))
}

fn divisor(text: &str) -> Result<u32, String> {
    let divisor = number(text)?;
    if divisor.fract() != 0.0 || !(1.0..=256.0).contains(&divisor) {
        return Err("it must be a whole number from 1 to 256".to_owned());
    }
    Ok(divisor as u32)
}

fn resampler(
    options: &Options,
    algorithms: Choices<Option<Resampler>>,
) -> Result<Resampler, ChainError> {
    let flagged = options.parsed("flags", flagged_resampler)?.flatten();
    let named = options.parsed("interp_algo", |text| {
        if text.contains('+') {
            flagged_resampler(text)
        } else {
            choose(text, algorithms)
        }
    })?;
    let named = named.flatten();
    let mut resampler = named.or(flagged).unwrap_or_default();
    let param = options.parsed("param", number)?;
    match (&mut resampler.interpolation, param) {
        (_, None | Some(NO_PARAM)) => {}
        (Interpolation::Bicubic { c }, Some(param)) => *c = param,
        (Interpolation::Lanczos { radius }, Some(param)) => *radius = param,
        _ => {}
    }
    resampler.antialias = options.choice("use_filters", ANTIALIASING)?;
    Ok(resampler.with_edge(options.choice("edge", EDGES)?))
}

fn flagged_resampler(flags: &str) -> Result<Option<Resampler>, String> {
    let mut resampler = None;
    for flag in flags.split('+').filter(|flag| !flag.is_empty()) {
        let Some((_, chosen)) = FLAGS.iter().find(|known| known.0 == flag) else {
            let flag = quoted(flag);
            let valid = listed(FLAGS.iter().map(|known| known.0));
            return Err(format!("unknown flag {flag}; the flags are {valid}"));
        };
        resampler = chosen.or(resampler);
    }
    Ok(resampler)
}

fn conversion(options: &Options) -> Result<Convert, ChainError> {
    let format = super::format::option(options)?;
    Ok(Convert {
        range: options.choice("out_range", RANGES)?.or(format.range),
        matrix: options.choice("out_color_matrix", MATRICES)?,
        siting: options.choice("out_chroma_loc", SITINGS)?,
        primaries: options.choice("out_primaries", PRIMARIES)?,
        transfer: options.choice("out_transfer", TRANSFERS)?,
        dither: options.choice("dither", DITHERS)?,
        ..format
    })
}
