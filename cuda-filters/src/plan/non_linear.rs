//! The non-linear stage of a colour program: transfer and gamut conversion, and alpha.

use super::{MAX_CHANNELS, TransferGamut};
use crate::{AlphaMode, Color, FrameDesc};

/// Alpha's place among red, green, blue and alpha.
pub(crate) const ALPHA: usize = 3;

/// What turns a pixel's resampled input channels into red, green, blue and alpha, which the rest
/// of the colour program then takes as its inputs:
///
/// ```text
/// rgba = mix * input + offset, from 0 to 1
/// rgb /= alpha, if it divides
/// rgb = rgb in the output's transfer and gamut, if they differ
/// rgb *= alpha, if it multiplies
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct NonLinear {
    pub mix: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    pub offset: [f32; MAX_CHANNELS],
    pub steps: Steps,
}

/// What a pass does with the transfer, the gamut and alpha.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    /// Whether each colour's code is multiplied by its pixel's alpha code before it is resampled.
    pub premultiplies: bool,
    pub divides: bool,
    pub transfer_gamut: Option<TransferGamut>,
    pub multiplies: bool,
    /// What shows through. Adding it is affine, so it is part of the colour program's mix.
    pub background: Option<Color>,
}

impl Steps {
    /// `None` if the pass is affine. `blends` says whether it makes samples from several pixels.
    pub(super) fn new(
        source: &FrameDesc,
        output: &FrameDesc,
        transfer_gamut: Option<TransferGamut>,
        background: Option<Color>,
        blends: bool,
    ) -> Option<Self> {
        let format = source.format();
        let background = background.filter(|_| format.has_alpha());
        let mode = source.tags().alpha.filter(|_| format.has_alpha());
        let is_premultiplied = mode == Some(AlphaMode::Premultiplied);
        // Flattening takes untagged alpha as straight.
        let is_straight = background.is_some() && !is_premultiplied
            || mode == Some(AlphaMode::Straight) && output.format().has_alpha();
        let premultiplies = is_straight && blends && format.subsampling() == [1, 1];
        let arrives_multiplied = premultiplies || is_premultiplied;
        let leaves_multiplied = is_premultiplied || background.is_some();
        (premultiplies || transfer_gamut.is_some() || background.is_some()).then_some(Self {
            premultiplies,
            divides: arrives_multiplied && (transfer_gamut.is_some() || !leaves_multiplied),
            transfer_gamut,
            multiplies: leaves_multiplied && (transfer_gamut.is_some() || !arrives_multiplied),
            background,
        })
    }

    /// Whether alpha changes the colours.
    pub(super) fn colors_need_alpha(&self) -> bool {
        self.divides || self.multiplies || self.background.is_some()
    }
}
