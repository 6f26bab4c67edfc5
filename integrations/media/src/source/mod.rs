//! Any input as timed frames. A file's kind is told from its first bytes, never from its name.

mod bytes;
mod frame;
mod input;
mod list;
mod packed;
mod video;
mod wide;

pub use frame::{Frame, FrameInfo, Item, Timing, Warning};
pub use input::{Input, SourceOptions};

use std::fmt;
use std::fs::File;
use std::io::Cursor;

use av::{Download, Hdr, Reader, Time};
use cuda_filters::{HostFrame, Ratio};

use self::bytes::{Bytes, Memory, Origin};
use self::list::List;
use self::packed::Packed;
use self::video::VideoSource;
use crate::error::{Error, Result, ensure, unsupported};
use crate::formats::y4m;
use crate::metadata::Metadata;
use crate::pictures::{self, Pictures};

/// The URLs that are files. Any other, such as `rtsp://`, can only be a video.
const FILE_SCHEMES: [&str; 4] = ["http://", "https://", "ftp://", "sftp://"];

/// A JPEG XL's header may follow its EXIF data.
const JXL_HEADER_BYTES: usize = 1 << 20;

/// An open input, as an iterator over its [`Item`]s. It may move between threads.
///
/// Each call of `next` blocks. An error comes after all that could be read, and is the last item.
pub struct Source {
    body: Body,
    first: FrameInfo,
    /// Frames a second, as y4m writes it: a fraction that need not be in its lowest terms.
    pub(crate) stated_rate: [u64; 2],
    frame_count: Option<u64>,
    has_failed: bool,
}

enum Body {
    Packed(Box<Packed>),
    Pictures(Box<Pictures<'static>>),
    List(Box<List>),
    Video(Box<VideoSource>),
}

impl Source {
    /// Opens an input of any kind. Blocks until its first frame is known: for pictures and video,
    /// until that has been decoded.
    pub fn open(input: impl Into<Input>, options: &SourceOptions<'_>) -> Result<Self> {
        let origin = match input.into() {
            Input::TestCard(desc) => {
                return Ok(Self::packed(Packed::test_card(desc, options.duration)));
            }
            Input::Pictures(paths) => return Self::list(List::new(paths, options)?, options),
            Input::Url(url) if options.raw_frames.is_none() && !is_file_url(&url) => {
                let open = || Ok(Reader::from_url(&url)?);
                return VideoSource::start(open, options).map(Self::video);
            }
            Input::Url(url) => Origin::Download(Download::open(&url)?),
            Input::Path(path) => Origin::file(File::open(&path)?, Some(path)),
            Input::File(file) => Origin::file(file, None),
            Input::Reader(reader) => Origin::Reader(reader),
            Input::Bytes(bytes) => Origin::Memory(Cursor::new(Memory(bytes))),
        };
        let mut bytes = Bytes::new(origin)?;
        ensure!(!bytes.start().is_empty(), Error::Empty);
        let is_y4m = bytes.start().starts_with(y4m::MAGIC.as_bytes());
        match options.raw_frames {
            Some(_) if is_y4m => Err(Error::NotRaw),
            Some(desc) => Ok(Self::packed(Packed::raw(bytes, desc, options))),
            None if is_y4m => Packed::y4m(bytes, options).map(Self::packed),
            None if bytes.is_picture()? => Self::pictures(bytes, options),
            None => open_with_ffmpeg(bytes, options).map(Self::video),
        }
    }

    fn packed(packed: Packed) -> Self {
        Self {
            first: FrameInfo::new(packed.header.desc, Metadata::default()),
            stated_rate: packed.header.rate,
            frame_count: packed.frame_count(),
            body: Body::Packed(Box::new(packed)),
            has_failed: false,
        }
    }

    fn pictures(bytes: Bytes, options: &SourceOptions<'_>) -> Result<Self> {
        // To look for a second picture in a pipe would be to wait for it.
        let looks_ahead = bytes.length.is_some() && !options.skips_frame_count;
        let rate = options.rate();
        let start = options.start.unwrap_or_default();
        let mut pictures = Pictures::open(bytes.reader, rate, start, options.duration)?;
        let first = pictures.peek()?.ok_or(Error::EmptyPart)?;
        Ok(Self {
            first: FrameInfo::new(*first.frame.desc(), first.metadata.clone()),
            stated_rate: y4m::stated_rate(pictures.rate()),
            frame_count: (looks_ahead && !pictures.has_more()?).then_some(1),
            body: Body::Pictures(Box::new(pictures)),
            has_failed: false,
        })
    }

