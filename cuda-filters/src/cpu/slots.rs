//! Fills the slots of a batch, each from a rectangle of its own.

use rayon::prelude::*;

use super::part::PartFilter;
use super::vectors::InstructionSet;
use crate::plan::{Geometry, Pass};
use crate::{FrameDesc, HostFrameMut, HostFrameRef, Result};

/// Makes the first `count` packed frames of `tensor`, which has room for them. `job` gives a slot's
/// pass, the geometry of its frame or of each field, and its source.
pub(crate) fn fill_slots<'a>(
    slot: &FrameDesc,
    count: usize,
    tensor: &mut [u8],
    job: impl Fn(usize) -> Result<(&'a Pass, Vec<Geometry>, HostFrameRef<'a>)> + Sync,
) -> Result<()> {
    let (slots, instructions) = (
        tensor.par_chunks_mut(slot.packed_bytes()),
        InstructionSet::widest(),
    );
    slots
        .take(count)
        .enumerate()
        .try_for_each(|(index, bytes)| {
            let (pass, geometries, source) = job(index)?;
            let mut output = HostFrameMut::from_packed(slot, bytes)?;
            let mut parts = geometries
                .into_iter()
                .flat_map(|geometry| PartFilter::all_of(pass, geometry));
            parts.try_for_each(|part| part.run(instructions, &source, &mut output))
        })
}
