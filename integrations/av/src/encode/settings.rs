//! What is to be encoded, and how.

use cuda_core::Stream;
use cuda_filters::{FrameDesc, Ratio};

use crate::Hdr;

/// The video that is to be encoded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Video {
    /// Its frames. The encoder takes the nearest format that it has.
    pub desc: FrameDesc,
    /// The seconds in a tick of the frames' times.
    pub tick: Ratio,
    /// The usual frames a second, if known. Rate control goes by it.
    pub frame_rate: Option<Ratio>,
    /// What is passed on to players.
    pub hdr: Hdr,
    pub(super) takes_usual_format: bool,
    pub(super) has_fixed_transfer: bool,
    pub(super) is_reframed: bool,
}

impl Video {
    /// Frames like `desc`, whose times are whole numbers of `tick`.
    pub fn new(desc: &FrameDesc, tick: Ratio) -> Self {
        Self {
            desc: *desc,
            tick,
            frame_rate: None,
            hdr: Hdr::default(),
            takes_usual_format: false,
            has_fixed_transfer: false,
            is_reframed: false,
        }
    }

    /// This video with a frame rate.
    #[must_use]
    pub fn with_frame_rate(self, frame_rate: Option<Ratio>) -> Self {
        Self { frame_rate, ..self }
    }

    /// This video with HDR metadata.
    #[must_use]
    pub fn with_hdr(self, hdr: Hdr) -> Self {
        Self { hdr, ..self }
    }

    /// This video in the format that is usual for its codec. For H.264, HEVC, AV1, VP9 and other
    /// delivery codecs that is 4:2:0 at 8 or 10 bits, which all players take. ProRes, FFV1 and their
    /// like keep its chroma and depth.
    #[must_use]
    pub fn with_usual_format(self) -> Self {
        Self {
            takes_usual_format: true,
            ..self
        }
    }

    /// This video with its own transfer at any depth. Otherwise HDR is tone mapped if the encoder
    /// cuts it to 8 bits.
    #[must_use]
    pub fn with_fixed_transfer(self) -> Self {
        Self {
            has_fixed_transfer: true,
            ..self
        }
    }

    /// This video, cropped, padded or turned since it was read. The input's 360° and 3D tags then no
    /// longer hold, and are not carried over.
    #[must_use]
    pub fn reframed(self) -> Self {
        Self {
            is_reframed: true,
            ..self
        }
    }
}

/// What becomes of an input's audio.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audio {
    /// It is copied if the container holds it and it then plays. Otherwise it is encoded: as Opus for
    /// WebM, and as AAC for the rest.
    #[default]
    Auto,
    /// It is copied, or else the writer is refused.
    Copy,
    /// It is left out.
    None,
    /// It goes through this encoder of FFmpeg's, such as `flac`.
    Encoder(String),
}

/// How much of an input's metadata is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metadata {
    /// All but where the clip was shot.
    #[default]
    NoLocation,
    /// All of it.
    All,
    /// No tags, timecode, chapters or cover art. Streams keep their languages.
    None,
}

/// Which encoder to use, and what to carry over from an input. The default encoder is one in software
/// that suits the container and the depth.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(super) encoder: Option<String>,
    pub(super) options: Vec<(String, String)>,
    pub(super) stream: Option<Stream>,
    pub(super) audio: Audio,
    pub(super) metadata: Metadata,
    pub(super) aligns_key_frames: bool,
}

impl Settings {
    /// These settings with one of FFmpeg's encoders, such as `libx264` or `hevc_nvenc`.
    #[must_use]
    pub fn with_encoder(self, name: &str) -> Self {
        Self {
            encoder: Some(name.to_owned()),
            ..self
        }
    }

    /// These settings with one of the encoder's options, such as `crf` or `b`.
    #[must_use]
    pub fn with_option(mut self, key: &str, value: &str) -> Self {
        self.options.push((key.to_owned(), value.to_owned()));
        self
    }

    /// These settings with another rule for audio.
    #[must_use]
    pub fn with_audio(self, audio: Audio) -> Self {
        Self { audio, ..self }
    }

    /// These settings with another rule for metadata.
    #[must_use]
    pub fn with_metadata(self, metadata: Metadata) -> Self {
        Self { metadata, ..self }
    }

    /// These settings for a rung of a ladder. Its key frames are two seconds apart, or as many frames
    /// as the option `g` says, and it has none at changes of scene. So all rungs have the same ones.
    #[must_use]
    pub fn with_aligned_key_frames(self) -> Self {
        Self {
            aligns_key_frames: true,
            ..self
        }
    }

    /// The stream that [`Self::with_gpu`] was given.
    pub fn stream(&self) -> Option<&Stream> {
        self.stream.as_ref()
    }

    /// These settings for frames that are made on `stream`'s GPU. The default encoder is then NVENC,
    /// if that opens and takes the options.
    #[must_use]
    pub fn with_gpu(self, stream: &Stream) -> Self {
        Self {
            stream: Some(stream.clone()),
            ..self
        }
    }
}
