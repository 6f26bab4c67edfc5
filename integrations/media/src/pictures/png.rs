//! Finds where a PNG ends, and decodes it or its animation.

use std::io::Cursor;

use cuda_filters::{
    self as filters, AlphaMode, ColorTags, FrameDesc, HostFrame, PixelFormat, Primaries, Ratio,
    Size, Transfer, Turn,
};
use png::chunk::{self, ChunkType};
use png::{
    BitDepth, BlendOp, ColorType, DecodingError, DisposeOp, Info, Limits, Transformations, Unit,
};

use super::canvas::{Canvas, Disposal, Placement};
use super::picture::{Density, Frames, Picture, delay, exif_turn, upright_size};
use super::rest::Rest;
use super::{gather, pixels};
use crate::error::{Error, Result, damaged, too_large};

const SIGNATURE_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
const LONGEST_COLOR_CHUNK: usize = 32;
const END_CHUNK: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// What the decoder may take beside the frame. A kilobyte of profile can inflate to a megabyte,
/// and no JPEG could hold much more than this.
const MAX_METADATA_BYTES: usize = 16_000_000;

type Reader = png::Reader<Cursor<Vec<u8>>>;

#[derive(Default)]
pub struct PngFile {
    /// Its whole chunks, and then an end chunk, whether or not it had one.
    bytes: Vec<u8>,
    /// The first chunk of each name that tells of colour, with its body unless it is the profile.
    color_chunks: Vec<(ChunkType, Vec<u8>)>,
    ending: Ending,
    has_pixels: bool,
    size: Option<Size>,
    /// What its EXIF data asks for. That may follow the pixels, where the decoder stops.
    turn: Option<Turn>,
    /// How many frames it says that its animation has.
    frame_count: Option<u32>,
    /// How long each of those that it has is shown.
    durations: Vec<Option<Ratio>>,
    /// Whether a frame clears its area afterwards, which leaves that transparent.
    has_clearing_frame: bool,
}

/// What comes after a PNG's last whole chunk.
#[derive(Default)]
enum Ending {
    EndChunk,
    #[default]
    EndOfInput,
    /// These bytes stand where a chunk's name should.
    NoName([u8; 4]),
}

