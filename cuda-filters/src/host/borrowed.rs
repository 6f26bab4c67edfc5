//! Frames in someone else's memory. Each plane is known to hold its rows, at any alignment.

use std::fmt;

use bytemuck::Pod;

use crate::{ColorTags, Error, FrameDesc, MAX_PLANES, Result, Turn};

/// One plane's memory: `B` is `&[u8]` or `&mut [u8]`. The last row needs no padding after it.
#[derive(Clone, Copy, Default)]
pub struct HostPlane<B> {
    /// The plane, from the first byte of its first row.
    pub bytes: B,
    /// The distance from the start of one row to the start of the next.
    pub pitch_bytes: usize,
}

impl<B> HostPlane<B> {
    /// The plane whose rows lie `pitch_bytes` apart in `bytes`.
    pub fn new(bytes: B, pitch_bytes: usize) -> Self {
        Self { bytes, pitch_bytes }
    }
}

impl<B: AsRef<[u8]>> fmt::Debug for HostPlane<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostPlane")
            .field("length", &self.bytes.as_ref().len())
            .field("pitch_bytes", &self.pitch_bytes)
            .finish()
    }
}

/// A borrowed frame to read. Making one does not allocate, and threads may share it.
#[derive(Clone, Copy, Debug)]
pub struct HostFrameRef<'a> {
    desc: FrameDesc,
    planes: [HostPlane<&'a [u8]>; MAX_PLANES],
}

impl<'a> HostFrameRef<'a> {
    /// The frame whose rows and planes fill `memory` with no gap.
    pub fn from_packed<T: Pod>(desc: &FrameDesc, memory: &'a [T]) -> Result<Self> {
        let bytes = bytemuck::cast_slice(memory);
        check_packed(desc, bytes)?;
        Ok(Self::split(desc, bytes))
    }

    /// The frame with these planes, in the format's order.
    pub fn from_planes(
        desc: &FrameDesc,
        planes: impl IntoIterator<Item = HostPlane<&'a [u8]>>,
    ) -> Result<Self> {
        let planes = checked_planes(desc, planes)?;
        Ok(Self {
            desc: *desc,
            planes,
        })
    }

    pub(super) fn split(desc: &FrameDesc, bytes: &'a [u8]) -> Self {
        Self {
            desc: *desc,
            planes: packed_planes(desc, bytes, <[u8]>::split_at),
        }
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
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

    /// The planes. Each ends with its last row's last sample.
    pub fn planes(&self) -> impl ExactSizeIterator<Item = HostPlane<&'a [u8]>> + use<'a> {
        let planes = self
            .planes
            .into_iter()
            .zip(extents(&self.desc, &self.planes));
        planes.map(|(plane, extent)| HostPlane::new(&plane.bytes[..extent], plane.pitch_bytes))
    }
}

/// A borrowed frame to write. Making one does not allocate, and it may go to another thread.
///
/// It cannot share memory with a source, so a filter never runs in place:
///
/// ```compile_fail,E0502
/// # use cuda_filters::{Converter, HostFrame};
/// fn in_place(converter: &Converter, frame: &mut HostFrame) {
///     converter.run(frame.view(), frame.view_mut());
/// }
/// ```
#[derive(Debug)]
pub struct HostFrameMut<'a> {
    desc: FrameDesc,
    planes: [HostPlane<&'a mut [u8]>; MAX_PLANES],
}

impl<'a> HostFrameMut<'a> {
    /// The frame whose rows and planes fill `memory` with no gap: a tensor of `f32`, for example.
    pub fn from_packed<T: Pod>(desc: &FrameDesc, memory: &'a mut [T]) -> Result<Self> {
        let bytes = bytemuck::cast_slice_mut(memory);
        check_packed(desc, bytes)?;
        Ok(Self::split(desc, bytes))
    }

