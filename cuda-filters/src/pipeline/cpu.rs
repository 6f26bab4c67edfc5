//! A frame in flight on the CPU.

use super::circuit::Carrier;
use crate::{Converter, HostFrame, Plan, Result};

#[derive(Debug)]
pub(super) struct CpuCarrier {
    source: HostFrame,
    outputs: Vec<HostFrame>,
}

impl CpuCarrier {
    pub fn new(plans: &[Plan]) -> Result<Self> {
        let outputs = plans.iter().map(|plan| HostFrame::new(plan.output()));
        Ok(Self {
            source: HostFrame::new(plans[0].source())?,
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    pub fn filter(&mut self, converters: &[Converter]) -> Result<()> {
        let mut jobs = converters.iter().zip(&mut self.outputs);
        jobs.try_for_each(|(converter, output)| {
            converter.run_on_cpu(self.source.view(), output.view_mut())
        })
    }
}

impl Carrier for CpuCarrier {
    fn source(&mut self) -> Result<&mut [u8]> {
        Ok(self.source.as_bytes_mut())
    }

    fn output(&self, index: usize) -> Result<&[u8]> {
        Ok(self.outputs[index].as_bytes())
    }
}
