//! A converter together with the stream that it borrows.

use std::sync::{Mutex, Once, PoisonError};

use cuda_core::Stream;
use cuda_filters::{
    Backend, Chain, DeviceFrameMut, DeviceFrameRef, FrameDesc, FrameRef, MAX_PLANES,
};

use crate::host::HostPlanes;
use crate::{Checked, Failure, Frame, Result};

/// The output is not just a copy of the source. Without this bit, the source may be passed on instead.
pub const CUFRAME_CHANGES_SAMPLES: u32 = 1;
/// The picture is cropped, scaled, turned, padded or deinterlaced, so positions in it no longer hold.
pub const CUFRAME_CHANGES_POSITIONS: u32 = 2;
/// The transfer or the primaries are converted, so HDR metadata and an ICC profile no longer hold.
pub const CUFRAME_CHANGES_LIGHT: u32 = 4;

pub(crate) type Listener = Box<dyn Fn(&str) + Send + Sync>;

/// Where a converter runs.
pub(crate) struct Site {
    pub backend: Backend,
    /// The stream of its device frames.
    pub stream: Option<Stream>,
}

/// Does one chain to frames of any size, format, crop and tags. Threads may share it, and call
/// `cuframe_describe` and `cuframe_run` at the same time.
pub struct Converter {
    inner: cuda_filters::Converter,
    chain: Chain,
    site: Site,
    listener: Option<Listener>,
    /// Each warning is given once, however many frames earn it.
    warned: Mutex<Vec<String>>,
    missing_compiler: Once,
}

impl Converter {
    pub(crate) fn new(chain: Chain, site: Site, listener: Option<Listener>) -> Self {
        static DISK_CACHE: Once = Once::new();
        DISK_CACHE.call_once(cuda_core::set_user_disk_cache);
        Self {
            inner: cuda_filters::Converter::from_chain(chain.clone(), site.backend.clone()),
            chain,
            site,
            listener,
            warned: Mutex::default(),
            missing_compiler: Once::new(),
        }
    }

    /// Describes the output, and returns the `CUFRAME_CHANGES_` bits.
    pub(crate) fn describe(&self, source: &Checked, output: &mut Frame) -> Result<u32> {
        if (source.frame.width, source.frame.height) == (0, 0) {
            let (format, tags) = self.chain.colors(source.format, source.tags()?)?;
            output.set_colors(format, tags, &source.frame);
            // Without a size, no change can be ruled out.
            return Ok(CUFRAME_CHANGES_SAMPLES | CUFRAME_CHANGES_POSITIONS | CUFRAME_CHANGES_LIGHT);
        }
        let plan = self.inner.plan(&source.desc()?)?;
        output.set_desc(plan.output(), &source.frame);
        for warning in plan.warnings() {
            self.warn(warning.to_string());
        }
        Ok((u32::from(!plan.is_copy()) * CUFRAME_CHANGES_SAMPLES)
            | (u32::from(plan.moves_pixels()) * CUFRAME_CHANGES_POSITIONS)
            | (u32::from(plan.converts_light()) * CUFRAME_CHANGES_LIGHT))
    }

    pub(crate) fn fix_output(&mut self, first: &FrameDesc, output: &FrameDesc) -> Result<()> {
        self.chain = self.chain.clone().with_fixed_output(first, output)?;
        self.inner =
            cuda_filters::Converter::from_chain(self.chain.clone(), self.site.backend.clone());
        Ok(())
    }

    /// # Safety
    ///
    /// As for `cuframe_run`.
    pub(crate) unsafe fn run(&self, source: &Checked, output: &Checked) -> Result<()> {
        let desc = source.desc()?;
        let layout = output.layout()?;
        let from = self.place(source, &desc)?;
        let to = self.place(output, &layout)?;
        let write = |source: FrameRef<'_>| match &to {
            Place::Host(planes) => {
                planes.check_apart(from.on_host())?;
                // SAFETY: the caller vouches for the planes, and they are apart.
                unsafe { planes.write(|output| Ok(self.inner.run(source, output)?)) }
            }
            Place::Device(stream, planes) => {
                let planes = &planes[..layout.format().plane_count()];
                // SAFETY: the caller vouches for the planes, their order and their life.
                let output = unsafe { DeviceFrameMut::from_raw(stream, &layout, planes) }?;
                Ok(self.inner.run(source, output)?)
            }
        };
        match &from {
            // SAFETY: the caller vouches for the planes.
            Place::Host(planes) => unsafe { planes.read(|source| write(source.into())) }?,
            Place::Device(stream, planes) => {
                let planes = &planes[..desc.format().plane_count()];
                // SAFETY: the caller vouches for the planes, their order and their life.
                write(unsafe { DeviceFrameRef::from_raw(stream, &desc, planes) }?.into())?;
            }
        }
        if !self.missing_compiler.is_completed()
            && let Some(reason) = self.inner.missing_compiler()
        {
            self.missing_compiler.call_once(|| ());
            self.warn(format!("a slower kernel is used: {reason}"));
        }
        Ok(())
    }

    fn place(&self, given: &Checked, desc: &FrameDesc) -> Result<Place<'_>> {
        if !given.is_on_device()? {
            return HostPlanes::new(given, desc).map(Place::Host);
        }
        let refuse = |reason| Failure::invalid(format!("{} is on a device, {reason}", given.role));
        let stream = self.site.stream.as_ref();
        let stream = stream.ok_or_else(|| refuse("but the converter has no cuda_context"))?;
        given.check_planes(desc)?;
        let mut planes = [(0, 0); MAX_PLANES];
        for (index, plane) in planes.iter_mut().enumerate().take(desc.planes().len()) {
            let pitch = usize::try_from(given.frame.pitches[index]);
            let pitch = pitch.map_err(|_| refuse("where a pitch cannot be negative"))?;
            *plane = (given.frame.planes[index].addr() as u64, pitch);
        }
        Ok(Place::Device(stream, planes))
    }

    fn warn(&self, message: String) {
        let Some(listener) = &self.listener else {
            return;
        };
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        if !warned.contains(&message) {
            warned.push(message.clone());
            drop(warned);
            listener(&message);
        }
    }
}

/// Where a frame's samples are.
#[allow(clippy::large_enum_variant)] // It lies on the stack for one call.
enum Place<'a> {
    Host(HostPlanes),
    /// The stream, and each plane's address and pitch.
    Device(&'a Stream, [(u64, usize); MAX_PLANES]),
}

impl Place<'_> {
    fn on_host(&self) -> Option<&HostPlanes> {
        match self {
            Self::Host(planes) => Some(planes),
            Self::Device(..) => None,
        }
    }
}
