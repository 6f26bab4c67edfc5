//! A decoded picture, and what every kind's reader needs to make one.

use cuda_filters::{HostFrame, Ratio, Size, Turn};
use image::metadata::Orientation;

use super::pixels;
use crate::error::Result;
use crate::metadata::{Metadata, hdr_tags};

/// A decoded picture: packed gray, RGB or RGBA, or floats. Any alpha is straight.
#[derive(Debug)]
#[non_exhaustive]
pub struct Picture {
    /// The samples as the file stores them. The frame's description has the turn that sets it
    /// upright, which a `Converter` applies.
    pub frame: HostFrame,
    /// Its ICC profile and the like, which have not been applied.
    pub metadata: Metadata,
    /// The damage that was found in it.
    pub warnings: Vec<&'static str>,
    /// The turn that a reader has found, until it moves into the frame's description.
    pub(super) turn: Option<Turn>,
}

impl Picture {
    pub(super) fn new(frame: HostFrame) -> Self {
        Self {
            frame,
            turn: None,
            metadata: Metadata::default(),
            warnings: Vec::new(),
        }
    }

    /// This picture with an ICC profile. The library knows PQ and HLG only as tags, so a profile
    /// that names one of those becomes tags.
    pub(super) fn with_profile(mut self, profile: Option<Vec<u8>>) -> Result<Self> {
        let desc = *self.frame.desc();
        match profile.as_deref().and_then(hdr_tags) {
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

    pub(super) fn with_turn_in_desc(mut self) -> Result<Self> {
        let desc = self.frame.desc().with_turn(self.turn.take());
        self.frame = pixels::described(self.frame, desc)?;
        Ok(self)
    }

    pub(super) fn with_density(mut self, density: Density) -> Result<Self> {
        let desc = (self.frame.desc()).with_sample_aspect(Some(density.sample_aspect()));
        self.frame = pixels::described(self.frame, desc)?;
        self.metadata.samples_per_metre = density.samples_per_metre();
        Ok(self)
    }
}

/// The frames of one file.
pub(super) struct Frames {
    /// How many seconds each is shown. `None` is a picture or a page, which has no time of its own.
    pub durations: Vec<Option<Ratio>>,
    /// The first frame's size, if the headers give it. It is upright unless the kind needs FFmpeg.
    pub declared_size: Option<Size>,
    /// Is called at most once for each frame, in order, and never after an error.
    pub decode_next: Box<dyn FnMut() -> Result<Picture> + Send>,
}

impl Frames {
    pub(super) fn new(
        durations: Vec<Option<Ratio>>,
        decode_next: impl FnMut() -> Result<Picture> + Send + 'static,
    ) -> Self {
        Self {
            durations,
            declared_size: None,
            decode_next: Box::new(decode_next),
        }
    }

    pub(super) fn still(decode: impl FnMut() -> Result<Picture> + Send + 'static) -> Self {
        Self::new(vec![None], decode)
    }

    pub(super) fn with_declared_size(self, declared_size: Option<Size>) -> Self {
        Self {
            declared_size,
            ..self
        }
    }
}

/// The size of a picture after its `turn`.
pub(super) fn upright_size(stored: Size, turn: Option<Turn>) -> Size {
    match turn {
        Some(Turn::Clock | Turn::Cclock | Turn::ClockFlip | Turn::CclockFlip) => {
            Size::new(stored.height, stored.width)
        }
        _ => stored,
    }
}

/// How long a frame of an animation is shown. Browsers take no delay as a tenth of a second.
pub(super) fn delay(ticks: u64, ticks_per_second: u64) -> Option<Ratio> {
    Ratio::new(ticks, ticks_per_second).or(Ratio::new(1, 10))
}

/// The turn that EXIF data asks for. Some programs leave JPEG's prefix on it in other kinds of file.
pub(super) fn exif_turn(exif: &[u8]) -> Option<Turn> {
    let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    Orientation::from_exif_chunk(exif).and_then(turn_of)
}

/// What an EXIF orientation asks for.
pub(super) fn turn_of(orientation: Orientation) -> Option<Turn> {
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
pub(super) struct Density {
    /// The samples in one unit, across and down. Zero is unknown.
    pub samples: [u32; 2],
    pub unit_metres: Option<f64>,
}

impl Density {
    pub(super) fn sample_aspect(self) -> Ratio {
        let [across, down] = self.samples.map(u64::from);
        Ratio::new(down, across).unwrap_or(Ratio::ONE)
    }

    pub(super) fn samples_per_metre(self) -> Option<f64> {
        let lower = self.samples[0].min(self.samples[1]);
        let metres = self.unit_metres.filter(|_| lower > 0)?;
        Some(f64::from(lower) / metres)
    }
}
