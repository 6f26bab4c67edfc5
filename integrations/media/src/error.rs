//! What can go wrong.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use av::Time;
use cuda_filters::{FrameDesc, PixelFormat};

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write. The message includes the cause, but not the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file, the pipe or the network failed.
    #[error(transparent)]
    Io(#[from] io::Error),

    /// FFmpeg is missing, or refused something.
    #[error(transparent)]
    Ffmpeg(av::Error),

    /// A frame is past cuframe's limits, or the GPU failed.
    #[error(transparent)]
    Filters(#[from] cuda_filters::Error),

    /// The input has no bytes.
    #[error("it is empty")]
    Empty,

    /// The bytes are no kind of picture that is read here.
    #[error("it is not a known kind of picture")]
    NotAPicture,

    /// The input is no kind that is read here, and FFmpeg cannot open it either.
    #[error("it is not y4m or a known picture, and {0}")]
    UnknownKind(av::Error),

    /// The input was said to be raw frames, but has a y4m header.
    #[error("it is y4m, and not raw frames")]
    NotRaw,

    /// An mp4 or a mov that cannot seek failed to open in this way.
    #[error("{0}\nAn mp4 or mov can be piped only if its index is at the front")]
    PipedMp4(Box<Error>),

    /// The file breaks the rules of its kind. The text says how.
    #[error("{0}")]
    Damaged(String),

    /// The file is valid, but has a feature that is not read or written. The text names it.
    #[error("{0}")]
    Unsupported(String),

    /// The file passes a limit, or needs more memory than there is. The text gives the size.
    #[error("{0}")]
    TooLarge(String),

    /// The input ends inside a picture of this kind, such as `JPEG`.
    #[error("the {0} is cut off")]
    PictureCutOff(&'static str),

    /// The input ends inside a raw or y4m frame.
    #[error("it is cut off after {bytes} bytes, and a {desc} frame has {}", desc.packed_bytes())]
    FrameCutOff {
        /// How much of the frame is there.
        bytes: usize,
        /// The frame.
        desc: Box<FrameDesc>,
    },

    /// The input has no frames.
    #[error("it has no frames")]
    NoFrames,

    /// The input has no frame in the part that was asked for.
    #[error("it has no frame in the part that was asked for")]
    EmptyPart,

    /// All of a video's frames are damaged. This is the first damage.
    #[error("no frame can be decoded: {0}")]
    Undecodable(av::Warning),

    /// Chosen frames of a video cannot be decoded. Several clips may share the cause.
    #[error(transparent)]
    Decode(Arc<av::Error>),

    /// A clip names a frame or a time that its video does not have. The text says which.
    #[error("{0}")]
    NoSuchFrame(String),

    /// One frame of pictures, y4m or raw frames cannot be read.
    #[error("cannot read frame {number}: {cause}")]
    Read {
        /// The frame's number in the input, from 1.
        number: u64,
        /// Why.
        cause: Box<Error>,
    },

    /// An ICC profile is damaged, or of a kind that cannot be applied.
    #[error(
        "its ICC profile cannot be applied: {0}; setparams=color_primaries=bt709 takes the colours as they are"
    )]
    Profile(String),

    /// A chain cannot be parsed, or does not fit the frames.
    #[error(transparent)]
    Chain(cuda_filters::Error),

    /// A chain's `fps` is wrong.
    #[error("{fault}{}", rest.as_ref().map(|rest| format!("\n{rest}")).unwrap_or_default())]
    Fps {
        /// How.
        fault: String,
        /// What is wrong with the rest of the chain, if anything.
        rest: Option<Box<cuda_filters::Error>>,
    },

    /// The file of a chain's `overlay` cannot be read.
    #[error("cannot read the overlay {}: {cause}", path.display())]
    Overlay {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: Box<Error>,
    },

    /// A chain names a format that its output cannot hold.
    #[error("{kind} cannot hold {format}, only {held}")]
    FormatNotHeld {
        /// The kind of output, such as `npy`.
        kind: &'static str,
        /// The format that the chain names.
        format: PixelFormat,
        /// The formats that the output holds, in words.
        held: String,
    },

    /// The output cannot describe the input's colours, and they cannot be converted for this reason.
    #[error("the output has no tags for the input's colours, and {0}; setparams can name others")]
    UntaggedColors(cuda_filters::Error),

    /// A frame has colour, but the output is gray because the first frame was.
    #[error(
        "it has colour, and the first was gray: end the chain with format={suggested} or format=gray, \
         or put that before any overlay or tile"
    )]
    ColorAfterGray {
        /// A format with colour that the output holds.
        suggested: PixelFormat,
    },

    /// One frame cannot be filtered.
    #[error("cannot filter the frame at {time}: {cause}")]
    Filter {
        /// The frame's time.
        time: Time,
        /// Why.
        cause: Box<Error>,
    },

    /// A picture or a video was finished with no frame.
    #[error("the input has no frames")]
    NothingWritten,

    /// A source or a sink was called in a way that its kind does not allow.
    #[error("{0}")]
    Misuse(&'static str),
}

impl From<jpeg::Error> for Error {
    fn from(error: jpeg::Error) -> Self {
        match error {
            jpeg::Error::Cuda(error) => error.into(),
            jpeg::Error::Filters(error) => error.into(),
            other => Self::Unsupported(other.to_string()),
        }
    }
}

impl Error {
    /// Whether the input ends in the middle of its frames. Those before that are all that it has.
    /// A file that ends inside its header or lacks its index is an error of another kind.
    pub fn is_cut_off(&self) -> bool {
        match self {
            Self::Read { cause, .. } => cause.is_cut_off(),
            Self::PictureCutOff(_) | Self::FrameCutOff { .. } => true,
            Self::Ffmpeg(error) => matches!(error, av::Error::CutOff(_)),
            _ => false,
        }
    }

    pub(crate) fn in_filter(self, time: Time) -> Self {
        let cause = Box::new(self);
        Self::Filter { time, cause }
    }

    pub(crate) fn in_frame(self, number: u64) -> Self {
        let cause = Box::new(self);
        Self::Read { number, cause }
    }
}

impl From<av::Error> for Error {
    fn from(error: av::Error) -> Self {
        match error {
            av::Error::Io(error) => Self::Io(error),
            av::Error::Filters(error) => Self::Filters(error),
            error => Self::Ffmpeg(error),
        }
    }
}

impl From<cuda_core::Error> for Error {
    fn from(error: cuda_core::Error) -> Self {
        Self::Filters(error.into())
    }
}

/// Returns the error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $error:expr $(,)?) => {
        if !$condition {
            return Err($error.into());
        }
    };
}

/// An [`Error::Damaged`], from the arguments of `format!`. The next two are alike.
macro_rules! damaged {
    ($($words:tt)*) => { $crate::error::Error::Damaged(format!($($words)*)) };
}

macro_rules! unsupported {
    ($($words:tt)*) => { $crate::error::Error::Unsupported(format!($($words)*)) };
}

macro_rules! too_large {
    ($($words:tt)*) => { $crate::error::Error::TooLarge(format!($($words)*)) };
}

pub(crate) use {damaged, ensure, too_large, unsupported};
