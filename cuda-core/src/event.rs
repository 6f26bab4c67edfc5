//! Events: marks in a stream, to wait for or to time.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use cuda_sys::{CUevent, CUevent_flags, CUevent_st};

use crate::driver::{Handle, call, readiness};
use crate::{Context, Error, Result};

/// A mark that [`Stream::record`](crate::Stream::record) sets. Threads may share it.
///
/// An event that was never recorded counts as complete.
#[derive(Debug)]
pub struct Event {
    handle: Handle<CUevent_st>,
    context: Context,
}

impl Event {
    /// An event for ordering only, which is cheaper than a timed one.
    pub fn new(context: &Context) -> Result<Self> {
        Self::create(context, CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    /// An event that also notes when the GPU reaches it.
    pub fn timed(context: &Context) -> Result<Self> {
        Self::create(context, CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn create(context: &Context, flags: CUevent_flags) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.enter()?, cuEventCreate(&mut raw, flags.0)) }?;
        Ok(Self {
            handle: Handle(raw),
            context: context.clone(),
        })
    }

    /// The `CUevent`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.handle().cast()
    }

    /// The event's context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Blocks until the GPU has reached the event.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: `self` keeps the event alive.
        unsafe { call!(self.context.enter()?, cuEventSynchronize(self.handle())) }
    }

    /// Whether the GPU has reached the event. Does not block.
    pub fn is_complete(&self) -> Result<bool> {
        // SAFETY: `self` keeps the event alive.
        readiness(unsafe { call!(self.context.enter()?, cuEventQuery(self.handle())) })
    }

    /// The GPU time from `start` to this event. Both must be [timed](Self::timed) and recorded.
    /// Blocks until both are reached.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        self.context.require_same(&start.context)?;
        let current = self.context.enter()?;
        start.synchronize()?;
        self.synchronize()?;
        let mut millis = 0.0;
        // SAFETY: the pointer is to a local, and both events are alive.
        unsafe {
            call!(
                current,
                cuEventElapsedTime(&mut millis, start.handle(), self.handle())
            )
        }?;
        Duration::try_from_secs_f64(f64::from(millis) / 1e3).map_err(|_| {
            Error::InvalidArgument(format!("the start event came {} ms after the end", -millis))
        })
    }

    pub(crate) fn handle(&self) -> CUevent {
        self.handle.0
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's last use; the driver honours waits that are already queued.
        self.context
            .clean_up(|current| unsafe { call!(current, cuEventDestroy_v2(self.handle())) });
    }
}
