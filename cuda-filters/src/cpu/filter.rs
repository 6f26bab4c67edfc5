//! A plan made ready to run on the CPU.

use std::fmt;

use bytemuck::Pod;

use super::{Placement, Workspace, fill_slots};
use crate::{HostFrameMut, HostFrameRef, Plan, Result, SourceBox};

/// Runs a [`Plan`] on host frames, on the threads of the current [rayon] pool: by default, one
/// for each core. A filter serves one caller at a time, and may move between threads.
/// On x86-64 it uses AVX-512 or AVX2 where the processor has them.
///
/// ```
/// use cuda_filters::{CpuFilter, FrameDesc, HostFrame, Op, PixelFormat, Plan, Turn};
///
/// let desc = FrameDesc::new(PixelFormat::GRAY, 3, 2)?;
/// let plan = Plan::new(&desc, &[Op::Turn(Turn::Clock)])?;
/// let source = HostFrame::from_packed(&desc, vec![1, 2, 3, 4, 5, 6])?;
/// let mut output = HostFrame::new(plan.output())?;
/// CpuFilter::new(&plan)?.run(source.view(), output.view_mut())?;
/// assert_eq!(output.as_bytes(), [4, 1, 5, 2, 6, 3]);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct CpuFilter {
    placement: Placement,
    workspace: Workspace,
}

impl CpuFilter {
    /// Computes the weights, and allocates the frames between passes.
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut workspace = Workspace::default();
        workspace.make_room(plan)?;
        Ok(Self {
            placement: Placement::new(plan, plan.source().crop())?,
            workspace,
        })
    }

    /// The plan that the filter runs.
    pub fn plan(&self) -> &Plan {
        self.placement.plan()
    }

    /// Filters `source` into `output`, and returns when that is done. Row padding is not written.
    ///
    /// Both frames must have the plan's format and size; their tags are not read. If the source's
    /// crop rectangle is not the planned one, what it shows is scaled to the same output.
    /// [`Plan::fits`] tells whether a frame needs a new plan.
    pub fn run(&mut self, source: HostFrameRef<'_>, output: HostFrameMut<'_>) -> Result<()> {
        source
            .desc()
            .check_against(self.plan().source(), "source")?;
        if source.desc().crop() != self.placement.visible() {
            self.placement = Placement::new(self.plan(), source.desc().crop())?;
        }
        self.placement.run(&mut self.workspace, source, output)
    }

    /// Does on the CPU what [`BoxFilter::run`](crate::BoxFilter::run) does on a GPU: box `n`
    /// becomes the `n`th packed frame in `tensor`. The plan must have one pass. Blocks.
    pub fn run_boxes<T: Pod>(
        &self,
        sources: &[HostFrameRef<'_>],
        boxes: &[SourceBox],
        tensor: &mut [T],
    ) -> Result<()> {
        let (plan, tensor) = (self.plan(), bytemuck::cast_slice_mut(tensor));
        let pass = plan.only_pass()?;
        plan.output().check_slots(tensor.len(), boxes.len())?;
        plan.check_boxes(boxes, sources.len(), |frame| Ok(*sources[frame].desc()))?;
        fill_slots(plan.output(), boxes.len(), tensor, |index| {
            let SourceBox { frame, rect } = boxes[index];
            let geometries = pass
                .geometries
                .iter()
                .map(|geometry| geometry.reading(rect));
            Ok((pass, geometries.collect::<Result<_>>()?, sources[frame]))
        })
    }
}

impl fmt::Debug for CpuFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut filter = f.debug_struct("CpuFilter");
        filter.field("plan", self.plan()).finish_non_exhaustive()
    }
}
