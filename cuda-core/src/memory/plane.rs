//! Borrowed rows of device memory, each bound to the stream that may use them.
//!
//! No alignment is assumed, and no padding after the last row.

use crate::error::require;
use crate::{DeviceRef, Error, Result, Stream};

/// The size and spacing of a plane's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaneShape {
    /// From the start of one row to the start of the next. At least `row_bytes`.
    pub pitch_bytes: usize,
    /// The part of each row that belongs to the plane.
    pub row_bytes: usize,
    /// The number of rows.
    pub rows: usize,
}

impl PlaneShape {
    /// Rows with no padding between them.
    pub const fn packed(row_bytes: usize, rows: usize) -> Self {
        Self {
            pitch_bytes: row_bytes,
            row_bytes,
            rows,
        }
    }

    /// The distance from the first byte to just past the last. Fails for an impossible shape.
    pub fn extent_bytes(&self) -> Result<usize> {
        let Self {
            pitch_bytes,
            row_bytes,
            rows,
        } = *self;
        require!(
            pitch_bytes >= row_bytes,
            "a pitch of {pitch_bytes} bytes is less than a row of {row_bytes}"
        );
        if self.is_empty() {
            return Ok(0);
        }
        let extent = (rows - 1)
            .checked_mul(pitch_bytes)
            .and_then(|last| last.checked_add(row_bytes));
        extent.ok_or_else(|| {
            Error::InvalidArgument(format!(
                "{rows} rows of {pitch_bytes} bytes exceed the address space"
            ))
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows == 0 || self.row_bytes == 0
    }

    /// Whether the rows form one run of bytes.
    pub(super) fn is_contiguous(&self) -> bool {
        self.rows == 1 || self.pitch_bytes == self.row_bytes
    }

    pub(super) fn require_inside(&self, offset_bytes: usize, len_bytes: usize) -> Result<()> {
        let extent = self.extent_bytes()?;
        require!(
            offset_bytes
                .checked_add(extent)
                .is_some_and(|end| end <= len_bytes),
            "rows that span {extent} bytes from offset {offset_bytes} do not fit in {len_bytes} bytes"
        );
        Ok(())
    }
}

/// Rows that work on one stream may read. Threads may share it.
#[derive(Clone, Copy, Debug)]
pub struct Plane<'a> {
    stream: &'a Stream,
    address: u64,
    shape: PlaneShape,
}

/// Rows that work on one stream may read and write. The padding between them is not part of it.
///
/// Operations take it by value; [`reborrow`](Self::reborrow) keeps it for another. It cannot be
/// both source and destination:
///
/// ```compile_fail,E0502
/// # use cuda_core::*;
/// # fn f(stream: &Stream, mut plane: PlaneMut<'_>) -> Result<()> {
/// stream.copy_plane(plane.as_ref(), plane.reborrow())
/// # }
/// ```
#[derive(Debug)]
pub struct PlaneMut<'a>(Plane<'a>);

impl<'a> Plane<'a> {
    pub(super) fn new(stream: &'a Stream, address: u64, shape: PlaneShape) -> Self {
        Self {
            stream,
            address,
            shape,
        }
    }

    /// Borrows someone else's rows, such as a decoder's surface. Nothing is tracked or freed.
    ///
    /// # Safety
    ///
    /// The [extent](PlaneShape::extent_bytes) at `address` must be accessible in the stream's
    /// context until the work queued through this plane is done. Writes to the rows must be ordered
    /// with that work.
    pub unsafe fn from_raw(stream: &'a Stream, address: u64, shape: PlaneShape) -> Result<Self> {
        // SAFETY: the view only serves to make the plane, for which the caller vouches.
        unsafe { DeviceRef::<u8>::from_raw(stream, address, shape.extent_bytes()?) }?
            .plane(0, shape)
    }

    /// The device address of the first row.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The size and spacing of the rows.
    pub fn shape(&self) -> PlaneShape {
        self.shape
    }

    /// From the start of one row to the start of the next.
    pub fn pitch_bytes(&self) -> usize {
        self.shape.pitch_bytes
    }

    /// The length of a row.
    pub fn row_bytes(&self) -> usize {
        self.shape.row_bytes
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    /// The stream that it is bound to.
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// The rectangle of `rows` rows of `row_bytes` that starts `x_bytes` into row `y`.
    pub fn region(self, x_bytes: usize, y: usize, row_bytes: usize, rows: usize) -> Result<Self> {
        let fits =
            |start: usize, len, limit| start.checked_add(len).is_some_and(|end| end <= limit);
        require!(
            fits(x_bytes, row_bytes, self.row_bytes()) && fits(y, rows, self.rows()),
            "{rows} rows of {row_bytes} bytes at ({x_bytes}, {y}) do not fit in {} rows of {} bytes",
            self.rows(),
            self.row_bytes()
        );
        let shape = PlaneShape {
            row_bytes,
            rows,
            ..self.shape
        };
        let offset = if shape.is_empty() {
            0
        } else {
            y * shape.pitch_bytes + x_bytes
        };
        Ok(Self::new(self.stream, self.address + offset as u64, shape))
    }

    /// The same rows, for writing.
    ///
    /// # Safety
    ///
    /// As for [`PlaneMut::from_raw`]: no other view of them is in use.
    pub unsafe fn assume_exclusive(self) -> PlaneMut<'a> {
        PlaneMut(self)
    }
}

impl<'a> PlaneMut<'a> {
    pub(super) fn exclusive(plane: Plane<'a>) -> Self {
        Self(plane)
    }

    /// Borrows someone else's rows, such as an encoder's surface. Nothing is tracked or freed.
    ///
    /// # Safety
    ///
    /// As for [`Plane::from_raw`], and other reads must be ordered with its work too.
    pub unsafe fn from_raw(stream: &'a Stream, address: u64, shape: PlaneShape) -> Result<Self> {
        // SAFETY: the caller promises more than this needs.
        unsafe { Plane::from_raw(stream, address, shape) }.map(Self)
    }

    /// The device address of the first row.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The size and spacing of the rows.
    pub fn shape(&self) -> PlaneShape {
        self.0.shape
    }

    /// From the start of one row to the start of the next.
    pub fn pitch_bytes(&self) -> usize {
        self.0.pitch_bytes()
    }

    /// The length of a row.
    pub fn row_bytes(&self) -> usize {
        self.0.row_bytes()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// The stream that it is bound to.
    pub fn stream(&self) -> &'a Stream {
        self.0.stream
    }

    /// A plane for reading, for as long as this one is borrowed.
    pub fn as_ref(&self) -> Plane<'_> {
        self.0
    }

    /// A plane for writing, for as long as this one is borrowed.
    pub fn reborrow(&mut self) -> PlaneMut<'_> {
        PlaneMut(self.0)
    }

    /// The rectangle of `rows` rows of `row_bytes` that starts `x_bytes` into row `y`.
    pub fn region(self, x_bytes: usize, y: usize, row_bytes: usize, rows: usize) -> Result<Self> {
        self.0.region(x_bytes, y, row_bytes, rows).map(Self)
    }
}
