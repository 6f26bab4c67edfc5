//! The arguments `boxes` and `flips`, as regions.

use std::ops::Range;

use cuda_filters::{Flip, MAX_REGION_EDGE, Region, Slots};
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::wrong;
use crate::limits::check_counts;
use crate::picture::host_bytes;
use crate::place::{Call, Place};

/// The numbers in a box: its picture, left, top, right and bottom.
pub const BOX_LENGTH: usize = 5;

/// The regions of one call.
pub enum Boxes {
    Host(Vec<Region>),
    /// The addresses of the boxes, and of their flips.
    Gpu(Range<u64>, Option<Range<u64>>),
}

pub fn flip(is_flipped: bool) -> Flip {
    if is_flipped {
        Flip::Horizontal
    } else {
        Flip::None
    }
}

/// How many regions there are, and the regions. With no boxes, they are the `wholes`: one for each picture.
pub fn read_boxes(
    call: &mut Call,
    wholes: impl ExactSizeIterator<Item = Region>,
    boxes: Option<&Bound<'_, PyAny>>,
    flips: Option<&Bound<'_, PyAny>>,
    are_on_gpu: bool,
) -> PyResult<(usize, Boxes)> {
    let pictures = wholes.len();
    let place = (!are_on_gpu).then_some(&Place::Host);
    let dense = |name, array: Array, shape: &[usize], element_type| {
        let is_right = array.shape() == shape && array.element_type == element_type;
        let reason = || {
            wrong(
                name,
                format_args!("its shape is {:?}, but must be {shape:?}", array.shape()),
            )
        };
        array.dense_range().filter(|_| is_right).ok_or_else(reason)
    };
    let boxes = boxes
        .map(|boxes| call.borrow("boxes", boxes, place))
        .transpose()?;
    let count = boxes.as_ref().map_or(pictures, |boxes| {
        boxes.axes.first().map_or(0, |axis| axis.length)
    });
    check_counts(pictures, count)?;
    let boxes = boxes
        .map(|boxes| dense("boxes", boxes, &[count, BOX_LENGTH], "float32"))
        .transpose()?;
    let flips = flips
        .map(|flips| {
            dense(
                "flips",
                call.borrow("flips", flips, place)?,
                &[count],
                "uint8",
            )
        })
        .transpose()?;
    if place.is_none() && call.place.gpu().is_some() {
        return Ok((
            count,
            Boxes::Gpu(
                boxes.ok_or_else(|| wrong("boxes", "there are none"))?,
                flips,
            ),
        ));
    }
    let bytes = |range: Range<u64>| match range.is_empty() {
        true => &[][..],
        // SAFETY: these are the elements of borrowed arrays in host memory, and the GIL is held.
        false => unsafe { &*host_bytes(range) },
    };
    let mut regions: Vec<Region> = match boxes.map(bytes) {
        None => wholes.collect(),
        Some(boxes) => {
            let region = |(index, row): (usize, &[[u8; 4]; BOX_LENGTH])| {
                let [picture, edges @ ..] = row.map(f32::from_ne_bytes);
                if picture.fract() != 0.0 || !(0.0..pictures as f32).contains(&picture) {
                    let reason = format!("it names picture {picture}, but there are {pictures}");
                    return Err(wrong(format_args!("boxes[{index}]"), reason));
                }
                let region = Region::new(picture as usize, edges);
                let [left, top, right, bottom] = edges;
                let is_near = edges
                    .iter()
                    .all(|edge| edge.abs() <= MAX_REGION_EDGE as f32);
                if !(is_near && left < right && top < bottom) {
                    return Err(wrong(
                        format_args!("boxes[{index}]"),
                        format_args!("{region}, it is empty or has an edge past {MAX_REGION_EDGE}"),
                    ));
                }
                Ok(region)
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
    Ok((count, Boxes::Host(regions)))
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
