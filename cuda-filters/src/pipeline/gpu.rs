//! A frame in flight on a GPU. Each has its own stream, so one's copies overlap another's kernel.

use cuda_core::{Context, PinnedBuffer, Stream};

use super::ring::Slot;
use crate::{DeviceFrame, FrameDesc, GpuFilter, Plan, Result};

#[derive(Debug)]
pub(super) struct GpuSlot {
    stream: Stream,
    source: Mirrored,
    outputs: Vec<Mirrored>,
    pub filters: Vec<GpuFilter>,
}

/// A frame on both sides of the bus.
#[derive(Debug)]
struct Mirrored {
    host: PinnedBuffer<u8>,
    device: DeviceFrame,
}

impl Mirrored {
    fn new(stream: &Stream, desc: &FrameDesc) -> Result<Self> {
        Ok(Self {
            device: DeviceFrame::new(stream, desc)?,
            host: PinnedBuffer::zeroed(stream.context(), desc.packed_bytes())?,
        })
    }
}

impl GpuSlot {
    pub fn new(context: &Context, plans: &[Plan]) -> Result<Self> {
        let stream = Stream::new(context)?;
        let outputs = plans
            .iter()
            .map(|plan| Mirrored::new(&stream, plan.output()));
        let filters = plans.iter().map(|plan| GpuFilter::new(context, plan));
        Ok(Self {
            source: Mirrored::new(&stream, plans[0].source())?,
            outputs: outputs.collect::<Result<_>>()?,
            filters: filters.collect::<Result<_>>()?,
            stream,
        })
    }

    /// Only queues the work: the next access to each pinned buffer waits for it.
    pub fn filter(&mut self) -> Result<()> {
        let (stream, source) = (&self.stream, &mut self.source);
        source.device.upload_async(stream, &mut source.host)?;
        for (filter, output) in self.filters.iter_mut().zip(&mut self.outputs) {
            filter.run(
                stream,
                source.device.view(stream)?,
                output.device.view_mut(stream)?,
            )?;
            output.device.download_async(stream, &mut output.host)?;
        }
        Ok(())
    }
}

impl Slot for GpuSlot {
    fn source(&mut self) -> Result<&mut [u8]> {
        Ok(self.source.host.as_mut_slice()?)
    }

    fn output(&self, index: usize) -> Result<&[u8]> {
        Ok(self.outputs[index].host.as_slice()?)
    }
}
