//! The source of frames. A file's kind is told from its first bytes, never from its name.

mod bytes;
mod frame;
mod packed;
mod pictures;
mod video;
mod wide;

pub use frame::{Frame, Source};

use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use av::{Download, Hdr, Packet, Reader, Time, Warning};
use cuda_filters::{FrameDesc, HostFrame, Ratio};

use self::bytes::Bytes;
use self::packed::{CutOff, Frames, Packed};
use self::pictures::Pictures;
use self::video::Video;
use crate::args::Args;
use crate::backend::Site;
use crate::identity::Identity;
use crate::metadata::Metadata;
use crate::report::wrong_call;
use crate::y4m::{self, Header};

/// The URLs that give the same bytes when they are opened again.
const FILE_SCHEMES: [&str; 4] = ["http://", "https://", "ftp://", "sftp://"];

/// A JPEG XL's header may follow its EXIF data.
const JXL_HEADER_BYTES: usize = 1 << 20;

pub struct Input {
    pub name: String,
    /// The first frame. Later ones may differ, unless the input is packed.
    pub source: Source,
    /// Frames a second, as y4m writes it. Either term may be zero for "unknown".
    pub stated_rate: [u64; 2],
    pub metadata: Metadata,
    /// How many frames will be read, if that is known. For y4m and video it is an estimate.
    pub length: Option<u64>,
    /// The file or pipe that is read, which no output may be.
    pub identity: Option<Identity>,
    body: Body,
}

enum Body {
    Packed(Packed),
    Pictures(Box<Pictures>),
    Video(Box<Video>),
}

