//! A plan's weights, and the scratch memory that running them takes.

use super::part::PartFilter;
use super::vectors::InstructionSet;
use crate::host::zeroed_bytes;
use crate::plan::Pass;
use crate::{FrameDesc, HostFrameMut, HostFrameRef, Plan, Result};

/// Running it changes nothing in it, so threads may share it.
pub(crate) struct Placement {
    plan: Plan,
    /// For each pass, a filter for each part of each field.
    passes: Vec<Vec<PartFilter>>,
    pub(super) instructions: InstructionSet,
}

/// Room for two frames between passes, which take turns to write them. It serves one run at a
/// time, of any placement.
#[derive(Default)]
pub(crate) struct Workspace(pub(super) [Vec<u8>; 2]);

impl Workspace {
    pub fn make_room(&mut self, plan: &Plan) -> Result<()> {
        for (first, bytes) in self.0.iter_mut().enumerate() {
            let frames = plan.between().skip(first).step_by(2);
            let needed = frames.map(FrameDesc::packed_bytes).max().unwrap_or(0);
            if bytes.len() < needed {
                *bytes = zeroed_bytes(needed)?;
            }
        }
        Ok(())
    }
}

impl Placement {
    pub fn new(plan: &Plan) -> Self {
        let parts_of = |pass: &Pass| {
            let geometries = pass.geometries.iter();
            Vec::from_iter(geometries.flat_map(|&geometry| PartFilter::all_of(pass, geometry)))
        };
        Self {
            plan: plan.clone(),
            passes: plan.passes().iter().map(parts_of).collect(),
            instructions: InstructionSet::widest(),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// `source` must have the planned format, size and crop rectangle.
    pub fn run(
        &self,
        workspace: &mut Workspace,
        source: HostFrameRef<'_>,
        mut output: HostFrameMut<'_>,
    ) -> Result<()> {
        output.desc().check_against(self.plan.output(), "output")?;
        workspace.make_room(&self.plan)?;
        let [mut free, mut written] = workspace.0.each_mut();
        for (index, (pass, parts)) in self.plan.passes().iter().zip(&self.passes).enumerate() {
            let source = match index {
                0 => source,
                _ => {
                    HostFrameRef::from_packed(&pass.source, &written[..pass.source.packed_bytes()])?
                }
            };
            let run = |output: &mut HostFrameMut<'_>| {
                parts
                    .iter()
                    .try_for_each(|part| part.run(self.instructions, &source, output))
            };
            if index + 1 == self.passes.len() {
                return run(&mut output);
            }
            let bytes = &mut free[..pass.output.packed_bytes()];
            run(&mut HostFrameMut::from_packed(&pass.output, bytes)?)?;
            (free, written) = (written, free);
        }
        Ok(())
    }
}