impl PngFile {
    /// Reads no further than the PNG's end. Whether one with no end chunk has all its pixels is for
    /// the decoder to find.
    pub fn read(rest: &mut Rest) -> Result<Self> {
        let mut file = Self::default();
        let mut bytes = Vec::new();
        gather::exactly(rest, SIGNATURE_BYTES, &mut bytes)?;
        let mut whole_length = bytes.len();
        let mut ending = Ending::EndOfInput;
        while gather::exactly(rest, 8, &mut bytes)?
            && let [length, name] = *bytes[whole_length..].as_chunks().0
        {
            // The standard allows only letters, but some programs put digits in their own chunks' names.
            if !name.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'_') {
                ending = Ending::NoName(name);
                break;
            }
            let name = ChunkType(name);
            let length = u32::from_be_bytes(length) as usize;
            let start = bytes.len();
            if !gather::exactly(rest, length.saturating_add(CHECKSUM_BYTES), &mut bytes)? {
                break;
            }
            if name == chunk::IEND {
                ending = Ending::EndChunk;
                break;
            }
            whole_length = bytes.len();
            file.note(name, &bytes[start..][..length]);
        }
        // What was no chunk may be a trailer, or the next picture.
        if !matches!(ending, Ending::EndChunk) {
            rest.give_back(&bytes[whole_length..])?;
        }
        bytes.truncate(whole_length);
        gather::append(&mut bytes, END_CHUNK)?;
        Ok(Self {
            bytes,
            ending,
            ..file
        })
    }

    fn note(&mut self, name: ChunkType, body: &[u8]) {
        use chunk::{IDAT, IHDR, acTL, cHRM, cLLI, eXIf, fcTL, gAMA, iCCP, mDCV, sRGB};
        let is_first = self.color_chunks.iter().all(|found| found.0 != name);
        match *body {
            _ if name == IDAT => self.has_pixels = true,
            [a, b, c, d, e, f, g, h, ..] if name == IHDR && self.size.is_none() => {
                let width = u32::from_be_bytes([a, b, c, d]);
                let height = u32::from_be_bytes([e, f, g, h]);
                self.size = Some(Size::new(width, height));
            }
            _ if name == eXIf => self.turn = self.turn.or(exif_turn(body)),
            _ if name == iCCP && is_first => self.color_chunks.push((name, Vec::new())),
            // A longer chunk is damaged, and the decoder leaves it out.
            _ if [gAMA, cHRM, sRGB, mDCV, cLLI].contains(&name) && is_first => {
                let body = &body[..body.len().min(LONGEST_COLOR_CHUNK)];
                self.color_chunks.push((name, body.to_vec()));
            }
            [a, b, c, d, ..] if name == acTL && !self.has_pixels => {
                self.frame_count = Some(u32::from_be_bytes([a, b, c, d]));
            }
            [.., a, b, c, d, disposal, _] if name == fcTL => {
                let [ticks, per_second] = [[a, b], [c, d]].map(u16::from_be_bytes);
                let per_second = if per_second == 0 { 100 } else { per_second };
                // Before the first frame, there is nothing to go back to.
                self.has_clearing_frame |= disposal == DisposeOp::Background as u8
                    || disposal == DisposeOp::Previous as u8 && self.durations.is_empty();
                self.durations.push(delay(ticks.into(), per_second.into()));
            }
            _ => {}
        }
    }

    pub(super) fn frames(self) -> Frames {
        let size = self.size.map(|size| upright_size(size, self.turn));
        self.still_or_animation().with_declared_size(size)
    }

    fn still_or_animation(mut self) -> Frames {
        let Some(count @ 1..) = self.frame_count else {
            return Frames::still(move || {
                let mut reader = self.open()?;
                let frame = self.decode(&mut reader)?;
                self.picture(frame, reader.info())
            });
        };
        // If it has fewer frames than it says, the decoder tells why at the first that is missing.
        let mut durations = std::mem::take(&mut self.durations);
        durations.push(None);
        durations.truncate(count as usize);
        let mut animation = None;
        Frames::new(durations, move || {
            let (reader, canvas) = match &mut animation {
                Some(animation) => animation,
                None => animation.insert(self.open_animation()?),
            };
            let patch = self.decode(reader)?;
            let control = reader.info().frame_control;
            let control = control.ok_or_else(|| damaged!("the PNG has a frame with no header"))?;
            let placement = Placement {
                corner: [control.x_offset, control.y_offset],
                blends: control.blend_op == BlendOp::Over,
                disposal: match control.dispose_op {
                    DisposeOp::None => Disposal::Keep,
                    DisposeOp::Background => Disposal::Clear,
                    DisposeOp::Previous => Disposal::Restore,
                },
            };
            self.picture(canvas.draw(&patch, placement)?, reader.info())
        })
    }

    fn open(&mut self) -> Result<Reader> {
        let limits = Limits {
            bytes: MAX_METADATA_BYTES,
        };
        let bytes = Cursor::new(std::mem::take(&mut self.bytes));
        let mut decoder = png::Decoder::new_with_limits(bytes, limits);
        decoder.set_transformations(Transformations::EXPAND);
        decoder.set_ignore_text_chunk(true);
        // The size is checked first, so that too large a one is not blamed on the metadata.
        let header = decoder.read_header_info();
        let (width, height) = header.map_err(|error| self.failure(error))?.size();
        Size::checked(width.into(), height.into())?;
        decoder.read_info().map_err(|error| self.failure(error))
    }

    fn open_animation(&mut self) -> Result<(Reader, Canvas)> {
        let mut reader = self.open()?;
        // A default image with no frame header is only for programs that cannot animate.
        if reader.info().frame_control.is_none() {
            self.decode(&mut reader)?;
        }
        let format = format_of(&reader);
        let (width, height) = reader.info().size();
        let shown = match self.has_clearing_frame {
            true => pixels::format(4, format.depth()),
            false => format,
        };
        Ok((reader, Canvas::new(shown, width, height)?))
    }

    /// The next image in the file. In an animation, that may be smaller than the picture.
    fn decode(&self, reader: &mut Reader) -> Result<HostFrame> {
        let format = format_of(reader);
        let (width, height) = reader.info().size();
        let mut bytes = pixels::blank(format, width, height)?.into_bytes();
        let decoded = reader.next_frame(&mut bytes);
        let decoded = decoded.map_err(|error| self.failure(error))?;
        if reader.info().interlaced && decoded.width < width {
            // The decoder leaves the rows as far apart as the whole picture's.
            let pitch = decoded.line_size / decoded.width as usize * width as usize;
            for row in 1..decoded.height as usize {
                let start = row * pitch;
                bytes.copy_within(start..start + decoded.line_size, row * decoded.line_size);
            }
        }
        let desc = FrameDesc::new(format, decoded.width, decoded.height)?;
        bytes.truncate(desc.packed_bytes());
        let is_deep = decoded.bit_depth == BitDepth::Sixteen;
        if is_deep {
            let samples = bytes[..decoded.buffer_size()].chunks_exact_mut(2);
            samples.for_each(<[u8]>::reverse);
        }
        clear_transparent_gray(&mut bytes[..decoded.buffer_size()], reader.info());
        match (decoded.color_type, is_deep) {
            (ColorType::GrayscaleAlpha, false) => repeat_gray::<1>(&mut bytes),
            (ColorType::GrayscaleAlpha, true) => repeat_gray::<2>(&mut bytes),
            _ => {}
        }
        Ok(HostFrame::from_packed(&desc, bytes)?)
    }

    /// A decoded `frame` with all that the file says of it.
    fn picture(&self, frame: HostFrame, info: &Info<'_>) -> Result<Picture> {
        let mut tags = tags_of(info);
        let has_alpha = frame.desc().format().has_alpha();
        tags.alpha = has_alpha.then_some(AlphaMode::Straight);
        let desc = frame.desc().with_tags(tags);
        let mut picture = Picture::new(pixels::described(frame, desc)?)
            .with_profile(info.icc_profile.as_deref().map(<[u8]>::to_vec))?
            .with_density(density_of(info))?;
        picture.metadata.is_from_png = true;
        picture.turn = self.turn;
        // The decoder drops a bad chunk without a word, so what it has is held against what the file has.
        for (name, body) in &self.color_chunks {
            let is_good = match *name {
                chunk::iCCP => info.icc_profile.is_some(),
                chunk::gAMA => info.gama_chunk.is_some(),
                chunk::cHRM => info.chrm_chunk.is_some(),
                chunk::sRGB => info.srgb.is_some(),
                chunk::mDCV => info.mastering_display_color_volume.is_some(),
                _ => info.content_light_level.is_some(),
            };
            if !is_good {
                picture.warnings.push(
                    "a profile or another colour chunk is damaged or too large, and is left out",
                );
            } else if *name != chunk::iCCP {
                picture.metadata.color_chunks.push((*name, body.clone()));
            }
        }
        Ok(picture)
    }

    fn failure(&self, error: DecodingError) -> Error {
        match (error, &self.ending) {
            (DecodingError::LimitsExceeded, _) => {
                too_large!("the PNG has over {MAX_METADATA_BYTES} bytes of metadata")
            }
            (error, Ending::EndChunk) => damaged!("cannot decode the PNG: {error}"),
            (_, Ending::EndOfInput) => Error::PictureCutOff("PNG"),
            (_, Ending::NoName(name)) => damaged!(
                "the PNG is damaged: '{}' is no chunk's name",
                name.escape_ascii()
            ),
        }
    }
}

