//! The kinds of output, and the pixel formats that each holds.

use std::path::Path;

use av::Container;
use cuda_filters::{Convert, Family, Op, PixelFormat, Range};

use crate::error::{Error, Result};
use crate::formats::{npy, still, y4m};

/// A kind of file that is written.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// Planar YUV or gray frames under a one-line header.
    Y4m,
    /// Packed frames of any format, with no header.
    Raw,
    /// One picture.
    Png,
    /// One picture.
    Jpeg,
    /// NumPy's format: a tensor of all the frames.
    Npy,
    /// Encoded video.
    Video(Container),
}

impl Kind {
    /// The kind that a path's extension names, in any case.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?.to_str()?.to_ascii_lowercase();
        Some(match extension.as_str() {
            "y4m" => Self::Y4m,
            "raw" | "yuv" => Self::Raw,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "npy" => Self::Npy,
            other => Self::Video(Container::from_extension(other)?),
        })
    }

    /// Whether it is encoded video.
    pub fn is_video(self) -> bool {
        matches!(self, Self::Video(_))
    }

    /// Whether a file holds one picture.
    pub fn is_still(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg)
    }

    /// The tone map that HDR gets unasked, if the output's frames are of this `format`.
    /// Most viewers ignore a PNG's HDR tags, so only a deep PNG that is made from a PNG keeps them.
    pub(super) fn tone_map(self, format: PixelFormat, is_from_png: bool) -> Option<Convert> {
        match self {
            Self::Jpeg => Some(Convert::hdr_to_srgb()),
            Self::Png if format.depth() == 8 || !is_from_png => Some(Convert::hdr_to_srgb()),
            Self::Npy if format.family() == Family::Rgb => Some(Convert::hdr_to_srgb()),
            Self::Y4m | Self::Video(_) if format.depth() == 8 => Some(Convert::hdr_to_sdr(format)),
            _ => None,
        }
    }

    /// The same tone map, for frames that are yet to be drawn on. It keeps their format.
    pub(super) fn early_tone_map(self) -> Convert {
        match self {
            Self::Y4m | Self::Video(_) => Convert::hdr_to_bt709(),
            _ => Convert::hdr_to_srgb(),
        }
    }

    /// Whether its readers take its samples to be square.
    pub(super) fn needs_square_samples(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg | Self::Npy)
    }

    /// Whether it can never say that its frames are interlaced.
    pub(super) fn needs_progressive(self) -> bool {
        matches!(
            self,
            Self::Png | Self::Jpeg | Self::Npy | Self::Video(Container::WebM)
        )
    }

    /// Refuses a format that a chain names, if this kind would have to turn it into something else.
    /// Repacking YUV for y4m does not count as that.
    pub(super) fn check_named_format(self, format: PixelFormat) -> Result<()> {
        let (kind, held) = match self {
            Self::Y4m if format.family() == Family::Rgb => (
                "y4m",
                "YUV and gray: write .raw, .png or .npy instead".to_owned(),
            ),
            Self::Npy if !npy::holds(format) => (
                "npy",
                Vec::from_iter(npy::formats().map(PixelFormat::name)).join(", "),
            ),
            _ => return Ok(()),
        };
        Err(Error::FormatNotHeld { kind, format, held })
    }

    /// The operation to add after a chain that ends in `format`, so that this kind can hold the result.
    pub(super) fn conversion(self, format: PixelFormat, is_named: bool) -> Option<Op> {
        let to_picture = |held| Some(Op::Convert(Convert::to(held).with_range(Range::Full)));
        let held = match self {
            // An encoder chooses its own format.
            Self::Raw | Self::Video(_) => format,
            Self::Png => return to_picture(format.nearest_of(still::png_formats())),
            Self::Jpeg => return to_picture(format.nearest_of(still::JPEG_FORMATS)),
            Self::Y4m => format.nearest_of(y4m::formats()),
            Self::Npy if npy::holds(format) && (is_named || format.is_float()) => format,
            Self::Npy => PixelFormat::RGBPF32,
        };
        (held != format).then(|| Op::format(held))
    }
}
