//! `format`.

use super::ChainError;
use super::names::{MATRICES, RANGES};
use super::options::{Options, Signature};
use crate::{Convert, FrameDesc, Op, PixelFormat};

pub(super) const OPTIONS: Signature = &[&["pix_fmts"], &["color_spaces"], &["color_ranges"]];

/// FFmpeg's formats that say where frames are, and not how their samples lie.
const HARDWARE: &[&str] = &[
    "cuda",
    "vaapi",
    "qsv",
    "vulkan",
    "opencl",
    "vdpau",
    "drm_prime",
    "d3d11",
    "d3d12",
    "d3d11va_vld",
    "dxva2_vld",
    "videotoolbox_vld",
    "mediacodec",
    "amf",
];

#[derive(Clone, Debug)]
pub(super) struct Format {
    /// The formats that will do. With none, any will.
    allowed: Vec<Convert>,
    tags: Convert,
}

impl Format {
    pub fn parse(options: &Options) -> Result<Self, ChainError> {
        let tags = Convert {
            matrix: options.choice("color_spaces", MATRICES)?,
            range: options.choice("color_ranges", RANGES)?,
            ..Convert::default()
        };
        if tags == Convert::default() {
            options.required("pix_fmts")?;
        }
        let allowed = options.parsed("pix_fmts", |list| {
            let names = list.split('|').map(str::trim);
            names
                .filter(|name| !HARDWARE.contains(name))
                .map(named)
                .collect()
        })?;
        Ok(Self {
            allowed: allowed.unwrap_or_default(),
            tags,
        })
    }

    /// A conversion to the first format allowed, unless the picture has one of them.
    pub fn op(&self, input: &FrameDesc) -> Op {
        let mut allowed = self.allowed.iter();
        let present = allowed.find(|convert| convert.format == Some(input.format()));
        let chosen = present.or(self.allowed.first()).unwrap_or(&self.tags);
        Op::Convert(Convert {
            format: chosen.format,
            range: self.tags.range.or(chosen.range),
            ..self.tags
        })
    }
}

/// The conversion that another filter's option `format` asks for, if any.
pub(super) fn option(options: &Options) -> Result<Convert, ChainError> {
    let convert = options.parsed("format", |name| match name {
        "same" | "none" => Ok(Convert::default()),
        _ => named(name),
    })?;
    Ok(convert.unwrap_or_default())
}

/// The conversion to the format of this name.
fn named(name: &str) -> Result<Convert, String> {
    let (format, range) = PixelFormat::parse_with_range(name).map_err(|error| error.to_string())?;
    Ok(Convert {
        range,
        ..Convert::to(format)
    })
}
