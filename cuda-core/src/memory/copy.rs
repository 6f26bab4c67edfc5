//! Copies between host and device memory, and within the device.
//!
//! Each is checked into a [`Transfer`] of rows; a 1D copy is one row. A copy of a plain slice waits
//! before it returns, because the borrow ends there.

use std::ptr;

use bytemuck::Pod;
use cuda_sys::{CUDA_MEMCPY2D, CUmemorytype};

use crate::current::Current;
use crate::driver::call;
use crate::error::require;
use crate::{DeviceMut, DeviceRef, PinnedBuffer, Plane, PlaneMut, PlaneShape, Result, Stream};

/// Where a plane's rows lie in host memory. The device plane gives their length and number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostRows {
    /// From the start of the slice or pinned buffer to the first row.
    pub offset_bytes: usize,
    /// From the start of one row to the start of the next.
    pub pitch_bytes: usize,
}

impl Stream {
    /// Copies a slice to a view of the same length. Blocks.
    pub fn upload<T: Pod>(&self, source: &[T], target: DeviceMut<'_, T>) -> Result<()> {
        let (plane, rows) = as_row(target.as_ref(), source.len())?;
        self.upload_plane(source, rows, PlaneMut::exclusive(plane))
    }

    /// Copies a view to a slice of the same length. Blocks.
    pub fn download<T: Pod>(&self, source: DeviceRef<'_, T>, target: &mut [T]) -> Result<()> {
        let (plane, rows) = as_row(source, target.len())?;
        self.download_plane(plane, target, rows)
    }

    /// Queues a copy of a pinned buffer to a view of the same length. Does not block.
    pub fn upload_async<T: Pod>(
        &self,
        source: &mut PinnedBuffer<T>,
        target: DeviceMut<'_, T>,
    ) -> Result<()> {
        let (plane, rows) = as_row(target.as_ref(), source.len())?;
        self.upload_plane_async(source, rows, PlaneMut::exclusive(plane))
    }

    /// Queues a copy of a view to a pinned buffer of the same length. Does not block.
    pub fn download_async<T: Pod>(
        &self,
        source: DeviceRef<'_, T>,
        target: &mut PinnedBuffer<T>,
    ) -> Result<()> {
        let (plane, rows) = as_row(source, target.len())?;
        self.download_plane_async(plane, target, rows)
    }

    /// Queues a copy between views of the same length. Does not block.
    pub fn copy<T: Pod>(&self, source: DeviceRef<'_, T>, target: DeviceMut<'_, T>) -> Result<()> {
        let (from, _) = as_row(source, target.len())?;
        let (to, _) = as_row(target.as_ref(), source.len())?;
        self.copy_plane(from, PlaneMut::exclusive(to))
    }

    /// Copies rows of a slice to a plane. Blocks.
    pub fn upload_plane<T: Pod>(
        &self,
        source: &[T],
        rows: HostRows,
        target: PlaneMut<'_>,
    ) -> Result<()> {
        let bytes = ptr::from_ref::<[u8]>(bytemuck::cast_slice(source)).cast_mut();
        let (host, device) = self.host_and_device(bytes, rows, target.as_ref())?;
        // SAFETY: the slice is only read, and is borrowed until this returns.
        unsafe {
            Transfer {
                from: host,
                to: device,
            }
            .run(self)
        }
    }

    /// Copies a plane to rows of a slice, and leaves the bytes between them alone. Blocks.
    pub fn download_plane<T: Pod>(
        &self,
        source: Plane<'_>,
        target: &mut [T],
        rows: HostRows,
    ) -> Result<()> {
        let (host, device) =
            self.host_and_device(bytemuck::cast_slice_mut::<T, u8>(target), rows, source)?;
        // SAFETY: the slice is borrowed exclusively until this returns, and any bytes are a valid `T`.
        unsafe {
            Transfer {
                from: device,
                to: host,
            }
            .run(self)
        }
    }

    /// Queues a copy of rows of a pinned buffer to a plane. Does not block.
    pub fn upload_plane_async<T: Pod>(
        &self,
        source: &mut PinnedBuffer<T>,
        rows: HostRows,
        target: PlaneMut<'_>,
    ) -> Result<()> {
        let (host, device) = self.host_and_device(source.raw_bytes(), rows, target.as_ref())?;
        // SAFETY: `track` keeps the host away from the buffer until the copy is done.
        source.track(self, |current| unsafe {
            Transfer {
                from: host,
                to: device,
            }
            .enqueue(current, self)
        })
    }

    /// Queues a copy of a plane to rows of a pinned buffer. Does not block.
    pub fn download_plane_async<T: Pod>(
        &self,
        source: Plane<'_>,
        target: &mut PinnedBuffer<T>,
        rows: HostRows,
    ) -> Result<()> {
        let (host, device) = self.host_and_device(target.raw_bytes(), rows, source)?;
        // SAFETY: `track` keeps the host away from the buffer until the copy is done.
        target.track(self, |current| unsafe {
            Transfer {
                from: device,
                to: host,
            }
            .enqueue(current, self)
        })
    }

