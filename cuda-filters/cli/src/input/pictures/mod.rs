//! Reads pictures: one file or any number that follow each other, and each with its pages or its
//! animation. Nothing here knows a flag or prints.

mod boxes;
mod canvas;
mod exr;
mod ffmpeg;
mod files;
mod gather;
mod gif;
mod heif;
mod jpeg;
mod jpeg_file;
mod jxl;
mod others;
mod pixels;
mod png;
mod profile;
mod rest;
mod tiff;
mod webp;

pub use files::START_BYTES;
pub use heif::is_video_with_heif_brand;
pub use jxl::{is_animated_jxl, is_jxl};
pub use profile::{srgb_desc, to_srgb};

use std::collections::VecDeque;
use std::io::BufRead;
use std::time::Duration;

use anyhow::Result;
use av::Time;
use cuda_filters::{HostFrame, Ratio, Turn};
use image::metadata::Orientation;

use self::files::{Files, Kind};
use self::rest::Rest;
use crate::metadata::Metadata;

/// An animation's times count in these ticks, in which the usual delays and frame rates are exact.
const ANIMATION_TICKS_PER_SECOND: u64 = 90_000;

/// The input ends inside a picture.
#[derive(Debug, thiserror::Error)]
#[error("the {0} is cut off")]
pub struct CutOff(&'static str);

/// Whether a file is read here. `start` is its first [`START_BYTES`].
pub fn is_picture(start: &[u8]) -> bool {
    Kind::of(start).is_some()
}

/// A decoded picture. Any alpha is straight.
pub struct Picture {
    pub frame: HostFrame,
    /// The turn that sets it upright.
    pub turn: Option<Turn>,
    pub metadata: Metadata,
    /// The damage that was found in it.
    warnings: Vec<&'static str>,
}

impl Picture {
    fn new(frame: HostFrame) -> Self {
        Self {
            frame,
            turn: None,
            metadata: Metadata::default(),
            warnings: Vec::new(),
        }
    }

    /// This picture with an ICC profile. The library knows PQ and HLG only as tags, so a profile
    /// that names one of those becomes tags.
    fn with_profile(mut self, profile: Option<Vec<u8>>) -> Result<Self> {
        let desc = *self.frame.desc();
        match profile.as_deref().and_then(profile::hdr_tags) {
            Some((primaries, transfer)) if desc.tags().transfer.is_none() => {
                let tags = desc
                    .tags()
                    .with_primaries(primaries)
                    .with_transfer(transfer);
                self.frame = pixels::described(self.frame, desc.with_tags(tags))?;
            }
            _ => self.metadata.icc_profile = profile,
        }
        Ok(self)
    }

    fn with_density(mut self, density: Density) -> Result<Self> {
        let desc = (self.frame.desc()).with_sample_aspect(Some(density.sample_aspect()));
        self.frame = pixels::described(self.frame, desc)?;
        self.metadata.samples_per_metre = density.samples_per_metre();
        Ok(self)
    }
}

/// The frames of one file.
struct Frames {
    /// How many seconds each is shown. `None` is a picture or a page, which has no time of its own.
    durations: Vec<Option<Ratio>>,
    /// Is called at most once for each frame, in order, and never after an error.
    decode_next: Box<dyn FnMut() -> Result<Picture> + Send>,
}

impl Frames {
    fn new(
        durations: Vec<Option<Ratio>>,
        decode_next: impl FnMut() -> Result<Picture> + Send + 'static,
    ) -> Self {
        Self {
            durations,
            decode_next: Box::new(decode_next),
        }
    }

    fn still(decode: impl FnMut() -> Result<Picture> + Send + 'static) -> Self {
        Self::new(vec![None], decode)
    }
}

/// How long a frame of an animation is shown. Browsers take no delay as a tenth of a second.
fn delay(ticks: u64, ticks_per_second: u64) -> Option<Ratio> {
    Ratio::new(ticks, ticks_per_second).or(Ratio::new(1, 10))
}

/// The next thing in the input.
pub enum Item {
    /// A picture, its time from the start of the part, and how long it is shown.
    Picture(Box<Picture>, [Time; 2]),
    /// Each warning is given once, however many pictures earn it.
    Warning(&'static str),
}

pub struct Pictures {
    files: Files,
    /// The file that is being decoded, and how many of its frames have been.
    open: Option<(Frames, usize)>,
    /// The seconds for a frame that has no time of its own.
    still_duration: Ratio,
    /// The seconds for the first file's shortest frame.
    interval: Ratio,
    /// When the next frame starts, and when the wanted part starts and ends. All have one tick.
    clock: Time,
    start: Time,
    end: Time,
    frames_read: u64,
    ready: VecDeque<Item>,
    warned: Vec<&'static str>,
}

impl Pictures {
    /// Reads the first file, and decodes nothing. The part that is wanted begins at `start`, and
    /// lasts for `length`. Pictures that are not animated follow each other at `still_rate`.
    pub fn open(
        bytes: impl BufRead + Send + 'static,
        still_rate: Ratio,
        start: Duration,
        length: Option<Duration>,
    ) -> Result<Self> {
        let mut files = Files::new(Rest::new(bytes));
        let first = files.next()?;
        let delays = first.iter().flat_map(|first| &first.durations).flatten();
        let shortest = delays.min_by(|a, b| a.value().total_cmp(&b.value()));
        let still_duration = still_rate.inverse();
        let tick = shortest.and(Ratio::new(1, ANIMATION_TICKS_PER_SECOND));
        let tick = tick.unwrap_or(still_duration);
        let tick_from = |time: Duration| {
            let (time, nearest) = (Time::from(time), Time::from(time).with_tick(tick));
            nearest + Time::new((nearest < time).into(), tick)
        };
        let end = length.map(|length| tick_from(start.saturating_add(length)));
        Ok(Self {
            files,
            still_duration,
            interval: shortest.copied().unwrap_or(still_duration),
            open: first.map(|frames| (frames, 0)),
            clock: Time::new(0, tick),
            start: tick_from(start),
            end: end.unwrap_or(Time::new(i64::MAX, tick)),
            frames_read: 0,
            ready: VecDeque::new(),
            warned: Vec::new(),
        })
    }

    /// The frames a second at which no frame of the first file would be dropped.
    pub fn rate(&self) -> Ratio {
        self.interval.inverse()
    }

    /// Whether the first file is an animation, whose frames may come at uneven times.
    pub fn is_animated(&self) -> bool {
        self.tick() != self.still_duration
    }

    /// The seconds in a tick of the frames' times.
    pub fn tick(&self) -> Ratio {
        self.clock.tick
    }

    /// How many frames have been decoded or skipped.
    pub fn frames_read(&self) -> u64 {
        self.frames_read
    }

    /// The picture that comes next, if the part has one.
    pub fn peek(&mut self) -> Result<Option<&Picture>> {
        if self.ready.is_empty() {
            self.decode_next()?;
        }
        Ok(self.ready.iter().find_map(|item| match item {
            Item::Picture(picture, _) => Some(&**picture),
            Item::Warning(_) => None,
        }))
    }

    pub fn next_item(&mut self) -> Result<Option<Item>> {
        self.peek()?;
        Ok(self.ready.pop_front())
    }

    /// Whether a frame follows those that are decoded. Blocks until that starts or the input ends.
    pub fn has_more(&mut self) -> Result<bool> {
        let has_more = self.clock < self.end && (self.open.is_some() || self.files.has_more()?);
        if self.files.has_left_some_out {
            self.warn("a picture is followed by other data, and the pictures in that are left out");
        }
        Ok(has_more)
    }

    /// Makes the part's next picture ready, if there is one.
    fn decode_next(&mut self) -> Result<()> {
        while self.has_more()? {
            let (mut frames, number) = match self.open.take() {
                Some(open) => open,
                None => match self.files.next()? {
                    Some(frames) => (frames, 0),
                    None => break,
                },
            };
            let Some(&seconds) = frames.durations.get(number) else {
                continue;
            };
            let (time, duration) = (self.clock, self.in_ticks(seconds));
            let end = time + duration;
            // A frame that is held for several intervals is still on screen when the part starts in it.
            let is_held = duration >= Time::new(2, self.interval) && end > self.start;
            let is_wanted = time >= self.start || is_held;
            let is_last = number + 1 == frames.durations.len();
            // Later frames of a file are drawn over those that are skipped.
            let picture = (is_wanted || !is_last).then(&mut frames.decode_next);
            let picture = picture.transpose()?.filter(|_| is_wanted);
            self.clock = end;
            self.frames_read += 1;
            self.open = (!is_last).then_some((frames, number + 1));
            if let Some(mut picture) = picture {
                for warning in std::mem::take(&mut picture.warnings) {
                    self.warn(warning);
                }
                let time = time.max(self.start);
                let times = [time - self.start, end.min(self.end) - time];
                self.ready
                    .push_back(Item::Picture(Box::new(picture), times));
                break;
            }
        }
        Ok(())
    }

    fn in_ticks(&self, seconds: Option<Ratio>) -> Time {
        let duration = Time::new(1, seconds.unwrap_or(self.still_duration));
        duration
            .with_tick(self.tick())
            .max(Time::new(1, self.tick()))
    }

    /// A warning goes ahead of the frames, as reading may stop at any of those.
    fn warn(&mut self, warning: &'static str) {
        if !self.warned.contains(&warning) {
            self.warned.push(warning);
            self.ready.push_front(Item::Warning(warning));
        }
    }
}

/// The turn that EXIF data asks for. Some programs leave JPEG's prefix on it in other kinds of file.
fn exif_turn(exif: &[u8]) -> Option<Turn> {
    let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    Orientation::from_exif_chunk(exif).and_then(turn_of)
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
