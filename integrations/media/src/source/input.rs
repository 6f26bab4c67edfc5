//! What a source is opened from, and how.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use av::DecoderLimits;
use cuda_core::Stream;
use cuda_filters::{FrameDesc, Ratio};

use crate::formats::y4m;

/// Where a source's bytes come from. Paths, files and byte vectors convert into one.
#[non_exhaustive]
pub enum Input {
    /// A file or a named pipe. It may refer to other files, as a playlist does, but never to the network.
    Path(PathBuf),
    /// A file, a pipe or a device that is already open.
    File(File),
    /// A URL of one of FFmpeg's protocols, such as `https` or `rtsp`.
    Url(String),
    /// Bytes that come only once. An mp4 or a mov must then have its index at the front.
    Reader(Box<dyn Read + Send>),
    /// A whole file in memory. It can seek, and any number of sources may share it.
    Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>),
    /// Picture files, each of which gives its first frame. One that cannot be read is left out, with
    /// a [`Warning::LeftOut`](crate::Warning::LeftOut). A file for each core is decoded at a time.
    Pictures(Vec<PathBuf>),
    /// The test card, 25 times a second. It has no end unless it is given a duration.
    TestCard(FrameDesc),
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        Self::Path(path.into())
    }
}

/// A string is always a path, so that a name from outside cannot open the network.
impl From<&str> for Input {
    fn from(path: &str) -> Self {
        Self::Path(path.into())
    }
}

impl From<File> for Input {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

impl From<Vec<u8>> for Input {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Arc::new(bytes))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::File(file) => file.fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Reader(_) => f.write_str("a reader"),
            Self::Bytes(bytes) => write!(f, "{} bytes", (**bytes).as_ref().len()),
            Self::Pictures(paths) => write!(f, "{} pictures", paths.len()),
            Self::TestCard(desc) => write!(f, "a {desc} test card"),
        }
    }
}

/// How to open a source. By default it gives all the frames, decoded on the CPU, and nothing else.
#[derive(Clone, Default)]
pub struct SourceOptions<'a> {
    pub(super) raw_frames: Option<FrameDesc>,
    rate: Option<Ratio>,
    pub(super) start: Option<Duration>,
    pub(super) duration: Option<Duration>,
    pub(super) has_other_streams: bool,
    pub(super) skips_frame_count: bool,
    pub(super) decoder_limits: DecoderLimits,
    pub(super) open_gpu: Option<Arc<dyn Fn() -> Option<Stream> + Send + Sync + 'a>>,
}

impl<'a> SourceOptions<'a> {
    /// With a description, the input is raw frames like that one, packed.
    #[must_use]
    pub fn with_raw_frames(self, raw_frames: Option<FrameDesc>) -> Self {
        Self { raw_frames, ..self }
    }

    /// The frames a second of an input that has no times: raw frames, and pictures that are not
    /// animated. The default is 25.
    #[must_use]
    pub fn with_rate(self, rate: Option<Ratio>) -> Self {
        Self { rate, ..self }
    }

    pub(super) fn rate(&self) -> Ratio {
        self.rate.unwrap_or(y4m::known_rate(y4m::DEFAULT_RATE))
    }

    /// Starts at exactly this time of the input, which becomes time zero.
    #[must_use]
    pub fn with_start(self, start: Option<Duration>) -> Self {
        Self { start, ..self }
    }

    /// Stops after this much of the input.
    #[must_use]
    pub fn with_duration(self, duration: Option<Duration>) -> Self {
        Self { duration, ..self }
    }

    /// Also gives a video's audio, subtitles and captions, for a sink that is encoded.
    #[must_use]
    pub fn with_other_streams(mut self) -> Self {
        self.has_other_streams = true;
        self
    }

    /// Does not look past a file's first picture to learn whether it is the only one.
    #[must_use]
    pub fn without_frame_count(mut self) -> Self {
        self.skips_frame_count = true;
        self
    }

    /// Bounds the [several decoders](av::Reader::with_decoders) that a video which can seek may take.
    #[must_use]
    pub fn with_decoder_limits(self, decoder_limits: DecoderLimits) -> Self {
        Self {
            decoder_limits,
            ..self
        }
    }

    /// Decodes video on the NVDEC of this stream's GPU, where it can.
    #[must_use]
    pub fn with_gpu(self, stream: &Stream) -> Self {
        let stream = stream.clone();
        self.with_gpu_from(move || Some(stream.clone()))
    }

    /// As [`Self::with_gpu`], for a GPU that has not been started yet, which takes about half a
    /// second. `open` is called only if the input is a video, on another thread while FFmpeg opens it.
    #[must_use]
    pub fn with_gpu_from(mut self, open: impl Fn() -> Option<Stream> + Send + Sync + 'a) -> Self {
        self.open_gpu = Some(Arc::new(open));
        self
    }
}

impl fmt::Debug for SourceOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceOptions")
            .field("raw_frames", &self.raw_frames)
            .field("start", &self.start)
            .field("duration", &self.duration)
            .finish_non_exhaustive()
    }
}
