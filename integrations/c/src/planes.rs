//! A caller's planes in either kind of memory, as views.

use cuda_core::Stream;
use cuda_filters::{
    DeviceFrameMut, DeviceFrameRef, FrameDesc, FrameMut, FrameRef, HostFrame, MAX_PLANES,
};

use crate::host::HostPlanes;
use crate::{Checked, Failure, Result, Site};

/// Where a frame's samples are.
#[allow(clippy::large_enum_variant)] // It lives for one call.
pub(crate) enum Planes<'a> {
    Host(HostPlanes),
    Device {
        stream: &'a Stream,
        desc: FrameDesc,
        /// Each plane's address and pitch.
        planes: [(u64, usize); MAX_PLANES],
    },
}

impl<'a> Planes<'a> {
    pub fn new(site: &'a Site, given: &Checked, desc: &FrameDesc) -> Result<Self> {
        if !given.is_on_device()? {
            return HostPlanes::new(given, desc).map(Self::Host);
        }
        let refuse = |reason| Failure::invalid(format!("{} is on a device, {reason}", given.role));
        let stream = site.stream.as_ref();
        let stream = stream.ok_or_else(|| refuse("but the options had no cuda_context"))?;
        given.check_planes(desc)?;
        let mut planes = [(0, 0); MAX_PLANES];
        for (index, plane) in planes.iter_mut().enumerate().take(desc.planes().len()) {
            let pitch = usize::try_from(given.frame.pitches[index]);
            let pitch = pitch.map_err(|_| refuse("where a pitch cannot be negative"))?;
            *plane = (given.frame.planes[index].addr() as u64, pitch);
        }
        Ok(Self::Device {
            stream,
            desc: *desc,
            planes,
        })
    }

    /// Lends `work` a view to read and write. Host planes that overlap those of `sources` are refused.
    ///
    /// # Safety
    ///
    /// The planes must be writable, and nothing else may use them during the call. On a device they
    /// must last until the stream has done the work, and other work must be ordered with it.
    pub unsafe fn write<'s>(
        &self,
        sources: impl IntoIterator<Item = &'s Source<'s>, IntoIter: Clone>,
        work: impl FnOnce(FrameMut<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Host(planes) => {
                planes.check_apart(sources.into_iter().filter_map(Source::on_host))?;
                // SAFETY: the caller vouches for the planes, and they are apart.
                unsafe { planes.write(|view| work(view.into())) }
            }
            Self::Device {
                stream,
                desc,
                planes,
            } => {
                let planes = &planes[..desc.format().plane_count()];
                // SAFETY: the caller vouches for the planes, their order and their life.
                work(unsafe { DeviceFrameMut::from_raw(stream, desc, planes) }?.into())
            }
        }
    }
}

/// A frame that may be read.
pub(crate) struct Source<'a> {
    planes: Planes<'a>,
    /// Is read in place of host planes whose rows run upwards.
    copy: Option<HostFrame>,
}

impl<'a> Source<'a> {
    /// # Safety
    ///
    /// The planes must be readable, and nothing may write to them while the result lives. On a device
    /// they must last until the stream has done the work, and other work must be ordered with it.
    pub unsafe fn new(site: &'a Site, given: &Checked) -> Result<Self> {
        let planes = Planes::new(site, given, &given.desc()?)?;
        let copy = match &planes {
            // SAFETY: the caller vouches for the planes.
            Planes::Host(planes) => unsafe { planes.copy_if_upwards() }?,
            Planes::Device { .. } => None,
        };
        Ok(Self { planes, copy })
    }

    pub fn view(&self) -> Result<FrameRef<'_>> {
        if let Some(copy) = &self.copy {
            return Ok(copy.view().into());
        }
        match &self.planes {
            // SAFETY: the caller of `new` vouched for the planes. With no copy, their rows run downwards.
            Planes::Host(planes) => Ok(unsafe { planes.view() }?.into()),
            Planes::Device {
                stream,
                desc,
                planes,
            } => {
                let planes = &planes[..desc.format().plane_count()];
                // SAFETY: the caller of `new` vouched for the planes, their order and their life.
                Ok(unsafe { DeviceFrameRef::from_raw(stream, desc, planes) }?.into())
            }
        }
    }

    fn on_host(&self) -> Option<&HostPlanes> {
        match &self.planes {
            Planes::Host(planes) => Some(planes),
            Planes::Device { .. } => None,
        }
    }
}
