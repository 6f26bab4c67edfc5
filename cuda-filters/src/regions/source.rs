//! The frames that regions are cut from, in host or device memory.

pub(super) use self::sealed::Location;
use crate::{DeviceFrameRef, Error, FrameDesc, FrameRef, HostFrameRef, Result};

/// A source of regions: a [`HostFrameRef`], a [`DeviceFrameRef`], or a [`FrameRef`] in a list that
/// has both kinds. No other type can implement it.
pub trait RegionSource: sealed::Located {}

impl RegionSource for HostFrameRef<'_> {}
impl RegionSource for DeviceFrameRef<'_> {}
impl RegionSource for FrameRef<'_> {}

mod sealed {
    use crate::{DeviceFrameRef, FrameRef, HostFrameRef};

    /// A borrowed [`FrameRef`]. A run looks at each source several times, and a view is too large
    /// to copy for that.
    #[derive(Clone, Copy, Debug)]
    pub enum Location<'a> {
        Host(&'a HostFrameRef<'a>),
        Device(&'a DeviceFrameRef<'a>),
    }

    pub trait Located {
        fn location(&self) -> Location<'_>;
    }

    impl Located for HostFrameRef<'_> {
        #[inline]
        fn location(&self) -> Location<'_> {
            Location::Host(self)
        }
    }

    impl Located for DeviceFrameRef<'_> {
        #[inline]
        fn location(&self) -> Location<'_> {
            Location::Device(self)
        }
    }

    impl Located for FrameRef<'_> {
        #[inline]
        fn location(&self) -> Location<'_> {
            match self {
                Self::Host(frame) => Location::Host(frame),
                Self::Device(frame) => Location::Device(frame),
            }
        }
    }
}

impl<'a> Location<'a> {
    #[inline]
    pub(super) fn desc(self) -> &'a FrameDesc {
        match self {
            Self::Host(frame) => frame.desc(),
            Self::Device(frame) => frame.desc(),
        }
    }

    pub(super) fn on_host(self) -> Option<HostFrameRef<'a>> {
        match self {
            Self::Host(frame) => Some(*frame),
            Self::Device(_) => None,
        }
    }
}

/// The sources, for the CPU. It is an error if one is in device memory.
pub(super) fn all_on_host(sources: &[impl RegionSource]) -> Result<Vec<HostFrameRef<'_>>> {
    let frames = sources.iter().map(|source| source.location().on_host());
    let frames = frames.enumerate();
    frames
        .map(|(index, frame)| frame.ok_or(Error::DeviceSourceForHost(index)))
        .collect()
}
