//! Walks a JPEG's markers (ITU-T T.81, annex B) to find where it ends, and what the decoder does
//! not tell: whether every scan is there, the density and attached pictures.

use std::collections::HashSet;
use std::io::BufRead;

use cuda_filters::{Size, Turn};

use super::gather;
use super::picture::{Density, upright_size};
use super::rest::Rest;
use crate::error::Result;
use crate::metadata::METRES_IN_AN_INCH;

const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const LOSSLESS_FRAME: u8 = 0xc3;

/// A download that is interrupted may leave the rest of its file as zeros, which are good Huffman
/// codes. So with no end marker, only this many zeros at the end count as part of the scan. With the
/// standard's tables, a scan that ends in flat colour ends in one.
const MOST_FINAL_ZEROS: usize = 2;

#[derive(Default)]
pub struct JpegFile {
    /// From its start marker to its last scan, and then an end marker, whether or not it had one.
    pub bytes: Vec<u8>,
    pub has_end_marker: bool,
    /// It ended at another JPEG's start marker, which has been read.
    pub runs_into_next: bool,
    /// Its kind, if that is one whose scans the decoder cannot read.
    pub refused_kind: Option<&'static str>,
    /// Its size as it is stored.
    pub size: Option<Size>,
    /// Whether libjpeg-turbo-rs refuses or may misread it: it is lossless, or has subsampled luma, or
    /// a sequential scan of several components but not all.
    pub has_rare_layout: bool,
    pub(super) density: Density,
    /// The lengths in bytes of the pictures that its index lists as parts of it.
    pub attached: Vec<u64>,
    /// Whether one of those is another view of the scene, and not a preview or a gain map.
    pub has_other_views: bool,
    is_progressive: bool,
    is_renamed: bool,
    is_in_scan: bool,
    has_scan: bool,
    /// Each component's name, and a bit for each coefficient that no scan has finished yet.
    unfinished: Vec<(u8, u64)>,
}

impl JpegFile {
    /// Reads no further than the JPEG's end.
    pub fn read(reader: &mut Rest) -> Result<Self> {
        let mut file = Self::default();
        gather::exactly(reader, 2, &mut file.bytes)?;
        // The length at the end of the last scan. What follows that could only upset the decoder.
        let mut whole_length = None;
        let mut is_in_trailer = false;
        loop {
            let marker = file.read_to_marker(reader)?;
            if file.has_all_scans() {
                whole_length.get_or_insert(file.bytes.len());
            }
            file.has_end_marker = marker == Some(END_OF_IMAGE);
            file.runs_into_next = marker == Some(START_OF_IMAGE);
            match marker {
                None | Some(END_OF_IMAGE | START_OF_IMAGE) => break,
                // In a trailer, what looks like a marker has no length that could be trusted.
                Some(_) if is_in_trailer => {}
                Some(marker) if whole_length.is_some() => {
                    is_in_trailer = !skip_late_segment(reader, marker)?;
                }
                Some(marker) => file.read_segment(reader, marker)?,
            }
        }
        file.bytes.truncate(whole_length.unwrap_or(usize::MAX));
        gather::append(&mut file.bytes, &[0xff, END_OF_IMAGE])?;
        Ok(file)
    }

    /// Reads no further than the first scan's header. Only the size and the turn are then of use.
    pub fn read_headers(reader: &mut Rest) -> Result<Self> {
        let mut file = Self::default();
        gather::exactly(reader, 2, &mut file.bytes)?;
        while !file.has_scan {
            match file.read_to_marker(reader)? {
                None | Some(END_OF_IMAGE | START_OF_IMAGE) => break,
                Some(marker) => file.read_segment(reader, marker)?,
            }
        }
        Ok(file)
    }

    /// `None` if the headers are not whole, or are those of a kind that is refused.
    pub fn upright_size(&self) -> Option<Size> {
        let is_readable = self.has_scan && self.refused_kind.is_none();
        let size = self.size.filter(|_| is_readable)?;
        Some(upright_size(size, self.turn()))
    }

    /// The GPU's decoder has the one rule for orientation.
    pub fn turn(&self) -> Option<Turn> {
        jpeg::Header::read(&self.bytes).ok()?.turn()
    }

    pub fn has_all_scans(&self) -> bool {
        !self.unfinished.is_empty() && self.unfinished.iter().all(|component| component.1 == 0)
    }

