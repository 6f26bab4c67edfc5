//! Loads and launches `kernels/deinterlace.cu`.

use bytemuck::bytes_of;
use cuda_core::LaunchConfig;

use super::kernel::abi::deinterlace::{Params, ROWS, Shape, THREAD_BYTES, THREADS};
use super::kernel::abi::padded;
use super::kernel::abi::pixels::Frame;
use super::kernel::{KernelKind, Variant};
use super::machine::{Launcher, Machine};
use crate::plan::FieldPlan;
use crate::{FrameDesc, Result};

pub(crate) struct FieldKernel<M: Machine>(M::Kernel);

impl<M: Machine> FieldKernel<M> {
    /// The kernel compiled for the plan's kind of word, or else the embedded one.
    pub fn new(machine: &M, plan: &FieldPlan<Frame>) -> Result<Self> {
        let variant = variant(plan);
        match machine.compiled(&variant, 0)? {
            Some(kernel) => Ok(Self(kernel)),
            None => machine.embedded(&variant).map(Self),
        }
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
            shape: shape(plan),
            first_row: plan.first_row,
            is_second: plan.is_second.into(),
            is_alone: plan.is_alone.into(),
        };
        let longest_row = params.row_bytes.into_iter().fold(0, u32::max);
        let grid = [
            longest_row.div_ceil(THREADS * THREAD_BYTES),
            desc.size().height.div_ceil(2 * ROWS),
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

fn shape<Frame>(plan: &FieldPlan<Frame>) -> Shape {
    Shape {
        word_bytes: plan.word_bytes,
        shift: plan.shift,
        largest: plan.largest,
    }
}

pub(super) fn variant<Frame>(plan: &FieldPlan<Frame>) -> Variant {
    Variant::new(
        KernelKind::Deinterlace,
        &shape(plan),
        0,
        size_of::<Params>(),
    )
}
