//! Streams: ordered queues of GPU work.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, ptr};

use cuda_sys::{CUstream, CUstream_flags, CUstream_st, CUstreamCaptureStatus};

use crate::current::Current;
use crate::driver::{Handle, call, readiness};
use crate::queue::Queue;
use crate::texture::RetiredTextures;
use crate::{Context, Error, Event, Owner, Result};

/// A queue of GPU work. Clones are cheap, threads may share it, and it is equal by driver handle.
///
/// A buffer keeps a clone of its [home](crate::DeviceBuffer::home), and of no other stream.
/// Dropping the last clone waits for the queued work, on a borrowed stream too: wrap a host's
/// stream once, not on every frame, and keep it until any graph capture is over.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    handle: Handle<CUstream_st>,
    queue: Arc<Queue>,
    origin: Origin,
    retired_textures: RetiredTextures,
    context: Context,
}

enum Origin {
    Created,
    Borrowed { _owner: Option<Owner> },
}

impl Stream {
    /// Creates a stream that is not ordered with the default stream.
    pub fn new(context: &Context) -> Result<Self> {
        let mut raw = ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.enter()?, cuStreamCreate(&mut raw, flags)) }?;
        Ok(Self::wrap(context, raw, Origin::Created))
    }

    /// Borrows a `CUstream` or `cudaStream_t`. It is never destroyed.
    ///
    /// Null means the legacy default stream. So does the per-thread handle, which names a different
    /// stream on each thread and so could not be shared. The driver orders work on the legacy
    /// stream with that on every per-thread one, but a graph capture on those cannot take it in.
    ///
    /// # Safety
    ///
    /// The stream must belong to `context`, and stay valid until this value, its clones and every
    /// buffer whose home it is are dropped. `owner` is kept until then.
    pub unsafe fn from_raw(
        context: &Context,
        raw: *mut c_void,
        owner: Option<Owner>,
    ) -> Result<Self> {
        let raw: CUstream = if raw.cast() == cuda_sys::CU_STREAM_PER_THREAD {
            ptr::null_mut()
        } else {
            raw.cast()
        };
        Ok(Self::wrap(context, raw, Origin::Borrowed { _owner: owner }))
    }

    fn wrap(context: &Context, raw: CUstream, origin: Origin) -> Self {
        Self(Arc::new(Inner {
            handle: Handle(raw),
            queue: context.state().queues.join(raw),
            origin,
            retired_textures: RetiredTextures::default(),
            context: context.clone(),
        }))
    }

    /// The `CUstream`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.handle().cast()
    }

    /// The stream's context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Blocks until all queued work is done.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: `self` keeps the stream alive.
        unsafe { call!(self.enter()?, cuStreamSynchronize(self.handle())) }
    }

    /// Whether all queued work is done. Does not block.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: `self` keeps the stream alive.
        readiness(unsafe { call!(self.enter()?, cuStreamQuery(self.handle())) })
    }

    /// Whether a host is capturing this stream into a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: `self` keeps the stream alive.
        unsafe { is_capturing(&self.enter()?, self.handle()) }
    }

    /// Makes `event` stand for the work queued so far. Does not block.
    pub fn record(&self, event: &Event) -> Result<()> {
        self.context().require_same(event.context())?;
        // SAFETY: both handles are alive.
        unsafe { call!(self.enter()?, cuEventRecord(event.handle(), self.handle())) }
    }

    /// Makes later work wait for what `event` now stands for. Does not block.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if self.context().driver() != event.context().driver() {
            return Err(Error::WrongContext);
        }
        // SAFETY: both handles are alive and of one driver, which allows waits across contexts.
        unsafe {
            call!(
                self.enter()?,
                cuStreamWaitEvent(self.handle(), event.handle(), 0)
            )
        }
    }

    /// Makes later work wait for all that `other` has queued, when a buffer changes hands. `other`
    /// must be of this stream's context.
    pub(crate) fn follow(&self, other: &Arc<Queue>) -> Result<()> {
        if self.is_on(other) {
            return Ok(());
        }
        other.unless_finished(|other| {
            let current = self.enter()?;
            // An event that the host knows nothing of would ruin its capture.
            self.require_no_capture()?;
            // SAFETY: the queue keeps its handle valid during this closure.
            if unsafe { is_capturing(&current, other) }? {
                return Err(Error::Capturing);
            }
            let event = Event::new(self.context())?;
            // SAFETY: as above, and the event is alive.
            unsafe { call!(current, cuEventRecord(event.handle(), other)) }?;
            self.wait_for(&event)
        })?;
        Ok(())
    }

    /// Guards a call that a graph cannot hold, or that would end the capture.
    pub(crate) fn require_no_capture(&self) -> Result<()> {
        if self.is_capturing()? {
            return Err(Error::Capturing);
        }
        Ok(())
    }

    /// Checks that a view bound to `bound` may be used on this stream.
    pub(crate) fn require_same(&self, bound: &Self) -> Result<()> {
        if self == bound {
            Ok(())
        } else {
            Err(Error::WrongStream)
        }
    }

    pub(crate) fn retired_textures(&self) -> &RetiredTextures {
        &self.0.retired_textures
    }

    /// A link to this stream that does not keep it alive.
    #[inline]
    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.0.queue
    }

    /// Whether `queue` is this stream's.
    #[inline]
    pub(crate) fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(self.queue(), queue)
    }

    #[inline]
    pub(crate) fn handle(&self) -> CUstream {
        self.0.handle.0
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        self.context().enter()
    }
}

/// # Safety
///
/// `stream` must be alive.
pub(crate) unsafe fn is_capturing(current: &Current<'_>, stream: CUstream) -> Result<bool> {
    let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    let mut status = none;
    // SAFETY: the pointer is to a local, and the caller vouches for the stream.
    unsafe { call!(current, cuStreamIsCapturing(stream, &mut status)) }?;
    Ok(status != none)
}

/// Waits for a stream's work, unless it is being captured: waiting would ruin the capture.
///
/// # Safety
///
/// `stream` must be alive.
unsafe fn drain(current: &Current<'_>, stream: CUstream) -> Result<()> {
    // SAFETY: the caller vouches for the stream.
    unsafe {
        if is_capturing(current, stream)? {
            return Err(Error::Capturing);
        }
        call!(current, cuStreamSynchronize(stream))
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let state = self.context.state();
        let stream = self.handle.0;
        // Leaving comes first, so that the last wrapper's wait covers the work of all the others.
        let is_last = self.queue.leave();
        // SAFETY: the stream is alive until the end of this function.
        let drained = state
            .raw
            .enter()
            .and_then(|current| unsafe { drain(&current, stream) });
        match drained {
            Ok(()) => self.retired_textures.destroy_all(&self.context),
            Err(_) => state.modules.never_unload(),
        }
        if is_last {
            state.queues.close(&self.queue, &drained);
        }
        state.raw.keep_error(drained);
        if let Origin::Created = self.origin {
            // SAFETY: this was the last user of a stream that we created. The driver lets any
            // queued work finish.
            state
                .raw
                .clean_up(|current| unsafe { call!(current, cuStreamDestroy_v2(stream)) });
        }
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle() && self.context() == other.context()
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:p})", self.raw())
    }
}
