//! Tags that say what a frame's numbers mean.

use std::fmt;
use std::ops::RangeInclusive;

use crate::{CodePoints, Family, Size};

/// The numbers that leave primaries or a transfer function untagged. H.273 reserves 0 and 3, and some
/// encoders write those for "unspecified".
const UNTAGGED: [u8; 3] = [0, CodePoints::UNSPECIFIED, 3];

/// A peak must be above white, and PQ stores no more than 10,000 nits. Files have other values,
/// such as 0 and 65535.
const PLAUSIBLE_NITS: RangeInclusive<f64> = 204.0..=10_000.0;

/// Which sample values are black and white.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Range {
    /// 16 to 235 at 8 bits, with chroma from 16 to 240. Also called TV or MPEG range.
    Limited,
    /// Zero to the largest value. Also called PC or JPEG range.
    Full,
}

/// How luma and chroma are made from red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Matrix {
    /// ITU-R BT.601, which SMPTE 170M and BT.470 BG share.
    Bt601,
    /// ITU-R BT.709.
    Bt709,
    /// ITU-R BT.2020, with non-constant luminance.
    Bt2020,
    /// The FCC's 1953 matrix.
    Fcc,
    /// SMPTE 240M.
    Smpte240m,
}

impl Matrix {
    /// The matrix with this number in ITU-T H.273, which FFmpeg's `AVColorSpace` shares. `None` if
    /// the number is of no matrix here, or stands for RGB or for "unspecified".
    pub fn from_h273(number: u8) -> Option<Self> {
        match number {
            1 => Some(Self::Bt709),
            4 => Some(Self::Fcc),
            5 | 6 => Some(Self::Bt601),
            7 => Some(Self::Smpte240m),
            9 => Some(Self::Bt2020),
            _ => None,
        }
    }

    /// Its number in ITU-T H.273. BT.601 has two, and takes the one that goes with the `primaries`.
    pub fn h273(self, primaries: Option<Primaries>) -> u8 {
        match self {
            Self::Bt709 => 1,
            Self::Fcc => 4,
            Self::Bt601 if primaries == Some(Primaries::BT470BG) => 5,
            Self::Bt601 => 6,
            Self::Smpte240m => 7,
            Self::Bt2020 => 9,
        }
    }

    /// What players assume for untagged video of this size. Gray has BT.601's weights at every
    /// size, as in Pillow, OpenCV and torchvision.
    pub(crate) fn usual(family: Family, size: Size) -> Self {
        if family != Family::Gray && (size.width >= 1280 || size.height > 576) {
            Self::Bt709
        } else {
            Self::Bt601
        }
    }

    /// Red's and blue's shares of luma (ITU-T H.273, table 4).
    pub(crate) fn kr_kb(self) -> (f64, f64) {
        match self {
            Self::Bt601 => (0.299, 0.114),
            Self::Bt709 => (0.2126, 0.0722),
            Self::Bt2020 => (0.2627, 0.0593),
            Self::Fcc => (0.30, 0.11),
            Self::Smpte240m => (0.212, 0.087),
        }
    }
}

/// Where a chroma sample lies among the luma samples that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChromaSiting {
    /// On the first column, between the rows: MPEG-2, H.264 and most video.
    Left,
    /// In the middle: JPEG and MPEG-1.
    Center,
    /// On the first sample: BT.2020 and PAL DV.
    TopLeft,
    /// On the first row, between the columns.
    Top,
    /// On the first column and the last row.
    BottomLeft,
    /// On the last row, between the columns.
    Bottom,
}

impl ChromaSiting {
    /// The siting with this `Chroma420SampleLocType` in ITU-T H.273, which runs from 0 to 5.
    pub fn from_h273(number: u8) -> Option<Self> {
        let all = [
            Self::Left,
            Self::Center,
            Self::TopLeft,
            Self::Top,
            Self::BottomLeft,
            Self::Bottom,
        ];
        all.into_iter().find(|siting| siting.h273() == number)
    }

    /// Its `Chroma420SampleLocType` in ITU-T H.273. The variants are declared in that order.
    pub fn h273(self) -> u8 {
        self as u8
    }

    /// For x and y: -1 on the first luma sample, 0 in the middle, 1 on the last.
    pub(crate) fn sites(self) -> [i32; 2] {
        match self {
            Self::Left => [-1, 0],
            Self::Center => [0, 0],
            Self::TopLeft => [-1, -1],
            Self::Top => [0, -1],
            Self::BottomLeft => [-1, 1],
            Self::Bottom => [0, 1],
        }
    }
}

/// Colour primaries, by their ITU-T H.273 number, which FFmpeg's `AVColorPrimaries` shares.
/// Any are carried to the output, and those named here can be [converted](crate::Convert).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Primaries(pub u8);

