//! Collects the marker segments before a JPEG's first scan (ITU-T T.81, annex B), for any kind of
//! JPEG. It copies nothing, and leaves to [`crate::baseline`] what only decoding needs checked.

use cuda_filters::{Size, Turn};

use crate::huffman::{Class, Codes};
use crate::{Refusal, exif};

const DEFINE_HUFFMAN_TABLES: u8 = 0xc4;
const DEFINE_ARITHMETIC_CONDITIONING: u8 = 0xcc;
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const DEFINE_QUANTIZERS: u8 = 0xdb;
const DEFINE_RESTART_INTERVAL: u8 = 0xdd;
const START_OF_JPEG_LS_FRAME: u8 = 0xf7;

const CUT_SHORT: Refusal = Refusal::Damaged("it ends in its headers");

/// A frame header.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// Which of the start-of-frame markers it has. That tells the kind of coding.
    pub marker: u8,
    pub depth: u8,
    pub size: Size,
    /// Each component's name, its two sampling factors in one byte, and its quantization table.
    pub components: &'a [[u8; 3]],
}

/// The tables and the applications' data.
#[derive(Default)]
pub struct Definitions<'a> {
    /// Each has 64 numbers, of one byte or of two.
    pub quantizers: [Option<&'a [u8]>; 4],
    pub dc_codes: [Option<Codes<'a>>; 4],
    pub ac_codes: [Option<Codes<'a>>; 4],
    /// In MCUs. Zero is none.
    pub restart_interval: u16,
    pub is_jfif: bool,
    pub adobe_transform: Option<u8>,
    /// Only the first orientation counts. An editor may leave the camera's EXIF segment behind its own.
    has_orientation: bool,
    pub turn: Option<Turn>,
    pub has_icc_profile: bool,
}

/// All that comes before the first scan's data.
pub struct Markers<'a> {
    pub frame: Frame<'a>,
    pub definitions: Definitions<'a>,
    pub scan_header: &'a [u8],
    /// From the scan's first byte to the end of the file.
    pub rest: &'a [u8],
}

impl<'a> Markers<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self, Refusal> {
        let [0xff, START_OF_IMAGE, rest @ ..] = file else {
            return Err(Refusal::NotJpeg);
        };
        let mut rest = rest;
        let mut frame = None;
        let mut definitions = Definitions::default();
        loop {
            let marker = next_marker(&mut rest)?;
            let body = segment_body(&mut rest)?;
            if marker == START_OF_SCAN {
                return Ok(Self {
                    frame: frame.ok_or(Refusal::Damaged("it has no frame header"))?,
                    definitions,
                    scan_header: body,
                    rest,
                });
            }
            if !starts_frame(marker) {
                definitions.add(marker, body)?;
            } else if frame.replace(Frame::read(marker, body)?).is_some() {
                return Err(Refusal::Damaged("it has two frame headers"));
            }
        }
    }
}

fn starts_frame(marker: u8) -> bool {
    match marker {
        DEFINE_HUFFMAN_TABLES | DEFINE_ARITHMETIC_CONDITIONING => false,
        _ => matches!(marker, 0xc0..=0xcf | START_OF_JPEG_LS_FRAME),
    }
}

/// Moves past the next marker that starts a segment. Stray bytes before it are skipped, as other
/// decoders skip them.
fn next_marker(rest: &mut &[u8]) -> Result<u8, Refusal> {
    loop {
        *rest = match *rest {
            [0xff, START_OF_IMAGE | END_OF_IMAGE, ..] | [] => return Err(CUT_SHORT),
            [0xff, marker @ (0xc0..=0xcf | 0xda..=0xfe), after @ ..] => {
                *rest = after;
                return Ok(*marker);
            }
            [0xff, 0x02..=0xbf, ..] => return Err(Refusal::Damaged("it has a reserved marker")),
            [_, after @ ..] => after,
        };
    }
}

fn segment_body<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Refusal> {
    let length = u16::from_be_bytes(*rest.first_chunk().ok_or(CUT_SHORT)?);
    let segment = rest.split_off(..usize::from(length)).ok_or(CUT_SHORT)?;
    let body = segment.get(2..);
    body.ok_or(Refusal::Damaged("a segment has a length under 2"))
}

impl<'a> Frame<'a> {
    fn read(marker: u8, body: &'a [u8]) -> Result<Self, Refusal> {
        const WRONG_LENGTH: Refusal = Refusal::Damaged("its frame header has the wrong length");
        let &[depth, h0, h1, w0, w1, count, ref components @ ..] = body else {
            return Err(WRONG_LENGTH);
        };
        if components.len() != 3 * usize::from(count) {
            return Err(WRONG_LENGTH);
        }
        let width = u16::from_be_bytes([w0, w1]);
        let height = u16::from_be_bytes([h0, h1]);
        if width == 0 || height == 0 || count == 0 {
            return Err(Refusal::Damaged("its frame header declares no samples"));
        }
        Ok(Self {
            marker,
            depth,
            size: Size::new(width.into(), height.into()),
            components: components.as_chunks().0,
        })
    }
}

impl<'a> Definitions<'a> {
    fn add(&mut self, marker: u8, body: &'a [u8]) -> Result<(), Refusal> {
        match (marker, body) {
            (DEFINE_QUANTIZERS, _) => self
                .add_quantizers(body)
                .ok_or(Refusal::Damaged("a quantization table is malformed"))?,
            (DEFINE_HUFFMAN_TABLES, _) => self
                .add_codes(body)
                .ok_or(Refusal::Damaged("a Huffman table is malformed"))?,
            (DEFINE_RESTART_INTERVAL, &[high, low]) => {
                self.restart_interval = u16::from_be_bytes([high, low]);
            }
            (DEFINE_RESTART_INTERVAL, _) => {
                return Err(Refusal::Damaged("its restart interval is malformed"));
            }
            (0xe0, [b'J', b'F', b'I', b'F', 0, fields @ ..]) => self.is_jfif |= fields.len() >= 9,
            (0xe1, [b'E', b'x', b'i', b'f', 0, _, tiff @ ..]) if !self.has_orientation => {
                let orientation = exif::orientation(tiff);
                self.has_orientation = orientation.is_some();
                self.turn = orientation.and_then(exif::turn);
            }
            (0xe2, _) => self.has_icc_profile |= body.starts_with(b"ICC_PROFILE\0"),
            (0xee, [b'A', b'd', b'o', b'b', b'e', fields @ ..]) => {
                self.adobe_transform = fields.get(6).copied().or(self.adobe_transform);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_quantizers(&mut self, mut body: &'a [u8]) -> Option<()> {
        while let Some(&name) = body.split_off_first() {
            let length = if name >> 4 == 0 { 64 } else { 128 };
            let slot = self.quantizers.get_mut(usize::from(name & 15))?;
            *slot = Some(body.split_off(..length)?);
        }
        Some(())
    }

    fn add_codes(&mut self, mut body: &'a [u8]) -> Option<()> {
        while let Some(&name) = body.split_off_first() {
            let (class, slots) = match name >> 4 {
                0 => (Class::Dc, &mut self.dc_codes),
                1 => (Class::Ac, &mut self.ac_codes),
                _ => return None,
            };
            *slots.get_mut(usize::from(name & 15))? = Some(Codes::read(class, &mut body)?);
        }
        Some(())
    }
}
