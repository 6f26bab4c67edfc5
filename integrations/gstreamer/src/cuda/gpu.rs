//! What the element keeps for one CUDA context, and the order of its work among the streams.

use anyhow::{Context, Result, ensure};
use cuda_core::Stream;
use cuda_filters::{DeviceFrameMut, DeviceFrameRef, FrameDesc};
use gst::ffi::{GST_MAP_READ, GST_MAP_WRITE};

use super::release::Releaser;
use super::{CudaContext, CudaMemory, CudaStream};
use crate::conversion::Conversion;
use crate::frame::{self, Planes};

/// Dropping it waits for the queued work.
pub struct Gpu {
    releaser: Releaser,
    /// The stream of the last frame. Dropping a borrowed stream waits, so it stays until it changes.
    borrowed: Option<(CudaStream, Stream)>,
    /// The stream for the pools: downstream's, or else the element's own.
    stream: CudaStream,
    context: CudaContext,
    has_warned: bool,
}

impl Gpu {
    pub fn new(context: CudaContext) -> Result<Self> {
        Ok(Self {
            releaser: Releaser::new()?,
            borrowed: None,
            stream: context.new_stream()?,
            context,
            has_warned: false,
        })
    }

    pub fn context(&self) -> &CudaContext {
        &self.context
    }

    pub fn stream(&self) -> &CudaStream {
        &self.stream
    }

    pub fn prefer(&mut self, stream: CudaStream) {
        self.stream = stream;
    }

    /// Why a slower kernel runs. Only the first call that finds a reason returns it.
    pub fn new_warning(&mut self, conversion: &Conversion) -> Option<cuda_core::Error> {
        let reason = conversion.converter.missing_compiler()?;
        (!std::mem::replace(&mut self.has_warned, true)).then_some(reason)
    }

    /// Queues the conversion on the output's stream. The host waits only for an input from another stream,
    /// and for an output that has none.
    pub fn filter(
        &mut self,
        conversion: &Conversion,
        source: &FrameDesc,
        input: &gst::Buffer,
        output: &mut gst::BufferRef,
    ) -> Result<()> {
        let bad_input = "the input will not do";
        let bad_output = "downstream's buffer will not do";
        let from = CudaMemory::of(input).context(bad_input)?;
        let to = CudaMemory::of(output).context(bad_output)?;
        ensure!(
            from.is_in(&self.context) && to.is_in(&self.context),
            "the input and the output are in different CUDA contexts"
        );
        let made = &conversion.output.desc;
        let from_planes = frame::planes(input, &conversion.input, source, from.layout());
        let to_planes = frame::planes(output, &conversion.output, made, to.layout());
        // The upload is only queued, and the host does not wait for it before it writes again.
        let is_written_by_host = from.needs_upload();
        let from_mapped = from.map(GST_MAP_READ).context(bad_input)?;
        let to_mapped = to.map(GST_MAP_WRITE).context(bad_output)?;
        let from_planes = placed(from_planes.context(bad_input)?, from_mapped.address());
        let to_planes = placed(to_planes.context(bad_output)?, to_mapped.address());

        let to_stream = to.stream_id();
        let leader = if to_stream.is_some() { &to } else { &from };
        let stream = self.borrow_stream_of(leader)?;
        let shares_stream = from.stream_id() == leader.stream_id();
        if !shares_stream {
            from.wait_for_writer();
        }
        // The GPU's next write to a pool's memory follows the work on that memory's stream. Any other
        // input is kept until it has been read, which takes an event for each frame.
        let must_keep_input = !shares_stream || is_written_by_host || !from.is_pooled();
        let from_planes = &from_planes[..source.format().plane_count()];
        let to_planes = &to_planes[..made.format().plane_count()];
        // SAFETY: the planes were checked to lie inside memories of the stream's context. The input's
        // writer is on this stream or has finished. Its next writer follows this stream too, or else
        // the input is kept below. The output is this call's alone. Its later readers, and the
        // freeing of it, come after its stream; if it has none, the work is waited for below.
        let (from_frame, to_frame) = unsafe {
            (
                DeviceFrameRef::from_raw(&stream, source, from_planes)?,
                DeviceFrameMut::from_raw(&stream, made, to_planes)?,
            )
        };
        // A streaming thread has no current context, so each driver call would push and pop it.
        let outcome = stream.context().with_current(|| {
            conversion.converter.run(from_frame, to_frame)?;
            match to_stream {
                Some(_) if must_keep_input => self.releaser.keep(&stream, input),
                Some(_) => Ok(()),
                None => Ok(stream.synchronize()?),
            }
        })?;
        if outcome.is_err() {
            // Some of the work may be queued. The first error is the one to report.
            drop(stream.synchronize());
        }
        outcome
    }

    /// The stream of `memory`, or else that of the pools, for cuda-core.
    fn borrow_stream_of(&mut self, memory: &CudaMemory<'_>) -> Result<Stream> {
        let id = memory.stream_id().unwrap_or(self.stream.id());
        match &self.borrowed {
            Some((last, stream)) if last.id() == id => Ok(stream.clone()),
            _ => {
                let chosen = memory.stream().unwrap_or_else(|| self.stream.clone());
                let stream = chosen.borrow()?;
                self.borrowed = Some((chosen, stream.clone()));
                Ok(stream)
            }
        }
    }
}

/// Each plane's device address and pitch, in a memory that starts at `address`.
fn placed(planes: Planes, address: u64) -> [(u64, usize); cuda_filters::MAX_PLANES] {
    planes.map(|(offset, pitch)| (address + offset as u64, pitch))
}
