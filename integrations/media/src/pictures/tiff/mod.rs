//! Decodes a TIFF's pages. The few codings that the `tiff` crate lacks, such as Group 3 fax,
//! go to FFmpeg's decoder.

mod samples;
mod source;
mod tags;

use std::io::Cursor;

use cuda_filters::{ColorTags, HostFrame, Op, PixelFormat, Range, Size, Turn};
use image::metadata::Orientation;
use tiff::TiffError;
use tiff::decoder::{ChunkType, Limits};
use tiff::tags::{ByteOrder, Tag};

use self::samples::{ReadError, Samples, rgb_of_ycbcr};
use self::source::{Decoder, Source, failure};
use self::tags::{
    BLACK_IS_ZERO, GROUP_3, HUFFMAN, JPEG, LOW_BIT_FIRST, PALETTE, PREMULTIPLIED, RGB,
    WHITE_IS_ZERO, YCBCR, fractions, is_alpha, number,
};
use super::picture::{Density, Frames, Picture, turn_of, upright_size};
use super::{ffmpeg, gather, pixels};
use crate::error::{Result, ensure, unsupported};
use crate::metadata::METRES_IN_AN_INCH;

/// Bits of NewSubfileType.
const IS_PREVIEW: u32 = 1;
const IS_MASK: u32 = 4;

/// So many places that look like a file's header are tried.
const MOST_FALSE_HEADERS: usize = 100;

const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);
const DNG_VERSION: Tag = Tag::Unknown(50706);

pub(super) fn frames(file: Vec<u8>) -> Result<Frames> {
    let is_canon_raw = file.get(8..11) == Some(b"CR\x02");
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    let decoder = Decoder::new(Source::new(file)).map_err(failure)?;
    let mut decoder = decoder.with_limits(limits);
    // A camera's file starts with a thumbnail, and has the sensor's data below that.
    let is_preview = number(&mut decoder, Tag::NewSubfileType).unwrap_or(0) & IS_PREVIEW != 0;
    let has = |decoder: &mut Decoder, tag| decoder.image_ifd().find_entry(tag).is_some();
    ensure!(
        !(is_canon_raw
            || has(&mut decoder, DNG_VERSION)
            || is_preview && has(&mut decoder, Tag::SubIfd)),
        unsupported!("a camera's raw file is not supported: develop it first")
    );
    let mut pages = Vec::new();
    let mut last_directory = 0;
    for index in 0.. {
        last_directory = last_directory.max(decoder.ifd_pointer().map_or(0, |place| place.0));
        let kind = number(&mut decoder, Tag::NewSubfileType).unwrap_or(0);
        ensure!(
            kind & IS_MASK == 0,
            unsupported!("a TIFF with a transparency mask is not supported")
        );
        pages.extend((kind & IS_PREVIEW == 0).then_some(index));
        if !decoder.more_images() {
            break;
        }
        // A page that cannot be opened gives its error in its turn.
        if decoder.next_image().is_err() {
            pages.push(index + 1);
            break;
        }
    }
    let tail = decoder.inner().bytes().get(last_directory as usize..);
    ensure!(
        !tail.is_some_and(has_second_file),
        unsupported!("TIFF files that follow each other are not supported")
    );
    if pages.is_empty() {
        pages.push(0);
    }
    let durations = vec![None; pages.len()];
    let size = page_size(&mut decoder, pages[0]);
    let mut pages = pages.into_iter();
    let frames = Frames::new(durations, move || {
        let page = pages.next().unwrap_or_default();
        decoder.seek_to_image(page).map_err(failure)?;
        decode_page(&mut decoder, page)
    });
    Ok(frames.with_declared_size(size))
}

/// The upright size of a page, if that can be opened.
fn page_size(decoder: &mut Decoder, page: usize) -> Option<Size> {
    decoder.seek_to_image(page).ok()?;
    let (width, height) = decoder.dimensions().ok()?;
    Some(upright_size(Size::new(width, height), turn(decoder)))
}

fn turn(decoder: &mut Decoder) -> Option<Turn> {
    let orientation = number(decoder, Tag::Orientation)?.try_into().ok()?;
    turn_of(Orientation::from_exif(orientation)?)
}

/// A TIFF does not say where it ends, so this looks for another that opens in the `tail` after its last
/// directory. Pillow leaves a header before each page, and EXIF data has a header but no image.
fn has_second_file(tail: &[u8]) -> bool {
    let starts = tail.windows(4).enumerate();
    let starts = starts.filter(|(_, bytes)| matches!(*bytes, b"II*\0" | b"MM\0*"));
    let opens = |start: usize| tiff::decoder::Decoder::new(Cursor::new(&tail[start..])).is_ok();
    starts
        .take(MOST_FALSE_HEADERS)
        .any(|(start, _)| opens(start))
}

