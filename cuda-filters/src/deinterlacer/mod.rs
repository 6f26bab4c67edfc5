//! Makes progressive frames from interlaced ones, on either back end.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use cuda_core::{Context, Overlap};

use crate::cache::{Cache, KEPT_CONTEXTS};
use crate::gpu::{FieldKernel, Gpu, OnStream};
use crate::plan::FieldPlan;
use crate::{Error, FieldOrder, FrameDesc, FrameMut, FrameRef, PixelFormat, Result, cpu};

/// One of a frame's two fields, in time. A frame that is tagged as progressive has its top field first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// The earlier one.
    First,
    /// The later one.
    Second,
}

/// Makes a frame from a field and its neighbours in time. What is still keeps all its rows, and what
/// moves is interpolated. Both back ends give the same bytes.
///
/// It keeps no frames: the caller gives it three. Make [`Field::First`] of each frame for the frame rate,
/// and both fields for the field rate. Threads and streams may share it.
///
/// ```
/// use cuda_filters::{Deinterlacer, Field, FieldOrder, FrameDesc, HostFrame, PixelFormat};
///
/// let desc = FrameDesc::new(PixelFormat::YUV420P, 720, 576)?.with_field_order(FieldOrder::TopFirst);
/// let still = HostFrame::test_card(&desc)?;
/// let frame = still.view().into();
/// let mut output = HostFrame::new(&Deinterlacer::output(&desc))?;
/// Deinterlacer::new().run(Some(frame), frame, Some(frame), Field::First, output.view_mut())?;
/// assert_eq!(output.as_bytes(), still.as_bytes());
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct Deinterlacer {
    overlap: Overlap,
    kernels: Cache<(Context, PixelFormat), Arc<FieldKernel<Gpu>>>,
}

impl Deinterlacer {
    /// It needs no GPU, and loads nothing yet.
    pub fn new() -> Self {
        Self {
            overlap: Overlap::Programmatic,
            kernels: Cache::new(KEPT_CONTEXTS),
        }
    }

    /// As [`Converter::with_overlap`](crate::Converter::with_overlap).
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// Refuses frames that it cannot deinterlace. It takes integers of 8 to 16 bits, but for packed 10-bit RGB.
    pub fn check(source: &FrameDesc) -> Result<()> {
        FieldPlan::new(source, None, (), None, Field::First).map(drop)
    }

    /// What it makes of frames like `source`: the same, but progressive.
    pub fn output(source: &FrameDesc) -> FrameDesc {
        source.with_field_order(FieldOrder::Progressive)
    }

    /// Makes `output` from one field of `current`. `previous` and `next` are the frames beside it, or
    /// `None` at a stream's start or end. All have one format and size, and are read and written whole,
    /// whatever their crop rectangles.
    ///
    /// Frames in host memory are made on the threads of the current [rayon] pool, and this blocks.
    /// Frames in device memory are bound to one stream, on which the work is queued.
    pub fn run<'a>(
        &self,
        previous: Option<FrameRef<'_>>,
        current: FrameRef<'_>,
        next: Option<FrameRef<'_>>,
        field: Field,
        output: impl Into<FrameMut<'a>>,
    ) -> Result<()> {
        let output = output.into();
        let desc = current.desc();
        for (role, other) in [
            ("previous frame", previous.as_ref().map(FrameRef::desc)),
            ("next frame", next.as_ref().map(FrameRef::desc)),
            ("output", Some(output.desc())),
        ] {
            other.map_or(Ok(()), |other| other.check_against(desc, role))?;
        }
        match output {
            FrameMut::Host(output) => {
                let on_host = |frame| match frame {
                    FrameRef::Host(frame) => Ok(frame),
                    FrameRef::Device(_) => Err(Error::MixedMemory),
                };
                let previous = previous.map(on_host).transpose()?;
                let next = next.map(on_host).transpose()?;
                cpu::deinterlace(
                    &FieldPlan::new(desc, previous, on_host(current)?, next, field)?,
                    output,
                );
                Ok(())
            }
            FrameMut::Device(output) => {
                let stream = output.stream();
                let addresses = |frame: FrameRef<'_>| match frame {
                    FrameRef::Device(frame) => frame.addresses(stream),
                    FrameRef::Host(_) => Err(Error::MixedMemory),
                };
                let previous = previous.map(addresses).transpose()?;
                let next = next.map(addresses).transpose()?;
                let plan = FieldPlan::new(desc, previous, addresses(current)?, next, field)?;
                let load = || FieldKernel::new(&Gpu::new(stream.context())?, &plan).map(Arc::new);
                let kernel = self
                    .kernels
                    .get_or_make(&(stream.context().clone(), desc.format()), load)?;
                // SAFETY: all the frames are on `stream` and are borrowed for all of this call, the
                // output mutably. Each has the format and the size that the launch is made for.
                let launcher = unsafe { OnStream::new(stream, self.overlap) };
                kernel.run(&launcher, desc, &plan, output.as_ref().addresses(stream)?)
            }
        }
    }
}

impl Default for Deinterlacer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Deinterlacer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deinterlacer").finish_non_exhaustive()
    }
}