    /// The frame with these planes, in the format's order.
    pub fn from_planes(
        desc: &FrameDesc,
        planes: impl IntoIterator<Item = HostPlane<&'a mut [u8]>>,
    ) -> Result<Self> {
        let planes = checked_planes(desc, planes)?;
        Ok(Self {
            desc: *desc,
            planes,
        })
    }

    pub(super) fn split(desc: &FrameDesc, bytes: &'a mut [u8]) -> Self {
        Self {
            desc: *desc,
            planes: packed_planes(desc, bytes, <[u8]>::split_at_mut),
        }
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    /// A frame for reading, for as long as this one is borrowed.
    pub fn as_ref(&self) -> HostFrameRef<'_> {
        let planes = self.planes.each_ref();
        HostFrameRef {
            desc: self.desc,
            planes: planes.map(|plane| HostPlane::new(&*plane.bytes, plane.pitch_bytes)),
        }
    }

    /// A frame for writing, for as long as this one is borrowed.
    pub fn reborrow(&mut self) -> HostFrameMut<'_> {
        let planes = self.planes.each_mut();
        HostFrameMut {
            desc: self.desc,
            planes: planes.map(|plane| HostPlane::new(&mut *plane.bytes, plane.pitch_bytes)),
        }
    }

    /// The planes. Each ends with its last row's last sample.
    pub fn planes_mut(&mut self) -> impl ExactSizeIterator<Item = HostPlane<&mut [u8]>> {
        let extents = extents(&self.desc, &self.planes);
        let planes = self.planes.iter_mut().zip(extents);
        planes.map(|(plane, extent)| HostPlane::new(&mut plane.bytes[..extent], plane.pitch_bytes))
    }
}

pub(super) fn check_packed(desc: &FrameDesc, bytes: &[u8]) -> Result<()> {
    let (given, needed) = (bytes.len(), desc.packed_bytes());
    if given != needed {
        return Err(Error::PackedLength { given, needed });
    }
    Ok(())
}

fn packed_planes<B: Default>(
    desc: &FrameDesc,
    mut rest: B,
    split_at: fn(B, usize) -> (B, B),
) -> [HostPlane<B>; MAX_PLANES] {
    let mut planes: [HostPlane<B>; MAX_PLANES] = Default::default();
    for (plane, size) in planes.iter_mut().zip(desc.planes()) {
        plane.pitch_bytes = size.row_bytes;
        (plane.bytes, rest) = split_at(rest, size.row_bytes * size.rows);
    }
    planes
}

fn checked_planes<B: AsRef<[u8]> + Default>(
    desc: &FrameDesc,
    given: impl IntoIterator<Item = HostPlane<B>>,
) -> Result<[HostPlane<B>; MAX_PLANES]> {
    let mut planes: [HostPlane<B>; MAX_PLANES] = Default::default();
    let mut given = given.into_iter().fuse();
    let stored = planes.iter_mut().zip(&mut given);
    let given = stored.map(|(slot, plane)| *slot = plane).count() + given.count();
    let format = desc.format();
    if given != format.plane_count() {
        return Err(Error::PlaneCount { format, given });
    }
    let needs = desc.planes().zip(extents(desc, &planes));
    for (plane, (size, extent)) in needs.enumerate() {
        for (what, given, needed) in [
            ("pitch", planes[plane].pitch_bytes, size.row_bytes),
            ("length", planes[plane].bytes.as_ref().len(), extent),
        ] {
            if given < needed {
                return Err(Error::PlaneTooSmall {
                    plane,
                    what,
                    given,
                    needed,
                });
            }
        }
    }
    Ok(planes)
}

/// For each plane, the bytes from the start of its first row to the end of its last.
fn extents<B>(
    desc: &FrameDesc,
    planes: &[HostPlane<B>; MAX_PLANES],
) -> impl ExactSizeIterator<Item = usize> + use<B> {
    let pitches = planes.each_ref().map(|plane| plane.pitch_bytes);
    desc.planes().zip(pitches).map(|(size, pitch)| {
        let last_row = pitch.saturating_mul(size.rows - 1);
        last_row.saturating_add(size.row_bytes)
    })
}
