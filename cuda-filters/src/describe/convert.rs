//! A conversion: a change of how a picture's colours are stored.

use crate::{
    ChromaSiting, Color, ColorTags, Family, FrameDesc, Matrix, PixelFormat, Primaries, Range,
    ToneMap, Transfer,
};

/// How exact values become integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dither {
    /// Each goes to the nearest sample value.
    #[default]
    None,
    /// An 8x8 Bayer pattern picks the sample value below or above, so that gradients do not band.
    /// Samples of more than 12 bits go to the nearest sample value.
    Ordered,
}

/// The colours that HDR is tone mapped to when nobody has named any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SdrSpace {
    /// The primaries and transfer of sRGB: for pictures, and for a model's input.
    Srgb,
    /// The primaries, transfer and matrix of HD television: for video.
    Bt709,
}

/// A conversion. What is `None` stays as it is, except that a change between YUV, RGB and gray
/// takes the usual range and matrix, and that tagged alpha is flattened if the format has none.
///
/// ```
/// use cuda_filters::{ColorTags, Convert, FrameDesc, Op, PixelFormat, Plan, Transfer};
///
/// let tags = ColorTags::default().with_transfer(Transfer::HLG);
/// let source = FrameDesc::new(PixelFormat::P010LE, 3840, 2160)?.with_tags(tags);
/// let to_sdr = Convert::to(PixelFormat::NV12).with_bt709();
/// let plan = Plan::new(&source, &[Op::scale(1920, 1080), Op::Convert(to_sdr)])?;
/// assert_eq!(plan.output().tags().transfer, Some(Transfer::BT709));
/// assert_eq!(plan.pass_count(), 1);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Convert {
    /// The output's pixel format.
    pub format: Option<PixelFormat>,
    /// The output's range.
    pub range: Option<Range>,
    /// The output's matrix.
    pub matrix: Option<Matrix>,
    /// Where the output's chroma lies.
    pub siting: Option<ChromaSiting>,
    /// How the output is rounded.
    pub dither: Dither,
    /// The output's primaries. Colours outside them are clipped.
    pub primaries: Option<Primaries>,
    /// The output's transfer function. If it cannot hold the source's peak, the picture is tone mapped.
    pub transfer: Option<Transfer>,
    /// The curve for that.
    pub tone_map: ToneMap,
    /// The source's peak for that, in place of [its tag](ColorTags::peak_nits).
    pub peak_nits: Option<u16>,
    /// A colour to flatten the picture onto, so that it comes out opaque. The colour's own alpha
    /// is not used. The picture's is taken as straight, unless it is tagged otherwise.
    ///
    /// With `None`, a picture whose alpha is tagged is still flattened if the output's format has no
    /// alpha: onto white for RGB and gray, and onto black for YUV.
    pub background: Option<Color>,
    /// What a PQ or HLG picture is tone mapped to. Any other picture keeps its colours. Primaries,
    /// a transfer or a matrix that are named above take precedence, and apply to every picture.
    pub hdr_to: Option<SdrSpace>,
}

impl Convert {
    /// A conversion to `format`.
    pub fn to(format: PixelFormat) -> Self {
        Self {
            format: Some(format),
            ..Self::default()
        }
    }

    /// A conversion that tone maps PQ and HLG to sRGB, and leaves SDR as it is coded.
    ///
    /// ```
    /// use cuda_filters::{ColorTags, Convert, FrameDesc, Op, PixelFormat, Plan, Transfer};
    ///
    /// let ops = [Op::Convert(Convert::hdr_to_srgb()), Op::format(PixelFormat::RGB24)];
    /// for (given, made) in [(Transfer::PQ, Transfer::SRGB), (Transfer::BT709, Transfer::BT709)] {
    ///     let tags = ColorTags::default().with_transfer(given);
    ///     let source = FrameDesc::new(PixelFormat::P010LE, 1920, 1080)?.with_tags(tags);
    ///     assert_eq!(Plan::new(&source, &ops)?.output().tags().transfer, Some(made));
    /// }
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn hdr_to_srgb() -> Self {
        Self {
            hdr_to: Some(SdrSpace::Srgb),
            ..Self::default()
        }
    }

    /// A conversion that tone maps PQ and HLG to BT.709, and leaves SDR as it is coded.
    pub fn hdr_to_bt709() -> Self {
        Self {
            hdr_to: Some(SdrSpace::Bt709),
            ..Self::default()
        }
    }

