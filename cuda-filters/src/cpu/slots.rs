//! Fills the slots of a batch, or the places of an output, each from a rectangle of its own.

use rayon::prelude::*;

use super::part::PartFilter;
use super::vectors::InstructionSet;
use crate::plan::{Geometry, Pass};
use crate::{FrameDesc, HostFrameMut, HostFrameRef, HostPlane, Place, Result};

/// Makes the first `count` packed frames of `tensor`, which has room for them. `job` gives a slot's
/// pass, geometry and source.
pub(crate) fn fill_slots<'a>(
    slot: &FrameDesc,
    count: usize,
    tensor: &mut [u8],
    job: impl Fn(usize) -> Result<(&'a Pass, Geometry, HostFrameRef<'a>)> + Sync,
) -> Result<()> {
    let slots = tensor.par_chunks_mut(slot.packed_bytes()).take(count);
    slots.enumerate().try_for_each(|(index, bytes)| {
        let (pass, geometry, source) = job(index)?;
        fill(
            pass,
            geometry,
            source,
            HostFrameMut::from_packed(slot, bytes)?,
        )
    })
}

/// Makes `place`'s rectangle of `frame`, and leaves the rest of the frame as it is.
pub(crate) fn fill_place(
    pass: &Pass,
    geometry: Geometry,
    source: HostFrameRef<'_>,
    place: &Place,
    frame: &mut HostFrameMut<'_>,
) -> Result<()> {
    let format = frame.desc().format();
    let desc = FrameDesc::new(format, place.rect.width, place.rect.height)?;
    let planes = frame.planes_mut().zip(place.plane_corners(format));
    let planes = planes.map(|(plane, [byte, row])| {
        let start = row * plane.pitch_bytes + byte;
        HostPlane::new(&mut plane.bytes[start..], plane.pitch_bytes)
    });
    fill(
        pass,
        geometry,
        source,
        HostFrameMut::from_planes(&desc, planes)?,
    )
}

fn fill(
    pass: &Pass,
    geometry: Geometry,
    source: HostFrameRef<'_>,
    mut output: HostFrameMut<'_>,
) -> Result<()> {
    let instructions = InstructionSet::widest();
    PartFilter::all_of(pass, geometry)
        .try_for_each(|part| part.run(instructions, &source, &mut output))
}