    /// Takes in a scan's data, if any is next, and gives the marker after it.
    fn read_to_marker(&mut self, reader: &mut dyn BufRead) -> Result<Option<u8>> {
        let start = self.bytes.len();
        loop {
            gather::up_to(reader, 0xff, &mut self.bytes)?;
            let mut code = Some(0xff);
            while code == Some(0xff) {
                code = gather::byte(reader)?;
            }
            // A stuffed zero and the restart markers are part of a scan.
            let code_in_scan = code.filter(|code| matches!(code, 0 | 0xd0..=0xd7));
            if self.is_in_scan && code_in_scan.is_none() {
                self.trim_scan(start, code);
            }
            match code_in_scan {
                Some(code) => gather::append(&mut self.bytes, &[0xff, code])?,
                None => return Ok(code),
            }
        }
    }

    /// Drops what holds no pixels from the end of the scan that lies between `start` and `marker`.
    fn trim_scan(&mut self, start: usize, marker: Option<u8>) {
        let mut scan = &self.bytes[start..];
        if matches!(marker, None | Some(START_OF_IMAGE)) {
            let zeros = scan.iter().rev().take_while(|&&byte| byte == 0).count();
            scan = &scan[..scan.len() - zeros.saturating_sub(MOST_FINAL_ZEROS)];
        }
        // Some encoders write a restart marker after the last interval too, which zune-jpeg refuses.
        while let [before @ .., 0xff, 0xd0..=0xd7] = scan {
            scan = before;
        }
        self.bytes.truncate(start + scan.len());
    }

    fn read_segment(&mut self, reader: &mut dyn BufRead, marker: u8) -> Result<()> {
        self.is_in_scan = marker == START_OF_SCAN;
        let (mut segment, is_whole) = segment(reader)?;
        if is_whole {
            self.rename_components(marker, &mut segment[2..]);
            self.note(marker, &segment[2..]);
        }
        gather::append(&mut self.bytes, &[0xff, marker])?;
        gather::append(&mut self.bytes, &segment)
    }

    /// Some cameras give several components one name. libjpeg-turbo takes them in order, but
    /// libjpeg-turbo-rs would give them one DC predictor, so they are numbered here.
    fn rename_components(&mut self, marker: u8, body: &mut [u8]) {
        let names = match (marker, body) {
            (0xc0..=0xc3, [_, _, _, _, _, _, components @ ..]) if has_repeated_name(components) => {
                self.is_renamed = true;
                components.iter_mut().step_by(3)
            }
            (START_OF_SCAN, [count, components @ .., _, _, _]) if self.is_renamed => {
                if usize::from(*count) != self.unfinished.len() {
                    self.refused_kind =
                        Some("a JPEG with separate scans of components of one name");
                }
                components.iter_mut().step_by(2)
            }
            _ => return,
        };
        for (name, number) in names.zip(1..=u8::MAX) {
            *name = number;
        }
    }

    fn note(&mut self, marker: u8, body: &[u8]) {
        // Only the first frame header counts.
        if self.unfinished.is_empty() {
            self.refused_kind = self.refused_kind.or(refused_kind(marker, body));
        }
        match (marker, body) {
            (0xc0..=0xc3 | 0xc9..=0xcb, &[_, h0, h1, w0, w1, _, ref components @ ..]) => {
                let width = u16::from_be_bytes([w0, w1]);
                let height = u16::from_be_bytes([h0, h1]);
                self.size = self.size.or(Some(Size::new(width.into(), height.into())));
                self.is_progressive = marker & 3 == 2;
                self.has_rare_layout = marker == LOSSLESS_FRAME || has_subsampled_luma(components);
                let names = components.iter().step_by(3);
                self.unfinished = names.map(|&name| (name, u64::MAX)).collect();
            }
            (START_OF_SCAN, &[count, ref components @ .., first, last, bits]) => {
                self.has_scan = true;
                let is_partly_interleaved = (2..self.unfinished.len()).contains(&count.into());
                self.has_rare_layout |= !self.is_progressive && is_partly_interleaved;
                let finished = match (self.is_progressive, bits & 15) {
                    (false, _) => u64::MAX,
                    (true, 0) => (first..=last.min(63)).map(|index| 1 << index).sum(),
                    // A later scan brings the low bits.
                    (true, _) => 0,
                };
                for name in components.iter().step_by(2) {
                    let mut all = self.unfinished.iter_mut();
                    if let Some(found) = all.find(|one| one.0 == *name && one.1 & finished != 0) {
                        found.1 &= !finished;
                    }
                }
            }
            (0xe0, &[b'J', b'F', b'I', b'F', 0, _, _, unit, x0, x1, y0, y1, ..]) => {
                self.density = Density {
                    samples: [[x0, x1], [y0, y1]].map(|bytes| u16::from_be_bytes(bytes).into()),
                    unit_metres: match unit {
                        1 => Some(METRES_IN_AN_INCH),
                        2 => Some(0.01),
                        _ => None,
                    },
                };
            }
            (0xe2, [b'M', b'P', b'F', 0, index @ ..]) => {
                let pictures = attached_pictures(index).unwrap_or_default();
                self.has_other_views = pictures.iter().any(|picture| picture.is_view);
                self.attached = pictures.iter().map(|picture| picture.length).collect();
            }
            _ => {}
        }
    }
}