impl Primaries {
    /// ITU-R BT.709 and sRGB.
    pub const BT709: Self = Self(1);
    /// 625-line standard definition.
    pub const BT470BG: Self = Self(5);
    /// 525-line standard definition.
    pub const SMPTE170M: Self = Self(6);
    /// ITU-R BT.2020 and BT.2100.
    pub const BT2020: Self = Self(9);
    /// Display P3: SMPTE EG 432-1, whose white is D65.
    pub const DISPLAY_P3: Self = Self(12);

    /// The primaries with this number in ITU-T H.273. `None` if it stands for "unspecified".
    pub fn from_h273(number: u8) -> Option<Self> {
        (!UNTAGGED.contains(&number)).then_some(Self(number))
    }

    /// Whether a reader that assumes BT.709 would show them plainly wrong. The primaries of standard
    /// definition are so close to BT.709's that players and other converters take them as the same.
    pub fn is_wide(self) -> bool {
        // 7 is SMPTE 240M, and 22 is EBU Tech 3213.
        !matches!(
            self,
            Self::BT709 | Self::BT470BG | Self::SMPTE170M | Self(7 | 22)
        )
    }
}

impl fmt::Display for Primaries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BT709 => f.write_str("BT.709"),
            Self::BT470BG => f.write_str("BT.470 BG"),
            Self::SMPTE170M => f.write_str("SMPTE 170M"),
            Self::BT2020 => f.write_str("BT.2020"),
            Self::DISPLAY_P3 => f.write_str("Display P3"),
            Self(number) => write!(f, "number {number}"),
        }
    }
}

/// A transfer function, by its ITU-T H.273 number, which FFmpeg's
/// `AVColorTransferCharacteristic` shares. Any is carried to the output. Those named here, and
/// the others of SDR television, can be [converted](crate::Convert).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer(pub u8);

impl Transfer {
    /// ITU-R BT.709.
    pub const BT709: Self = Self(1);
    /// Linear light.
    pub const LINEAR: Self = Self(8);
    /// IEC 61966-2-1.
    pub const SRGB: Self = Self(13);
    /// SMPTE ST 2084, the perceptual quantiser.
    pub const PQ: Self = Self(16);
    /// ARIB STD-B67, hybrid log-gamma.
    pub const HLG: Self = Self(18);

    /// The transfer with this number in ITU-T H.273. `None` if it stands for "unspecified".
    pub fn from_h273(number: u8) -> Option<Self> {
        (!UNTAGGED.contains(&number)).then_some(Self(number))
    }

    /// Whether it is PQ or HLG, which hold light that is brighter than white.
    pub fn is_hdr(self) -> bool {
        matches!(self, Self::PQ | Self::HLG)
    }

    /// Whether a reader that assumes sRGB or BT.709 would show it plainly wrong, as it would PQ, HLG,
    /// linear light and logarithmic curves. The gamma curves of SDR television are taken as the same.
    pub fn is_unusual(self) -> bool {
        // 4 to 7 are standard definition's, 11 and 12 extend BT.709's, and 14 and 15 are BT.2020's.
        !matches!(
            self,
            Self::BT709 | Self::SRGB | Self(4..=7 | 11 | 12 | 14 | 15)
        )
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BT709 => f.write_str("BT.709"),
            Self::LINEAR => f.write_str("linear"),
            Self::SRGB => f.write_str("sRGB"),
            Self::PQ => f.write_str("PQ"),
            Self::HLG => f.write_str("HLG"),
            Self(number) => write!(f, "number {number}"),
        }
    }
}

/// How highlights that are brighter than the output can hold are brought down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToneMap {
    /// The curve of ITU-R BT.2390. It leaves shadows and dim midtones as they are.
    #[default]
    Bt2390,
    /// Hable's filmic curve. It keeps the most of the highlights, and darkens all the rest.
    Hable,
    /// Reinhard's curve.
    Reinhard,
    /// A straight line up to 0.3 of white, and a hyperbola from there.
    Mobius,
    /// No curve. What is too bright is dimmed until it just fits, and keeps its hue.
    Clip,
}

/// What a frame's alpha says about its colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AlphaMode {
    /// It is their opacity, as in PNG. When they are resampled, each counts by that opacity.
    Straight,
    /// It is their opacity, and they have already been multiplied by it.
    Premultiplied,
}

/// A frame's colour tags. `None` is untagged: a plan then assumes the usual value, and
/// [says so](crate::Plan::assumptions).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ColorTags {
    /// Untagged YUV is limited; RGB and gray are full.
    pub range: Option<Range>,
    /// Untagged YUV is BT.709 if the stored frame is 1280 wide or more, or over 576 high, and
    /// else BT.601. Its crop rectangle does not count.
    pub matrix: Option<Matrix>,
    /// Untagged chroma is [`ChromaSiting::Left`].
    pub siting: Option<ChromaSiting>,
    /// Where they are converted, untagged primaries are BT.2020's if the transfer is PQ or HLG or
    /// the matrix is BT.2020's, and else BT.709's.
    pub primaries: Option<Primaries>,
    /// Where it is converted, an untagged transfer is BT.709 for YUV, and sRGB for RGB and gray.
    pub transfer: Option<Transfer>,
    /// The peak luminance of PQ or HLG video, which a tone map takes to the output's white.
    /// Untagged, it is 1000 nits.
    pub peak_nits: Option<u16>,
    /// Tagged alpha is flattened into a format that has none. Untagged alpha is a channel like any
    /// other, and is dropped.
    pub alpha: Option<AlphaMode>,
}

