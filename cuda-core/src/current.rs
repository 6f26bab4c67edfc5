//! Makes a context current for the length of a call, and puts back what was there.
//!
//! The answer is never cached per thread, because the host may change it between calls.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Mutex;

use cuda_sys::{CUcontext, CUctx_st, CUresult, Functions};

use crate::driver::{Handle, call};
use crate::sync::lock;
use crate::{Driver, Error, Result};

/// A context handle that does not keep the context alive.
///
/// Whatever holds one must be dropped before some [`Context`](crate::Context) of the same handle.
#[derive(Debug)]
pub(crate) struct RawContext {
    pub(crate) driver: Driver,
    pub(crate) handle: Handle<CUctx_st>,
    drop_error: Mutex<Option<Error>>,
}

/// Proof that a context is current on this thread.
pub(crate) struct Current<'a> {
    context: &'a RawContext,
    pushed: bool,
    _this_thread: PhantomData<*const ()>,
}

impl RawContext {
    pub(crate) fn new(driver: Driver, handle: CUcontext) -> Self {
        Self {
            driver,
            handle: Handle(handle),
            drop_error: Mutex::new(None),
        }
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.driver, cuCtxGetCurrent(&mut current)) }?;
        let pushed = current != self.handle.0;
        if pushed {
            // SAFETY: the context is alive, by this type's contract.
            unsafe { call!(self.driver, cuCtxPushCurrent_v2(self.handle.0)) }?;
        }
        Ok(Current {
            context: self,
            pushed,
            _this_thread: PhantomData,
        })
    }

    /// Runs a destructor's calls with the context current, and keeps their error.
    pub(crate) fn clean_up(&self, release: impl FnOnce(&Current<'_>) -> Result<()>) {
        self.keep_error(self.enter().and_then(|current| release(&current)));
    }

    /// Keeps the first error that had no caller to go to. A driver that is shutting down with the
    /// process has released everything itself.
    pub(crate) fn keep_error(&self, outcome: Result<()>) {
        if let Err(error) = outcome
            && !error.is(CUresult::CUDA_ERROR_DEINITIALIZED)
        {
            lock(&self.drop_error).get_or_insert(error);
        }
    }

    pub(crate) fn take_error(&self) -> Option<Error> {
        lock(&self.drop_error).take()
    }
}

impl Current<'_> {
    #[inline]
    pub(crate) fn functions(&self) -> &'static Functions {
        self.context.driver.functions()
    }
}

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            let mut popped = ptr::null_mut();
            // SAFETY: the pointer is to a local, and `enter` pushed on this thread.
            self.context
                .keep_error(unsafe { call!(self, cuCtxPopCurrent_v2(&mut popped)) });
        }
    }
}