    fn list(mut list: List, options: &SourceOptions<'_>) -> Result<Self> {
        Ok(Self {
            first: list.first()?,
            stated_rate: y4m::stated_rate(options.rate()),
            frame_count: Some(list.file_count),
            body: Body::List(Box::new(list)),
            has_failed: false,
        })
    }

    fn video(video: VideoSource) -> Self {
        let rate = video.reader.frame_rate();
        Self {
            first: video.first.clone(),
            stated_rate: rate.map_or(y4m::DEFAULT_RATE, y4m::stated_rate),
            frame_count: video.frame_count(),
            body: Body::Video(Box::new(video)),
            has_failed: false,
        }
    }

    /// The first frame. Later ones may differ, unless the source [is packed](Self::is_packed).
    pub fn first(&self) -> &FrameInfo {
        &self.first
    }

    /// How many frames it gives, if that is known. For y4m, video and a list of pictures it is an estimate.
    pub fn frame_count(&self) -> Option<u64> {
        self.frame_count
    }

    /// The usual frames a second: 25 if the input does not say.
    pub fn rate(&self) -> Ratio {
        y4m::known_rate(self.stated_rate)
    }

    /// The seconds in a tick of its frames' times.
    pub fn tick(&self) -> Ratio {
        match &self.body {
            Body::Packed(_) | Body::List(_) => self.rate().inverse(),
            Body::Pictures(pictures) => pictures.tick(),
            Body::Video(video) => video.tick,
        }
    }

    /// The first frame's HDR metadata.
    pub fn hdr(&self) -> Hdr {
        self.as_video().map(|video| video.hdr).unwrap_or_default()
    }

    /// The reader of a video, which knows its decoder and its duration.
    pub fn video_reader(&self) -> Option<&Reader> {
        self.as_video().map(|video| &video.reader)
    }

    /// Whether its first frame is in device memory, as NVDEC leaves it.
    pub fn is_on_gpu(&self) -> bool {
        self.as_video().is_some_and(|video| video.is_on_gpu)
    }

    /// Whether it is y4m, raw frames or the test card, which [`Self::read_packed`] can read.
    pub fn is_packed(&self) -> bool {
        matches!(self.body, Body::Packed(_))
    }

    /// Whether it is pictures, each of which has a size and colours of its own.
    pub fn is_pictures(&self) -> bool {
        matches!(self.body, Body::Pictures(_) | Body::List(_))
    }

    /// Whether its frames may come at uneven times, as those of a video or an animation do.
    pub fn has_own_times(&self) -> bool {
        match &self.body {
            Body::Packed(_) | Body::List(_) => false,
            Body::Pictures(pictures) => pictures.is_animated(),
            Body::Video(_) => true,
        }
    }

    fn as_video(&self) -> Option<&VideoSource> {
        match &self.body {
            Body::Packed(_) | Body::Pictures(_) | Body::List(_) => None,
            Body::Video(video) => Some(video),
        }
    }

    /// Reads the next frame of a source that [is packed](Self::is_packed) straight into the caller's
    /// memory, which must be as long as one frame. Gives `None` at the end. Blocks.
    pub fn read_packed(&mut self, frame: &mut [u8]) -> Result<Option<Timing>> {
        let Body::Packed(packed) = &mut self.body else {
            return Err(Error::Misuse("pictures and video have no packed frames"));
        };
        let given = frame.len();
        let needed = self.first.desc.packed_bytes();
        ensure!(
            given == needed,
            cuda_filters::Error::PackedLength { given, needed }
        );
        packed.read(frame)
    }

    /// Lets a video [leave out](Reader::skip_frames) the frames that `is_wanted` refuses, and says
    /// whether it may. Call it before any frame but the first is read.
    pub fn skip_frames(
        &mut self,
        is_wanted: impl Fn(Time, Time) -> bool + Send + Sync + 'static,
    ) -> bool {
        let Body::Video(video) = &mut self.body else {
            return false;
        };
        video.reader.skip_frames(is_wanted);
        !video.has_other_streams
    }

