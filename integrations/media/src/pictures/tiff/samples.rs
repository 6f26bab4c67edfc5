//! Reads a page's samples with the `tiff` crate, and makes a picture of them.

use cuda_filters::{
    ChromaSiting, ColorTags, Convert, FrameDesc, HostFrame, MAX_FRAME_BYTES, Matrix, Op,
    PixelFormat, Range,
};
use tiff::decoder::ChunkType;
use tiff::tags::{SampleFormat, Tag};
use tiff::{ColorType, TiffError};

use super::source::{self, Decoder, failure};
use super::tags::{
    BLACK_IS_ZERO, JPEG, LOW_BIT_FIRST, PALETTE, PREMULTIPLIED, WHITE_IS_ZERO, is_alpha, number,
};
use crate::error::{Error, Result, damaged, ensure, too_large, unsupported};
use crate::pictures::picture::Picture;
use crate::pictures::{pixels, profile};

const INK_SET: Tag = Tag::Unknown(332);

/// Why a page's samples cannot be read. FFmpeg may read a page that the decoder does not support.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Decoder(#[from] TiffError),
    #[error(transparent)]
    Other(#[from] Error),
}

/// A page's samples, as the file has them.
pub struct Samples {
    bytes: Vec<u8>,
    color: ColorType,
    /// How many channels are stored, which may be more than `color` has.
    stored_channels: usize,
    /// Whether the gray is still to be inverted.
    is_white_zero: bool,
    /// The colour of each index. It is empty if the page has no palette.
    palette: Vec<[u8; 3]>,
    is_float: bool,
    size: [u32; 2],
    row_bytes: usize,
    /// `None` if the channels are interleaved.
    plane_bytes: Option<usize>,
}

impl Samples {
    pub fn read(decoder: &mut Decoder, page: usize) -> Result<Self, ReadError> {
        let colors = number(decoder, Tag::PhotometricInterpretation).unwrap_or(BLACK_IS_ZERO);
        let (color, palette) = if colors == PALETTE {
            let depth = number(decoder, Tag::BitsPerSample).unwrap_or(1) as u8;
            (ColorType::Palette(depth), read_palette(decoder, depth)?)
        } else {
            (decoder.colortype()?, Vec::new())
        };
        let is_gray = matches!(color, ColorType::Gray(_));
        if is_gray || colors != PALETTE && number(decoder, Tag::ExtraSamples).is_none() {
            return Self::read_stored(decoder, color);
        }
        // The decoder reads no palettes and no inverted gray with alpha. Where it drops a channel,
        // it garbles tiles and predicted rows. Of a gray page, it gives all channels as they are.
        source::relabel(decoder, page, BLACK_IS_ZERO)?;
        let samples = Self::read_stored(decoder, color);
        source::relabel(decoder, page, colors)?;
        Ok(Self {
            is_white_zero: colors == WHITE_IS_ZERO,
            palette,
            ..samples?
        })
    }

    fn read_stored(decoder: &mut Decoder, color: ColorType) -> Result<Self, ReadError> {
        let (width, height) = decoder.dimensions()?;
        pixels::desc(PixelFormat::GRAY, width, height)?;
        // The decoder takes memory for whole rows of a tile, however little of them shows.
        let (tile_width, tile_height) = decoder.chunk_dimensions();
        if decoder.get_chunk_type() == ChunkType::Tile {
            pixels::desc(PixelFormat::GRAY, tile_width, tile_height)?;
        }
        let is_jpeg = number(decoder, Tag::Compression) == Some(JPEG);
        let channels = color.num_samples();
        let depth = color.bit_depth();
        ensure!(
            channels <= 5,
            unsupported!("a TIFF with {channels} channels is not supported")
        );
        let has_other_inks = number(decoder, INK_SET).is_some_and(|set| set != 1);
        ensure!(
            !has_other_inks,
            unsupported!("a TIFF with other inks than CMYK is not supported")
        );
        // Outside JPEG, YCbCr may have any range and a layout of its own.
        if matches!(color, ColorType::YCbCr(_)) && !(is_jpeg && depth == 8) {
            return Err(unsupported(color).into());
        }
        let layout = decoder.image_buffer_layout()?;
        let is_float = match (layout.sample_format, depth) {
            (SampleFormat::Uint, 1 | 2 | 4 | 8 | 16) => false,
            (SampleFormat::IEEEFP, 16 | 32) => true,
            (SampleFormat::Uint, ..16) => return Err(unsupported(color).into()),
            (kind, _) => {
                let kind = match kind {
                    SampleFormat::Int => "signed integers",
                    SampleFormat::IEEEFP => "floats",
                    _ => "integers",
                };
                return Err(unsupported!("a TIFF of {depth}-bit {kind} is not supported").into());
            }
        };
        let length = layout.complete_len;
        ensure!(
            length as u64 <= MAX_FRAME_BYTES,
            too_large!("the TIFF's page has {length} bytes, and the limit is {MAX_FRAME_BYTES}")
        );
        let mut bytes = zeros(length)?;
        let row_bytes = layout.row_stride.map_or(0, usize::from);
        // As in libtiff, the order of bits does not apply to JPEG.
        let is_reversed = number(decoder, Tag::FillOrder) == Some(LOW_BIT_FIRST) && !is_jpeg;
        decoder.inner().reverses_bits = is_reversed;
        let read = if layout.planes > 1 && decoder.get_chunk_type() == ChunkType::Tile {
            read_planar_tiles(decoder, &mut bytes, row_bytes, depth.into())
        } else {
            decoder.read_image_bytes(&mut bytes).map_err(Into::into)
        };
        decoder.inner().reverses_bits = false;
        read?;
        Ok(Self {
            bytes,
            color,
            stored_channels: decoder.colortype()?.num_samples().into(),
            is_white_zero: false,
            palette: Vec::new(),
            is_float,
            size: [width, height],
            row_bytes,
            plane_bytes: (layout.plane_stride.map(usize::from)).filter(|_| layout.planes > 1),
        })
    }