pub enum Item {
    Frame(Box<Frame>),
    Packet(Packet),
    Warning(Warning),
    PictureWarning(&'static str),
}

impl From<pictures::Item> for Item {
    fn from(item: pictures::Item) -> Self {
        match item {
            pictures::Item::Picture(picture, times) => {
                Self::Frame(Box::new(Frame::picture(*picture, times)))
            }
            pictures::Item::Warning(warning) => Self::PictureWarning(warning),
        }
    }
}

/// Whether a fault is that the input ends too early.
pub fn is_cut_off(fault: &anyhow::Error) -> bool {
    fault.is::<CutOff>()
        || fault.is::<pictures::CutOff>()
        || matches!(fault.downcast_ref(), Some(av::Error::CutOff(_)))
}

impl Input {
    /// With `is_copied`, a video also gives the packets of its other streams.
    pub fn open(path: &Path, args: &Args, site: &Site<'_>, is_copied: bool) -> Result<Self> {
        let path = path
            .to_str()
            .and_then(|url| url.strip_prefix("file://"))
            .map_or(path, Path::new);
        let name = path.display().to_string();
        if let Some(size) = name.strip_prefix("pattern:") {
            return Ok(Self {
                name: name.clone(),
                ..Self::card(size, args)?
            });
        }
        let raw = args.raw_frames()?;
        let from_bytes = |bytes, path| Self::from_bytes(bytes, raw, path, args, site, is_copied);
        let (name, input) = if name == "-" {
            let input = Bytes::stdin().and_then(|bytes| from_bytes(bytes, None));
            ("standard input".to_owned(), input)
        } else if is_url(&name) && raw.is_none() {
            let input = Self::from_url(&name, args, site, is_copied);
            (name, input)
        } else {
            (
                name,
                Bytes::open(path).and_then(|bytes| from_bytes(bytes, Some(path))),
            )
        };
        let input = input.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, ..input }.within_part(args))
    }

    fn packed(header: Header, frames: Frames, length: Option<u64>) -> Self {
        Self::new(
            Source::upright(header.desc),
            header.rate,
            Body::Packed(Packed::new(frames, header)),
            length,
        )
    }

    fn pictures(bytes: impl BufRead + Send + 'static, is_file: bool, args: &Args) -> Result<Self> {
        let (rate, seek) = (rate_of(y4m::DEFAULT_RATE), args.seek.unwrap_or_default());
        let mut pictures = Pictures::open(bytes, rate, seek, args.duration)?;
        let first = (pictures.peek()?)
            .context("it has no frame in the part that --seek and --duration give")?;
        let (source, metadata) = (Source::of_picture(first), first.metadata.clone());
        // To look for a second picture in a pipe would be to wait for it.
        let is_alone = args.frames == Some(1) || (is_file && !pictures.has_more()?);
        let rate = [pictures.rate().numerator(), pictures.rate().denominator()].map(u64::from);
        let body = Body::Pictures(Box::new(pictures));
        Ok(Self {
            metadata,
            ..Self::new(source, rate, body, is_alone.then_some(1))
        })
    }

    fn video(mut video: Video) -> Self {
        let rate = video.reader.frame_rate();
        let length = video
            .reader
            .duration()
            .zip(rate)
            .map(|(end, rate)| end.with_tick(rate.inverse()).ticks.max(1) as u64);
        let rate = rate.map_or(y4m::DEFAULT_RATE, |rate| {
            [rate.numerator().into(), rate.denominator().into()]
        });
        let metadata = Metadata {
            icc_profile: video.icc_profile.take(),
            ..Metadata::default()
        };
        Self {
            metadata,
            ..Self::new(video.first, rate, Body::Video(Box::new(video)), length)
        }
    }

    fn new(source: Source, stated_rate: [u64; 2], body: Body, length: Option<u64>) -> Self {
        Self {
            name: String::new(),
            source,
            stated_rate,
            metadata: Metadata::default(),
            length,
            identity: None,
            body,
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
        let desc = desc.with_sample_aspect(Some(Ratio::ONE));
        let mut card = Self::packed(Header::at_default_rate(desc), Frames::Card(None), None);
        // All its frames are the same, so there is nothing to seek. With --frames, the outputs end it.
        let length = args
            .duration
            .map(|duration| frames_before(duration, card.rate()));
        card.length = length.or(args.frames).or(Some(1));
        if let Body::Packed(packed) = &mut card.body {
            packed.part.end = length.unwrap_or(args.frames.map_or(1, |_| u64::MAX));
        }
        Ok(card)
    }

    /// FFmpeg opens a URL. If that turns out to be a picture, it is fetched again and read as a file is.
    fn from_url(url: &str, args: &Args, site: &Site<'_>, is_copied: bool) -> Result<Self> {
        let open = || anyhow::Ok(Reader::from_url(url)?);
        let opened = site.while_gpu_starts(open);
        let may_be_picture = match &opened {
            Ok(reader) => reader.is_picture(),
            // FFmpeg cannot open every HEIC. A server that is silent is not waited for twice.
            Err(error) => !error.to_string().contains("timed out"),
        };
        let mut opened = Some(opened);
        if may_be_picture && FILE_SCHEMES.iter().any(|scheme| url.starts_with(scheme)) {
            // The first connection is closed before the second, as a server may take only one.
            opened.take_if(|opened| opened.is_ok());
            if let Some(bytes) = picture_at(url) {
                return Self::pictures(bytes, false, args);
            }
        }
        Video::start(|| opened.unwrap_or_else(open), args, site, is_copied).map(Self::video)
    }

    /// What the program cannot read by itself goes to FFmpeg. `path` is `None` for standard input.
    fn from_bytes(
        mut bytes: Bytes,
        raw: Option<FrameDesc>,
        path: Option<&Path>,
        args: &Args,
        site: &Site<'_>,
        is_copied: bool,
    ) -> Result<Self> {
        let (identity, file_bytes) = (Identity::of_input(bytes.file())?, bytes.length()?);
        let length = |frame_bytes: usize| file_bytes.map(|all| all / frame_bytes as u64);
        let is_animated_jxl = raw.is_none() && pictures::is_jxl(bytes.start()) && {
            bytes.extend_start(JXL_HEADER_BYTES)?;
            pictures::is_animated_jxl(bytes.start()) == Some(true)
        };
        let is_picture = raw.is_none() && bytes.is_picture()?;
        let start = bytes.start();
        ensure!(!start.is_empty(), "it is empty");
        let is_y4m = start.starts_with(y4m::MAGIC.as_bytes());
        let input = match (raw, is_y4m, is_picture) {
            (Some(_), true, _) => {
                return Err(wrong_call(
                    "it is y4m, and --in-format and --in-size are for raw frames",
                ));
            }
            (Some(desc), ..) => Self::packed(
                Header::at_default_rate(desc),
                Frames::Raw(bytes),
                length(desc.packed_bytes()),
            ),
            (None, true, _) => {
                let header = Header::read(&mut bytes.reader)?;
                let length = length(y4m::FRAME_LINE.len() + header.desc.packed_bytes());
                Self::packed(header, Frames::Y4m(bytes), length)
            }
            (None, _, true) => Self::pictures(bytes.reader, file_bytes.is_some(), args)?,
            _ => {
                let is_piped_mp4 = file_bytes.is_none() && start.get(4..8) == Some(b"ftyp");
                let open = || {
                    let reader = match (file_bytes, path) {
                        (Some(_), Some(path)) => Reader::open(path),
                        (Some(_), None) => Reader::from_file(bytes.file().try_clone()?),
                        (None, _) => Reader::from_pipe(bytes.reader),
                    }
                    .map_err(unreadable)?;
                    ensure!(
                        !(is_animated_jxl && reader.is_picture()),
                        "an animated JPEG XL needs FFmpeg 6.1 or later"
                    );
                    Ok(reader)
                };
                match Video::start(open, args, site, is_copied).map(Self::video) {
                    Err(error) if is_piped_mp4 => bail!(
                        "{error:#}\nAn mp4 or mov can be piped only if its index is at the front"
                    ),
                    input => input?,
                }
            }
        };
        Ok(Self { identity, ..input })
    }

    /// This input with only the packed frames that `--seek` and `--duration` ask for.
    fn within_part(mut self, args: &Args) -> Self {
        let part = part_of(args, self.rate());
        if let Body::Packed(packed) = &mut self.body {
            packed.part = part.clone();
            let end = args.duration.map(|_| part.end);
            self.length = self
                .length_within(end)
                .map(|end| end.saturating_sub(part.start));
        }
        self
    }

    /// Frames a second: as stated, or else y4m's default.
    pub fn rate(&self) -> Ratio {
        rate_of(self.stated_rate)
    }

    /// The seconds in a tick of its frames' times.
    pub fn tick(&self) -> Ratio {
        match &self.body {
            Body::Packed(_) => self.rate().inverse(),
            Body::Pictures(pictures) => pictures.tick(),
            Body::Video(video) => video.tick,
        }
    }

    pub fn hdr(&self) -> Hdr {
        self.as_video().map(|video| video.hdr).unwrap_or_default()
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.as_video().map(|video| &video.reader)
    }

    pub fn decoder(&self) -> Option<String> {
        self.reader()?.decoder()
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.body, Body::Packed(_))
    }

    /// Whether it is pictures, each of which has a size and colours of its own.
    pub fn is_pictures(&self) -> bool {
        matches!(self.body, Body::Pictures(_))
    }

    /// Whether its frames may come at uneven times.
    pub fn has_own_times(&self) -> bool {
        match &self.body {
            Body::Packed(_) => false,
            Body::Pictures(pictures) => pictures.is_animated(),
            Body::Video(_) => true,
        }
    }

    fn as_video(&self) -> Option<&Video> {
        match &self.body {
            Body::Packed(_) | Body::Pictures(_) => None,
            Body::Video(video) => Some(video),
        }
    }

    /// How many frames will be read, if that is known.
    pub fn length_within(&self, limit: Option<u64>) -> Option<u64> {
        self.length.into_iter().chain(limit).min()
    }

    /// Fills `frame` with the next frame of an input that [is packed](Self::is_packed), and says
    /// whether there was one.
    pub fn read(&mut self, frame: &mut [u8]) -> Result<bool> {
        match &mut self.body {
            Body::Packed(packed) => Ok(packed.read(frame, &self.name)?.is_some()),
            Body::Pictures(_) | Body::Video(_) => bail!("{} has no packed frames", self.name),
        }
    }

    /// The next thing in any input.
    pub fn next_item(&mut self) -> Result<Option<Item>> {
        let tick = self.tick();
        match &mut self.body {
            Body::Video(video) => video
                .next_item()
                .with_context(|| format!("cannot read all of {}", self.name)),
            Body::Pictures(pictures) => {
                let number = pictures.frames_read() + 1;
                let item = (pictures.next_item())
                    .with_context(|| format!("cannot read frame {number} of {}", self.name))?;
                Ok(item.map(Item::from))
            }
            Body::Packed(packed) => {
                let mut frame = HostFrame::new(&self.source.desc)?;
                let number = packed.read(frame.as_bytes_mut(), &self.name)?;
                let timed = |number| {
                    Frame::packed(
                        frame,
                        self.source,
                        Time::new(number as i64, tick),
                        Time::new(1, tick),
                    )
                };
                Ok(number.map(timed).map(Box::new).map(Item::Frame))
            }
        }
    }

    /// Says whether the input has streams that are copied, which then end at `time`.
    pub fn end_other_streams_at(&mut self, time: Time) -> bool {
        match &mut self.body {
            Body::Packed(_) | Body::Pictures(_) => false,
            Body::Video(video) => video.end_other_streams_at(time),
        }
    }
}