    /// A conversion to `format` that also tone maps PQ and HLG: [to BT.709](Self::hdr_to_bt709)
    /// for YUV, and [to sRGB](Self::hdr_to_srgb) for RGB and gray.
    pub fn hdr_to_sdr(format: PixelFormat) -> Self {
        let tone_map = match format.family() {
            Family::Yuv => Self::hdr_to_bt709(),
            _ => Self::hdr_to_srgb(),
        };
        Self {
            format: Some(format),
            ..tone_map
        }
    }

    /// This conversion, also to `range`.
    #[must_use]
    pub fn with_range(self, range: Range) -> Self {
        Self {
            range: Some(range),
            ..self
        }
    }

    /// This conversion, also to `matrix`.
    #[must_use]
    pub fn with_matrix(self, matrix: Matrix) -> Self {
        Self {
            matrix: Some(matrix),
            ..self
        }
    }

    /// This conversion, also moving chroma to `siting`.
    #[must_use]
    pub fn with_siting(self, siting: ChromaSiting) -> Self {
        Self {
            siting: Some(siting),
            ..self
        }
    }

    /// This conversion, rounded with `dither`.
    #[must_use]
    pub fn with_dither(self, dither: Dither) -> Self {
        Self { dither, ..self }
    }

    /// This conversion, also to `primaries`.
    #[must_use]
    pub fn with_primaries(self, primaries: Primaries) -> Self {
        Self {
            primaries: Some(primaries),
            ..self
        }
    }

    /// This conversion, also to `transfer`.
    #[must_use]
    pub fn with_transfer(self, transfer: Transfer) -> Self {
        Self {
            transfer: Some(transfer),
            ..self
        }
    }

    /// This conversion, also to the primaries, transfer and matrix of HD television: for SDR video.
    #[must_use]
    pub fn with_bt709(self) -> Self {
        self.with_primaries(Primaries::BT709)
            .with_transfer(Transfer::BT709)
            .with_matrix(Matrix::Bt709)
    }

    /// This conversion, also to the primaries and transfer of sRGB: for pictures, and for a
    /// model's input.
    #[must_use]
    pub fn with_srgb(self) -> Self {
        self.with_primaries(Primaries::BT709)
            .with_transfer(Transfer::SRGB)
    }

    /// This conversion, with another curve where it tone maps.
    #[must_use]
    pub fn with_tone_map(self, tone_map: ToneMap) -> Self {
        Self { tone_map, ..self }
    }

    /// This conversion, with the source's peak taken as `peak_nits`, whatever its tags say.
    #[must_use]
    pub fn with_peak_nits(self, peak_nits: u16) -> Self {
        Self {
            peak_nits: Some(peak_nits),
            ..self
        }
    }

    /// This conversion, also flattening the picture onto `background`.
    #[must_use]
    pub fn with_background(self, background: Color) -> Self {
        Self {
            background: Some(background),
            ..self
        }
    }

    /// The tags that this conversion gives a picture that is tagged `source`.
    #[inline]
    pub(crate) fn tags_for(&self, source: &ColorTags) -> ColorTags {
        let named = self.tags();
        let sdr = match self.hdr_to {
            Some(_) if !source.is_hdr() || named.is_hdr() => return named,
            Some(SdrSpace::Srgb) => Self::default().with_srgb(),
            Some(SdrSpace::Bt709) => Self::default().with_bt709(),
            None => return named,
        };
        named.or(sdr.tags())
    }

    /// The colour that this conversion flattens `source` onto, if it does.
    pub(crate) fn background_for(&self, source: &FrameDesc) -> Option<Color> {
        let (from, to) = (source.format(), self.format.unwrap_or(source.format()));
        let loses_opacity = source.tags().alpha.is_some() && from.has_alpha() && !to.has_alpha();
        let usual = match to.family() {
            Family::Yuv => Color::BLACK,
            _ => Color::WHITE,
        };
        self.background.or(loses_opacity.then_some(usual))
    }

    /// The tags that it names for every picture.
    #[inline]
    pub(crate) fn tags(&self) -> ColorTags {
        ColorTags {
            range: self.range,
            matrix: self.matrix,
            siting: self.siting,
            primaries: self.primaries,
            transfer: self.transfer,
            ..ColorTags::default()
        }
    }
}
