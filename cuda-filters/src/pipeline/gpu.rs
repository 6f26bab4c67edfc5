//! A frame in flight on a GPU. Each has its own stream, so one's copies overlap another's kernel.

use cuda_core::{Context, PinnedBuffer, Stream};

use super::circuit::Carrier;
use crate::{Converter, DeviceFrame, FrameDesc, Plan, Result};

#[derive(Debug)]
pub(super) struct GpuCarrier {
    stream: Stream,
    source: Mirrored,
    outputs: Vec<Mirrored>,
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

impl GpuCarrier {
    pub fn new(context: &Context, converters: &[Converter], plans: &[Plan]) -> Result<Self> {
        let stream = Stream::new(context)?;
        let outputs = plans
            .iter()
            .map(|plan| Mirrored::new(&stream, plan.output()));
        for converter in converters {
            converter.prepare(&stream, plans[0].source())?;
        }
        Ok(Self {
            source: Mirrored::new(&stream, plans[0].source())?,
            outputs: outputs.collect::<Result<_>>()?,
            stream,
        })
    }

    /// Only queues the work: the next access to each pinned buffer waits for it.
    pub fn filter(&mut self, converters: &[Converter]) -> Result<()> {
        let (stream, source) = (&self.stream, &mut self.source);
        source.device.upload_async(stream, &mut source.host)?;
        for (converter, output) in converters.iter().zip(&mut self.outputs) {
            converter.run(source.device.view(stream)?, output.device.view_mut(stream)?)?;
            output.device.download_async(stream, &mut output.host)?;
        }
        Ok(())
    }
}

impl Carrier for GpuCarrier {
    fn source(&mut self) -> Result<&mut [u8]> {
        Ok(self.source.host.as_mut_slice()?)
    }

    fn output(&self, index: usize) -> Result<&[u8]> {
        Ok(self.outputs[index].host.as_slice()?)
    }
}
