//! The kinds of output, and the pixel formats that each holds.

use std::path::Path;

use anyhow::Result;
use av::Container;
use cuda_filters::{Convert, Family, Op, PixelFormat, Range};

use super::{npy, still, target};
use crate::report::wrong_call;
use crate::y4m;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Y4m,
    Raw,
    Png,
    Jpeg,
    Npy,
    Video(Container),
}

/// The container that an output's extension names, if it is encoded.
pub fn container_of(path: &Path) -> Option<Container> {
    Container::from_extension(path.extension()?.to_str()?)
}

impl Kind {
    /// The kind that the extension names. A pipe or device with none gets `streamed`.
    pub fn of(path: &Path, streamed: Self) -> Result<Self> {
        if let Some(container) = container_of(path) {
            return Ok(Self::Video(container));
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str() {
            Some("y4m") => Self::Y4m,
            Some("raw" | "yuv") => Self::Raw,
            Some("png") => Self::Png,
            Some("jpg" | "jpeg") => Self::Jpeg,
            Some("npy") if target::is_stream(path) => {
                return Err(wrong_call(format_args!(
                    "cannot write {}: npy must be a regular file, as its header counts the frames",
                    path.display()
                )));
            }
            Some("npy") => Self::Npy,
            _ if target::is_stream(path) => streamed,
            _ => {
                return Err(wrong_call(format_args!(
                    "cannot write {}: the extensions are .mp4, .mov, .mkv, .webm, .ts, .y4m, .png, \
                     .jpg, .npy, .raw and .yuv. Encode anything else with FFmpeg:\n  cuframe ... -o - | ffmpeg -i - FILE",
                    path.display()
                )));
            }
        })
    }

    pub fn is_still(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg)
    }

    /// The tone map that HDR gets unasked, if the output's frames are of this `format`.
    /// Most viewers ignore a PNG's HDR tags, so only a deep PNG that is made from a PNG keeps them.
    pub fn tone_map(self, format: PixelFormat, is_from_png: bool) -> Option<Convert> {
        match self {
            Self::Jpeg => Some(Convert::hdr_to_srgb()),
            Self::Png if format.depth() == 8 || !is_from_png => Some(Convert::hdr_to_srgb()),
            Self::Npy if format.family() == Family::Rgb => Some(Convert::hdr_to_srgb()),
            Self::Y4m | Self::Video(_) if format.depth() == 8 => Some(Convert::hdr_to_sdr(format)),
            _ => None,
        }
    }

    /// Whether its readers take its samples to be square.
    pub fn needs_square_samples(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg | Self::Npy)
    }

    /// Whether it can never say that its frames are interlaced.
    pub fn needs_progressive(self) -> bool {
        matches!(
            self,
            Self::Png | Self::Jpeg | Self::Npy | Self::Video(Container::WebM)
        )
    }

    /// The operation to add after a chain that ends in `format`, so that this kind can hold the result.
    /// A format that the chain asked for is repacked for y4m, but never becomes something else.
    pub fn conversion(self, format: PixelFormat, was_asked_for: bool) -> Result<Option<Op>> {
        let held = match self {
            // An encoder chooses its own format.
            Self::Raw | Self::Video(_) => format,
            Self::Png | Self::Jpeg => {
                let held = format.nearest_of(still::formats(self));
                return Ok(Some(Op::Convert(Convert::to(held).with_range(Range::Full))));
            }
            Self::Y4m if was_asked_for && format.family() == Family::Rgb => {
                return Err(wrong_call(format_args!(
                    "y4m cannot hold {format}, only YUV and gray: write .raw, .png or .npy instead"
                )));
            }
            Self::Y4m => format.nearest_of(y4m::formats()),
            Self::Npy
                if npy::formats().any(|held| held == format)
                    && (was_asked_for || format.is_float()) =>
            {
                format
            }
            Self::Npy if was_asked_for => {
                let names = Vec::from_iter(npy::formats().map(PixelFormat::name)).join(", ");
                return Err(wrong_call(format_args!(
                    "npy cannot hold {format}, only {names}"
                )));
            }
            Self::Npy => PixelFormat::RGBPF32,
        };
        Ok((held != format).then(|| Op::format(held)))
    }
}