/// Whether the first of a frame header's `components` has fewer samples than another, across or down.
fn has_subsampled_luma(components: &[u8]) -> bool {
    let mut factors = components.iter().skip(1).step_by(3);
    let luma = factors.next().copied().unwrap_or(0);
    factors.any(|other| other >> 4 > luma >> 4 || other & 15 > luma & 15)
}

fn has_repeated_name(components: &[u8]) -> bool {
    let mut names = HashSet::new();
    !components.iter().step_by(3).all(|name| names.insert(name))
}

/// Names the kind of JPEG that a frame header stands for, if the decoder cannot read it.
fn refused_kind(marker: u8, body: &[u8]) -> Option<&'static str> {
    match (marker, body) {
        (0xf7, _) => Some("JPEG-LS"),
        (0xc5..=0xc7 | 0xcd..=0xcf | 0xde, _) => Some("hierarchical JPEG"),
        (0xc9..=0xcb, _) => Some("JPEG with arithmetic coding"),
        (0xc0..=0xc2, [12, ..]) => Some("12-bit JPEG"),
        // The fallback for rare layouts would fill up a progressive scan that ends early.
        (0xc2, [_, _, _, _, _, _, components @ ..]) if has_subsampled_luma(components) => {
            Some("progressive JPEG with subsampled luma")
        }
        _ => None,
    }
}

/// The length and the body that follow a marker, and whether they are all there.
fn segment(reader: &mut dyn BufRead) -> Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    let is_whole = gather::exactly(reader, 2, &mut bytes)? && {
        let length = usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
        gather::exactly(reader, length.saturating_sub(2), &mut bytes)?
    };
    Ok((bytes, is_whole))
}

/// Skips the segment of a `marker` after the last scan, and says whether it was one. The trailer of
/// a JPEG with no end marker can look the same, but its length hardly ever leads to a marker or padding.
fn skip_late_segment(rest: &mut Rest, marker: u8) -> Result<bool> {
    // These are tables, comments and applications' data.
    if !matches!(marker, 0xc4 | 0xdb..=0xfe) {
        return Ok(false);
    }
    let (bytes, is_whole) = segment(rest)?;
    let is_segment = is_whole && matches!(rest.fill_buf()?, [] | [0 | 0xff, ..]);
    if !is_segment {
        rest.give_back(&bytes)?;
    }
    Ok(is_segment)
}

struct Attached {
    length: u64,
    is_view: bool,
}

/// The pictures after the first in a Multi-Picture Format index, which is a TIFF directory.
fn attached_pictures(index: &[u8]) -> Option<Vec<Attached>> {
    /// The class of the types for a panorama, a stereo pair and several angles.
    const MULTI_FRAME: u32 = 2;
    const PICTURE_LIST: u32 = 0xb002;
    const BYTES_PER_PICTURE: usize = 16;
    let number = |start: usize, length: usize| {
        let bytes = index.get(start..)?.get(..length)?.iter();
        let push = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        Some(match index[0] {
            b'I' => bytes.rev().fold(0, push),
            _ => bytes.fold(0, push),
        })
    };
    let directory = number(4, 4)? as usize;
    let mut entries = (0..number(directory, 2)? as usize).map(|entry| directory + 2 + 12 * entry);
    let entry = entries.find(|&entry| number(entry, 2) == Some(PICTURE_LIST))?;
    let count = number(entry + 4, 4)? as usize / BYTES_PER_PICTURE;
    let list = (number(entry + 8, 4)? as usize).min(index.len());
    (1..count)
        .map(|picture| {
            let start = list + BYTES_PER_PICTURE * picture;
            Some(Attached {
                length: number(start + 4, 4)?.into(),
                is_view: number(start, 4)? >> 16 & 0xf == MULTI_FRAME,
            })
        })
        .collect()
}
