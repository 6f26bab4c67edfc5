//! Borrowed runs of device memory, each bound to the stream that may use it.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::byte_size;
use crate::error::require;
use crate::{Error, Plane, PlaneMut, PlaneShape, Result, Stream};

/// Elements that work on one stream may read: the device's `&[T]`. Threads may share it.
#[derive(Clone, Copy, Debug)]
pub struct DeviceRef<'a, T> {
    stream: &'a Stream,
    address: u64,
    len: usize,
    _borrow: PhantomData<&'a [T]>,
}

/// Elements that work on one stream may read and write: the device's `&mut [T]`.
///
/// Operations take it by value; [`reborrow`](Self::reborrow) keeps it for another. It cannot be
/// duplicated:
///
/// ```compile_fail,E0382
/// # use cuda_core::*;
/// # fn f(view: DeviceMut<'_, u8>) {
/// let (first, second) = (view, view);
/// # }
/// ```
#[derive(Debug)]
pub struct DeviceMut<'a, T>(DeviceRef<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Pod> DeviceRef<'a, T> {
    #[inline]
    pub(super) fn new(stream: &'a Stream, address: u64, len: usize) -> Self {
        Self {
            stream,
            address,
            len,
            _borrow: PhantomData,
        }
    }

    /// Borrows someone else's device memory. Nothing is tracked or freed.
    ///
    /// # Safety
    ///
    /// `len` elements at `address` must be accessible in the stream's context until the work queued
    /// through this view is done. Writes to them must be ordered with that work.
    pub unsafe fn from_raw(stream: &'a Stream, address: u64, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)? as u64;
        require!(
            (address != 0 || bytes == 0) && address.checked_add(bytes).is_some(),
            "{bytes} bytes cannot lie at device address {address:#x}"
        );
        Ok(Self::new(stream, address, len))
    }

    /// The device address of the first element.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The stream that it is bound to.
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// The same memory, as bytes.
    pub fn into_bytes(self) -> DeviceRef<'a, u8> {
        DeviceRef::new(self.stream, self.address, self.len * size_of::<T>())
    }

    /// The elements in `range`.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        require!(
            start <= end && end <= self.len as u128,
            "the range {start}..{end} does not lie in a view of {} elements",
            self.len
        );
        let offset_bytes = start as usize * size_of::<T>();
        Ok(Self::new(
            self.stream,
            self.address + offset_bytes as u64,
            (end - start) as usize,
        ))
    }

    /// The elements before `index`, and the rest.
    pub fn split_at(self, index: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..index)?, self.slice(index..)?))
    }

    /// The rows of `shape` that start `offset_bytes` into the view.
    pub fn plane(self, offset_bytes: usize, shape: PlaneShape) -> Result<Plane<'a>> {
        shape.require_inside(offset_bytes, self.into_bytes().len)?;
        Ok(Plane::new(
            self.stream,
            self.address + offset_bytes as u64,
            shape,
        ))
    }

    /// Copies the elements to the host. Blocks.
    pub fn to_vec(self) -> Result<Vec<T>> {
        // A GPU may have more memory than its host.
        let mut values = bytemuck::try_zeroed_vec(self.len).map_err(|()| {
            let bytes = self.into_bytes().len;
            Error::InvalidArgument(format!("cannot allocate {bytes} bytes of host memory"))
        })?;
        self.stream.download(self, &mut values)?;
        Ok(values)
    }
}

impl<'a, T: Pod> DeviceMut<'a, T> {
    #[inline]
    pub(super) fn new(stream: &'a Stream, address: u64, len: usize) -> Self {
        Self::exclusive(DeviceRef::new(stream, address, len))
    }

    fn exclusive(view: DeviceRef<'a, T>) -> Self {
        Self(view, PhantomData)
    }

    /// Borrows someone else's device memory. Nothing is tracked or freed.
    ///
    /// # Safety
    ///
    /// As for [`DeviceRef::from_raw`], and other reads must be ordered with its work too.
    pub unsafe fn from_raw(stream: &'a Stream, address: u64, len: usize) -> Result<Self> {
        // SAFETY: the caller promises more than this needs.
        unsafe { DeviceRef::from_raw(stream, address, len) }.map(Self::exclusive)
    }

    /// The device address of the first element.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The stream that it is bound to.
    pub fn stream(&self) -> &'a Stream {
        self.0.stream
    }

    /// A view for reading, for as long as this one is borrowed.
    pub fn as_ref(&self) -> DeviceRef<'_, T> {
        self.0
    }

    /// A view for writing, for as long as this one is borrowed.
    pub fn reborrow(&mut self) -> DeviceMut<'_, T> {
        DeviceMut::exclusive(self.0)
    }

    /// The same memory, as bytes.
    pub fn into_bytes(self) -> DeviceMut<'a, u8> {
        DeviceMut::exclusive(self.0.into_bytes())
    }

    /// The elements in `range`.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self::exclusive)
    }

    /// The elements before `index`, and the rest.
    pub fn split_at(self, index: usize) -> Result<(Self, Self)> {
        let (front, back) = self.0.split_at(index)?;
        Ok((Self::exclusive(front), Self::exclusive(back)))
    }

    /// The rows of `shape` that start `offset_bytes` into the view. For several planes,
    /// [split](Self::split_at) the view first.
    pub fn plane(self, offset_bytes: usize, shape: PlaneShape) -> Result<PlaneMut<'a>> {
        self.0.plane(offset_bytes, shape).map(PlaneMut::exclusive)
    }
}
