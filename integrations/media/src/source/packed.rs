//! y4m, raw frames and the test card. Their frames are packed, and all alike.

use std::ops::Range;
use std::time::Duration;

use av::Time;
use cuda_filters::{FrameDesc, HostFrame, Ratio};

use super::bytes::Bytes;
use super::frame::Timing;
use super::input::SourceOptions;
use crate::error::{Error, Result, ensure};
use crate::formats::y4m::{self, Header};

enum Frames {
    Y4m(Bytes),
    Raw(Bytes),
    /// It has no end of its own, and is drawn when its first frame is read.
    TestCard(Option<HostFrame>),
}

pub struct Packed {
    frames: Frames,
    pub header: Header,
    /// The numbers, from 0, of the frames that are wanted.
    part: Range<u64>,
    frames_read: u64,
}

impl Packed {
    pub fn y4m(mut bytes: Bytes, options: &SourceOptions<'_>) -> Result<Self> {
        let header = Header::read(&mut bytes.reader)?;
        let frames = Frames::Y4m(bytes);
        Ok(Self::new(frames, header, options.start, options.duration))
    }

    pub fn raw(bytes: Bytes, desc: FrameDesc, options: &SourceOptions<'_>) -> Self {
        let rate = y4m::stated_rate(options.rate());
        let header = Header { desc, rate };
        Self::new(Frames::Raw(bytes), header, options.start, options.duration)
    }

    /// All its frames are the same, so there is nothing to seek.
    pub fn test_card(desc: FrameDesc, duration: Option<Duration>) -> Self {
        let header = Header::at_default_rate(desc);
        Self::new(Frames::TestCard(None), header, None, duration)
    }

    fn new(
        frames: Frames,
        header: Header,
        start: Option<Duration>,
        duration: Option<Duration>,
    ) -> Self {
        let rate = y4m::known_rate(header.rate);
        let start = start.unwrap_or_default();
        let end = duration.map(|duration| frames_before(start.saturating_add(duration), rate));
        Self {
            frames,
            header,
            part: frames_before(start, rate)..end.unwrap_or(u64::MAX),
            frames_read: 0,
        }
    }

    /// How many frames the part has, if that is known. For y4m it is an estimate.
    pub fn frame_count(&self) -> Option<u64> {
        let frame_bytes = self.header.desc.packed_bytes() as u64;
        let line_bytes = y4m::FRAME_LINE.len() as u64;
        let in_file = match &self.frames {
            Frames::Y4m(bytes) => bytes.length.map(|all| all / (line_bytes + frame_bytes)),
            Frames::Raw(bytes) => bytes.length.map(|all| all / frame_bytes),
            Frames::TestCard(_) => None,
        };
        let part_end = Some(self.part.end).filter(|&end| end != u64::MAX);
        let end = in_file.into_iter().chain(part_end).min()?;
        Some(end.saturating_sub(self.part.start))
    }

    /// Fills `frame` with the next frame of the part, if there is one.
    pub fn read(&mut self, frame: &mut [u8]) -> Result<Option<Timing>> {
        while self.frames_read < self.part.end {
            let number = self.frames_read;
            self.frames_read += 1;
            let has_frame = self.read_next(frame);
            if !has_frame.map_err(|error| error.in_frame(number + 1))? {
                self.part.end = number;
                ensure!(
                    self.part.start == 0 || number > self.part.start,
                    Error::EmptyPart
                );
            } else if number >= self.part.start {
                let tick = y4m::known_rate(self.header.rate).inverse();
                return Ok(Some(Timing {
                    time: Time::new((number - self.part.start) as i64, tick),
                    duration: Time::new(1, tick),
                }));
            }
        }
        Ok(None)
    }

    fn read_next(&mut self, frame: &mut [u8]) -> Result<bool> {
        let bytes = match &mut self.frames {
            Frames::Y4m(bytes) => {
                if !self.header.read_frame_line(&mut bytes.reader)? {
                    return Ok(false);
                }
                bytes.fill(frame)?
            }
            Frames::Raw(bytes) => match bytes.fill(frame)? {
                0 => return Ok(false),
                filled => filled,
            },
            Frames::TestCard(card) => {
                let card = match card {
                    Some(card) => card,
                    None => card.insert(HostFrame::test_card(&self.header.desc)?),
                };
                frame.copy_from_slice(card.as_bytes());
                frame.len()
            }
        };
        if bytes < frame.len() {
            let desc = Box::new(self.header.desc);
            return Err(Error::FrameCutOff { bytes, desc });
        }
        Ok(true)
    }
}

pub fn frames_before(time: Duration, rate: Ratio) -> u64 {
    let frames = (time.as_nanos() * u128::from(rate.numerator()))
        .div_ceil(1_000_000_000 * u128::from(rate.denominator()));
    frames.try_into().unwrap_or(u64::MAX)
}
