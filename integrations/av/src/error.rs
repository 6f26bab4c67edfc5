//! What can go wrong.

use std::io;

use crate::Time;

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write video.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// FFmpeg is not installed, or is of an unknown version.
    #[error(transparent)]
    NoFfmpeg(#[from] av_sys::LoadError),

    /// FFmpeg refused something.
    #[error("FFmpeg cannot {action}: {reason}")]
    Ffmpeg {
        /// What it was asked to do.
        action: String,
        /// What it said.
        reason: String,
    },

    /// The file or pipe failed.
    #[error(transparent)]
    Io(#[from] io::Error),

    /// The input has only audio, subtitles or cover art.
    #[error("it has no video")]
    NoVideo,

    /// The video is Dolby Vision of this profile, and has no base layer that other players can show.
    #[error(
        "it is Dolby Vision profile {0}, which has no HDR10, HLG or SDR base layer, so its colours \
         would come out purple and green: convert it with FFmpeg's libplacebo filter"
    )]
    DolbyVision(u8),

    /// The input ends too early. The frames up to there have been given.
    #[error("it is cut off at {0}")]
    CutOff(Time),

    /// A frame that was asked for by its number is damaged, or depends on one that is.
    #[error("frame {number} is damaged: {cause}")]
    DamagedFrame {
        /// The frame's number, from 0.
        number: usize,
        /// What FFmpeg says.
        cause: String,
    },

    /// The file is no longer the one that was indexed.
    #[error("it has changed since it was opened")]
    Changed,

    /// The caller gave the work up.
    #[error("the work was cancelled")]
    Cancelled,

    /// The input is a pipe or a live stream, and has already passed the time that was asked for.
    #[error("it cannot go back to {0}")]
    CannotGoBack(Time),

    /// This build of FFmpeg has no such video encoder.
    #[error("this FFmpeg has no video encoder named {0}; `ffmpeg -encoders` lists those it has")]
    NoEncoder(String),

    /// The encoder has no such option.
    #[error("{encoder} has no option {option}; `ffmpeg -h encoder={encoder}` lists those it has")]
    UnknownOption {
        /// The encoder's name.
        encoder: String,
        /// The option's name.
        option: String,
    },

    /// This build of FFmpeg has no such audio encoder.
    #[error("this FFmpeg has no audio encoder named {0}; `ffmpeg -encoders` lists those it has")]
    NoAudioEncoder(String),

    /// An option would make the encoder read its frames as another size or format than they have.
    #[error("the option {0} would change the frames' size or format: do that with scale or format")]
    ReshapingOption(String),

    /// Neither the GPU's encoder nor the one in software opens.
    #[error("{in_software}\nThe GPU's encoder was tried first: {on_gpu}")]
    BothEncoders {
        /// Why the GPU's encoder does not open.
        on_gpu: Box<Error>,
        /// Why the other does not.
        in_software: Box<Error>,
    },

    /// A stream of audio can be neither copied nor encoded as the settings ask.
    #[error("the sound of {stream} cannot be kept: {cause}")]
    AudioLost {
        /// The stream, such as "stream 1 (audio, aac)".
        stream: String,
        /// Why.
        cause: String,
    },

    /// A frame is past cuframe's limits, or the GPU failed.
    #[error(transparent)]
    Filters(#[from] cuda_filters::Error),
}

impl Error {
    pub(crate) fn ffmpeg(action: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Ffmpeg {
            action: action.into(),
            reason: reason.into(),
        }
    }

    pub(crate) fn out_of_memory() -> Self {
        Self::Io(io::ErrorKind::OutOfMemory.into())
    }
}

impl From<cuda_core::Error> for Error {
    fn from(error: cuda_core::Error) -> Self {
        Self::Filters(error.into())
    }
}
