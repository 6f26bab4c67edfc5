//! Writes PNG and JPEG.

use std::io::{BufWriter, Write};

use cuda_filters::{CodePoints, Family, FrameDesc, PixelFormat, Ratio, Size};
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::{ExtendedColorType, ImageEncoder, ImageError};
use png::{BitDepth, ColorType, EncodingError, PixelDimensions, Unit};

use crate::error::{Error, Result, unsupported};
use crate::metadata::{METRES_IN_AN_INCH, Metadata};

pub const JPEG_FORMATS: [PixelFormat; 2] = [PixelFormat::GRAY, PixelFormat::RGB24];

const PNG_TYPES: &[(PixelFormat, ColorType, BitDepth)] = &[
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

pub fn png_formats() -> impl Iterator<Item = PixelFormat> {
    PNG_TYPES.iter().map(|row| row.0)
}

/// Samples across and down.
enum Density {
    PerUnit([u32; 2]),
    /// Only their proportion is known.
    Ratio([u32; 2]),
}

/// All that a PNG or a JPEG holds but its samples. A picture is written as it is encoded, so that a
/// large one takes no more memory.
pub struct Header {
    pub desc: FrameDesc,
    pub metadata: Metadata,
}

impl Header {
    pub fn write_jpeg(&self, frame: &[u8], quality: u8, file: impl Write) -> Result<()> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        self.encode_jpeg(frame, quality, &mut file)
            .map_err(jpeg_failure)?;
        Ok(file.flush()?)
    }

    pub fn write_png(&self, frame: &[u8], file: impl Write) -> Result<()> {
        let format = self.desc.format();
        let row = PNG_TYPES.iter().find(|row| row.0 == format);
        let &(_, color, depth) = row.ok_or_else(|| unsupported!("a PNG cannot hold {format}"))?;
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        self.encode_png(frame, color, depth, &mut file)
            .map_err(png_failure)?;
        Ok(file.flush()?)
    }

    fn encode_jpeg(&self, frame: &[u8], quality: u8, file: impl Write) -> Result<(), ImageError> {
        let mut encoder = JpegEncoder::new_with_quality(file, quality);
        if let Some(profile) = &self.metadata.icc_profile {
            encoder
                .set_icc_profile(profile.clone())
                .map_err(ImageError::Unsupported)?;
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
        encoder.write_image(frame, width, height, color)
    }

    fn encode_png(
        &self,
        frame: &[u8],
        color: ColorType,
        depth: BitDepth,
        file: impl Write,
    ) -> Result<(), EncodingError> {
        let Size { width, height } = self.desc.size();
        let mut info = png::Info::with_size(width, height);
        info.color_type = color;
        info.bit_depth = depth;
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
            let points = tags.to_h273(Family::Rgb);
            // The last byte says that the range is full.
            writer.write_chunk(
                png::chunk::cICP,
                &[points.primaries, points.transfer, CodePoints::IDENTITY, 1],
            )?;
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
        writer.finish()
    }

    /// The samples in each unit of length, for a file whose unit is `metres` long and whose numbers
    /// go up to `most`. If the true size is unknown or does not fit, only the samples' shape is kept.
    fn density(&self, metres: f64, most: u32) -> Option<Density> {
        let aspect = self.desc.sample_aspect().unwrap_or(Ratio::ONE);
        let ratio = [aspect.denominator(), aspect.numerator()].map(f64::from);
        let low = ratio[0].min(ratio[1]);
        let high = ratio[0].max(ratio[1]);
        let times = |factor: f64| ratio.map(|term| (term * factor).round().max(1.0) as u32);
        let true_size = self.metadata.samples_per_metre;
        match true_size.map(|density| times(density * metres / low)) {
            Some(terms) if terms.iter().all(|&term| term <= most) => Some(Density::PerUnit(terms)),
            _ if aspect == Ratio::ONE => None,
            _ => Some(Density::Ratio(times((f64::from(most) / high).min(1.0)))),
        }
    }
}

fn jpeg_failure(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) => error.into(),
        error => unsupported!("{error}"),
    }
}

fn png_failure(error: EncodingError) -> Error {
    match error {
        EncodingError::IoError(error) => error.into(),
        error => unsupported!("{error}"),
    }
}
