//! Owned device memory that orders the streams that use it.
//!
//! `&mut self` and `Drop` prove that every earlier view has ended. The work of those views is then
//! already queued, so an event recorded at that moment covers it.

use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use super::byte_size;
use crate::driver::call;
use crate::sync::lock;
use crate::{Context, DeviceMut, DeviceRef, MemoryPool, Result, Stream};

/// An array in device memory. Threads may share it.
///
/// Work reaches it through views, each bound to a stream. The stream that last wrote it is its
/// *home*. While it stays there, a view makes no driver call; on another stream, the view makes
/// that stream wait, on the GPU, for conflicting work.
///
/// Dropping it frees the memory after all queued work. That blocks only on a device without
/// memory pools, or when it holds the last clone of a stream.
///
/// It cannot be read and written at once:
///
/// ```compile_fail,E0502
/// # use cuda_core::*;
/// # fn f(stream: &Stream, mut buffer: DeviceBuffer<u8>) -> Result<()> {
/// stream.copy(buffer.view(stream)?, buffer.view_mut(stream)?)
/// # }
/// ```
///
/// A view cannot outlive it:
///
/// ```compile_fail,E0505
/// # use cuda_core::*;
/// # fn f(stream: &Stream, mut buffer: DeviceBuffer<u8>) -> Result<()> {
/// let view = buffer.view_mut(stream)?;
/// drop(buffer);
/// stream.fill(view, 0)
/// # }
/// ```
///
/// Its elements must be valid for any bytes that the GPU writes:
///
/// ```compile_fail,E0277
/// # use cuda_core::*;
/// fn f(flags: DeviceBuffer<bool>) {}
/// ```
#[derive(Debug)]
pub struct DeviceBuffer<T: Pod> {
    /// Zero if the buffer has no bytes.
    address: u64,
    len: usize,
    home: Stream,
    /// Whether the host has seen every write finish, so that a new reader need not wait.
    settled: bool,
    /// The other streams that have had a view since the last write.
    readers: Mutex<Vec<Stream>>,
    _element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Allocates `len` zeroed elements, at home on `stream`. Does not wait for the GPU.
    pub fn zeroed(stream: &Stream, len: usize) -> Result<Self> {
        Self::allocate(stream.context().memory_pool()?.as_ref(), stream, len)?.cleared(stream)
    }

    /// As [`zeroed`](Self::zeroed), from a pool of your own.
    pub fn zeroed_in(pool: &MemoryPool, stream: &Stream, len: usize) -> Result<Self> {
        Self::allocate(Some(pool), stream, len)?.cleared(stream)
    }

    /// Allocates `len` elements without clearing them. Does not wait for the GPU.
    ///
    /// # Safety
    ///
    /// Each element must be written before it is read.
    pub unsafe fn uninitialized(stream: &Stream, len: usize) -> Result<Self> {
        Self::allocate(stream.context().memory_pool()?.as_ref(), stream, len)
    }

    /// Allocates a copy of `values`. Blocks until it is on the device, so until the next write any
    /// stream can read it with no event or wait, during graph capture too.
    pub fn from_slice(stream: &Stream, values: &[T]) -> Result<Self> {
        // SAFETY: the upload writes every element.
        let mut buffer = unsafe { Self::uninitialized(stream, values.len()) }?;
        stream.upload(values, buffer.view_mut(stream)?)?;
        buffer.settled = true;
        // Such a buffer is often made on one stream for another, whose first view should not allocate.
        buffer.readers = Mutex::new(Vec::with_capacity(1));
        Ok(buffer)
    }

    fn allocate(pool: Option<&MemoryPool>, stream: &Stream, len: usize) -> Result<Self> {
        let (bytes, mut address) = (byte_size::<T>(len)?, 0);
        let current = stream.enter()?;
        // In a graph, the memory would exist only once the graph had run.
        stream.require_no_capture()?;
        match pool {
            // Some devices refuse an empty allocation.
            _ if bytes == 0 => {}
            Some(pool) => address = pool.allocate(stream, bytes)?,
            // SAFETY: the pointer is to a local.
            None => unsafe { call!(current, cuMemAlloc_v2(&mut address, bytes)) }?,
        }
        Ok(Self {
            address,
            len,
            home: stream.clone(),
            settled: false,
            readers: Mutex::default(),
            _element: PhantomData,
        })
    }

    fn cleared(mut self, stream: &Stream) -> Result<Self> {
        stream.fill(self.view_mut(stream)?, T::zeroed())?;
        Ok(self)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffer's context.
    pub fn context(&self) -> &Context {
        self.home.context()
    }

    /// The stream that last had a mutable view, or else the one that allocated it.
    pub fn home(&self) -> &Stream {
        &self.home
    }

    /// A view for reading on `stream`, after every earlier write. Does not block.
    #[inline]
    pub fn view<'a>(&'a self, stream: &'a Stream) -> Result<DeviceRef<'a, T>> {
        if *stream != self.home {
            self.add_reader(stream)?;
        }
        Ok(DeviceRef::new(stream, self.address, self.len))
    }

    /// A view for writing on `stream`, after every earlier read and write. `stream` becomes the
    /// buffer's home. Does not block, unless the buffer held the last clone of another stream.
    #[inline]
    pub fn view_mut<'a>(&'a mut self, stream: &'a Stream) -> Result<DeviceMut<'a, T>> {
        self.settled = false;
        let readers = self
            .readers
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        if *stream != self.home || !readers.is_empty() {
            self.home.context().require_same(stream.context())?;
            stream.follow(&self.home)?;
            readers
                .iter()
                .try_for_each(|reader| stream.follow(reader))?;
            readers.clear();
            self.home = stream.clone();
        }
        Ok(DeviceMut::new(stream, self.address, self.len))
    }

    /// Copies the buffer to the host, through `stream`. Blocks.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.view(stream)?.to_vec()
    }

    fn add_reader(&self, stream: &Stream) -> Result<()> {
        let mut readers = lock(&self.readers);
        if !readers.contains(stream) {
            self.context().require_same(stream.context())?;
            if !self.settled {
                stream.follow(&self.home)?;
            }
            // A table that is never written again must not collect every stream that ever read it.
            // Querying them would end a capture.
            if readers.len() >= READERS_BEFORE_PRUNING && !stream.is_capturing()? {
                readers.retain(|reader| !reader.is_spent());
            }
            readers.push(stream.clone());
        }
        Ok(())
    }
}

const READERS_BEFORE_PRUNING: usize = 16;

impl<T: Pod> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        // Any failure before the free leaks the memory, since work may still be using it.
        self.context().clean_up(|current| {
            self.home.require_no_capture()?;
            lock(&self.readers)
                .iter()
                .try_for_each(|reader| self.home.follow(reader))?;
            if self.context().state().has_pools {
                // SAFETY: the home stream now follows all work on the buffer.
                unsafe { call!(current, cuMemFreeAsync(self.address, self.home.handle())) }
            } else {
                self.home.synchronize()?;
                // SAFETY: all work on the buffer is done.
                unsafe { call!(current, cuMemFree_v2(self.address)) }
            }
        });
    }
}
