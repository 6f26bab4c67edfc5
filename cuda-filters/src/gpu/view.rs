//! Borrowed frames in device memory, our own or anyone else's.

use cuda_core::{DeviceMut, DeviceRef, Plane, PlaneMut, PlaneShape, Pod, Stream};

use super::kernel::abi::pixels::Frame;
use crate::{ColorTags, Error, FrameDesc, MAX_PLANES, Place, Rect, Result, Turn};

/// The widest pitch. Kernels hold twice it, a field's, in 32 bits.
const MAX_PITCH: usize = i32::MAX as usize;

/// A frame that work on one stream may read. Its planes may have any address and pitch; those
/// that are multiples of 16 bytes are fastest. Threads may share it.
#[derive(Clone, Copy, Debug)]
pub struct DeviceFrameRef<'a> {
    desc: FrameDesc,
    /// Each exactly as large as `desc` says.
    planes: [Option<Plane<'a>>; MAX_PLANES],
}

/// A frame that work on one stream may read and write. Row padding is never written.
///
/// Operations take it by value; [`Self::reborrow`] keeps it for another. No frame can be both
/// the source and the output:
///
/// ```compile_fail,E0502
/// # use cuda_filters::*;
/// # fn f(converter: &Converter, stream: &cuda_core::Stream, frame: &mut DeviceFrame) -> Result<()> {
/// converter.run(frame.view(stream)?, frame.view_mut(stream)?)
/// # }
/// ```
#[derive(Debug)]
pub struct DeviceFrameMut<'a>(DeviceFrameRef<'a>);

impl<'a> DeviceFrameRef<'a> {
    /// A frame from its planes, which may be larger than `desc` needs.
    pub fn from_planes(
        desc: &FrameDesc,
        planes: impl IntoIterator<Item = Plane<'a>>,
    ) -> Result<Self> {
        Self::try_from_planes(desc, planes.into_iter().map(Ok))
    }

    /// A frame whose rows and planes follow each other with no gap, as in a tensor.
    pub fn from_packed<T: Pod>(desc: &FrameDesc, memory: DeviceRef<'a, T>) -> Result<Self> {
        let bytes = memory.into_bytes();
        if bytes.len() != desc.packed_bytes() {
            return Err(Error::PackedLength {
                given: bytes.len(),
                needed: desc.packed_bytes(),
            });
        }
        let planes = packed_planes(desc).map(|(offset, shape)| bytes.plane(offset, shape));
        Self::try_from_planes(desc, planes)
    }

    /// Borrows someone else's frame, such as a decoder's surface, from each plane's device address
    /// and pitch in bytes. Nothing is copied, tracked or freed.
    ///
    /// # Safety
    ///
    /// Each plane must meet [`Plane::from_raw`]'s terms for the rows that `desc` gives it: they are
    /// accessible in the stream's context until the work queued through this frame is done, and
    /// writes to them are ordered with that work.
    pub unsafe fn from_raw(
        stream: &'a Stream,
        desc: &FrameDesc,
        planes: &[(u64, usize)],
    ) -> Result<Self> {
        if planes.len() != desc.format().plane_count() {
            return Err(Error::PlaneCount {
                format: desc.format(),
                given: planes.len(),
            });
        }
        let planes = planes
            .iter()
            .zip(desc.planes())
            .map(|(&(address, pitch_bytes), size)| {
                let shape = PlaneShape {
                    pitch_bytes,
                    row_bytes: size.row_bytes,
                    rows: size.rows,
                };
                // SAFETY: the caller vouches for these rows.
                unsafe { Plane::from_raw(stream, address, shape) }
            });
        Self::try_from_planes(desc, planes)
    }

    pub(super) fn try_from_planes(
        desc: &FrameDesc,
        planes: impl Iterator<Item = cuda_core::Result<Plane<'a>>>,
    ) -> Result<Self> {
        let mut frame = Self {
            desc: *desc,
            planes: [None; MAX_PLANES],
        };
        let mut sizes = desc.planes();
        let mut given = 0;
        for plane in planes {
            if let Some(size) = sizes.next() {
                let plane = plane?;
                let too_small = |what, has, needed| {
                    Err(Error::PlaneTooSmall {
                        plane: given,
                        what,
                        given: has,
                        needed,
                    })
                };
                if plane.row_bytes() < size.row_bytes {
                    return too_small("row length", plane.row_bytes(), size.row_bytes);
                } else if plane.rows() < size.rows {
                    return too_small("row count", plane.rows(), size.rows);
                } else if plane.pitch_bytes() > MAX_PITCH {
                    return Err(Error::OutOfRange {
                        name: "a pitch",
                        value: plane.pitch_bytes() as f64,
                        allowed: "under 2 GiB",
                    });
                }
                frame.planes[given] = Some(plane.region(0, 0, size.row_bytes, size.rows)?);
            }
            given += 1;
        }
        if given != desc.format().plane_count() {
            return Err(Error::PlaneCount {
                format: desc.format(),
                given,
            });
        }
        Ok(frame)
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    /// The same frame with only `crop` visible.
    pub fn with_crop(self, crop: Rect) -> Result<Self> {
        Ok(Self {
            desc: self.desc.with_crop(crop)?,
            ..self
        })
    }

    /// The same frame, to be [set upright](FrameDesc::with_turn) by `turn`.
    #[must_use]
    pub fn with_turn(self, turn: Option<Turn>) -> Self {
        Self {
            desc: self.desc.with_turn(turn),
            ..self
        }
    }

    pub(crate) fn with_tags(self, tags: ColorTags) -> Self {
        Self {
            desc: self.desc.with_tags(tags),
            ..self
        }
    }

    /// The planes, in the format's order.
    pub fn planes(&self) -> impl Iterator<Item = Plane<'a>> + use<'a> {
        self.planes.into_iter().flatten()
    }

    /// The stream that the frame is bound to.
    pub(crate) fn stream(&self) -> &'a Stream {
        self.planes()
            .next()
            .expect("every format has a plane")
            .stream()
    }

