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
}

impl Video {
    /// Frames like `desc`, whose times are whole numbers of `tick`.
    pub fn new(desc: &FrameDesc, tick: Ratio) -> Self {
        Self {
            desc: *desc,
            tick,
            frame_rate: None,
            hdr: Hdr::default(),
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
}

/// Which encoder to use. By default it is one in software that suits the container and the depth.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(super) encoder: Option<String>,
    pub(super) options: Vec<(String, String)>,
    pub(super) stream: Option<Stream>,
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
