//! Frames in either kind of memory.

use crate::{
    ColorTags, DeviceFrameMut, DeviceFrameRef, FrameDesc, HostFrameMut, HostFrameRef, Turn,
};

/// A frame to read, in host or device memory. Either kind of view converts into one.
#[derive(Clone, Copy, Debug)]
pub enum FrameRef<'a> {
    /// In host memory.
    Host(HostFrameRef<'a>),
    /// In device memory, bound to a stream.
    Device(DeviceFrameRef<'a>),
}

/// A frame to write, in host or device memory. Either kind of view converts into one.
#[derive(Debug)]
pub enum FrameMut<'a> {
    /// In host memory.
    Host(HostFrameMut<'a>),
    /// In device memory, bound to a stream.
    Device(DeviceFrameMut<'a>),
}

impl FrameRef<'_> {
    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        match self {
            Self::Host(frame) => frame.desc(),
            Self::Device(frame) => frame.desc(),
        }
    }

    /// The same frame, to be [set upright](FrameDesc::with_turn) by `turn`.
    #[must_use]
    pub fn with_turn(self, turn: Option<Turn>) -> Self {
        match self {
            Self::Host(frame) => Self::Host(frame.with_turn(turn)),
            Self::Device(frame) => Self::Device(frame.with_turn(turn)),
        }
    }

    /// The same samples, described by `tags`.
    #[must_use]
    pub fn with_tags(self, tags: ColorTags) -> Self {
        match self {
            Self::Host(frame) => Self::Host(frame.with_tags(tags)),
            Self::Device(frame) => Self::Device(frame.with_tags(tags)),
        }
    }
}

impl FrameMut<'_> {
    /// A frame for writing, for as long as this one is borrowed.
    pub fn reborrow(&mut self) -> FrameMut<'_> {
        match self {
            Self::Host(frame) => FrameMut::Host(frame.reborrow()),
            Self::Device(frame) => FrameMut::Device(frame.reborrow()),
        }
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        match self {
            Self::Host(frame) => frame.desc(),
            Self::Device(frame) => frame.desc(),
        }
    }
}

impl<'a> From<HostFrameRef<'a>> for FrameRef<'a> {
    fn from(frame: HostFrameRef<'a>) -> Self {
        Self::Host(frame)
    }
}

impl<'a> From<DeviceFrameRef<'a>> for FrameRef<'a> {
    fn from(frame: DeviceFrameRef<'a>) -> Self {
        Self::Device(frame)
    }
}

impl<'a> From<HostFrameMut<'a>> for FrameMut<'a> {
    fn from(frame: HostFrameMut<'a>) -> Self {
        Self::Host(frame)
    }
}

impl<'a> From<DeviceFrameMut<'a>> for FrameMut<'a> {
    fn from(frame: DeviceFrameMut<'a>) -> Self {
        Self::Device(frame)
    }
}
