//! The kinds of file that can be written.

use std::ffi::CStr;
use std::fmt;

/// The audio that players expect in an mp4 or a mov. FFmpeg's muxer would store more.
const MP4_AUDIO: &str = "aac ac3 alac eac3 flac mp3 opus";
const MOV_AUDIO: &str = "aac ac3 alac eac3 mp3";

const TS_CODECS: &str = "h264 hevc vvc mpeg1video mpeg2video mpeg4 \
    aac aac_latm ac3 eac3 dts truehd mp2 mp3 opus s302m dvb_subtitle dvb_teletext";

/// A kind of video file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Container {
    /// `.mp4`.
    Mp4,
    /// QuickTime's `.mov`.
    Mov,
    /// `.mkv`.
    Matroska,
    /// `.webm`.
    WebM,
    /// An MPEG transport stream, `.ts`.
    Ts,
}

impl Container {
    /// The container that an extension names, in either case and without its dot.
    pub fn from_extension(extension: &str) -> Option<Self> {
        let all = [Self::Mp4, Self::Mov, Self::Matroska, Self::WebM, Self::Ts];
        all.into_iter()
            .find(|container| extension.eq_ignore_ascii_case(container.names().0))
    }

    /// Whether its muxer would take a codec, but store it so that no player finds it.
    pub(crate) fn hides(self, codec: &str) -> bool {
        self == Self::Ts && !TS_CODECS.split_whitespace().any(|known| known == codec)
    }

    /// Whether players play audio of this codec from it, if its muxer takes that at all.
    pub(crate) fn plays_audio(self, codec: &str) -> bool {
        let is_in = |list: &str| list.split(' ').any(|known| known == codec);
        match self {
            Self::Mp4 => is_in(MP4_AUDIO),
            Self::Mov => is_in(MOV_AUDIO) || codec.starts_with("pcm_"),
            Self::Matroska | Self::WebM => codec != "aac_latm",
            Self::Ts => !self.hides(codec),
        }
    }

    /// FFmpeg's encoder for the text subtitles that it holds.
    pub(crate) fn text_encoder(self) -> Option<&'static str> {
        match self {
            Self::Mp4 | Self::Mov => Some("mov_text"),
            Self::Matroska => Some("subrip"),
            Self::WebM => Some("webvtt"),
            Self::Ts => None,
        }
    }

    /// Whether it is an mp4 or a mov. Their edit lists hide whatever comes before time zero.
    pub(crate) fn is_quicktime(self) -> bool {
        matches!(self, Self::Mp4 | Self::Mov)
    }

    pub(crate) fn is_matroska(self) -> bool {
        matches!(self, Self::Matroska | Self::WebM)
    }

    pub(crate) fn muxer(self) -> &'static CStr {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static CStr) {
        match self {
            Self::Mp4 => ("mp4", c"mp4"),
            Self::Mov => ("mov", c"mov"),
            Self::Matroska => ("mkv", c"matroska"),
            Self::WebM => ("webm", c"webm"),
            Self::Ts => ("ts", c"mpegts"),
        }
    }
}

impl fmt::Display for Container {
    /// Its extension.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names().0)
    }
}
