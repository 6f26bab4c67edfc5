//! Loads and launches `kernels/deinterlace.cu`, which is always the embedded PTX.

use bytemuck::bytes_of;
use cuda_core::LaunchConfig;

use super::kernel::abi::deinterlace::{Params, THREAD_BYTES, THREADS};
use super::kernel::abi::padded;
use super::kernel::abi::pixels::Frame;
use super::kernel::{KernelKind, Variant};
use super::machine::{Launcher, Machine};
use crate::plan::FieldPlan;
use crate::{FrameDesc, Result};

pub(crate) struct FieldKernel<M: Machine>(M::Kernel);

impl<M: Machine> FieldKernel<M> {
    pub fn new(machine: &M) -> Result<Self> {
        let variant = Variant::new(KernelKind::Deinterlace, &(), 0, size_of::<Params>());
        machine.embedded(&variant).map(Self)
    }

    /// All the frames have the format and the size of `desc`.
    pub fn run(
        &self,
        launcher: &impl Launcher<M>,
        desc: &FrameDesc,
        plan: &FieldPlan<Frame>,
        output: Frame,
    ) -> Result<()> {
        let params = Params {
            earlier: plan.earlier,
            current: plan.current,
            later: plan.later,
            output,
            row_bytes: padded(desc.planes().map(|plane| plane.row_bytes as u32)),
            rows: padded(desc.planes().map(|plane| plane.rows as u32)),
            word_bytes: plan.word_bytes,
            shift: plan.shift,
            largest: plan.largest,
            first_row: plan.first_row,
            is_second: plan.is_second.into(),
            is_alone: plan.is_alone.into(),
        };
        let longest_row = params.row_bytes.into_iter().fold(0, u32::max);
        let grid = [
            longest_row.div_ceil(THREADS * THREAD_BYTES),
            desc.size().height.div_ceil(2),
            desc.format().plane_count() as u32,
        ];
        launcher.launch(
            &self.0,
            None,
            LaunchConfig::new(grid, [THREADS, 1, 1]),
            bytes_of(&params),
        )
    }
}
