//! A frame on its way from the input to the lanes.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use av::Time;
use cuda_core::Stream;
use cuda_filters::{DeviceFrame, FrameDesc, FrameRef, HostFrame, PixelFormat, Turn};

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
}

pub struct Frame {
    pub source: Source,
    pub time: Time,
    pub duration: Time,
    samples: Samples,
    /// A host frame's copy on the GPU. The first lane that needs it makes it.
    uploaded: OnceLock<cuda_filters::Result<DeviceFrame>>,
}

enum Samples {
    Packed(HostFrame),
    Decoded(Box<av::Frame>),
}

impl Frame {
    pub fn packed(frame: HostFrame, source: Source, time: Time, duration: Time) -> Self {
        Self {
            source,
            time,
            duration,
            samples: Samples::Packed(frame),
            uploaded: OnceLock::new(),
        }
    }

    pub fn decoded(frame: av::Frame) -> Self {
        let (source, time, duration) = (Source::of(&frame), frame.time(), frame.duration());
        Self {
            source,
            time,
            duration,
            samples: Samples::Decoded(Box::new(frame)),
            uploaded: OnceLock::new(),
        }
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
