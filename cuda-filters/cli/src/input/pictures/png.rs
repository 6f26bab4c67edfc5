//! Finds where a PNG ends, and decodes it.

use std::io::Cursor;
use std::ops::Range;

use anyhow::{Result, anyhow};
use cuda_filters::{
    self as filters, AlphaMode, ColorTags, FrameDesc, HostFrame, PixelFormat, Primaries, Transfer,
};
use image::metadata::Orientation;
use png::chunk::{self, ChunkType};
use png::{BitDepth, ColorType, DecodingError, Info, Limits, Transformations, Unit};

use super::rest::Rest;
use super::{CutOff, Density, Picture, gather};
use crate::metadata::{Metadata, UNSPECIFIED};

const SIGNATURE_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
const END_CHUNK: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// What the decoder may take beside the frame. A kilobyte of profile can inflate to a megabyte,
/// and no JPEG could hold much more than this.
const MAX_METADATA_BYTES: usize = 16_000_000;

pub struct PngFile {
    /// Its whole chunks, and then an end chunk, whether or not it had one.
    bytes: Vec<u8>,
    /// The first chunk of each name that tells of colour, and where its body is.
    color_chunks: Vec<(ChunkType, Range<usize>)>,
    ending: Ending,
}

/// What comes after a PNG's last whole chunk.
enum Ending {
    EndChunk,
    EndOfInput,
    /// These bytes stand where a chunk's name should.
    NoName([u8; 4]),
}

