//! Page-locked host memory that knows when the GPU is done with it.

use std::ptr::{self, NonNull};
use std::slice;

use bytemuck::Pod;

use super::byte_size;
use crate::current::Current;
use crate::driver::call;
use crate::error::require;
use crate::{Context, Error, Event, Result, Stream};

/// Host memory for asynchronous copies. Threads may share it.
///
/// Every access, and dropping it, first waits for its queued copies. If their end cannot be shown,
/// access fails and the memory is leaked. A slice of it cannot be held across a copy:
///
/// ```compile_fail,E0499
/// # use cuda_core::*;
/// # fn f(stream: &Stream, mut host: PinnedBuffer<f32>, view: DeviceMut<'_, f32>) -> Result<()> {
/// let values = host.as_mut_slice()?;
/// stream.upload_async(&mut host, view)?;
/// values[0] = 2.0;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct PinnedBuffer<T: Pod> {
    /// Dangling if the buffer has no bytes.
    start: NonNull<T>,
    len: usize,
    copies: Copies,
    copied: Event,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Copies {
    Done,
    /// They end at the buffer's event.
    Recorded,
    /// One may be running, and nothing marks its end.
    Lost,
}

// SAFETY: the buffer owns its memory as a `Box<[T]>` would, and any thread may free it.
unsafe impl<T: Pod + Send> Send for PinnedBuffer<T> {}
// SAFETY: `&self` only reads, after waiting; copies need `&mut self`.
unsafe impl<T: Pod + Sync> Sync for PinnedBuffer<T> {}

impl<T: Pod> PinnedBuffer<T> {
    /// Allocates `len` zeroed elements. This is slow and may wait for the GPU: reuse buffers.
    pub fn zeroed(context: &Context, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        let copied = Event::new(context)?;
        let mut start = ptr::null_mut();
        if bytes > 0 {
            // SAFETY: the pointer is to a local, and after success `start` has `bytes` bytes.
            unsafe {
                call!(context.enter()?, cuMemHostAlloc(&mut start, bytes, 0))?;
                start.cast::<u8>().write_bytes(0, bytes);
            }
        }
        let start = NonNull::new(start.cast()).unwrap_or(NonNull::dangling());
        let buffer = Self {
            start,
            len,
            copies: Copies::Done,
            copied,
        };
        // The driver promises no particular alignment.
        require!(
            start.is_aligned(),
            "the driver gave pinned memory at {start:p}, and the element type needs a multiple of {}",
            align_of::<T>()
        );
        Ok(buffer)
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(context: &Context, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(context, values.len())?;
        buffer.as_mut_slice()?.copy_from_slice(values);
        Ok(buffer)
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
        self.copied.context()
    }

    /// Whether its copies are done, so that access will not block.
    pub fn is_ready(&self) -> Result<bool> {
        self.pending()?.map_or(Ok(true), Event::is_complete)
    }

    /// The elements. Blocks until its copies are done.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.wait()?;
        // SAFETY: the elements are initialised, no copy is running, and none can start during the borrow.
        Ok(unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) })
    }

    /// The elements, for writing. Blocks until its copies are done.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.wait()?;
        self.copies = Copies::Done;
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        Ok(unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) })
    }

    /// The buffer's bytes, which only a copy inside [`track`](Self::track) may touch.
    pub(super) fn raw_bytes(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.start.as_ptr().cast(), self.len * size_of::<T>())
    }

    /// Runs `enqueue`, which queues a copy on `stream`, after earlier copies, and marks its end.
    pub(super) fn track(
        &mut self,
        stream: &Stream,
        enqueue: impl FnOnce(&Current<'_>) -> Result<()>,
    ) -> Result<()> {
        stream.context().require_same(self.context())?;
        let current = stream.enter()?;
        stream.require_no_capture()?;
        if let Some(earlier) = self.pending()? {
            stream.wait_for(earlier)?;
        }
        self.copies = Copies::Lost;
        let queued = enqueue(&current);
        // Also after a failure, which may be an earlier kernel's and leave the copy queued.
        let recorded = stream.record(&self.copied);
        if recorded.is_ok() {
            self.copies = Copies::Recorded;
        } else if stream.synchronize().is_ok() {
            self.copies = Copies::Done;
        }
        queued.and(recorded)
    }

    fn pending(&self) -> Result<Option<&Event>> {
        match self.copies {
            Copies::Done => Ok(None),
            Copies::Recorded => Ok(Some(&self.copied)),
            Copies::Lost => Err(Error::CompletionUnknown),
        }
    }

    fn wait(&self) -> Result<()> {
        self.pending()?.map_or(Ok(()), Event::synchronize)
    }
}

impl<T: Pod> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        if self.raw_bytes().is_empty() {
            return;
        }
        self.context().clean_up(|current| {
            self.wait()?;
            // SAFETY: the memory came from `cuMemHostAlloc`, and no copy is using it.
            unsafe { call!(current, cuMemFreeHost(self.start.as_ptr().cast())) }
        });
    }
}