    /// The frame as a kernel takes it, if it is on `stream`.
    #[inline]
    pub(crate) fn addresses(&self, stream: &Stream) -> Result<Frame> {
        let mut planes = self.planes.iter().flatten();
        if planes.any(|plane| plane.stream() != stream) {
            return Err(cuda_core::Error::WrongStream.into());
        }
        Ok(self.addresses_on_any_stream())
    }

    #[inline]
    pub(crate) fn addresses_on_any_stream(&self) -> Frame {
        let mut frame = Frame::default();
        for (index, plane) in self.planes.iter().flatten().enumerate() {
            (frame.planes[index], frame.pitches[index]) =
                (plane.address(), plane.pitch_bytes() as u32);
        }
        frame
    }
}

impl<'a> DeviceFrameMut<'a> {
    /// A frame from its planes, which may be larger than `desc` needs.
    pub fn from_planes(
        desc: &FrameDesc,
        planes: impl IntoIterator<Item = PlaneMut<'a>>,
    ) -> Result<Self> {
        Self::try_from_planes(desc, planes.into_iter().map(Ok))
    }

    /// A frame whose rows and planes follow each other with no gap, as in a tensor.
    pub fn from_packed<T: Pod>(desc: &FrameDesc, memory: DeviceMut<'a, T>) -> Result<Self> {
        // SAFETY: `memory` is given up for this view, which is kept only in the mutable frame.
        let memory =
            unsafe { DeviceRef::<T>::from_raw(memory.stream(), memory.address(), memory.len())? };
        DeviceFrameRef::from_packed(desc, memory).map(Self)
    }

    /// Borrows someone else's frame, such as an encoder's surface, from each plane's device address
    /// and pitch in bytes. Nothing is copied, tracked or freed.
    ///
    /// # Safety
    ///
    /// As for [`DeviceFrameRef::from_raw`]. Also, no two rows overlap, and other reads of them are
    /// ordered with the work queued through this frame.
    pub unsafe fn from_raw(
        stream: &'a Stream,
        desc: &FrameDesc,
        planes: &[(u64, usize)],
    ) -> Result<Self> {
        // SAFETY: the caller promises more than this needs.
        unsafe { DeviceFrameRef::from_raw(stream, desc, planes) }.map(Self)
    }

    pub(super) fn try_from_planes(
        desc: &FrameDesc,
        planes: impl Iterator<Item = cuda_core::Result<PlaneMut<'a>>>,
    ) -> Result<Self> {
        let shared = planes.map(|plane| {
            // SAFETY: each plane is given up for its view, which is kept only in the mutable frame.
            plane.and_then(|plane| unsafe {
                Plane::from_raw(plane.stream(), plane.address(), plane.shape())
            })
        });
        DeviceFrameRef::try_from_planes(desc, shared).map(Self)
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        &self.0.desc
    }

    /// The stream that the frame is bound to.
    pub(crate) fn stream(&self) -> &'a Stream {
        self.0.stream()
    }

    /// A frame for reading, for as long as this one is borrowed.
    pub fn as_ref(&self) -> DeviceFrameRef<'_> {
        self.0
    }

    /// A frame for writing, for as long as this one is borrowed.
    pub fn reborrow(&mut self) -> DeviceFrameMut<'_> {
        DeviceFrameMut(self.0)
    }

    /// A rectangle of the frame, whose edges lie on the chroma grid, as an untagged frame of its own.
    ///
    /// # Safety
    ///
    /// While the result lives, nothing else may read or write that rectangle.
    pub(crate) unsafe fn rectangle(&self, rect: Rect) -> Result<DeviceFrameMut<'_>> {
        let format = self.desc().format();
        let desc = FrameDesc::new(format, rect.width, rect.height)?;
        let corners = Place::new(self.desc().size())
            .with_rect(rect)
            .plane_corners(format);
        let planes = self.0.planes().zip(desc.planes()).zip(corners);
        let planes = planes
            .map(|((plane, size), [byte, row])| plane.region(byte, row, size.row_bytes, size.rows));
        DeviceFrameRef::try_from_planes(&desc, planes).map(DeviceFrameMut)
    }

    /// The planes, in the format's order.
    pub fn into_planes(self) -> impl Iterator<Item = PlaneMut<'a>> {
        // SAFETY: the frame had the sole use of these disjoint planes, and gives it up.
        self.0
            .planes()
            .map(|plane| unsafe { plane.assume_exclusive() })
    }
}

/// Each plane's offset and shape in a packed frame.
pub(crate) fn packed_planes(desc: &FrameDesc) -> impl Iterator<Item = (usize, PlaneShape)> + use<> {
    desc.planes().scan(0, |end, size| {
        let offset = std::mem::replace(end, *end + size.row_bytes * size.rows);
        Some((offset, PlaneShape::packed(size.row_bytes, size.rows)))
    })
}
