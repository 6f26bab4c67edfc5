//! The table of filters, and the filters that need no file of their own.

use super::ChainError;
use super::color::color;
use super::crop::{self, Crop};
use super::error::listed;
use super::format::{self, Format};
use super::options::{Choices, Options, Signature, number};
use super::pad::{self, Pad};
use super::scale::{self, Scale};
use super::set::{self, Aspect, AspectOf};
use super::syntax::Filter;
use super::tonemap::{self, Tonemap};
use crate::{Color, Convert, FrameDesc, Op, Result, Size, Standardize, Turn, Warning};

/// One filter of a chain, parsed.
#[derive(Clone, Debug)]
pub(super) enum Parsed {
    Scale(Scale),
    Crop(Crop),
    Pad(Pad),
    Format(Format),
    /// A turn, and a test for the pictures that it leaves alone.
    Transpose(Turn, fn(Size) -> bool),
    Tonemap(Tonemap),
    Aspect(Aspect),
    /// The same operations for any picture. There may be none.
    Fixed(Vec<Op>),
}

type Parser = fn(&Options) -> Result<Parsed, ChainError>;

/// Each filter's names, its options and its parser.
#[rustfmt::skip]
const FILTERS: &[(&[&str], Signature, Parser)] = &[
    (&["scale_cuda", "scale"], scale::OPTIONS, |given| Scale::parse(given, scale::ALGORITHMS).map(Parsed::Scale)),
    (&["scale_npp"], scale::NPP_OPTIONS, |given| Scale::parse(given, scale::NPP_ALGORITHMS).map(Parsed::Scale)),
    (&["transpose_cuda", "transpose", "transpose_npp"], &[&["dir"], &["passthrough"]], transpose),
    (&["crop"], crop::OPTIONS, |given| Crop::parse(given).map(Parsed::Crop)),
    (&["pad_cuda", "pad"], pad::OPTIONS, |given| Pad::parse(given).map(Parsed::Pad)),
    (&["hflip"], &[], |_| Ok(Parsed::Fixed(vec![Op::Turn(Turn::Hflip)]))),
    (&["vflip"], &[], |_| Ok(Parsed::Fixed(vec![Op::Turn(Turn::Vflip)]))),
    (&["format"], format::OPTIONS, |given| Format::parse(given).map(Parsed::Format)),
    (&["tonemap_cuda", "tonemapx"], tonemap::OPTIONS, |given| Tonemap::parse(given).map(Parsed::Tonemap)),
    (&["deinterlace"], &[], |_| Ok(Parsed::Fixed(vec![Op::Deinterlace]))),
    (&["flatten"], &[&["color"]], flatten),
    (&["setparams"], set::PARAMS_OPTIONS, |given| set::params(given).map(Parsed::Fixed)),
    (&["setfield"], set::FIELD_OPTIONS, |given| set::field(given).map(Parsed::Fixed)),
    (&["setsar"], set::SAR_OPTIONS, |given| Aspect::parse(given, AspectOf::Sample).map(Parsed::Aspect)),
    (&["setdar"], set::DAR_OPTIONS, |given| Aspect::parse(given, AspectOf::Picture).map(Parsed::Aspect)),
    (&["standardize"], &[&["mean"], &["std"]], standardize),
    (&["null", "copy", "hwdownload"], &[], |_| Ok(Parsed::Fixed(Vec::new()))),
    (&["hwmap"], &[&["mode"], &["derive_device"], &["reverse"]], |_| Ok(Parsed::Fixed(Vec::new()))),
    (&["hwupload_cuda"], &[&["device"]], |_| Ok(Parsed::Fixed(Vec::new()))),
    (&["hwupload"], &[&["derive_device"], &["extra_hw_frames"]], |_| Ok(Parsed::Fixed(Vec::new()))),
];

const DIRECTIONS: Choices<Turn> = &[
    (0, &["cclock_flip"], Turn::CclockFlip),
    (1, &["clock"], Turn::Clock),
    (2, &["cclock"], Turn::Cclock),
    (3, &["clock_flip"], Turn::ClockFlip),
    (4, &["reversal"], Turn::Reversal),
    (5, &["hflip"], Turn::Hflip),
    (6, &["vflip"], Turn::Vflip),
];

const PASSTHROUGHS: Choices<fn(Size) -> bool> = &[
    (0, &["none"], |_| false),
    (1, &["landscape"], |size| size.width >= size.height),
    (2, &["portrait"], |size| size.width <= size.height),
];

impl Parsed {
    pub fn parse(filter: &Filter) -> Result<Self, ChainError> {
        for (names, signature, parse) in FILTERS {
            if let Some(name) = names.iter().find(|&&name| name == filter.name) {
                return parse(&Options::new(name, signature, &filter.arguments)?);
            }
        }
        Err(ChainError::UnknownFilter {
            name: filter.name.clone(),
            valid: listed(FILTERS.iter().flat_map(|filter| filter.0).copied()),
        })
    }

    /// What this filter does to `input`, all of which is visible.
    pub fn ops(&self, input: &FrameDesc) -> Result<Vec<Op>> {
        Ok(match self {
            Self::Scale(scale) => scale.ops(input)?,
            Self::Crop(crop) => vec![crop.op(input)?],
            Self::Pad(pad) => vec![pad.op(input)?],
            Self::Format(format) => vec![format.op(input)],
            Self::Transpose(_, is_left_alone) if is_left_alone(input.size()) => Vec::new(),
            Self::Transpose(turn, _) => vec![Op::Turn(*turn)],
            Self::Tonemap(tonemap) => tonemap.ops(input),
            Self::Aspect(aspect) => vec![aspect.op(input)?],
            Self::Fixed(ops) => ops.clone(),
        })
    }

    /// Those of its operations that set the format or the tags. They do not depend on the size.
    pub fn color_ops(&self, input: &FrameDesc) -> Vec<Op> {
        let mut ops = match self {
            Self::Scale(scale) => scale.color_ops().to_vec(),
            Self::Format(format) => vec![format.op(input)],
            Self::Tonemap(tonemap) => tonemap.ops(input),
            Self::Fixed(ops) => ops.clone(),
            Self::Crop(_) | Self::Pad(_) | Self::Transpose(..) | Self::Aspect(_) => Vec::new(),
        };
        ops.retain(|op| matches!(op, Op::Assume(_) | Op::Convert(_)));
        ops
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Tonemap(tonemap) => &tonemap.warnings,
            _ => &[],
        }
    }
}

fn transpose(options: &Options) -> Result<Parsed, ChainError> {
    Ok(Parsed::Transpose(
        options.choice("dir", DIRECTIONS)?,
        options.choice("passthrough", PASSTHROUGHS)?,
    ))
}

fn standardize(options: &Options) -> Result<Parsed, ChainError> {
    Ok(Parsed::Fixed(vec![Op::Standardize(Standardize {
        mean: options.required("mean")?.parsed(per_channel)?,
        std: options.required("std")?.parsed(per_channel)?,
    })]))
}

fn flatten(options: &Options) -> Result<Parsed, ChainError> {
    let background = options.parsed("color", color)?.unwrap_or(Color::WHITE);
    let convert = Convert::default().with_background(background);
    Ok(Parsed::Fixed(vec![Op::Convert(convert)]))
}

fn per_channel(text: &str) -> Result<[f64; 3], String> {
    let numbers: Vec<f64> = text.split('|').map(number).collect::<Result<_, _>>()?;
    match numbers[..] {
        [all] => Ok([all; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err("write one number, or three as R|G|B".to_owned()),
    }
}
