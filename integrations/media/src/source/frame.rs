//! What a source gives: frames with their times, and the packets and warnings between them.

use std::fmt;
use std::path::PathBuf;

use av::{Packet, Time};
use cuda_core::Stream;
use cuda_filters::pipeline::SourceFrame;
use cuda_filters::{FrameDesc, FrameRef, HostFrame, PixelFormat};

use crate::error::Result;
use crate::metadata::Metadata;
use crate::pictures::{self, Picture};

/// The next thing in a source.
#[derive(Debug)]
#[non_exhaustive]
pub enum Item {
    /// The next frame.
    Frame(Box<Frame>),
    /// Audio, subtitles or captions, for a source [with its other streams](crate::SourceOptions::with_other_streams).
    Packet(Packet),
    /// Something that the user should be told. Reading goes on.
    Warning(Warning),
}

/// Something that did not stop a source. It displays as one line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// About a video.
    #[error("{0}")]
    Video(av::Warning),
    /// About a picture. Each is given once, however many pictures earn it.
    #[error("{0}")]
    Picture(&'static str),
    /// About one file of [`Input::Pictures`](crate::Input::Pictures).
    #[error("{}: {text}", path.display())]
    PictureFile {
        /// The file.
        path: PathBuf,
        /// What was found in it.
        text: &'static str,
    },
    /// One of those files cannot be read, and has no frame.
    #[error("cannot read {}: {cause}", path.display())]
    LeftOut {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: String,
    },
}

/// When a frame is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// From the start of the part that is read.
    pub time: Time,
    /// Until the next frame.
    pub duration: Time,
}

/// All that is known of a frame, but its samples and its time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameInfo {
    /// The frame as it is stored, with the turn that sets it upright.
    pub desc: FrameDesc,
    /// Its format in the file. NVDEC gives the same samples in another, such as `nv12` for `yuv420p`.
    pub coded_format: PixelFormat,
    /// Its ICC profile and the like, which have not been applied.
    pub metadata: Metadata,
}

impl FrameInfo {
    pub(crate) fn new(desc: FrameDesc, metadata: Metadata) -> Self {
        Self {
            desc,
            coded_format: desc.format(),
            metadata,
        }
    }

    pub(super) fn of_video(frame: &av::Frame) -> Self {
        Self {
            desc: frame.desc().with_turn(frame.turn()),
            coded_format: frame.coded_format(),
            metadata: Metadata {
                icc_profile: frame.icc_profile().map(<[u8]>::to_vec),
                ..Metadata::default()
            },
        }
    }

    /// What such a frame is [in sRGB](Frame::to_srgb).
    pub(crate) fn in_srgb(&self) -> Result<Self> {
        let desc = pictures::srgb_desc(&self.desc)?;
        Ok(Self::new(desc, self.metadata.without_colors()))
    }
}

/// A frame in host memory or on a GPU. Threads may share it, and it may outlive its source.
pub struct Frame {
    info: FrameInfo,
    timing: Timing,
    samples: Samples,
}

enum Samples {
    Host(HostFrame),
    Video(Box<av::Frame>),
}

impl Frame {
    pub(super) fn on_host(frame: HostFrame, metadata: Metadata, timing: Timing) -> Self {
        Self {
            info: FrameInfo::new(*frame.desc(), metadata),
            timing,
            samples: Samples::Host(frame),
        }
    }

    pub(super) fn of_picture(picture: Picture, [time, duration]: [Time; 2]) -> Self {
        Self::on_host(picture.frame, picture.metadata, Timing { time, duration })
    }

    pub(crate) fn of_video(frame: av::Frame) -> Self {
        Self {
            info: FrameInfo::of_video(&frame),
            timing: Timing {
                time: frame.time(),
                duration: frame.duration(),
            },
            samples: Samples::Video(Box::new(frame)),
        }
    }

    /// Its description and its metadata. They may change from frame to frame.
    pub fn info(&self) -> &FrameInfo {
        &self.info
    }

    /// When it is shown.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// Its samples, with no copy, and with the turn that sets them upright. On a GPU, the view is
    /// bound to the decoder's stream.
    pub fn view(&self) -> Result<FrameRef<'_>> {
        Ok(self.view_for(None)?)
    }

    /// As [`Self::view`], but a frame on a GPU is bound to `stream`, which waits there until the
    /// frame is decoded. Does not block.
    pub fn view_on<'a>(&'a self, stream: &'a Stream) -> Result<FrameRef<'a>> {
        Ok(self.view_for(Some(stream))?)
    }

    /// This frame converted to sRGB through its ICC profile, or a PNG's gamma and chromaticities.
    /// That is done on the CPU. Blocks.
    pub fn to_srgb(&self) -> Result<Self> {
        let metadata = &self.info.metadata;
        let frame = pictures::to_srgb(self.view()?, metadata)?;
        Ok(Self::on_host(frame, metadata.without_colors(), self.timing))
    }
}

impl SourceFrame for Frame {
    fn view_for<'a>(&'a self, stream: Option<&'a Stream>) -> cuda_filters::Result<FrameRef<'a>> {
        Ok(match &self.samples {
            Samples::Host(frame) => frame.view().into(),
            Samples::Video(frame) => frame.view_for(stream)?.with_turn(frame.turn()),
        })
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("desc", &self.info.desc)
            .field("timing", &self.timing)
            .finish_non_exhaustive()
    }
}
