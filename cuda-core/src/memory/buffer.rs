//! Owned device memory that orders the streams that use it.
//!
//! `&mut self` and `Drop` prove that every earlier view has ended. The work of those views is then
//! already queued, so an event recorded at that moment covers it.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;

use super::byte_size;
use crate::driver::call;
use crate::queue::Queue;
use crate::sync::lock;
use crate::{Context, DeviceMut, DeviceRef, MemoryPool, Result, Stream};

/// An array in device memory. Threads may share it.
///
/// Work reaches it through views, each bound to a stream. While it stays on one stream, a view
/// makes no driver call; on another stream, the view makes that stream wait, on the GPU, for
/// conflicting work. The only stream that it keeps alive is its [home](Self::home).
///
/// Dropping it frees the memory after all queued work. That blocks only on a device without
/// memory pools, or when it holds the last clone of its home.
///
/// If another stream that used it is dropped and cannot be waited for, a view that would have to
/// follow that stream fails with [`Error::CompletionUnknown`](crate::Error::CompletionUnknown), and
/// the memory is leaked.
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
    /// The stream that last wrote it, or else the one that allocated it. Views for reading on this
    /// stream are not listed, since whatever follows its write follows them too.
    writer: Arc<Queue>,
    readers: Mutex<Readers>,
    _element: PhantomData<T>,
}

/// What has happened to a buffer since its last write.
#[derive(Debug, Default)]
struct Readers {
    /// The streams that have had a view, other than the writer.
    queues: Vec<Arc<Queue>>,
    /// Whether the host has seen the write finish, so that a new reader need not wait.
    settled: bool,
}

impl Readers {
    /// Without this, a table that is never written again would list every stream that ever read it.
    fn forget_finished(&mut self) {
        let before = self.queues.len();
        self.queues.retain(|queue| !queue.is_finished());
        // A reader comes after the write, so if a reader has finished then the write has too.
        self.settled |= self.queues.len() < before;
    }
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
        buffer.readers = Mutex::new(Readers {
            // Such a buffer is often made on one stream for another, whose first view should not
            // allocate.
            queues: Vec::with_capacity(1),
            settled: true,
        });
        Ok(buffer)
    }

    fn allocate(pool: Option<&MemoryPool>, stream: &Stream, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        let mut address = 0;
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
            writer: stream.queue().clone(),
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

    /// The stream of the last [`view_mut`](Self::view_mut), or else the one that allocated it. The
    /// buffer keeps it alive, and is freed on it.
    pub fn home(&self) -> &Stream {
        &self.home
    }

    /// A view for reading on `stream`, after every earlier write. Does not block.
    #[inline]
    pub fn view<'a>(&'a self, stream: &'a Stream) -> Result<DeviceRef<'a, T>> {
        if !stream.is_on(&self.writer) {
            self.add_reader(stream)?;
        }
        Ok(DeviceRef::new(stream, self.address, self.len))
    }

    /// A view for writing on `stream`, after every earlier read and write. `stream` becomes the
    /// buffer's home. Does not block, unless the buffer held the last clone of its old home.
    #[inline]
    pub fn view_mut<'a>(&'a mut self, stream: &'a Stream) -> Result<DeviceMut<'a, T>> {
        self.set_writer(stream)?;
        if *stream != self.home {
            self.home = stream.clone();
        }
        Ok(DeviceMut::new(stream, self.address, self.len))
    }

    /// As [`view_mut`](Self::view_mut), but the buffer keeps its home and does not keep `stream`
    /// alive. Does not block or allocate.
    ///
    /// This suits a library's own memory on a caller's stream: the caller may drop and destroy that
    /// stream before the buffer. Further views on `stream` make no driver call until another stream
    /// has had one, so they can be taken during a graph capture.
    #[inline]
    pub fn view_mut_away<'a>(&'a mut self, stream: &'a Stream) -> Result<DeviceMut<'a, T>> {
        self.set_writer(stream)?;
        Ok(DeviceMut::new(stream, self.address, self.len))
    }

    /// Copies the buffer to the host, through `stream`. Blocks.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.view(stream)?.to_vec()
    }

    fn add_reader(&self, stream: &Stream) -> Result<()> {
        let mut readers = lock(&self.readers);
        if !readers.queues.iter().any(|reader| stream.is_on(reader)) {
            self.context().require_same(stream.context())?;
            readers.forget_finished();
            if !readers.settled {
                stream.follow(&self.writer)?;
            }
            readers.queues.push(stream.queue().clone());
        }
        Ok(())
    }

    #[inline]
    fn set_writer(&mut self, stream: &Stream) -> Result<()> {
        let readers = self
            .readers
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        if !stream.is_on(&self.writer) || !readers.queues.is_empty() {
            self.home.context().require_same(stream.context())?;
            stream.follow(&self.writer)?;
            for reader in &readers.queues {
                stream.follow(reader)?;
            }
            readers.queues.clear();
            self.writer = stream.queue().clone();
        }
        readers.settled = false;
        Ok(())
    }
}

impl<T: Pod> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        // Any failure before the free leaks the memory, since work may still be using it.
        self.context().clean_up(|current| {
            self.home.require_no_capture()?;
            self.home.follow(&self.writer)?;
            lock(&self.readers)
                .queues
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
