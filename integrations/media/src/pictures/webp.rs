//! Reads a WebP's chunks (RFC 9649), and decodes it or its animation. The decoder is given one coded
//! image at a time, in a file that holds nothing else, since it refuses flags that libwebp forgives.

use std::io::Cursor;
use std::ops::Range;

use cuda_filters::{HostFrame, Size};
use image_webp::{DecodingError, WebPDecoder};

use super::canvas::{Canvas, Disposal, Placement};
use super::picture::{Frames, Picture, delay, exif_turn, upright_size};
use super::rest::Rest;
use super::{gather, pixels};
use crate::error::{Error, Result, damaged, ensure};

const RIFF_HEADER_BYTES: usize = 12;
const CHUNK_HEADER_BYTES: usize = 8;
const FRAME_HEADER_BYTES: usize = 16;

/// Flags of the VP8X chunk, and of a frame.
const HAS_ALPHA: u8 = 0x10;
const DOES_NOT_BLEND: u8 = 2;
const IS_CLEARED: u8 = 1;

/// Each whole chunk's name, and where its body is.
struct Chunks(Vec<([u8; 4], Range<usize>)>);

impl Chunks {
    fn of(bytes: &[u8], mut start: usize) -> Self {
        let mut chunks = Vec::new();
        while let Some(&[a, b, c, d, ref length @ ..]) =
            bytes.get(start..start + CHUNK_HEADER_BYTES)
        {
            let body = start + CHUNK_HEADER_BYTES;
            let end = body.saturating_add(number(length) as usize);
            if end > bytes.len() {
                break;
            }
            chunks.push(([a, b, c, d], body..end));
            start = end + (end - body) % 2;
        }
        Self(chunks)
    }

    fn all(&self, name: &[u8; 4]) -> impl Iterator<Item = Range<usize>> {
        let found = self.0.iter().filter(move |chunk| chunk.0 == *name);
        found.map(|chunk| chunk.1.clone())
    }

    fn first<'a>(&self, name: &[u8; 4], bytes: &'a [u8]) -> Option<&'a [u8]> {
        self.all(name).next().map(|body| &bytes[body])
    }
}

/// Reads no further than the WebP's end.
pub fn read(rest: &mut Rest) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    gather::exactly(rest, RIFF_HEADER_BYTES, &mut file)?;
    let left = stated_length(&file).saturating_sub(file.len());
    gather::exactly(rest, left, &mut file)?;
    Ok(file)
}

fn stated_length(file: &[u8]) -> usize {
    (number(&file[4..8]) as usize).saturating_add(8)
}

pub(super) fn frames(file: Vec<u8>) -> Result<Frames> {
    let chunks = Chunks::of(&file, RIFF_HEADER_BYTES);
    // Some encoders count a last byte of padding, and do not write it.
    let is_cut_off = file.len() + 1 < stated_length(&file);
    let turn = chunks.first(b"EXIF", &file).and_then(exif_turn);
    let profile = chunks.first(b"ICCP", &file).map(<[u8]>::to_vec);
    let picture = move |frame| {
        Picture {
            turn,
            ..Picture::new(frame)
        }
        .with_profile(profile.clone())
    };
    let patches = Vec::from_iter(chunks.all(b"ANMF"));
    if patches.is_empty() {
        ensure!(!is_cut_off, Error::PictureCutOff("WebP"));
        let (width, height) = open_image(&file, &chunks)?.dimensions();
        let size = upright_size(Size::new(width, height), turn);
        let frames = Frames::still(move || picture(decode(&file, &chunks)?));
        return Ok(frames.with_declared_size(Some(size)));
    }

    let is_whole = |patch: &Range<usize>| patch.len() >= FRAME_HEADER_BYTES;
    let header = chunks
        .first(b"VP8X", &file)
        .and_then(<[u8]>::first_chunk::<10>);
    let header = header.filter(|_| patches.iter().all(is_whole));
    let header =
        header.ok_or_else(|| damaged!("the WebP is damaged: its animation lacks a header"))?;
    let shown = pixels::format(3 + usize::from(header[0] & HAS_ALPHA != 0), 8);
    let size = Size::new(number(&header[4..7]) + 1, number(&header[7..]) + 1);
    let mut canvas = None;
    let milliseconds = |patch: &Range<usize>| number(&file[patch.start + 12..][..3]);
    let durations = patches
        .iter()
        .map(|patch| delay(milliseconds(patch).into(), 1000));
    // One more frame stands for the error.
    let last_end = chunks.0.last().map_or(0, |chunk| chunk.1.end);
    let is_damaged = last_end + CHUNK_HEADER_BYTES < file.len();
    let durations = Vec::from_iter(durations.chain((is_cut_off || is_damaged).then_some(None)));
    let mut patches = patches.into_iter();
    let frames = Frames::new(durations, move || {
        let canvas = match &mut canvas {
            Some(canvas) => canvas,
            None => canvas.insert(Canvas::new(shown, size.width, size.height)?),
        };
        let Some(patch) = patches.next() else {
            ensure!(!is_cut_off, Error::PictureCutOff("WebP"));
            return Err(damaged!(
                "the WebP is damaged: a chunk is longer than the file"
            ));
        };
        let patch = &file[patch];
        let placement = Placement {
            corner: [&patch[..3], &patch[3..6]].map(|half| 2 * number(half)),
            blends: patch[15] & DOES_NOT_BLEND == 0,
            disposal: match patch[15] & IS_CLEARED {
                0 => Disposal::Keep,
                _ => Disposal::Clear,
            },
        };
        let patch = decode(patch, &Chunks::of(patch, FRAME_HEADER_BYTES))?;
        picture(canvas.draw(&patch, placement)?)
    });
    Ok(frames.with_declared_size(Some(upright_size(size, turn))))
}