impl ColorTags {
    /// These tags with the range set.
    #[must_use]
    pub fn with_range(self, range: Range) -> Self {
        Self {
            range: Some(range),
            ..self
        }
    }

    /// These tags with the matrix set.
    #[must_use]
    pub fn with_matrix(self, matrix: Matrix) -> Self {
        Self {
            matrix: Some(matrix),
            ..self
        }
    }

    /// These tags with the chroma siting set.
    #[must_use]
    pub fn with_siting(self, siting: ChromaSiting) -> Self {
        Self {
            siting: Some(siting),
            ..self
        }
    }

    /// These tags with the primaries set.
    #[must_use]
    pub fn with_primaries(self, primaries: Primaries) -> Self {
        Self {
            primaries: Some(primaries),
            ..self
        }
    }

    /// These tags with the transfer function set.
    #[must_use]
    pub fn with_transfer(self, transfer: Transfer) -> Self {
        Self {
            transfer: Some(transfer),
            ..self
        }
    }

    /// These tags with the peak set.
    #[must_use]
    pub fn with_peak_nits(self, peak_nits: u16) -> Self {
        Self {
            peak_nits: Some(peak_nits),
            ..self
        }
    }

    /// These tags with the peak that HDR metadata gives: the brightest pixel (MaxCLL), or else the
    /// mastering display's white. A value that is not plausible, such as 0, is passed over.
    #[must_use]
    pub fn with_hdr_metadata(self, brightest_nits: f64, white_nits: f64) -> Self {
        let mut peaks = [brightest_nits, white_nits].into_iter();
        let peak = peaks.find(|nits| PLAUSIBLE_NITS.contains(nits));
        peak.map_or(self, |nits| self.with_peak_nits(nits.round() as u16))
    }

    /// These tags with the meaning of alpha set.
    #[must_use]
    pub fn with_alpha(self, alpha: AlphaMode) -> Self {
        Self {
            alpha: Some(alpha),
            ..self
        }
    }

    /// Whether the transfer is PQ or HLG.
    pub fn is_hdr(&self) -> bool {
        self.transfer.is_some_and(Transfer::is_hdr)
    }

    /// Whether the primaries or the transfer are set.
    #[inline]
    pub(crate) fn names_color_space(&self) -> bool {
        self.primaries.is_some() || self.transfer.is_some()
    }

    /// These tags, with the missing ones taken from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            range: self.range.or(other.range),
            matrix: self.matrix.or(other.matrix),
            siting: self.siting.or(other.siting),
            primaries: self.primaries.or(other.primaries),
            transfer: self.transfer.or(other.transfer),
            peak_nits: self.peak_nits.or(other.peak_nits),
            alpha: self.alpha.or(other.alpha),
        }
    }

    /// The tags of a frame that had `kept`, and is converted to these. Its peak holds only as long
    /// as its transfer does, and its alpha means nothing once it is flattened.
    pub(crate) fn converted_from(self, kept: Self, is_flattened: bool) -> Self {
        let tags = self.or(kept);
        Self {
            peak_nits: kept.peak_nits.filter(|_| tags.transfer == kept.transfer),
            alpha: kept.alpha.filter(|_| !is_flattened),
            ..tags
        }
    }

    /// The tags that still hold after a change between YUV, RGB and gray.
    pub(crate) fn across_families(self) -> Self {
        Self {
            range: None,
            matrix: None,
            ..self
        }
    }
}

/// A colour as full-range red, green, blue and alpha. It is converted to the frame's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Color(pub [u8; 4]);

impl Color {
    /// Opaque black.
    pub const BLACK: Self = Self::rgb(0, 0, 0);

    /// Opaque white.
    pub const WHITE: Self = Self::rgb(255, 255, 255);

    /// An opaque colour.
    pub const fn rgb(red: u8, green: u8, blue: u8) -> Self {
        Self([red, green, blue, u8::MAX])
    }

    /// The opaque colour that this one shows over `background`.
    pub(crate) fn over(self, background: Self) -> Self {
        let opacity = f64::from(self.0[3]) / 255.0;
        let [red, green, blue] = [0, 1, 2].map(|c| {
            let own = f64::from(self.0[c]);
            let behind = f64::from(background.0[c]);
            (behind + opacity * (own - behind)).round() as u8
        });
        Self::rgb(red, green, blue)
    }
}