    /// Queues a copy between planes of the same size. Their pitches may differ. Does not block.
    pub fn copy_plane(&self, source: Plane<'_>, target: PlaneMut<'_>) -> Result<()> {
        require!(
            (source.rows(), source.row_bytes()) == (target.rows(), target.row_bytes()),
            "cannot copy {} rows of {} bytes to {} rows of {} bytes",
            source.rows(),
            source.row_bytes(),
            target.rows(),
            target.row_bytes()
        );
        let transfer = Transfer {
            from: self.device_side(source)?,
            to: self.device_side(target.as_ref())?,
        };
        // SAFETY: no host memory is involved.
        unsafe { transfer.enqueue(&self.enter()?, self) }
    }

    fn device_side(&self, plane: Plane<'_>) -> Result<Side> {
        self.require_same(plane.stream())?;
        Ok(Side {
            start: Start::Device(plane.address()),
            shape: plane.shape(),
        })
    }

    fn host_and_device(
        &self,
        host: *mut [u8],
        rows: HostRows,
        plane: Plane<'_>,
    ) -> Result<(Side, Side)> {
        let shape = PlaneShape {
            pitch_bytes: rows.pitch_bytes,
            ..plane.shape()
        };
        shape.require_inside(rows.offset_bytes, host.len())?;
        let start = Start::Host(host.cast::<u8>().wrapping_add(rows.offset_bytes));
        Ok((Side { start, shape }, self.device_side(plane)?))
    }
}

/// A view as a plane of one row, with the host rows that match, if the other side is as long.
fn as_row<T: Pod>(view: DeviceRef<'_, T>, other_len: usize) -> Result<(Plane<'_>, HostRows)> {
    let len = view.len();
    require!(
        len == other_len,
        "cannot copy between a view of {len} elements and {other_len} elements"
    );
    let pitch_bytes = view.into_bytes().len();
    let plane = view.plane(0, PlaneShape::packed(pitch_bytes, 1))?;
    Ok((
        plane,
        HostRows {
            offset_bytes: 0,
            pitch_bytes,
        },
    ))
}

/// A copy whose sides have rows of the same length and number, inside their memory.
struct Transfer {
    from: Side,
    to: Side,
}

struct Side {
    start: Start,
    shape: PlaneShape,
}

#[derive(Clone, Copy)]
enum Start {
    Host(*mut u8),
    Device(u64),
}

impl Transfer {
    /// Queues the copy and waits, after a failure too.
    ///
    /// # Safety
    ///
    /// Host memory must be valid for the copy during this call.
    unsafe fn run(&self, stream: &Stream) -> Result<()> {
        if self.from.shape.is_empty() {
            return Ok(());
        }
        // One entry for both calls: nothing may fail between the copy and the wait.
        let current = stream.enter()?;
        stream.require_no_capture()?;
        // SAFETY: the wait returns once the stream's work is done or abandoned.
        unsafe {
            let queued = self.enqueue(&current, stream);
            queued.and(call!(current, cuStreamSynchronize(stream.handle())))
        }
    }

    /// # Safety
    ///
    /// Host memory must be valid for the copy until it is done.
    unsafe fn enqueue(&self, current: &Current<'_>, stream: &Stream) -> Result<()> {
        use Start::{Device, Host};
        let shape = self.from.shape;
        let stream = stream.handle();
        if shape.is_empty() {
            return Ok(());
        }
        let one_run = shape.is_contiguous() && self.to.shape.is_contiguous();
        let bytes = shape.row_bytes * shape.rows;
        // SAFETY: device sides are views bound to this stream, and the caller vouches for host ones.
        unsafe {
            match (self.from.start, self.to.start) {
                (Host(from), Device(to)) if one_run => {
                    call!(
                        current,
                        cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream)
                    )
                }
                (Device(from), Host(to)) if one_run => {
                    call!(
                        current,
                        cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream)
                    )
                }
                (Device(from), Device(to)) if one_run => {
                    call!(current, cuMemcpyDtoDAsync_v2(to, from, bytes, stream))
                }
                _ => call!(current, cuMemcpy2DAsync_v2(&self.describe(), stream)),
            }
        }
    }

    fn describe(&self) -> CUDA_MEMCPY2D {
        let fields = |start| match start {
            Start::Host(pointer) => (CUmemorytype::CU_MEMORYTYPE_HOST, pointer.cast(), 0),
            Start::Device(address) => {
                (CUmemorytype::CU_MEMORYTYPE_DEVICE, ptr::null_mut(), address)
            }
        };
        let from = fields(self.from.start);
        let to = fields(self.to.start);
        CUDA_MEMCPY2D {
            srcMemoryType: from.0,
            srcHost: from.1,
            srcDevice: from.2,
            srcPitch: self.from.shape.pitch_bytes,
            dstMemoryType: to.0,
            dstHost: to.1,
            dstDevice: to.2,
            dstPitch: self.to.shape.pitch_bytes,
            WidthInBytes: self.from.shape.row_bytes,
            Height: self.from.shape.rows,
            ..Default::default()
        }
    }
}
