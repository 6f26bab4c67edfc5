//! Reads PNG and JPEG: one picture, or any number that follow each other, as from `cat` or a camera.

mod gather;
mod jpeg;
mod jpeg_file;
mod png;
mod rest;

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;

use anyhow::{Context, Result};
use av::Time;
use cuda_filters::{HostFrame, Ratio, Turn};
use image::metadata::Orientation;

use self::jpeg_file::JpegFile;
use self::png::PngFile;
use self::rest::Rest;
use super::bytes::Bytes;
use super::{Frame, Item, Source};
use crate::metadata::Metadata;

const JPEG_START: &[u8] = b"\xff\xd8\xff";
const PNG_START: &[u8] = b"\x89PNG";
const PADDING: &[u8] = b"\0\xff\r\n\t ";

/// The input ends inside a picture.
#[derive(Debug, thiserror::Error)]
#[error("the {0} is cut off")]
pub struct CutOff(&'static str);

pub fn is_picture(start: &[u8]) -> bool {
    start.starts_with(JPEG_START) || start.starts_with(PNG_START)
}

struct Picture {
    frame: HostFrame,
    orientation: Option<Orientation>,
    metadata: Metadata,
    warnings: Vec<&'static str>,
}

/// A picture's bytes, not yet decoded.
enum Coded {
    Jpeg(JpegFile),
    Png(PngFile),
}

pub struct Pictures {
    rest: Rest,
    /// The next picture, if it had to be read to show that it is a frame.
    read_ahead: Option<Coded>,
    /// The lengths in bytes of the pictures that belong to the last one, as its gain map or its preview.
    attached: Vec<u64>,
    /// The numbers, from 0, of the pictures that are wanted.
    part: Range<u64>,
    pictures_read: u64,
    tick: Ratio,
    /// The first picture's, which the outputs get.
    metadata: Option<Metadata>,
    ready: VecDeque<Item>,
    /// Each warning is given once, however many pictures earn it.
    warned: Vec<&'static str>,
}

impl Pictures {
    /// Decodes the first picture of `part`, and says what it is like. Each lasts a `tick`.
    pub fn start(bytes: Bytes, part: Range<u64>, tick: Ratio) -> Result<(Self, Source, Metadata)> {
        let mut pictures = Self {
            rest: Rest::new(bytes),
            read_ahead: None,
            attached: Vec::new(),
            part,
            pictures_read: 0,
            tick,
            metadata: None,
            ready: VecDeque::new(),
            warned: Vec::new(),
        };
        let (source, metadata) = (pictures.decode_next()?.zip(pictures.metadata.clone()))
            .context("it has no frame in the part that --seek and --duration give")?;
        Ok((pictures, source, metadata))
    }

    pub fn next_item(&mut self, name: &str) -> Result<Option<Item>> {
        if self.ready.is_empty() {
            let number = self.pictures_read + 1;
            self.decode_next()
                .with_context(|| format!("cannot read frame {number} of {name}"))?;
        }
        Ok(self.ready.pop_front())
    }

    /// Whether the part has another picture. Blocks until that starts or the input ends.
    pub fn has_more(&mut self) -> Result<bool> {
        while self.pictures_read < self.part.end {
            if self.read_ahead.is_some() {
                return Ok(true);
            }
            let Some(is_after_other_data) = self.find_start()? else {
                break;
            };
            if !self.attached.is_empty() {
                let start = self.rest.position();
                let coded = self.read_coded()?;
                if self.take_attached(&coded, self.rest.position() - start)? {
                    continue;
                }
                self.read_ahead = Some(coded);
            }
            if !is_after_other_data {
                return Ok(true);
            }
            // It may well be the preview in a camera's trailer, and so no frame.
            self.warn("a picture is followed by other data, and the pictures in that are left out");
            break;
        }
        self.part.end = self.pictures_read;
        Ok(false)
    }

    /// Crosses a picture of `length` bytes off the last one's index, and says whether it was there.
    ///
    /// Editors keep an index and drop the pictures that it lists, so the next frame may start just
    /// where one of those did. That is why this goes by the length, and not by the place.
    fn take_attached(&mut self, coded: &Coded, length: u64) -> Result<bool> {
        if !matches!(coded, Coded::Jpeg(file) if file.attached.is_empty()) {
            return Ok(false);
        }
        // The listed length may take in padding after the picture.
        let longest = self.attached.iter().copied().max().unwrap_or(0);
        let mut padded = length;
        while padded < longest && self.skip_padding_byte()? {
            padded += 1;
        }
        let fits = |listed| (length..=padded).contains(listed);
        let found = self.attached.iter().position(fits);
        Ok(found.map(|found| self.attached.remove(found)).is_some())
    }

    /// Says whether there was one to skip. A JPEG's start marker begins like padding, but is none.
    fn skip_padding_byte(&mut self) -> Result<bool> {
        let mut next = Vec::new();
        gather::exactly(&mut self.rest, 2, &mut next)?;
        let is_padding =
            next != JPEG_START[..2] && next.first().is_some_and(|byte| PADDING.contains(byte));
        self.rest.give_back(&next[usize::from(is_padding)..])?;
        Ok(is_padding)
    }

    /// Makes the part's next picture ready, and says what it is like.
    fn decode_next(&mut self) -> Result<Option<Source>> {
        while self.has_more()? {
            let coded = (self.read_ahead.take()).map_or_else(|| self.read_coded(), Ok)?;
            let number = self.pictures_read;
            self.pictures_read += 1;
            self.attached = match &coded {
                Coded::Jpeg(file) => file.attached.clone(),
                Coded::Png(_) => Vec::new(),
            };
            if number >= self.part.start {
                let picture = match coded {
                    Coded::Jpeg(file) => jpeg::decode(&file)?,
                    Coded::Png(file) => file.decode()?,
                };
                return Ok(Some(self.queue(picture, number - self.part.start)));
            }
        }
        Ok(None)
    }

    fn queue(&mut self, picture: Picture, number: u64) -> Source {
        for warning in picture.warnings {
            self.warn(warning);
        }
        let first = self
            .metadata
            .get_or_insert_with(|| picture.metadata.clone());
        if !first.has_colors_of(&picture.metadata) {
            self.warn(
                "its pictures differ in profile or gamma, and all are taken to be like the first",
            );
        }
        let source = Source {
            turn: picture.orientation.and_then(turn_of),
            ..Source::upright(*picture.frame.desc())
        };
        let [time, duration] = [number as i64, 1].map(|ticks| Time::new(ticks, self.tick));
        let frame = Frame::packed(picture.frame, source, time, duration);
        self.ready.push_back(Item::Frame(Box::new(frame)));
        source
    }

    /// A warning goes ahead of the frames, as reading may stop at any of those.
    fn warn(&mut self, warning: &'static str) {
        if !self.warned.contains(&warning) {
            self.warned.push(warning);
            self.ready.push_front(Item::PictureWarning(warning));
        }
    }

    /// Goes to the start of the next picture, if there is one, and says whether more than padding
    /// came before it.
    fn find_start(&mut self) -> Result<Option<bool>> {
        let (mut start, mut has_other_data) = (Vec::new(), false);
        while let Some(byte) = gather::byte(&mut self.rest)? {
            start.push(byte);
            if let [first, _, _, fourth] = start[..] {
                // Three bytes turn up by chance in a few megabytes of video, so there the fourth
                // must be one of the markers that JPEGs start with.
                let is_likely = !has_other_data || b"G\xe0\xe1\xdb\xfe".contains(&fourth);
                if is_picture(&start) && is_likely {
                    self.rest.give_back(&start)?;
                    return Ok(Some(has_other_data));
                }
                has_other_data |= !PADDING.contains(&first);
                start.remove(0);
            }
        }
        let is_cut_off = [JPEG_START, PNG_START]
            .iter()
            .any(|whole| start.starts_with(&whole[..2]));
        self.rest.give_back(&start)?;
        Ok((is_cut_off && !has_other_data).then_some(false))
    }

    /// Reads the picture whose start has been found.
    fn read_coded(&mut self) -> Result<Coded> {
        if self.rest.fill_buf()?.starts_with(&PNG_START[..1]) {
            return PngFile::read(&mut self.rest).map(Coded::Png);
        }
        let file = JpegFile::read(&mut self.rest)?;
        if file.runs_into_next {
            self.rest.give_back(&JPEG_START[..2])?;
        }
        Ok(Coded::Jpeg(file))
    }
}

/// What an EXIF orientation asks for.
fn turn_of(orientation: Orientation) -> Option<Turn> {
    match orientation {
        Orientation::NoTransforms => None,
        Orientation::Rotate90 => Some(Turn::Clock),
        Orientation::Rotate180 => Some(Turn::Reversal),
        Orientation::Rotate270 => Some(Turn::Cclock),
        Orientation::FlipHorizontal => Some(Turn::Hflip),
        Orientation::FlipVertical => Some(Turn::Vflip),
        Orientation::Rotate90FlipH => Some(Turn::CclockFlip),
        Orientation::Rotate270FlipH => Some(Turn::ClockFlip),
    }
}

/// How finely a picture is sampled.
#[derive(Clone, Copy, Default)]
struct Density {
    /// The samples in one unit, across and down. Zero is unknown.
    samples: [u32; 2],
    unit_metres: Option<f64>,
}

impl Density {
    fn sample_aspect(self) -> Ratio {
        let [across, down] = self.samples.map(u64::from);
        Ratio::new(down, across).unwrap_or(Ratio::ONE)
    }

    fn samples_per_metre(self) -> Option<f64> {
        let lower = self.samples[0].min(self.samples[1]);
        let metres = self.unit_metres.filter(|_| lower > 0)?;
        Some(f64::from(lower) / metres)
    }
}