impl PngFile {
    /// Reads no further than the PNG's end. Whether one with no end chunk has all its pixels is for
    /// the decoder to find.
    pub fn read(rest: &mut Rest) -> Result<Self> {
        use chunk::{cHRM, cLLI, gAMA, iCCP, mDCV, sRGB};
        let (mut bytes, mut color_chunks) = (Vec::new(), Vec::<(ChunkType, _)>::new());
        gather::exactly(rest, SIGNATURE_BYTES, &mut bytes)?;
        let (mut whole_length, mut ending) = (bytes.len(), Ending::EndOfInput);
        while gather::exactly(rest, 8, &mut bytes)?
            && let [length, name] = *bytes[whole_length..].as_chunks().0
        {
            // The standard allows only letters, but some programs put digits in their own chunks' names.
            if !name.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'_') {
                ending = Ending::NoName(name);
                break;
            }
            let (name, length) = (ChunkType(name), u32::from_be_bytes(length) as usize);
            let start = bytes.len();
            if !gather::exactly(rest, length.saturating_add(CHECKSUM_BYTES), &mut bytes)? {
                break;
            }
            if name == chunk::IEND {
                ending = Ending::EndChunk;
                break;
            }
            whole_length = bytes.len();
            if [iCCP, gAMA, cHRM, sRGB, mDCV, cLLI].contains(&name)
                && color_chunks.iter().all(|found| found.0 != name)
            {
                color_chunks.push((name, start..start + length));
            }
        }
        // What was no chunk may be a trailer, or the next picture.
        if !matches!(ending, Ending::EndChunk) {
            rest.give_back(&bytes[whole_length..])?;
        }
        bytes.truncate(whole_length);
        gather::append(&mut bytes, END_CHUNK)?;
        Ok(Self {
            bytes,
            color_chunks,
            ending,
        })
    }

    pub(super) fn decode(&self) -> Result<Picture> {
        let failure = |error| self.failure(error);
        let limits = Limits {
            bytes: MAX_METADATA_BYTES,
        };
        let mut decoder = png::Decoder::new_with_limits(Cursor::new(&self.bytes), limits);
        decoder.set_transformations(Transformations::EXPAND);
        decoder.set_ignore_text_chunk(true);
        // The size is checked first, so that too large a one is not blamed on the metadata.
        let (width, height) = decoder.read_header_info().map_err(failure)?.size();
        filters::Size::checked(width.into(), height.into())?;
        let mut reader = decoder.read_info().map_err(failure)?;

        let (color, depth) = reader.output_color_type();
        let is_deep = depth == BitDepth::Sixteen;
        let format = match (color, is_deep) {
            (ColorType::Grayscale, false) => PixelFormat::GRAY,
            (ColorType::Grayscale, true) => PixelFormat::GRAY16LE,
            (ColorType::Rgb, false) => PixelFormat::RGB24,
            (ColorType::Rgb, true) => PixelFormat::RGB48LE,
            (_, false) => PixelFormat::RGBA,
            (_, true) => PixelFormat::RGBA64LE,
        };
        let density = density_of(reader.info());
        let mut tags = tags_of(reader.info());
        tags.alpha = format.has_alpha().then_some(AlphaMode::Straight);
        let desc = FrameDesc::new(format, width, height)?
            .with_tags(tags)
            .with_sample_aspect(Some(density.sample_aspect()));
        let mut frame = HostFrame::new(&desc)?;
        let bytes = frame.as_bytes_mut();
        let decoded = reader.next_frame(bytes).map_err(failure)?.buffer_size();
        if is_deep {
            bytes[..decoded]
                .chunks_exact_mut(2)
                .for_each(<[u8]>::reverse);
        }
        match (color, is_deep) {
            (ColorType::GrayscaleAlpha, false) => repeat_gray::<1>(bytes),
            (ColorType::GrayscaleAlpha, true) => repeat_gray::<2>(bytes),
            _ => {}
        }

        let info = reader.info();
        let (metadata, mut warnings) = self.metadata(info, density);
        if info
            .animation_control
            .is_some_and(|control| control.num_frames > 1)
        {
            warnings.push("the PNG is animated, and only its default image is read");
        }
        let exif = info.exif_metadata.as_deref();
        Ok(Picture {
            frame,
            orientation: exif.and_then(Orientation::from_exif_chunk),
            metadata,
            warnings,
        })
    }

    /// The decoder drops a bad chunk without a word, so what it has is held against what the file has.
    fn metadata(&self, info: &Info<'_>, density: Density) -> (Metadata, Vec<&'static str>) {
        let (mut color_chunks, mut warnings) = (Vec::new(), Vec::new());
        for (name, body) in self.color_chunks.iter().cloned() {
            let is_good = match name {
                chunk::iCCP => info.icc_profile.is_some(),
                chunk::gAMA => info.gama_chunk.is_some(),
                chunk::cHRM => info.chrm_chunk.is_some(),
                chunk::sRGB => info.srgb.is_some(),
                chunk::mDCV => info.mastering_display_color_volume.is_some(),
                _ => info.content_light_level.is_some(),
            };
            if !is_good {
                warnings.push(
                    "a profile or another colour chunk is damaged or too large, and is left out",
                );
            } else if name != chunk::iCCP {
                color_chunks.push((name, self.bytes[body].to_vec()));
            }
        }
        let metadata = Metadata {
            icc_profile: info.icc_profile.as_deref().map(<[u8]>::to_vec),
            color_chunks,
            samples_per_metre: density.samples_per_metre(),
        };
        (metadata, warnings)
    }

    fn failure(&self, error: DecodingError) -> anyhow::Error {
        match (error, &self.ending) {
            (DecodingError::LimitsExceeded, _) => {
                anyhow!("the PNG has over {MAX_METADATA_BYTES} bytes of metadata")
            }
            (error, Ending::EndChunk) => anyhow!("cannot decode the PNG: {error}"),
            (_, Ending::EndOfInput) => CutOff("PNG").into(),
            (_, Ending::NoName(name)) => anyhow!(
                "the PNG is damaged: '{}' is no chunk's name",
                name.escape_ascii()
            ),
        }
    }
}

fn tags_of(info: &Info<'_>) -> ColorTags {
    let mut tags = ColorTags::default();
    if let Some(points) = info.coding_independent_code_points {
        // Zero is reserved.
        let given = |number: u8| (![0, UNSPECIFIED].contains(&number)).then_some(number);
        tags.primaries = given(points.color_primaries).map(Primaries);
        tags.transfer = given(points.transfer_function).map(Transfer);
        tags.range = (!points.is_video_full_range_image).then_some(filters::Range::Limited);
    }
    tags
}

fn density_of(info: &Info<'_>) -> Density {
    info.pixel_dims.map_or(Density::default(), |given| Density {
        samples: [given.xppu, given.yppu],
        unit_metres: (given.unit == Unit::Meter).then_some(1.0),
    })
}

/// No pixel format is gray with alpha, so the pairs in the first half of `frame` are spread out as
/// RGBA. Going backwards, no pair is overwritten before it is read.
fn repeat_gray<const SAMPLE_BYTES: usize>(frame: &mut [u8]) {
    let (samples, _) = frame.as_chunks_mut::<SAMPLE_BYTES>();
    for pixel in (0..samples.len() / 4).rev() {
        let (gray, alpha) = (samples[2 * pixel], samples[2 * pixel + 1]);
        samples[4 * pixel..][..4].copy_from_slice(&[gray, gray, gray, alpha]);
    }
}
