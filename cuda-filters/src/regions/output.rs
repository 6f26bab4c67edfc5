//! The memory that places lie in, and the check that it holds them.

use std::fmt;

use cuda_core::{DeviceMut, Pod};

use crate::{
    DeviceFrameMut, Error, FrameDesc, FrameMut, HostFrameMut, PixelFormat, Places, Result, Slots,
};

/// What [`RegionFilter::run_placed`](crate::RegionFilter::run_placed) writes. These convert into one:
///
/// - A mutable slice or `Vec`, or a [`DeviceMut`]. It holds packed frames at the places' offsets.
///   Its elements are bytes, or a type as large as a sample.
/// - A mutable frame in host or device memory, with any pitches. Every place is a rectangle of it.
pub struct RegionOutput<'a> {
    memory: Memory<'a>,
    element: Element,
}

pub(super) enum Memory<'a> {
    HostBytes(&'a mut [u8]),
    DeviceBytes(DeviceMut<'a, u8>),
    HostFrame(HostFrameMut<'a>),
    DeviceFrame(DeviceFrameMut<'a>),
}

/// The type of an output's elements.
#[derive(Clone, Copy)]
pub(super) struct Element {
    name: &'static str,
    alignment: usize,
}

impl Element {
    pub fn of<T>() -> Self {
        Self {
            name: std::any::type_name::<T>(),
            alignment: align_of::<T>(),
        }
    }

    /// Refuses a type that is neither bytes nor `format`'s samples. An output may be longer than
    /// it needs to be, so a check of its length would not catch a wrong type.
    pub fn check(self, format: PixelFormat) -> Result<()> {
        let sample_bytes = format.word_bytes() as usize;
        // An array of samples, such as a pixel, has their alignment.
        if [1, sample_bytes].contains(&self.alignment) {
            return Ok(());
        }
        Err(Error::WrongElement {
            element: self.name,
            format,
            sample_bytes,
        })
    }
}

impl<'a> RegionOutput<'a> {
    fn new<T>(memory: Memory<'a>) -> Self {
        Self {
            memory,
            element: Element::of::<T>(),
        }
    }

    /// The memory, if all of `places` lie in it, and a frame has the colour tags of `slots`.
    pub(super) fn holding(self, places: &Places, slots: &Slots) -> Result<Memory<'a>> {
        self.element.check(places.format())?;
        match &self.memory {
            Memory::HostBytes(bytes) => check_length(bytes.len(), places),
            Memory::DeviceBytes(bytes) => check_length(bytes.len(), places),
            Memory::HostFrame(frame) => check_frame(frame.desc(), places, slots),
            Memory::DeviceFrame(frame) => check_frame(frame.desc(), places, slots),
        }?;
        Ok(self.memory)
    }
}

fn check_length(given: usize, places: &Places) -> Result<()> {
    let needed = places.output_bytes();
    if given < needed {
        return Err(Error::PlacesPastOutput { given, needed });
    }
    Ok(())
}

fn check_frame(frame: &FrameDesc, places: &Places, slots: &Slots) -> Result<()> {
    let stray = places.as_slice().iter().position(|place| {
        let is_like_frame = places.format() == frame.format() && place.frame == frame.size();
        !is_like_frame || place.offset_bytes != 0 || places.patches().is_some()
    });
    if let Some(index) = stray {
        return Err(Error::PlaceInOtherFrame {
            index,
            size: frame.size(),
            format: frame.format(),
        });
    }
    slots.check_tags_of(frame)
}

/// The bytes of each of [`Places::frames`] in `bytes`, which holds them all.
pub(super) fn split_into_frames<'a>(
    mut bytes: &'a mut [u8],
    places: &Places,
) -> Result<Vec<&'a mut [u8]>> {
    let copies = places
        .patches()
        .map_or(1, |patches| patches.frames as usize);
    let mut frames = Vec::new();
    let mut last_end = 0;
    for indices in places.frames() {
        let place = &places.as_slice()[indices[0]];
        let length = copies * place.frame_desc(places.format())?.packed_bytes();
        let frame;
        (frame, bytes) = bytes[place.offset_bytes - last_end..].split_at_mut(length);
        last_end = place.offset_bytes + length;
        frames.push(frame);
    }
    Ok(frames)
}

impl<'a, T: Pod> From<&'a mut [T]> for RegionOutput<'a> {
    fn from(elements: &'a mut [T]) -> Self {
        Self::new::<T>(Memory::HostBytes(bytemuck::cast_slice_mut(elements)))
    }
}

impl<'a, T: Pod> From<&'a mut Vec<T>> for RegionOutput<'a> {
    fn from(elements: &'a mut Vec<T>) -> Self {
        elements.as_mut_slice().into()
    }
}

impl<'a, T: Pod> From<DeviceMut<'a, T>> for RegionOutput<'a> {
    fn from(elements: DeviceMut<'a, T>) -> Self {
        Self::new::<T>(Memory::DeviceBytes(elements.into_bytes()))
    }
}

impl<'a> From<HostFrameMut<'a>> for RegionOutput<'a> {
    fn from(frame: HostFrameMut<'a>) -> Self {
        Self::new::<u8>(Memory::HostFrame(frame))
    }
}

impl<'a> From<DeviceFrameMut<'a>> for RegionOutput<'a> {
    fn from(frame: DeviceFrameMut<'a>) -> Self {
        Self::new::<u8>(Memory::DeviceFrame(frame))
    }
}

impl<'a> From<FrameMut<'a>> for RegionOutput<'a> {
    fn from(frame: FrameMut<'a>) -> Self {
        match frame {
            FrameMut::Host(frame) => frame.into(),
            FrameMut::Device(frame) => frame.into(),
        }
    }
}

impl fmt::Debug for RegionOutput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionOutput")
            .field("element", &self.element.name)
            .finish_non_exhaustive()
    }
}
