//! Reads PNG and JPEG: one picture, or any number that follow each other, as from `cat` or a camera.

mod gather;
mod jpeg;
mod jpeg_file;
mod png;
mod rest;

use std::collections::VecDeque;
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
    /// What has been read of the next picture.
    start: Vec<u8>,
    /// How many of the next pictures belong to the last one, as its gain map or its preview.
    attached: u32,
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
            start: Vec::new(),
            attached: 0,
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
            let Some(is_after_other_data) = self.find_start()? else {
                break;
            };
            if self.attached > 0 {
                self.attached -= 1;
                match self.read_coded() {
                    Err(fault) if !fault.is::<CutOff>() => return Err(fault),
                    _ => continue,
                }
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

    /// Makes the part's next picture ready, and says what it is like.
    fn decode_next(&mut self) -> Result<Option<Source>> {
        while self.has_more()? {
            let (coded, number) = (self.read_coded()?, self.pictures_read);
            self.pictures_read += 1;
            if let Coded::Jpeg(file) = &coded {
                self.attached = file.attached;
            }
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

    /// Reads up to the fourth byte of the next picture, if there is one, and says whether more than
    /// padding came before it.
    fn find_start(&mut self) -> Result<Option<bool>> {
        let mut has_other_data = false;
        loop {
            if let [first, _, _, fourth] = self.start[..] {
                // Three bytes turn up by chance in a few megabytes of video, so there the fourth
                // must be one of the markers that JPEGs start with.
                let is_likely = !has_other_data || b"G\xe0\xe1\xdb\xfe".contains(&fourth);
                if is_picture(&self.start) && is_likely {
                    return Ok(Some(has_other_data));
                }
                has_other_data |= !b"\0\xff\r\n\t ".contains(&first);
                self.start.remove(0);
            }
            match gather::byte(&mut self.rest)? {
                Some(byte) => self.start.push(byte),
                None => {
                    let is_cut_off = [JPEG_START, PNG_START]
                        .iter()
                        .any(|start| self.start.starts_with(&start[..2]));
                    return Ok((is_cut_off && !has_other_data).then_some(false));
                }
            }
        }
    }

    fn read_coded(&mut self) -> Result<Coded> {
        let start = std::mem::take(&mut self.start);
        self.rest.give_back(&start)?;
        if start.starts_with(&PNG_START[..2]) {
            return PngFile::read(&mut self.rest).map(Coded::Png);
        }
        let file = JpegFile::read(&mut self.rest)?;
        if file.runs_into_next {
            self.start.extend(&JPEG_START[..2]);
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
