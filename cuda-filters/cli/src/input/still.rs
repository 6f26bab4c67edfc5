//! Reads PNG and JPEG.

use std::io::{Cursor, Read};

use anyhow::{Result, ensure};
use cuda_filters::{FrameDesc, PixelFormat, Ratio, Turn};
use image::metadata::Orientation;
use image::{
    ColorType, DynamicImage, EncodableLayout, ImageDecoder, ImageFormat, ImageReader, Limits,
};

/// A picture whose header has been read.
pub struct Still {
    pub desc: FrameDesc,
    decoder: Box<dyn ImageDecoder>,
}

impl Still {
    pub fn open(mut reader: impl Read, format: ImageFormat) -> Result<Self> {
        let mut file = Vec::new();
        reader.read_to_end(&mut file)?;
        ensure!(
            format != ImageFormat::Jpeg || has_its_end(&file),
            "the JPEG is cut off"
        );
        let mut reader = ImageReader::with_format(Cursor::new(file), format);
        let mut limits = Limits::default();
        limits.max_alloc = Some(cuda_filters::MAX_FRAME_BYTES);
        reader.limits(limits);
        let decoder = Box::new(reader.into_decoder()?);
        let format = match decoder.color_type() {
            ColorType::L8 => PixelFormat::GRAY,
            ColorType::L16 => PixelFormat::GRAY16LE,
            ColorType::Rgb8 => PixelFormat::RGB24,
            ColorType::Rgb16 => PixelFormat::RGB48LE,
            ColorType::La8 | ColorType::Rgba8 => PixelFormat::RGBA,
            _ => PixelFormat::RGBA64LE,
        };
        let (width, height) = decoder.dimensions();
        let desc = FrameDesc::new(format, width, height)?.with_sample_aspect(Some(Ratio::ONE));
        Ok(Self { desc, decoder })
    }

    /// What the EXIF orientation asks for.
    pub fn turn(&mut self) -> Result<Option<Turn>> {
        Ok(match self.decoder.orientation()? {
            Orientation::NoTransforms => None,
            Orientation::Rotate90 => Some(Turn::Clock),
            Orientation::Rotate180 => Some(Turn::Reversal),
            Orientation::Rotate270 => Some(Turn::Cclock),
            Orientation::FlipHorizontal => Some(Turn::Hflip),
            Orientation::FlipVertical => Some(Turn::Vflip),
            Orientation::Rotate90FlipH => Some(Turn::CclockFlip),
            Orientation::Rotate270FlipH => Some(Turn::ClockFlip),
        })
    }

    pub fn icc_profile(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.decoder.icc_profile()?)
    }

    pub fn decode(self, frame: &mut [u8]) -> Result<()> {
        if self.decoder.total_bytes() == frame.len() as u64 {
            return Ok(self.decoder.read_image(frame)?);
        }
        // No pixel format is gray with alpha.
        let picture = DynamicImage::from_decoder(self.decoder)?;
        if self.desc.format() == PixelFormat::RGBA {
            frame.copy_from_slice(picture.into_rgba8().as_bytes());
        } else {
            frame.copy_from_slice(picture.into_rgba16().as_bytes());
        }
        Ok(())
    }
}

/// Whether a JPEG's picture data is followed by an end marker. The decoder fills in what is missing
/// without a word. Segments before the first scan are skipped, as a thumbnail has its own marker.
fn has_its_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    let mut rest = &jpeg[2..];
    while let &[0xff, marker @ ..=0xfe, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        let length = 2 + usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(length..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == END_OF_IMAGE)
}