fn format_of(reader: &Reader) -> PixelFormat {
    let (color, depth) = reader.output_color_type();
    let channels = match color {
        ColorType::GrayscaleAlpha => 4,
        _ => color.samples(),
    };
    pixels::format(channels, depth as u32)
}

fn tags_of(info: &Info<'_>) -> ColorTags {
    let mut tags = ColorTags::default();
    if let Some(points) = info.coding_independent_code_points {
        tags.primaries = Primaries::from_h273(points.color_primaries);
        tags.transfer = Transfer::from_h273(points.transfer_function);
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

/// The standard has the unused bits of a transparent gray masked off. Below 8 bits the decoder does
/// not do that, and leaves these `pairs` of gray and alpha opaque.
fn clear_transparent_gray(pairs: &mut [u8], info: &Info<'_>) {
    if let (ColorType::Grayscale, depth @ ..8, Some(&[gray])) =
        (info.color_type, info.bit_depth as u8, info.trns.as_deref())
    {
        let most = (1 << depth) - 1;
        let widened = (gray & most) * (255 / most);
        for pair in pairs.chunks_exact_mut(2).filter(|pair| pair[0] == widened) {
            pair[1] = 0;
        }
    }
}

/// No pixel format is gray with alpha, so the pairs in the first half of `frame` are spread out as
/// RGBA. Going backwards, no pair is overwritten before it is read.
fn repeat_gray<const SAMPLE_BYTES: usize>(frame: &mut [u8]) {
    let (samples, _) = frame.as_chunks_mut::<SAMPLE_BYTES>();
    for pixel in (0..samples.len() / 4).rev() {
        let gray = samples[2 * pixel];
        let alpha = samples[2 * pixel + 1];
        samples[4 * pixel..][..4].copy_from_slice(&[gray, gray, gray, alpha]);
    }
}
