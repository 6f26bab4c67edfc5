//! Writes PNG and JPEG.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use cuda_filters::{Family, FrameDesc, PixelFormat, Ratio, Size};
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::{ExtendedColorType, ImageEncoder};
use png::{BitDepth, ColorType, PixelDimensions, Unit};

use super::{Kind, losses};
use crate::metadata::{METRES_IN_AN_INCH, Metadata, UNSPECIFIED};
use crate::route::Route;

/// JPEG holds the first two.
const TYPES: &[(PixelFormat, ColorType, BitDepth)] = &[
    (PixelFormat::GRAY, ColorType::Grayscale, BitDepth::Eight),
    (PixelFormat::RGB24, ColorType::Rgb, BitDepth::Eight),
    (PixelFormat::RGBA, ColorType::Rgba, BitDepth::Eight),
    (
        PixelFormat::GRAY16LE,
        ColorType::Grayscale,
        BitDepth::Sixteen,
    ),
    (PixelFormat::RGB48LE, ColorType::Rgb, BitDepth::Sixteen),
    (PixelFormat::RGBA64LE, ColorType::Rgba, BitDepth::Sixteen),
];

/// The size of a write, and of a PNG's chunks of pixels.
const BUFFER_BYTES: usize = 64 << 10;

pub fn formats(kind: Kind) -> impl Iterator<Item = PixelFormat> {
    let count = if kind == Kind::Jpeg { 2 } else { TYPES.len() };
    TYPES[..count].iter().map(|row| row.0)
}

/// Samples across and down.
enum Density {
    PerUnit([u32; 2]),
    /// Only their proportion is known.
    Ratio([u32; 2]),
}

/// How frames become PNG or JPEG files.
pub struct Pictures {
    pub kind: Kind,
    pub desc: FrameDesc,
    pub metadata: Metadata,
    pub jpeg_quality: u8,
}

impl Pictures {
    pub fn new(route: &Route, jpeg_quality: u8) -> Self {
        Self {
            kind: route.kind,
            desc: losses::picture_desc(&route.plan),
            metadata: losses::kept_metadata(route),
            jpeg_quality,
        }
    }

    /// Writes a whole picture as it is encoded, so that a large one takes no more memory.
    pub fn write(&self, frame: &[u8], file: &File) -> Result<()> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        if self.kind == Kind::Jpeg {
            self.write_jpeg(frame, &mut file)?;
        } else {
            self.write_png(frame, &mut file)?;
        }
        Ok(file.flush()?)
    }

    fn write_jpeg(&self, frame: &[u8], file: impl Write) -> Result<()> {
        let mut encoder = JpegEncoder::new_with_quality(file, self.jpeg_quality);
        if let Some(profile) = &self.metadata.icc_profile {
            encoder.set_icc_profile(profile.clone())?;
        }
        if let Some(density) = self.density(METRES_IN_AN_INCH, u16::MAX.into()) {
            let (terms, unit) = match density {
                Density::PerUnit(terms) => (terms, PixelDensityUnit::Inches),
                Density::Ratio(terms) => (terms, PixelDensityUnit::PixelAspectRatio),
            };
            let density = terms.map(|term| term as u16).into();
            encoder.set_pixel_density(PixelDensity { density, unit });
        }
        let color = match self.desc.format().family() {
            Family::Gray => ExtendedColorType::L8,
            _ => ExtendedColorType::Rgb8,
        };
        let Size { width, height } = self.desc.size();
        Ok(encoder.write_image(frame, width, height, color)?)
    }

    fn write_png(&self, frame: &[u8], file: impl Write) -> Result<()> {
        let (format, Size { width, height }) = (self.desc.format(), self.desc.size());
        let row = TYPES.iter().find(|row| row.0 == format);
        let &(_, color, depth) = row.with_context(|| format!("a picture cannot hold {format}"))?;
        let mut info = png::Info::with_size(width, height);
        (info.color_type, info.bit_depth) = (color, depth);
        info.icc_profile = self.metadata.icc_profile.as_deref().map(Into::into);
        let density = self.density(1.0, i32::MAX as u32);
        info.pixel_dims = density.map(|density| {
            let ([xppu, yppu], unit) = match density {
                Density::PerUnit(terms) => (terms, Unit::Meter),
                Density::Ratio(terms) => (terms, Unit::Unspecified),
            };
            PixelDimensions { xppu, yppu, unit }
        });
        let mut encoder = png::Encoder::with_info(file, info)?;
        encoder.set_compression(png::Compression::Balanced);

        let mut writer = encoder.write_header()?;
        let tags = self.desc.tags();
        if tags.primaries.is_some() || tags.transfer.is_some() {
            let primaries = tags.primaries.map_or(UNSPECIFIED, |number| number.0);
            let transfer = tags.transfer.map_or(UNSPECIFIED, |number| number.0);
            // The last two bytes say RGB, and full range.
            writer.write_chunk(png::chunk::cICP, &[primaries, transfer, 0, 1])?;
        }
        for (name, body) in &self.metadata.color_chunks {
            writer.write_chunk(*name, body)?;
        }

        let mut rows = writer.stream_writer_with_size(BUFFER_BYTES)?;
        let mut row = vec![0; frame.len() / height as usize];
        for given in frame.chunks(row.len()) {
            row.copy_from_slice(given);
            if depth == BitDepth::Sixteen {
                row.chunks_exact_mut(2).for_each(<[u8]>::reverse);
            }
            rows.write_all(&row)?;
        }
        rows.finish()?;
        Ok(writer.finish()?)
    }

    /// The density for a file whose unit is so many `metres`, and whose numbers go up to `most`.
    fn density(&self, metres: f64, most: u32) -> Option<Density> {
        let aspect = self.desc.sample_aspect().unwrap_or(Ratio::ONE);
        let ratio = [aspect.denominator(), aspect.numerator()].map(f64::from);
        let (low, high) = (ratio[0].min(ratio[1]), ratio[0].max(ratio[1]));
        let times = |factor: f64| ratio.map(|term| (term * factor).round().max(1.0) as u32);
        let true_size = self.metadata.samples_per_metre;
        match true_size.map(|density| times(density * metres / low)) {
            Some(terms) if terms.iter().all(|&term| term <= most) => Some(Density::PerUnit(terms)),
            _ if aspect == Ratio::ONE => None,
            _ => Some(Density::Ratio(times((f64::from(most) / high).min(1.0)))),
        }
    }
}
