//! The conversion of coded RGB to another transfer function and other primaries.
//!
//! Light is what a display shows. A light of 1 is white: SDR's brightest, and 203 nits in PQ and
//! HLG (ITU-R BT.2408).

use super::matrix::{IDENTITY, between_primaries};
use super::tone::{COARSE_TONE_TERMS, TONE_TERMS, Tone};
use crate::{ColorTags, Error, Family, Matrix, Primaries, Result, ToneMap, Transfer};

pub(super) const WHITE_NITS: f64 = 203.0;

/// The brightest light that PQ holds, and that HLG does on its reference display.
pub(crate) const PQ_CEILING: f64 = 10_000.0 / WHITE_NITS;
pub(crate) const HLG_CEILING: f64 = 1000.0 / WHITE_NITS;

/// The constants of PQ (SMPTE ST 2084).
pub(crate) const PQ_M1: f64 = 2610.0 / 16384.0;
pub(crate) const PQ_M2: f64 = 2523.0 / 32.0;
pub(crate) const PQ_C: [f64; 3] = [107.0 / 128.0, 2413.0 / 128.0, 2392.0 / 128.0];

/// The peak of video that does not state one.
const USUAL_PEAK_NITS: u16 = 1000;

/// The formula between code values from 0 to 1 and linear light. Several `Transfer`s may share one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TransferCurve {
    Linear,
    /// Light is the code to this power.
    Power(f32),
    Srgb,
    Pq,
    Hlg,
}

impl Transfer {
    /// Whether a [conversion](crate::Convert) can start or end in this transfer function.
    pub fn is_convertible(self) -> bool {
        TransferCurve::of(self).is_ok()
    }
}

impl TransferCurve {
    fn of(transfer: Transfer) -> Result<Self> {
        Ok(match transfer {
            // BT.709, SMPTE 170M and 240M, xvYCC and BT.2020 name a camera's curve. All of them
            // are shown by BT.1886.
            Transfer(1 | 6 | 7 | 11 | 14 | 15) => Self::Power(2.4),
            // The two systems of BT.470.
            Transfer(4) => Self::Power(2.2),
            Transfer(5) => Self::Power(2.8),
            Transfer::LINEAR => Self::Linear,
            Transfer::SRGB => Self::Srgb,
            Transfer::PQ => Self::Pq,
            Transfer::HLG => Self::Hlg,
            _ => return Err(Error::UnsupportedTransfer(transfer)),
        })
    }

    /// The brightest linear light that it can hold.
    fn ceiling(self) -> f64 {
        match self {
            Self::Pq => PQ_CEILING,
            Self::Hlg => HLG_CEILING,
            _ => 1.0,
        }
    }
}

/// What a back end does to one pixel's coded RGB:
///
/// ```text
/// decode: light = the source's transfer function of clamp(rgb, 0, 1)
/// gamut:  light = max(gamut * light, 0)
/// tone:   light *= the tone's gain for the brightest of the three
/// encode: rgb = the output's inverse transfer function of light, which is now within its ceiling
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransferGamut {
    pub source: TransferCurve,
    pub gamut: [[f32; 3]; 3],
    pub tone: Tone,
    /// What `tone` was fitted to.
    pub tone_map: ToneMap,
    pub output: TransferCurve,
    /// Whether the output's codes are so far apart that shorter fits of the curves will do.
    pub is_coarse: bool,
}

/// The primaries and transfer of a frame, with neither missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Space {
    pub primaries: Primaries,
    pub transfer: Transfer,
}

impl Space {
    /// What is usual for a source with these tags, whatever they say of its space.
    pub fn usual(tags: &ColorTags, family: Family) -> Self {
        Self {
            primaries: match tags.matrix {
                Some(Matrix::Bt2020) => Primaries::BT2020,
                _ => Primaries::BT709,
            },
            transfer: match family {
                Family::Yuv => Transfer::BT709,
                _ => Transfer::SRGB,
            },
        }
    }

    /// The space that `tags` name, with what they leave out taken from this one.
    pub fn under(self, tags: &ColorTags) -> Self {
        let untagged_primaries = if tags.is_hdr() {
            Primaries::BT2020
        } else {
            self.primaries
        };
        Self {
            primaries: tags.primaries.unwrap_or(untagged_primaries),
            transfer: tags.transfer.unwrap_or(self.transfer),
        }
    }

    pub fn written_into(self, tags: ColorTags) -> ColorTags {
        tags.with_primaries(self.primaries)
            .with_transfer(self.transfer)
    }
}

impl TransferGamut {
    /// `None` if the same codes stand for the same light on both sides. The output has `depth` bits.
    pub(super) fn between(
        [source, output]: [Space; 2],
        tone_map: ToneMap,
        peak_nits: Option<u16>,
        depth: u32,
    ) -> Result<Option<Self>> {
        let gamut = between_primaries(source.primaries, output.primaries)?;
        if gamut == IDENTITY && source.transfer == output.transfer {
            return Ok(None);
        }
        let source = TransferCurve::of(source.transfer)?;
        let output = TransferCurve::of(output.transfer)?;
        let peak = f64::from(peak_nits.unwrap_or(USUAL_PEAK_NITS)) / WHITE_NITS;
        // Near white, linear codes change over twice as fast with the light as the others do.
        let is_coarse = depth <= 8 && output != TransferCurve::Linear;
        let tone = if is_coarse {
            Tone::new::<COARSE_TONE_TERMS>
        } else {
            Tone::new::<TONE_TERMS>
        };
        let conversion = Self {
            source,
            gamut: gamut.map(|row| row.map(|share| share as f32)),
            tone: tone(tone_map, peak.min(source.ceiling()), output.ceiling()),
            tone_map,
            output,
            is_coarse,
        };
        Ok((gamut != IDENTITY || source != output).then_some(conversion))
    }
}
