//! The non-linear stage of a colour program: transfer, gamut and alpha. `src/plan/non_linear.rs`,
//! `transfer.rs` and `tone.rs` explain the fields.

use bytemuck::{Pod, Zeroable};

use super::Int;
use crate::plan::{self, TransferCurve};

/// Red, green, blue and alpha.
pub const RGBA: usize = 4;
pub const TONE_TERMS: usize = 10;
pub const COARSE_TONE_TERMS: usize = 7;

/// The kinds of transfer function.
pub const LINEAR: Int = 0;
pub const POWER: Int = 1;
pub const SRGB: Int = 2;
pub const PQ: Int = 3;
pub const HLG: Int = 4;

/// Which steps there are. This is part of a kernel's shape, so one that has none pays for none.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Steps {
    pub is_non_linear: Int,
    /// For each of red, green, blue and alpha, a bit for each input channel that goes into it.
    pub mixes: [Int; RGBA],
    /// Whether red, green and blue have the same offset, and the same gain for the first input channel.
    pub shares_luma: Int,
    /// Whether the other input channels are multiplied by `alpha_channel` as they are read.
    pub premultiplies: Int,
    pub alpha_channel: Int,
    pub divides: Int,
    pub converts_light: Int,
    pub source_curve: Int,
    pub output_curve: Int,
    /// Whether PQ and the tone map take their shorter fits, which will do for 8 bits.
    pub is_coarse: Int,
    /// Whether the tone map has a lift, at any peak.
    pub is_lifted: Int,
    pub multiplies: Int,
}

/// The gamut's matrix also divides light by `TransferGamut::FULL_SCALE`. So this takes light that is that much
/// dimmer than the plan's tone map does, and its gain is that much larger.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Tone {
    /// The logarithm of the light that the peak becomes.
    pub log_ceiling: f32,
    pub lift: f32,
    pub slope: f32,
    pub start: f32,
    pub terms: [f32; TONE_TERMS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct TransferGamut {
    /// For a transfer function that is a POWER: the exponent that decodes, and the one that encodes.
    pub source_exponent: f32,
    pub output_exponent: f32,
    /// The diagonal of the gamut's matrix, and its logarithms. Decoding applies it, often at no cost.
    pub gains: [f32; 3],
    pub log_gains: [f32; 3],
    /// What is left of that matrix: each channel's shares of the next two.
    pub crosstalk: [[f32; 2]; 3],
    pub tone: Tone,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct NonLinear {
    pub mix: [[f32; RGBA]; RGBA],
    pub offset: [f32; RGBA],
    pub transfer_gamut: TransferGamut,
}

/// A bit for each gain that is not zero.
pub fn used_gains(gains: [f32; RGBA]) -> Int {
    (0..RGBA).map(|i| u32::from(gains[i] != 0.0) << i).sum()
}

/// A transfer function's number, and its exponent if it has one.
fn curve(curve: TransferCurve) -> (Int, f32) {
    match curve {
        TransferCurve::Linear => (LINEAR, 1.0),
        TransferCurve::Power(exponent) => (POWER, exponent),
        TransferCurve::Srgb => (SRGB, 1.0),
        TransferCurve::Pq => (PQ, 1.0),
        TransferCurve::Hlg => (HLG, 1.0),
    }
}

impl From<&plan::Part> for Steps {
    fn from(part: &plan::Part) -> Self {
        let Some(plan::NonLinear { mix, steps, .. }) = part.color.non_linear else {
            return Self::default();
        };
        Self {
            is_non_linear: 1,
            mixes: mix.map(used_gains),
            shares_luma: 0,
            premultiplies: steps.premultiplies.into(),
            alpha_channel: part.alpha_channel().unwrap_or(0) as u32,
            divides: steps.divides.into(),
            converts_light: steps.transfer_gamut.is_some().into(),
            source_curve: steps
                .transfer_gamut
                .map_or(LINEAR, |transfer_gamut| curve(transfer_gamut.source).0),
            output_curve: steps
                .transfer_gamut
                .map_or(LINEAR, |transfer_gamut| curve(transfer_gamut.output).0),
            is_coarse: steps
                .transfer_gamut
                .is_some_and(|transfer_gamut| transfer_gamut.is_coarse)
                .into(),
            is_lifted: steps
                .transfer_gamut
                .is_some_and(|transfer_gamut| transfer_gamut.tone_map.lift() > 0.0)
                .into(),
            multiplies: steps.multiplies.into(),
        }
    }
}

impl TransferGamut {
    /// After the gamut's matrix, light is counted in shares of this many whites. No light is that
    /// bright, so clamping a share to 0..1, which costs no instruction, only makes a negative one zero.
    const FULL_SCALE: f32 = 128.0;
}

impl From<plan::TransferGamut> for TransferGamut {
    fn from(transfer_gamut: plan::TransferGamut) -> Self {
        let gamut = transfer_gamut.gamut;
        let gains = [0, 1, 2].map(|c| gamut[c][c] / Self::FULL_SCALE);
        let share = |c: usize, other: usize| gamut[c][other] / gamut[other][other];
        Self {
            source_exponent: curve(transfer_gamut.source).1,
            output_exponent: curve(transfer_gamut.output).1.recip(),
            gains,
            log_gains: gains.map(f32::log2),
            crosstalk: [0, 1, 2].map(|c| [1, 2].map(|step| share(c, (c + step) % 3))),
            tone: transfer_gamut.tone.into(),
        }
    }
}

impl From<plan::Tone> for Tone {
    fn from(tone: plan::Tone) -> Self {
        let mut terms = tone.terms;
        terms[0] += TransferGamut::FULL_SCALE.log2();
        Self {
            log_ceiling: tone.peak.log2() + tone.terms[0],
            lift: tone.lift / TransferGamut::FULL_SCALE,
            slope: tone.slope,
            start: tone.start + tone.slope * TransferGamut::FULL_SCALE.log2(),
            terms,
        }
    }
}

impl From<plan::NonLinear> for NonLinear {
    fn from(non_linear: plan::NonLinear) -> Self {
        Self {
            mix: non_linear.mix,
            offset: non_linear.offset,
            transfer_gamut: non_linear
                .steps
                .transfer_gamut
                .map(TransferGamut::from)
                .unwrap_or_default(),
        }
    }
}
