//! The device memory that regions are written to, as kernels take it.

use cuda_core::{DeviceMut, Pod, Stream};

use crate::gpu::kernel::abi::jobs::ColorList;
use crate::gpu::kernel::abi::pixels::Frame;
use crate::{DeviceFrameMut, FrameDesc, Place, Places, Result};

/// The slots of a batch.
#[derive(Clone, Copy)]
pub(crate) struct SlotOutput {
    pub first_slot: Frame,
    /// The address of a colour matrix for each slot.
    pub colors: Option<u64>,
}

impl SlotOutput {
    pub(super) fn color_list(self) -> ColorList {
        ColorList {
            matrices: self.colors.unwrap_or(0),
            first_slot: self.first_slot.planes[0],
        }
    }
}

/// The memory that places lie in.
#[derive(Clone, Copy)]
pub(crate) enum PlacedOutput {
    /// The address that the offsets of packed frames count from.
    Packed(u64),
    /// The one frame of all the places.
    Frame(Frame),
}

impl PlacedOutput {
    /// The rectangle of one of `places`, as a frame of its own.
    pub(super) fn at(self, places: &Places, place: &Place) -> Result<Frame> {
        let format = places.format();
        let mut frame = match self {
            Self::Packed(start) => packed_frame(places, place, start + place.offset_bytes as u64)?,
            Self::Frame(frame) => frame,
        };
        for (plane, [byte, row]) in place.plane_corners(format).into_iter().enumerate() {
            frame.planes[plane] += row as u64 * u64::from(frame.pitches[plane]) + byte as u64;
        }
        Ok(frame)
    }
}

fn packed_frame(places: &Places, place: &Place, address: u64) -> Result<Frame> {
    let format = places.format();
    let Some(patches) = places.patches() else {
        return Ok(Frame::packed(&place.frame_desc(format)?, address));
    };
    let strides = patches.strides(format, place.frame.width);
    let time_bytes = place.time.unwrap_or(0) as usize * strides.frame_bytes;
    let mut frame = Frame::default();
    for plane in 0..format.plane_count() {
        frame.planes[plane] = address + (plane * strides.plane_bytes + time_bytes) as u64;
        frame.pitches[plane] = strides.block_row_bytes as u32;
    }
    Ok(frame)
}

/// The first of `count` packed frames like `slot` in `tensor`, or `None` if `count` is zero.
/// It is an error if they do not fit, or the tensor is on another stream.
pub(crate) fn first_slot<T: Pod>(
    stream: &Stream,
    slot: &FrameDesc,
    count: usize,
    tensor: DeviceMut<'_, T>,
) -> Result<Option<Frame>> {
    let tensor = tensor.into_bytes();
    slot.check_slots(tensor.len(), count)?;
    if count == 0 {
        return Ok(None);
    }
    let first = DeviceFrameMut::from_packed(slot, tensor.slice(..slot.packed_bytes())?)?;
    first.as_ref().addresses(stream).map(Some)
}
