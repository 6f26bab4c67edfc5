//! Writes PNG and JPEG.

use anyhow::{Context, Result};
use cuda_filters::{FrameDesc, PixelFormat, Size};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ColorType, ImageEncoder};

use super::Kind;

const JPEG_QUALITY: u8 = 90;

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

/// The whole file.
pub fn encode(
    kind: Kind,
    desc: &FrameDesc,
    frame: &[u8],
    icc_profile: Option<&[u8]>,
) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    if kind == Kind::Jpeg {
        write(
            JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY),
            desc,
            frame,
            icc_profile,
        )?;
    } else {
        write(PngEncoder::new(&mut file), desc, frame, icc_profile)?;
    }
    Ok(file)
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
