//! A plan's weights for one crop rectangle, and the scratch memory that running them takes.

use super::part::PartFilter;
use super::vectors::InstructionSet;
use crate::host::zeroed_bytes;
use crate::{HostFrameMut, HostFrameRef, Plan, Rect, Result};

/// Running it changes nothing in it, so threads may share it.
pub(crate) struct Placement {
    plan: Plan,
    visible: Rect,
    /// For each pass, a filter for each part of each field.
    passes: Vec<Vec<PartFilter>>,
    pub(super) instructions: InstructionSet,
}

/// The frames between passes. It serves one run at a time, of any placement.
#[derive(Default)]
pub(crate) struct Workspace(Vec<u8>);

impl Workspace {
    pub fn make_room(&mut self, plan: &Plan) -> Result<()> {
        let needed = plan.between().map(|desc| desc.packed_bytes()).sum();
        if self.0.len() < needed {
            self.0 = zeroed_bytes(needed)?;
        }
        Ok(())
    }
}

impl Placement {
    /// The weights for source frames whose crop rectangle is `visible`.
    pub fn new(plan: &Plan, visible: Rect) -> Result<Self> {
        let mut passes = Vec::new();
        for (index, pass) in plan.passes().iter().enumerate() {
            let mut parts = Vec::new();
            for &geometry in &pass.geometries {
                let geometry = match index {
                    0 => geometry.following(plan.source().crop(), visible)?,
                    _ => geometry,
                };
                parts.extend(PartFilter::all_of(pass, geometry));
            }
            passes.push(parts);
        }
        Ok(Self {
            plan: plan.clone(),
            visible,
            passes,
            instructions: InstructionSet::widest(),
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn visible(&self) -> Rect {
        self.visible
    }

    /// `source` must have the planned format and size.
    pub fn run(
        &self,
        workspace: &mut Workspace,
        source: HostFrameRef<'_>,
        mut output: HostFrameMut<'_>,
    ) -> Result<()> {
        output.desc().check_against(self.plan.output(), "output")?;
        workspace.make_room(&self.plan)?;
        let (mut source, mut free, mut between) =
            (source, &mut workspace.0[..], self.plan.between());
        for parts in &self.passes {
            let run = |output: &mut HostFrameMut<'_>| {
                parts
                    .iter()
                    .try_for_each(|part| part.run(self.instructions, &source, output))
            };
            let Some(desc) = between.next() else {
                return run(&mut output);
            };
            let bytes;
            (bytes, free) = free.split_at_mut(desc.packed_bytes());
            run(&mut HostFrameMut::from_packed(desc, bytes)?)?;
            source = HostFrameRef::from_packed(desc, bytes)?;
        }
        Ok(())
    }
}
