//! Fills the slots of a batch, or the places of an output, each from a rectangle of its own.

use std::borrow::Cow;

use rayon::prelude::*;

use super::part::PartFilter;
use super::vectors::InstructionSet;
use crate::plan::{Geometry, Pass};
use crate::{FrameDesc, HostFrame, HostFrameMut, HostFrameRef, HostPlane, Patches, Place, Result};

/// Makes the first `count` packed frames of `tensor`, which has room for them. `job` gives a slot's
/// pass, geometry and source.
pub(crate) fn fill_slots<'a>(
    slot: &FrameDesc,
    count: usize,
    tensor: &mut [u8],
    job: impl Fn(usize) -> Result<(Cow<'a, Pass>, Geometry, HostFrameRef<'a>)> + Sync,
) -> Result<()> {
    let slots = tensor.par_chunks_mut(slot.packed_bytes()).take(count);
    slots.enumerate().try_for_each(|(index, bytes)| {
        let (pass, geometry, source) = job(index)?;
        fill(
            &pass,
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

/// Makes `place`'s frame, and stores it as `patches` in `output`, which is just as long as those.
pub(crate) fn fill_patches(
    pass: &Pass,
    geometry: Geometry,
    source: HostFrameRef<'_>,
    place: &Place,
    patches: Patches,
    output: &mut [u8],
) -> Result<()> {
    let format = pass.output.format();
    let mut frame = HostFrame::new(&place.frame_desc(format)?)?;
    fill(pass, geometry, source, frame.view_mut())?;

    let strides = patches.strides(format, place.frame.width);
    let merge = patches.merge as usize;
    let height = patches.size.height as usize;
    let times = place.time.map_or(0..patches.frames, |time| time..time + 1);
    let block_rows = output.par_chunks_mut(strides.block_row_bytes);
    block_rows.enumerate().for_each(|(block_row, bytes)| {
        for (index, patch) in bytes.chunks_mut(strides.patch_bytes).enumerate() {
            let column = index / (merge * merge) * merge + index % merge;
            let top = (block_row * merge + index / merge % merge) * height;
            let planes = patch.chunks_mut(strides.plane_bytes);
            for (stored, plane) in planes.zip(frame.view().planes()) {
                let corner = &plane.bytes[top * plane.pitch_bytes + column * strides.row_bytes..];
                for time in times.clone() {
                    let start = time as usize * strides.frame_bytes;
                    let rows = stored[start..][..strides.frame_bytes].chunks_mut(strides.row_bytes);
                    for (to, from) in rows.zip(corner.chunks(plane.pitch_bytes)) {
                        to.copy_from_slice(&from[..strides.row_bytes]);
                    }
                }
            }
        }
    });
    Ok(())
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