/// Decodes the coded image among the `chunks` of `bytes`.
fn decode(bytes: &[u8], chunks: &Chunks) -> Result<HostFrame> {
    let mut decoder = open_image(bytes, chunks)?;
    let (width, height) = decoder.dimensions();
    let format = pixels::format(3 + usize::from(decoder.has_alpha()), 8);
    let mut frame = pixels::blank(format, width, height)?;
    decoder.read_image(frame.as_bytes_mut()).map_err(failure)?;
    Ok(frame)
}

/// Reads the headers of the coded image among the `chunks` of `bytes`.
fn open_image(bytes: &[u8], chunks: &Chunks) -> Result<WebPDecoder<Cursor<Vec<u8>>>> {
    let open = |chunks: &[(&[u8; 4], &[u8])]| {
        WebPDecoder::new(Cursor::new(riff(chunks)?)).map_err(failure)
    };
    let [lossless, lossy, alpha] =
        [b"VP8L", b"VP8 ", b"ALPH"].map(|name| chunks.first(name, bytes));
    let mut decoder = match (lossless, lossy) {
        (Some(image), _) => open(&[(b"VP8L", image)])?,
        (_, Some(image)) => open(&[(b"VP8 ", image)])?,
        _ => return Err(damaged!("the WebP is damaged: it has no coded image")),
    };
    let (width, height) = decoder.dimensions();
    Size::checked(width.into(), height.into())?;
    if let (None, Some(image), Some(alpha)) = (lossless, lossy, alpha) {
        let [across, down] = [width - 1, height - 1].map(u32::to_le_bytes);
        let header = [&[HAS_ALPHA, 0, 0, 0], &across[..3], &down[..3]].concat();
        decoder = open(&[(b"VP8X", &header), (b"ALPH", alpha), (b"VP8 ", image)])?;
    }
    Ok(decoder)
}

fn failure(error: DecodingError) -> Error {
    damaged!("cannot decode the WebP: {error}")
}

/// A WebP file of these chunks.
fn riff(chunks: &[(&[u8; 4], &[u8])]) -> Result<Vec<u8>> {
    let mut file = b"RIFF\0\0\0\0WEBP".to_vec();
    for (name, body) in chunks {
        let length = (body.len() as u32).to_le_bytes();
        for part in [&name[..], &length, body, &[0][..body.len() % 2]] {
            gather::append(&mut file, part)?;
        }
    }
    let length = file.len() as u32 - 8;
    file[4..8].copy_from_slice(&length.to_le_bytes());
    Ok(file)
}

/// A little-endian number of up to four bytes.
fn number(bytes: &[u8]) -> u32 {
    let push = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
    bytes.iter().rev().fold(0, push)
}