    /// Ends the audio and the subtitles at `time`, for a caller that wants no frame from then on.
    /// Says whether there are such streams. If so, read on to the end to get the rest of them.
    pub fn end_other_streams_at(&mut self, time: Time) -> bool {
        match &mut self.body {
            Body::Packed(_) | Body::Pictures(_) | Body::List(_) => false,
            Body::Video(video) => video.end_other_streams_at(time),
        }
    }

    fn next_item(&mut self) -> Result<Option<Item>> {
        let frame = match &mut self.body {
            Body::Video(video) => return video.next_item(),
            Body::List(list) => return list.next_item(),
            Body::Pictures(pictures) => {
                let number = pictures.frames_read() + 1;
                match pictures
                    .next_item()
                    .map_err(|error| error.in_frame(number))?
                {
                    Some(pictures::Item::Picture(picture, times)) => {
                        Some(Frame::of_picture(*picture, times))
                    }
                    Some(pictures::Item::Warning(warning)) => {
                        return Ok(Some(Item::Warning(Warning::Picture(warning))));
                    }
                    None => None,
                }
            }
            Body::Packed(packed) => {
                let mut frame = HostFrame::new(&self.first.desc)?;
                let timing = packed.read(frame.as_bytes_mut())?;
                timing.map(|timing| Frame::on_host(frame, Metadata::default(), timing))
            }
        };
        Ok(frame.map(Box::new).map(Item::Frame))
    }
}

impl Iterator for Source {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.has_failed {
            return None;
        }
        let item = self.next_item();
        self.has_failed = item.is_err();
        item.transpose()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("first", &self.first.desc)
            .finish_non_exhaustive()
    }
}

fn is_file_url(url: &str) -> bool {
    FILE_SCHEMES.iter().any(|scheme| url.starts_with(scheme)) && !is_numbered(url)
}

/// Whether the URL ends as `frame%03d.png` does. FFmpeg reads that as a series of pictures.
fn is_numbered(url: &str) -> bool {
    let ending = url.rsplit_once('%').map_or("", |(_, ending)| ending);
    let after_width = ending.trim_start_matches(|c: char| c.is_ascii_digit());
    after_width.starts_with("d.") && !after_width.contains('/')
}

/// What is neither y4m nor a known picture goes to FFmpeg.
fn open_with_ffmpeg(mut bytes: Bytes, options: &SourceOptions<'_>) -> Result<VideoSource> {
    let is_animated_jxl = pictures::is_jxl(bytes.start()) && {
        bytes.extend_start(JXL_HEADER_BYTES)?;
        let is_whole_file = bytes.start().len() < JXL_HEADER_BYTES;
        ensure!(
            !(is_whole_file && pictures::is_cut_in_jxl_header(bytes.start())),
            Error::PictureCutOff("JPEG XL")
        );
        pictures::is_animated_jxl(bytes.start()) == Some(true)
    };
    let is_piped_mp4 = bytes.is_pipe() && bytes.start().get(4..8) == Some(b"ftyp");
    let open = || {
        let reader = bytes.into_video_reader().map_err(|error| match error {
            av::Error::NoVideo | av::Error::Io(_) => error.into(),
            _ => Error::UnknownKind(error),
        })?;
        ensure!(
            !(is_animated_jxl && reader.is_picture()),
            unsupported!("an animated JPEG XL needs FFmpeg 6.1 or later")
        );
        Ok(reader)
    };
    VideoSource::start(open, options).map_err(|error| match is_piped_mp4 {
        true => Error::PipedMp4(Box::new(error)),
        false => error,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_numbered_url_is_left_to_ffmpeg() {
        for (name, is_file) in [
            ("f%03d.png", false),
            ("%d.jpg", false),
            ("a%20b.png", true),
            ("a%2d.b/c.png", true),
        ] {
            let url = format!("http://127.0.0.1/{name}");
            assert_eq!(super::is_file_url(&url), is_file, "{url}");
        }
    }
}
