//! The arguments `boxes` and `flips`, as regions.

use std::ops::Range;

use cuda_core::{DeviceRef, Stream};
use cuda_filters::{Flip, MAX_REGION_EDGE, Region, RegionList, Slots};
use pyo3::prelude::*;

use crate::error::wrong;
use crate::limits::check_counts;
use crate::picture::host_bytes;
use crate::place::{Call, Place};
use crate::task::{List, WHOLE};

/// The numbers in a box: its picture, left, top, right and bottom.
const BOX_LENGTH: usize = 5;

/// The addresses of boxes on a GPU, and of their flips.
pub struct GpuBoxes {
    pub count: usize,
    boxes: u64,
    flips: Option<u64>,
}

impl GpuBoxes {
    /// The arrays must be ready on `stream`, and stay borrowed until its work is done.
    pub unsafe fn on<'a>(&self, stream: &'a Stream) -> cuda_filters::Result<RegionList<'a>> {
        // SAFETY: the caller vouches for the array, which has a flip for each box.
        let flips = |address| unsafe { DeviceRef::from_raw(stream, address, self.count) };
        Ok(RegionList::Device {
            // SAFETY: the caller vouches for the array, which has this length.
            boxes: unsafe { DeviceRef::from_raw(stream, self.boxes, self.count * BOX_LENGTH) }?,
            flips: self.flips.map(flips).transpose()?,
        })
    }
}

pub fn flip(is_flipped: bool) -> Flip {
    if is_flipped {
        Flip::Horizontal
    } else {
        Flip::None
    }
}

/// The regions of a call. With no boxes, there is one for all of each picture.
pub fn read_boxes(
    call: &mut Call,
    pictures: usize,
    boxes: Option<&Bound<'_, PyAny>>,
    flips: Option<&Bound<'_, PyAny>>,
    are_on_gpu: bool,
) -> PyResult<List> {
    let place = (!are_on_gpu).then_some(&Place::Host);
    let boxes = boxes
        .map(|boxes| call.borrow("boxes", boxes, place))
        .transpose()?;
    let count = boxes.as_ref().map_or(pictures, |boxes| {
        boxes.axes.first().map_or(0, |axis| axis.length)
    });
    check_counts(pictures, count)?;
    let boxes = boxes
        .map(|boxes| boxes.readable("boxes", &[count, BOX_LENGTH], "float32"))
        .transpose()?;
    let borrow = |flips| {
        let flips = call.borrow("flips", flips, place)?;
        flips.readable("flips", &[count], "uint8")
    };
    let flips = flips.map(borrow).transpose()?;
    if place.is_none() && call.place.gpu().is_some() {
        return Ok(List::GpuBoxes(GpuBoxes {
            count,
            boxes: boxes.ok_or_else(|| wrong("boxes", "there are none"))?.start,
            flips: flips.map(|flips| flips.start),
        }));
    }
    let bytes = |range: Range<u64>| match range.is_empty() {
        true => &[][..],
        // SAFETY: these are the elements of borrowed arrays in host memory, and the GIL is held.
        false => unsafe { &*host_bytes(range) },
    };
    let mut regions: Vec<Region> = match boxes.map(bytes) {
        None => Vec::from_iter((0..pictures).map(|source| Region::new(source, WHOLE))),
        Some(boxes) => {
            let region = |(index, row): (usize, &[[u8; 4]; BOX_LENGTH])| {
                let refuse = |reason| wrong(format_args!("boxes[{index}]"), reason);
                let [picture, edges @ ..] = row.map(f32::from_ne_bytes);
                if picture.fract() != 0.0 || !(0.0..pictures as f32).contains(&picture) {
                    let reason = format!("it names picture {picture}, but there are {pictures}");
                    return Err(refuse(reason));
                }
                checked_region(picture as usize, edges).map_err(refuse)
            };
            let rows = boxes.as_chunks().0.as_chunks().0;
            rows.iter()
                .enumerate()
                .map(region)
                .collect::<PyResult<_>>()?
        }
    };
    for (region, &is_flipped) in regions.iter_mut().zip(flips.map(bytes).unwrap_or_default()) {
        region.flip = flip(is_flipped != 0);
    }
    Ok(List::Host(regions))
}

/// The region of a box, or what is wrong with that box.
pub fn checked_region(source: usize, edges: [f32; 4]) -> Result<Region, String> {
    let region = Region::new(source, edges);
    let [left, top, right, bottom] = edges;
    let is_near = |edge: &f32| edge.abs() <= MAX_REGION_EDGE as f32;
    match edges.iter().all(is_near) && left < right && top < bottom {
        true => Ok(region),
        false => Err(format!(
            "{region}, it is empty or has an edge past {MAX_REGION_EDGE}"
        )),
    }
}

/// Moves a region left and up by half an output pixel. The library's nearest takes the sample under
/// each pixel's centre, which is then the sample that was under its left top corner.
pub fn move_centres_to_corners(region: &mut Region, slots: &Slots) -> cuda_filters::Result<()> {
    let mapping = slots.mapping(region)?;
    let [first, second] = [[0.0; 2], [1.0; 2]].map(|place| mapping.to_source(place));
    for axis in 0..2 {
        let half = (second[axis] - first[axis]).abs() / 2.0;
        let [start, end] = [axis, axis + 2].map(|edge| f64::from(region.edges[edge]));
        // The move is rounded down to a step that both edges can take exactly in an `f32`, and that
        // the library's 20 bits of fraction keep. So the region keeps its size, and a corner that
        // lies on a sample's edge stays in that sample.
        let largest = (start - half).abs().max(end.abs()).max(8.0) as f32;
        let step = f64::from(largest.next_up() - largest);
        let shift = (half / step).floor() * step;
        region.edges[axis] = (start - shift) as f32;
        region.edges[axis + 2] = (end - shift) as f32;
    }
    Ok(())
}
