//! A frame on its way from the input to the lanes.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use av::Time;
use cuda_core::Stream;
use cuda_filters::{DeviceFrame, FrameDesc, FrameRef, HostFrame, PixelFormat, Turn};

use super::pictures::{self, Picture};
use crate::metadata::Metadata;

/// All about a frame that a route depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    pub desc: FrameDesc,
    /// The turn that sets it upright.
    pub turn: Option<Turn>,
    /// Its format in the file. NVDEC gives the same samples in another.
    pub coded_format: PixelFormat,
}

impl Source {
    pub fn upright(desc: FrameDesc) -> Self {
        Self {
            desc,
            turn: None,
            coded_format: desc.format(),
        }
    }

    pub fn of(frame: &av::Frame) -> Self {
        Self {
            desc: *frame.desc(),
            turn: frame.turn(),
            coded_format: frame.coded_format(),
        }
    }

    pub fn of_picture(picture: &Picture) -> Self {
        Self {
            turn: picture.turn,
            ..Self::upright(*picture.frame.desc())
        }
    }

    /// What such a frame is [in sRGB](Frame::in_srgb).
    pub fn in_srgb(self) -> Result<Self> {
        Ok(Self {
            turn: self.turn,
            ..Self::upright(pictures::srgb_desc(&self.desc)?)
        })
    }
}

pub struct Frame {
    pub source: Source,
    pub metadata: Metadata,
    pub time: Time,
    pub duration: Time,
    samples: Samples,
    /// A host frame's copy on the GPU. The first lane that needs it makes it.
    uploaded: OnceLock<cuda_filters::Result<DeviceFrame>>,
    /// Its copy in sRGB, which is made in the same way.
    in_srgb: OnceLock<Result<Box<Self>>>,
}

enum Samples {
    Packed(HostFrame),
    Decoded(Box<av::Frame>),
}

impl Frame {
    fn new(
        samples: Samples,
        source: Source,
        metadata: Metadata,
        [time, duration]: [Time; 2],
    ) -> Self {
        Self {
            source,
            metadata,
            time,
            duration,
            samples,
            uploaded: OnceLock::new(),
            in_srgb: OnceLock::new(),
        }
    }

    pub fn packed(frame: HostFrame, source: Source, time: Time, duration: Time) -> Self {
        Self::new(
            Samples::Packed(frame),
            source,
            Metadata::default(),
            [time, duration],
        )
    }

    pub fn picture(picture: Picture, times: [Time; 2]) -> Self {
        let source = Source::of_picture(&picture);
        Self::new(
            Samples::Packed(picture.frame),
            source,
            picture.metadata,
            times,
        )
    }

    pub fn decoded(frame: av::Frame) -> Self {
        let (source, times) = (Source::of(&frame), [frame.time(), frame.duration()]);
        let metadata = Metadata {
            icc_profile: frame.icc_profile().map(<[u8]>::to_vec),
            ..Metadata::default()
        };
        Self::new(Samples::Decoded(Box::new(frame)), source, metadata, times)
    }

    /// This frame converted through its profile. That is done on the CPU.
    pub fn in_srgb(&self) -> Result<&Self> {
        let converted = self.in_srgb.get_or_init(|| {
            let samples = Samples::Packed(pictures::to_srgb(self.view(None)?, &self.metadata)?);
            let (source, metadata) = (self.source.in_srgb()?, self.metadata.without_colors());
            Ok(Box::new(Self::new(
                samples,
                source,
                metadata,
                [self.time, self.duration],
            )))
        });
        converted.as_deref().map_err(|error| {
            anyhow!("{error:#}; setparams=color_primaries=bt709 takes the colours as they are")
        })
    }

    /// Its samples: on the GPU, if there is one.
    pub fn view<'a>(&'a self, gpu: Option<&'a Stream>) -> Result<FrameRef<'a>> {
        let view = match &self.samples {
            Samples::Packed(frame) => frame.view().into(),
            Samples::Decoded(frame) => frame.view()?,
        };
        let (FrameRef::Host(on_host), Some(stream)) = (view, gpu) else {
            return Ok(view);
        };
        let uploaded = self.uploaded.get_or_init(|| {
            let mut copy = DeviceFrame::new(stream, on_host.desc())?;
            copy.upload(stream, on_host).map(|()| copy)
        });
        Ok(uploaded
            .as_ref()
            .map_err(|error| anyhow!("{error}"))?
            .view(stream)?
            .into())
    }
}