    /// `extra` is the first value of ExtraSamples.
    pub fn picture(&self, extra: Option<u32>, icc_profile: Option<Vec<u8>>) -> Result<Picture> {
        let has_alpha = is_alpha(extra) && self.stored_channels > 1;
        let mut frame = match self.color {
            ColorType::Palette(_) if has_alpha => self.looked_up(&[0, 0, 0, 1])?,
            ColorType::Palette(_) => self.looked_up(&[0, 0, 0])?,
            ColorType::Gray(_) => self.channels(&[0])?,
            ColorType::Multiband { .. } if has_alpha => self.channels(&[0, 0, 0, 1])?,
            ColorType::RGB(_) => self.channels(&[0, 1, 2])?,
            ColorType::RGBA(_) => self.channels(&[0, 1, 2, 3])?,
            ColorType::YCbCr(_) => {
                let packed = self.channels(&[2, 1, 0, 0])?;
                let desc = FrameDesc::new(PixelFormat::VUYX, self.size[0], self.size[1])?;
                rgb_of_ycbcr(&pixels::described(packed, desc)?, Range::Full)?
            }
            ColorType::CMYK(_) | ColorType::CMYKA(_) => {
                let mut inks = self.channels(&[0, 1, 2, 3])?;
                if !has_alpha {
                    return profile::from_cmyk(&inks, icc_profile);
                }
                let alpha = self.channels(&[4])?;
                if extra == Some(PREMULTIPLIED) {
                    pixels::unpremultiply_inks(&mut inks, &alpha);
                }
                let mut picture = profile::from_cmyk(&inks, icc_profile)?;
                picture.frame = pixels::with_alpha(&picture.frame, &alpha)?;
                return Ok(picture);
            }
            ColorType::Multiband { num_samples, .. } => {
                return Err(unsupported!(
                    "a TIFF of {num_samples} bands that are not colours is not supported"
                ));
            }
            color => return Err(failure(unsupported(color))),
        };
        if has_alpha && extra == Some(PREMULTIPLIED) {
            pixels::unpremultiply(&mut frame);
        }
        if self.is_white_zero {
            pixels::invert(&mut frame);
        }
        Picture::new(frame).with_profile(icc_profile)
    }

    /// A packed frame of these channels, with the palette's colours in place of the first three.
    fn looked_up(&self, channels: &[usize]) -> Result<HostFrame> {
        let mut frame = self.channels(channels)?;
        // An index of fewer than 8 bits has been widened by this factor.
        let factor = 255 / (self.palette.len() - 1);
        for pixel in frame.as_bytes_mut().chunks_exact_mut(channels.len()) {
            let color = self.palette[usize::from(pixel[0]) / factor];
            pixel[..3].copy_from_slice(&color);
        }
        Ok(frame)
    }

