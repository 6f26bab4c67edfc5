//! The source of frames. A file's kind is told from its first bytes, never from its name.

mod bytes;
mod still;
mod wide;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cuda_filters::{FrameDesc, HostFrame, Turn};
use image::ImageFormat;
use same_file::Handle;

use self::bytes::Bytes;
use self::still::Still;
use crate::args::Args;
use crate::report::wrong_call;
use crate::y4m::{self, Header};

pub struct Input {
    pub name: String,
    pub header: Header,
    /// The turn that sets a photograph upright.
    pub turn: Option<Turn>,
    pub icc_profile: Option<Vec<u8>>,
    /// How many frames there are, if that is known. For y4m it may be too high.
    pub length: Option<u64>,
    /// The regular file that is read, which no output may be.
    pub file: Option<Handle>,
    frames: Frames,
    frames_read: u64,
}

/// The input ends inside a frame.
#[derive(Debug, thiserror::Error)]
#[error("it is cut off after {filled} bytes, and a {desc} frame has {}", desc.packed_bytes())]
pub struct CutOff {
    filled: usize,
    desc: FrameDesc,
}

enum Frames {
    Y4m(Bytes),
    Raw(Bytes),
    Still(Option<Still>),
    Card(HostFrame),
}

impl Input {
    pub fn open(path: &Path, args: &Args) -> Result<Self> {
        let name = path.display().to_string();
        if let Some(size) = name.strip_prefix("pattern:") {
            return Ok(Self {
                name: name.clone(),
                ..Self::card(size, args)?
            });
        }
        let raw = args.raw_frames()?;
        let (name, bytes) = match name.as_str() {
            "-" => ("standard input".to_owned(), Bytes::stdin()),
            _ => (name, Bytes::open(path)),
        };
        let input = bytes.and_then(|bytes| Self::from_bytes(bytes, raw));
        let input = input.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, ..input })
    }

    fn new(desc: FrameDesc, frames: Frames, length: Option<u64>) -> Self {
        Self {
            name: String::new(),
            header: Header {
                desc,
                rate: y4m::DEFAULT_RATE,
            },
            turn: None,
            icc_profile: None,
            length,
            file: None,
            frames,
            frames_read: 0,
        }
    }

    fn card(size: &str, args: &Args) -> Result<Self> {
        if args.in_size.is_some() {
            return Err(wrong_call(
                "the test card takes its size from pattern:WxH, not from --in-size",
            ));
        }
        let format = args.in_format.as_deref().unwrap_or("yuv420p");
        let desc = FrameDesc::from_names(format, size).map_err(wrong_call)?;
        let desc = desc.with_sample_aspect(Some(cuda_filters::Ratio::ONE));
        let card = Frames::Card(HostFrame::test_card(&desc)?);
        Ok(Self::new(desc, card, args.frames.or(Some(1))))
    }

    fn from_bytes(mut bytes: Bytes, raw: Option<FrameDesc>) -> Result<Self> {
        let (file, file_bytes) = bytes.regular_file()?.unzip();
        let length = |frame_bytes: usize| file_bytes.map(|all| all / frame_bytes as u64);
        let start = bytes.start();
        ensure!(!start.is_empty(), "it is empty");
        let is_y4m = start.starts_with(y4m::MAGIC.as_bytes());
        let input = match (raw, is_y4m, image::guess_format(start)) {
            (Some(_), true, _) => {
                return Err(wrong_call(
                    "it is y4m, and --in-format and --in-size are for raw frames",
                ));
            }
            (Some(desc), ..) => Self::new(desc, Frames::Raw(bytes), length(desc.packed_bytes())),
            (None, true, _) => {
                let header = Header::read(&mut bytes.reader)?;
                let length = length(y4m::FRAME_LINE.len() + header.desc.packed_bytes());
                Self {
                    header,
                    ..Self::new(header.desc, Frames::Y4m(bytes), length)
                }
            }
            (None, _, Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg))) => {
                let mut still = Still::open(bytes.reader, format)?;
                Self {
                    turn: still.turn()?,
                    icc_profile: still.icc_profile()?,
                    ..Self::new(still.desc, Frames::Still(Some(still)), Some(1))
                }
            }
            _ => bail!(
                "it is not y4m, PNG or JPEG. Raw frames need --in-format and --in-size. Decode \
                 anything else with FFmpeg:\n  \
                 ffmpeg -i FILE -f yuv4mpegpipe -strict -1 - | cuframe -i - ..."
            ),
        };
        Ok(Self { file, ..input })
    }

    /// How many frames will be read, if that is known.
    pub fn length_within(&self, limit: Option<u64>) -> Option<u64> {
        self.length.into_iter().chain(limit).min()
    }

    /// Fills `frame` with the next frame, and says whether there was one.
    pub fn read(&mut self, frame: &mut [u8]) -> Result<bool> {
        self.frames_read += 1;
        let result = self.next(frame);
        result.with_context(|| format!("cannot read frame {} of {}", self.frames_read, self.name))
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
            Frames::Still(still) => {
                return still
                    .take()
                    .map_or(Ok(false), |still| still.decode(frame).map(|()| true));
            }
            Frames::Card(_) if Some(self.frames_read) > self.length => return Ok(false),
            Frames::Card(card) => {
                frame.copy_from_slice(card.as_bytes());
                frame.len()
            }
        };
        let desc = self.header.desc;
        ensure!(filled == frame.len(), CutOff { filled, desc });
        Ok(true)
    }
}
