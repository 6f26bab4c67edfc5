//! `tonemap_cuda`, with the options that jellyfin-ffmpeg gives it.

use super::ChainError;
use super::format;
use super::names::{MATRICES, PRIMARIES, RANGES, TRANSFERS};
use super::options::{Choices, Options, Signature, number};
use crate::{
    ColorTags, Convert, Family, FrameDesc, Matrix, Op, Primaries, ToneMap, Transfer, Warning,
};

pub(super) const OPTIONS: Signature = &[
    &["tonemap"],
    &["tonemap_mode"],
    &["transfer", "t"],
    &["matrix", "m"],
    &["primaries", "p"],
    &["range", "r"],
    &["format"],
    &["apply_dovi"],
    &["tradeoff"],
    &["peak"],
    &["param"],
    &["desat"],
    &["threshold"],
];

/// Each curve, and the `param` that it is made with. Those that are not here have none.
const CURVES: Choices<Option<(ToneMap, Option<f64>)>> = &[
    (7, &["bt2390"], Some((ToneMap::Bt2390, Some(1.0)))),
    (0, &["none"], None),
    (1, &["linear"], None),
    (2, &["gamma"], None),
    (3, &["clip"], Some((ToneMap::Clip, Some(1.0)))),
    (4, &["reinhard"], Some((ToneMap::Reinhard, Some(0.5)))),
    (5, &["hable"], Some((ToneMap::Hable, None))),
    (6, &["mobius"], Some((ToneMap::Mobius, Some(0.3)))),
];

/// Whether each mode is the one here, which maps a pixel's brightest channel.
const MODES: Choices<bool> = &[
    (4, &["auto"], true),
    (0, &["max"], true),
    (1, &["rgb"], false),
    (2, &["lum"], false),
    (3, &["itp"], false),
];

const TRADEOFFS: Choices<()> = &[
    (-1, &["auto"], ()),
    (0, &["disabled"], ()),
    (1, &["enabled"], ()),
];

#[derive(Clone, Debug)]
pub(super) struct Tonemap {
    convert: Convert,
    pub warnings: Vec<Warning>,
}

impl Tonemap {
    pub fn parse(options: &Options) -> Result<Self, ChainError> {
        // These three choose tables, Dolby Vision's own layer and peak detection. None is used here.
        options.choice("tradeoff", TRADEOFFS)?;
        options.is_set("apply_dovi")?;
        options.parsed("threshold", number)?;

        let curve = options.choice("tonemap", CURVES)?;
        let param = options.parsed("param", param)?.flatten();
        let has_other_param = param
            .zip(curve.and_then(|curve| curve.1))
            .is_some_and(|(given, own)| given != own);
        let desaturates = options.parsed("desat", number)?.unwrap_or(0.0) != 0.0;
        let maps_brightest = options.choice("tonemap_mode", MODES)?;
        let approximations = [
            (curve.is_none(), "tonemap", "the curve is bt2390"),
            (!maps_brightest, "tonemap_mode", "the mode is max"),
            (has_other_param, "param", "the curve keeps its default"),
            (desaturates, "desat", "highlights keep their colour"),
        ];
        let warning = |(applies, option, instead): (bool, _, _)| {
            applies.then_some(Warning::Approximated {
                filter: options.filter(),
                option,
                instead,
            })
        };

        let to_format = format::option(options)?;
        let usual = Convert::default().with_bt709();
        Ok(Self {
            convert: Convert {
                range: options.choice("range", RANGES)?.or(to_format.range),
                matrix: options.choice("matrix", MATRICES)?.or(usual.matrix),
                primaries: options.choice("primaries", PRIMARIES)?.or(usual.primaries),
                transfer: options.choice("transfer", TRANSFERS)?.or(usual.transfer),
                tone_map: curve.map(|curve| curve.0).unwrap_or_default(),
                peak_nits: options.parsed("peak", peak_nits)?.flatten(),
                ..to_format
            },
            warnings: approximations.into_iter().filter_map(warning).collect(),
        })
    }

    /// Input with no transfer tag is SDR if it has 8 bits, which are too few for PQ, and else HDR10.
    /// The other tags that HDR input lacks are HDR10's.
    pub fn ops(&self, input: &FrameDesc) -> Vec<Op> {
        let hdr10 = ColorTags::default()
            .with_transfer(Transfer::PQ)
            .with_primaries(Primaries::BT2020)
            .with_matrix(Matrix::Bt2020);
        let own = input.tags();
        let convert = Op::Convert(self.convert);
        let is_deep = input.format().depth() > 8;
        if !own.transfer.map_or(is_deep, Transfer::is_hdr) {
            return vec![convert];
        }
        let lacking = ColorTags {
            matrix: hdr10
                .matrix
                .filter(|_| own.matrix.is_none() && input.format().family() == Family::Yuv),
            primaries: hdr10.primaries.filter(|_| own.primaries.is_none()),
            transfer: hdr10.transfer.filter(|_| own.transfer.is_none()),
            ..ColorTags::default()
        };
        vec![Op::Assume(lacking), convert]
    }
}

/// FFmpeg writes `nan` for a curve's default.
fn param(text: &str) -> Result<Option<f64>, String> {
    if text.eq_ignore_ascii_case("nan") {
        return Ok(None);
    }
    number(text).map(Some)
}

/// The option counts in tens of nits, and 0 leaves the peak to the frames' tags.
fn peak_nits(text: &str) -> Result<Option<u16>, String> {
    let nits = 10.0 * number(text)?;
    if nits < 0.0 {
        return Err("it counts in tens of nits, from 0 up".to_owned());
    }
    Ok((nits > 0.0).then_some(nits.round() as u16))
}