    /// A packed frame of these channels.
    fn channels(&self, channels: &[usize]) -> Result<HostFrame> {
        let depth = usize::from(self.color.bit_depth());
        let format = match (self.is_float, channels.len(), depth) {
            (false, count, _) => pixels::format(count, depth as u32),
            (true, 1, 16) => PixelFormat::GRAYF16LE,
            (true, 1, _) => PixelFormat::GRAYF32LE,
            (true, 3, 16) => PixelFormat::RGBF16LE,
            (true, 3, _) => PixelFormat::RGBF32LE,
            _ => {
                return Err(unsupported!(
                    "a TIFF of floats with alpha or inks is not supported"
                ));
            }
        };
        let mut frame = pixels::blank(format, self.size[0], self.size[1])?;
        let sample_bytes = depth.div_ceil(8);
        let pixel_bytes = channels.len() * sample_bytes;
        let rows = (frame.as_bytes_mut()).chunks_exact_mut(self.size[0] as usize * pixel_bytes);
        for (y, row) in rows.enumerate() {
            for (place, &channel) in channels.iter().enumerate() {
                let (start, first, step) = match self.plane_bytes {
                    Some(plane_bytes) => (channel * plane_bytes, 0, 1),
                    None => (0, channel, self.stored_channels),
                };
                let stored = &self.bytes[start + y * self.row_bytes..][..self.row_bytes];
                for (x, pixel) in row.chunks_exact_mut(pixel_bytes).enumerate() {
                    let sample = &mut pixel[place * sample_bytes..][..sample_bytes];
                    copy_sample(stored, first + x * step, depth, sample);
                }
            }
        }
        Ok(frame)
    }
}

fn read_palette(decoder: &mut Decoder, depth: u8) -> Result<Vec<[u8; 3]>, ReadError> {
    ensure!(
        depth <= 8,
        unsupported!("a TIFF with a {depth}-bit palette is not supported")
    );
    let map = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let count = 1 << depth;
    ensure!(
        map.len() == 3 * count,
        damaged!(
            "the TIFF is damaged: its palette has {} values, and not {}",
            map.len(),
            3 * count
        )
    );
    // Some old programs write values of 8 bits, which libtiff tells in the same way.
    let shift = if map.iter().all(|&value| value < 256) {
        0
    } else {
        8
    };
    let color = |index| [0, 1, 2].map(|channel| (map[channel * count + index] >> shift) as u8);
    Ok((0..count).map(color).collect())
}

/// Reads each tile on its own. In all planes but the first, the decoder keeps the rows that pad the
/// lowest tiles, and would write those past the plane's end.
fn read_planar_tiles(
    decoder: &mut Decoder,
    planes: &mut [u8],
    row_bytes: usize,
    depth: usize,
) -> Result<(), ReadError> {
    let height = decoder.dimensions()?.1 as usize;
    let (tile_width, tile_height) = decoder.chunk_dimensions();
    let tile_row_bytes = (tile_width as usize * depth).div_ceil(8);
    let mut index = 0;
    for plane in planes.chunks_exact_mut(row_bytes * height) {
        for band in plane.chunks_mut(row_bytes * tile_height as usize) {
            for left in (0..row_bytes).step_by(tile_row_bytes) {
                let shown_bytes = tile_row_bytes.min(row_bytes - left);
                let mut tile = zeros(shown_bytes * tile_height as usize)?;
                decoder.read_chunk_bytes(index, &mut tile)?;
                for (row, shown) in band.chunks_mut(row_bytes).zip(tile.chunks(shown_bytes)) {
                    row[left..][..shown_bytes].copy_from_slice(shown);
                }
                index += 1;
            }
        }
    }
    Ok(())
}

fn zeros(length: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(length)
        .map_err(|()| too_large!("out of host memory for a page of {length} bytes"))
}

/// Copies the sample with this `index` in a `row`, and widens it if it has fewer than 8 bits.
fn copy_sample(row: &[u8], index: usize, depth: usize, sample: &mut [u8]) {
    let byte = index * depth / 8;
    let bit = index * depth % 8;
    if depth < 8 {
        let most = (1 << depth) - 1;
        sample[0] = (row[byte] >> (8 - depth - bit) & most) * (255 / most);
    } else {
        sample.copy_from_slice(&row[byte..][..sample.len()]);
    }
}

fn unsupported(color: ColorType) -> TiffError {
    TiffError::UnsupportedError(tiff::TiffUnsupportedError::UnsupportedColorType(color))
}

pub fn rgb_of_ycbcr(frame: &HostFrame, range: Range) -> Result<HostFrame> {
    let tags = ColorTags::default().with_matrix(Matrix::Bt601);
    let tags = tags.with_range(range).with_siting(ChromaSiting::Center);
    let ops = [
        Op::Assume(tags),
        Op::Convert(Convert::to(PixelFormat::RGB24)),
    ];
    pixels::untagged(pixels::filtered(frame.view(), &ops)?)
}
