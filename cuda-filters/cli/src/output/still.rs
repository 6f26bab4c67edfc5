//! Writes PNG and JPEG.

use anyhow::{Context, Result};
use cuda_filters::{FrameDesc, PixelFormat, Size};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ColorType, ImageEncoder};

use super::Kind;

/// JPEG holds the first two.
const TYPES: &[(PixelFormat, ColorType)] = &[
    (PixelFormat::GRAY, ColorType::L8),
    (PixelFormat::RGB24, ColorType::Rgb8),
    (PixelFormat::RGBA, ColorType::Rgba8),
    (PixelFormat::GRAY16LE, ColorType::L16),
    (PixelFormat::RGB48LE, ColorType::Rgb16),
    (PixelFormat::RGBA64LE, ColorType::Rgba16),
];

pub fn formats(kind: Kind) -> impl Iterator<Item = PixelFormat> {
    let count = if kind == Kind::Jpeg { 2 } else { TYPES.len() };
    TYPES[..count].iter().map(|row| row.0)
}

/// How frames become PNG or JPEG files.
pub struct Pictures {
    pub kind: Kind,
    pub desc: FrameDesc,
    pub icc_profile: Option<Vec<u8>>,
    pub jpeg_quality: u8,
}

impl Pictures {
    /// The whole file.
    pub fn encode(&self, frame: &[u8]) -> Result<Vec<u8>> {
        let (mut file, profile) = (Vec::new(), self.icc_profile.as_deref());
        if self.kind == Kind::Jpeg {
            write(
                JpegEncoder::new_with_quality(&mut file, self.jpeg_quality),
                &self.desc,
                frame,
                profile,
            )?;
        } else {
            write(PngEncoder::new(&mut file), &self.desc, frame, profile)?;
        }
        Ok(file)
    }
}

fn write(
    mut encoder: impl ImageEncoder,
    desc: &FrameDesc,
    frame: &[u8],
    icc_profile: Option<&[u8]>,
) -> Result<()> {
    let (format, Size { width, height }) = (desc.format(), desc.size());
    let row = TYPES.iter().find(|row| row.0 == format);
    let &(_, color) = row.with_context(|| format!("a picture cannot hold {format}"))?;
    // Bytes 16 to 19 of a profile name the colour space that it is for (ICC.1, 7.2.6).
    let space = if color.has_color() { b"RGB " } else { b"GRAY" };
    if let Some(profile) = icc_profile.filter(|profile| profile.get(16..20) == Some(space)) {
        encoder.set_icc_profile(profile.to_vec())?;
    }
    Ok(encoder.write_image(frame, width, height, color.into())?)
}
