//! y4m, raw frames and the test card. Their frames are packed, and all alike.

use anyhow::{Context, Result, ensure};
use cuda_filters::{FrameDesc, HostFrame};

use super::bytes::Bytes;
use crate::y4m::Header;

/// The input ends inside a frame.
#[derive(Debug, thiserror::Error)]
#[error("it is cut off after {filled} bytes, and a {desc} frame has {}", desc.packed_bytes())]
pub struct CutOff {
    filled: usize,
    desc: FrameDesc,
}

pub enum Frames {
    Y4m(Bytes),
    Raw(Bytes),
    /// It has no end of its own, and is drawn when its first frame is read.
    Card(Option<HostFrame>),
}

pub struct Packed {
    frames: Frames,
    header: Header,
    /// The numbers, from 0, of the frames that are wanted.
    pub part: std::ops::Range<u64>,
    frames_read: u64,
}

impl Packed {
    pub fn new(frames: Frames, header: Header) -> Self {
        Self {
            frames,
            header,
            part: 0..u64::MAX,
            frames_read: 0,
        }
    }

    /// Fills `frame` with the next frame of the part, and gives its number there. `name` is the input's.
    pub fn read(&mut self, frame: &mut [u8], name: &str) -> Result<Option<u64>> {
        while self.frames_read < self.part.end {
            let number = self.frames_read;
            self.frames_read += 1;
            if !self
                .next(frame)
                .with_context(|| format!("cannot read frame {} of {name}", number + 1))?
            {
                ensure!(
                    self.part.start == 0 || number > self.part.start,
                    "{name} has no frame from --seek on"
                );
                break;
            }
            if number >= self.part.start {
                return Ok(Some(number - self.part.start));
            }
        }
        Ok(None)
    }

    fn next(&mut self, frame: &mut [u8]) -> Result<bool> {
        let filled = match &mut self.frames {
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
            Frames::Card(card) => {
                let card = match card {
                    Some(card) => card,
                    None => card.insert(HostFrame::test_card(&self.header.desc)?),
                };
                frame.copy_from_slice(card.as_bytes());
                frame.len()
            }
        };
        let desc = self.header.desc;
        ensure!(filled == frame.len(), CutOff { filled, desc });
        Ok(true)
    }
}
