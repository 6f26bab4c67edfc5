//! A frame in flight on the CPU.

use super::ring::Slot;
use crate::{CpuFilter, HostFrame, Plan, Result};

#[derive(Debug)]
pub(super) struct CpuSlot {
    source: HostFrame,
    outputs: Vec<HostFrame>,
}

impl CpuSlot {
    pub fn new(plans: &[Plan]) -> Result<Self> {
        let outputs = plans.iter().map(|plan| HostFrame::new(plan.output()));
        Ok(Self {
            source: HostFrame::new(plans[0].source())?,
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    pub fn filter(&mut self, filters: &mut [CpuFilter]) -> Result<()> {
        let mut jobs = filters.iter_mut().zip(&mut self.outputs);
        jobs.try_for_each(|(filter, output)| filter.run(self.source.view(), output.view_mut()))
    }
}

impl Slot for CpuSlot {
    fn source(&mut self) -> Result<&mut [u8]> {
        Ok(self.source.as_bytes_mut())
    }

    fn output(&self, index: usize) -> Result<&[u8]> {
        Ok(self.outputs[index].as_bytes())
    }
}
