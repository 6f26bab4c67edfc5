//! A caller's planes in host memory, as views. Rows that run upwards pass through a copy.

use std::ops::Range;
use std::slice;

use cuda_filters::{
    FrameDesc, HostFrame, HostFrameMut, HostFrameRef, HostPlane, MAX_PLANES, PlaneSize,
};

use crate::{Checked, Failure, Result};

/// The planes of one frame. Each lies within the address space, and its rows do not overlap.
pub(crate) struct HostPlanes {
    desc: FrameDesc,
    /// What messages call the frame.
    role: &'static str,
    planes: [Option<Plane>; MAX_PLANES],
}

#[derive(Clone, Copy)]
struct Plane {
    top_row: *mut u8,
    pitch_bytes: isize,
    size: PlaneSize,
    /// The lowest address of any row, and the bytes from there to the end of the highest row.
    start: usize,
    length: usize,
}

impl Plane {
    fn new(top_row: *mut u8, pitch_bytes: isize, size: PlaneSize) -> Option<Self> {
        let to_bottom_row = pitch_bytes.checked_mul(size.rows as isize - 1)?;
        let start = top_row.addr().checked_add_signed(to_bottom_row.min(0))?;
        let length = to_bottom_row.checked_abs()?;
        let length = length.checked_add_unsigned(size.row_bytes)? as usize;
        start.checked_add(length).map(|_| Self {
            top_row,
            pitch_bytes,
            size,
            start,
            length,
        })
    }

    fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.length
    }
}

impl HostPlanes {
    pub fn new(given: &Checked, desc: &FrameDesc) -> Result<Self> {
        given.check_planes(desc)?;
        let mut planes = [None; MAX_PLANES];
        for (index, size) in desc.planes().enumerate() {
            let role = given.role;
            let pitch = given.frame.pitches[index];
            let plane = Plane::new(given.frame.planes[index].cast(), pitch, size);
            planes[index] = Some(plane.ok_or_else(|| {
                Failure::invalid(format!(
                    "plane {index} of {role} has a pitch of {pitch}, which no memory can hold"
                ))
            })?);
        }
        Ok(Self {
            desc: *desc,
            role: given.role,
            planes,
        })
    }

    /// Refuses an output with a plane that overlaps another of its own, or one of a source's.
    pub fn check_apart<'a>(&self, sources: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        for (index, plane) in self.planes().enumerate() {
            let own = plane.addresses();
            let overlaps = |other: &Plane| {
                let other = other.addresses();
                other.start < own.end && own.start < other.end
            };
            let mut of_sources = sources.clone().flat_map(Self::planes);
            if self.planes().take(index).any(overlaps) || of_sources.any(overlaps) {
                return Err(Failure::invalid(format!(
                    "plane {index} of {} overlaps another plane, of its own or of a source",
                    self.role
                )));
            }
        }
        Ok(())
    }

    /// A copy of the frame if its rows run upwards, which no view can describe.
    ///
    /// # Safety
    ///
    /// The planes must be readable, and nothing may write to them during the call.
    pub unsafe fn copy_if_upwards(&self) -> Result<Option<HostFrame>> {
        if self.planes().all(|plane| plane.pitch_bytes >= 0) {
            return Ok(None);
        }
        let mut copy = HostFrame::new(&self.desc)?;
        self.pair_rows(&mut copy, |theirs, ours| {
            // SAFETY: the caller vouches for the row, and the copy is new memory.
            unsafe { theirs.copy_to_nonoverlapping(ours.as_mut_ptr(), ours.len()) }
        });
        Ok(Some(copy))
    }

    /// # Safety
    ///
    /// The planes must be readable, their rows must run downwards, and nothing may write to them
    /// while the view lives.
    pub unsafe fn view(&self) -> Result<HostFrameRef<'_>> {
        let planes = self.planes().map(|plane| {
            // SAFETY: the caller vouches for the plane, whose length fits an `isize`.
            let bytes = unsafe { slice::from_raw_parts(plane.top_row, plane.length) };
            HostPlane::new(bytes, plane.pitch_bytes as usize)
        });
        Ok(HostFrameRef::from_planes(&self.desc, planes)?)
    }

    /// Lends `work` a view to read and write.
    ///
    /// # Safety
    ///
    /// The planes must be writable and [apart](Self::check_apart), and nothing else may use them
    /// during the call.
    pub unsafe fn write(&self, work: impl FnOnce(HostFrameMut<'_>) -> Result<()>) -> Result<()> {
        // SAFETY: the caller vouches for the planes.
        if let Some(mut copy) = unsafe { self.copy_if_upwards() }? {
            work(copy.view_mut())?;
            self.pair_rows(&mut copy, |theirs, ours| {
                // SAFETY: the caller vouches for the row, and the copy is new memory.
                unsafe { theirs.copy_from_nonoverlapping(ours.as_ptr(), ours.len()) }
            });
            return Ok(());
        }
        let planes = self.planes().map(|plane| {
            // SAFETY: the caller vouches for the plane, whose length fits an `isize`.
            let bytes = unsafe { slice::from_raw_parts_mut(plane.top_row, plane.length) };
            HostPlane::new(bytes, plane.pitch_bytes as usize)
        });
        work(HostFrameMut::from_planes(&self.desc, planes)?)
    }

    fn planes(&self) -> impl Iterator<Item = &Plane> {
        self.planes.iter().flatten()
    }

    /// Shows `visit` the address of each row, with the same row of `copy`.
    fn pair_rows(&self, copy: &mut HostFrame, visit: impl Fn(*mut u8, &mut [u8])) {
        for (plane, ours) in self.planes().zip(copy.view_mut().planes_mut()) {
            for (y, row) in ours.bytes.chunks_mut(plane.size.row_bytes).enumerate() {
                let offset = y as isize * plane.pitch_bytes;
                visit(plane.top_row.wrapping_offset(offset), row);
            }
        }
    }
}