fn rate_of(stated: [u64; 2]) -> Ratio {
    let mut rates = [stated, y4m::DEFAULT_RATE].into_iter();
    rates
        .find_map(|[frames, seconds]| Ratio::new(frames, seconds))
        .unwrap_or(Ratio::ONE)
}

/// The numbers, from 0, of the frames at this `rate` that `--seek` and `--duration` ask for.
fn part_of(args: &Args, rate: Ratio) -> Range<u64> {
    let seek = args.seek.unwrap_or_default();
    let end = args
        .duration
        .map(|duration| frames_before(seek + duration, rate));
    frames_before(seek, rate)..end.unwrap_or(u64::MAX)
}

fn frames_before(time: Duration, rate: Ratio) -> u64 {
    (time.as_nanos() * u128::from(rate.numerator()))
        .div_ceil(1_000_000_000 * u128::from(rate.denominator())) as u64
}

/// Whether a name starts with a scheme and `://`. One letter would be a drive on Windows.
fn is_url(name: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.len() > 1
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    name.split_once("://")
        .is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The bytes at a URL, if it can be opened and they are those of a picture.
fn picture_at(url: &str) -> Option<impl BufRead + Send + use<>> {
    let (mut download, mut start) = (Download::open(url).ok()?, Vec::new());
    let mut first_bytes = download.by_ref().take(pictures::START_BYTES as u64);
    first_bytes.read_to_end(&mut start).ok()?;
    let is_video = pictures::is_video_with_heif_brand(&mut start, &mut download).ok()?;
    (!is_video && pictures::is_picture(&start))
        .then(|| BufReader::new(Cursor::new(start).chain(download)))
}

/// Says what else the input might have been meant for.
fn unreadable(error: av::Error) -> anyhow::Error {
    match error {
        av::Error::NoVideo | av::Error::Io(_) => error.into(),
        _ => anyhow!(
            "it is not y4m or a known picture, and {error}\nRaw frames need --in-format and --in-size"
        ),
    }
}