fn decode_page(decoder: &mut Decoder, page: usize) -> Result<Picture> {
    check_compression(decoder)?;
    let icc_profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok();
    let extras = decoder
        .get_tag_u32_vec(Tag::ExtraSamples)
        .unwrap_or_default();
    let extra = extras.first().copied();
    ensure!(
        is_alpha(extra) || !extras.into_iter().map(Some).any(is_alpha),
        unsupported!("a TIFF whose alpha is not its first extra channel is not supported")
    );
    let is_ycbcr = number(decoder, Tag::PhotometricInterpretation) == Some(YCBCR);
    ensure!(
        !(is_ycbcr && extra.is_some()),
        unsupported!("a TIFF of YCbCr with alpha or other extra channels is not supported")
    );
    let mut picture = match Samples::read(decoder, page) {
        Ok(samples) => samples.picture(extra, icc_profile)?,
        Err(ReadError::Decoder(TiffError::UnsupportedError(_))) if suits_ffmpeg(decoder) => {
            Picture::new(decode_by_ffmpeg(decoder, extra)?).with_profile(icc_profile)?
        }
        Err(ReadError::Decoder(error)) => return Err(failure(error)),
        Err(ReadError::Other(error)) => return Err(error),
    };
    picture.turn = turn(decoder);
    picture.with_density(density_of(decoder))
}

/// Refuses the compressions that neither decoder reads. For some, FFmpeg would give a blank frame.
fn check_compression(decoder: &mut Decoder) -> Result<()> {
    let name = match number(decoder, Tag::Compression).unwrap_or(1) {
        // These are none, three for fax, LZW, JPEG, two for Deflate, PackBits and LZMA.
        1..=5 | JPEG | 8 | 32946 | 32773 | 34925 => return Ok(()),
        6 => "old-style JPEG",
        32809 => "ThunderScan",
        34661 => "JBIG",
        33003 | 33005 | 34712 => "JPEG 2000",
        34887 => "LERC",
        50000 => "Zstandard",
        50001 => "WebP",
        50002 | 52546 => "JPEG XL",
        other => {
            return Err(unsupported!(
                "a TIFF with compression number {other} is not supported"
            ));
        }
    };
    Err(unsupported!(
        "a TIFF with {name} compression is not supported"
    ))
}

/// FFmpeg reads no tiles and no JPEG, and ignores a profile of inks and the sign of a sample.
fn suits_ffmpeg(decoder: &mut Decoder) -> bool {
    let colors = number(decoder, Tag::PhotometricInterpretation);
    matches!(colors, Some(..=PALETTE | YCBCR))
        && decoder.get_chunk_type() == ChunkType::Strip
        && number(decoder, Tag::Compression) != Some(JPEG)
        && number(decoder, Tag::SampleFormat).is_none_or(|format| format == 1)
}

fn decode_by_ffmpeg(decoder: &mut Decoder, extra: Option<u32>) -> Result<HostFrame> {
    let colors = number(decoder, Tag::PhotometricInterpretation);
    ensure!(
        extra.is_none() || matches!(colors, Some(BLACK_IS_ZERO | RGB)),
        unsupported!(
            "a TIFF in this coding that has alpha and a palette or inverted gray is not supported"
        )
    );
    let is_fax = matches!(number(decoder, Tag::Compression), Some(HUFFMAN | GROUP_3));
    ensure!(
        is_fax || number(decoder, Tag::FillOrder) != Some(LOW_BIT_FIRST),
        unsupported!(
            "a TIFF in this coding with its bits in reverse order (FillOrder 2) is not supported"
        )
    );
    let (width, height) = decoder.dimensions().map_err(failure)?;
    pixels::desc(PixelFormat::GRAY, width, height)?;
    let mut file = Vec::new();
    gather::append(&mut file, decoder.inner().bytes())?;
    ensure!(
        file[2..4].contains(&42),
        unsupported!("a BigTIFF in this coding is not supported")
    );
    // FFmpeg reads the page that the header points to.
    let page = decoder.ifd_pointer().map_or(0, |pointer| pointer.0 as u32);
    file[4..8].copy_from_slice(&match decoder.byte_order() {
        ByteOrder::LittleEndian => page.to_le_bytes(),
        ByteOrder::BigEndian => page.to_be_bytes(),
    });
    let frame = ffmpeg::decode("tiff", file)?;
    if colors == Some(YCBCR) {
        let black = fractions(decoder, REFERENCE_BLACK_WHITE).first().copied();
        let is_limited = black.is_some_and(|black| black > 0.0);
        return rgb_of_ycbcr(
            &frame,
            if is_limited {
                Range::Limited
            } else {
                Range::Full
            },
        );
    }
    let channels = match colors {
        _ if is_alpha(extra) => 4,
        Some(WHITE_IS_ZERO | BLACK_IS_ZERO) => 1,
        _ => 3,
    };
    let format = pixels::format(channels, frame.desc().format().depth());
    let ops = [
        Op::Assume(ColorTags::default().with_range(Range::Full)),
        Op::format(format),
    ];
    let mut frame = pixels::untagged(pixels::filtered(frame.view(), &ops)?)?;
    if extra == Some(PREMULTIPLIED) {
        pixels::unpremultiply(&mut frame);
    }
    Ok(frame)
}

fn density_of(decoder: &mut Decoder) -> Density {
    // Hundredths keep a fractional resolution's shape.
    let mut hundredths = |tag| {
        fractions(decoder, tag)
            .first()
            .map_or(0.0, |value| value * 100.0)
    };
    Density {
        samples: [Tag::XResolution, Tag::YResolution].map(|tag| hundredths(tag).round() as u32),
        unit_metres: match number(decoder, Tag::ResolutionUnit) {
            None | Some(2) => Some(100.0 * METRES_IN_AN_INCH),
            Some(3) => Some(1.0),
            _ => None,
        },
    }
}
