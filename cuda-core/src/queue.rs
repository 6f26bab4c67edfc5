//! Links to a driver's stream that do not keep it alive.
//!
//! All [`Stream`](crate::Stream) values that wrap one handle share one [`Queue`]. The last of them
//! waits for the stream's work and closes the queue. So whoever holds a queue can either use the
//! handle, or knows that there is no more work to wait for, or knows that the wait failed.

use std::sync::{Arc, Mutex};

use cuda_sys::{CUstream, CUstream_st};

use crate::driver::Handle;
use crate::sync::lock;
use crate::{Error, Result};

/// The work on one of the driver's streams, for as long as that stream has wrappers.
///
/// The driver reuses handles, so a closed queue never opens again: a later wrapper gets a new one.
#[derive(Debug)]
pub(crate) struct Queue {
    handle: Handle<CUstream_st>,
    phase: Mutex<Phase>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// The handle is valid. With no wrappers, the last one is being dropped and is still waiting.
    Open { wrappers: usize },
    /// All its work is done, and the handle may be dead.
    Finished,
    /// Its work could not be awaited, and the handle may be dead.
    Lost,
}

impl Queue {
    /// Calls `work` with the handle, unless the queue has finished. The queue cannot close until
    /// `work` returns, so `work` must not wait for the GPU.
    pub(crate) fn unless_finished<R>(
        &self,
        work: impl FnOnce(CUstream) -> Result<R>,
    ) -> Result<Option<R>> {
        let phase = lock(&self.phase);
        match *phase {
            Phase::Open { .. } => work(self.handle.0).map(Some),
            Phase::Finished => Ok(None),
            Phase::Lost => Err(Error::CompletionUnknown),
        }
    }

    /// Whether all its work is done and no more can come. It makes no driver call.
    pub(crate) fn is_finished(&self) -> bool {
        *lock(&self.phase) == Phase::Finished
    }

    /// Counts one more wrapper, unless the last one has already left.
    fn join(&self) -> bool {
        match &mut *lock(&self.phase) {
            Phase::Open { wrappers } if *wrappers > 0 => {
                *wrappers += 1;
                true
            }
            _ => false,
        }
    }

    /// Counts one wrapper less. If that was the last, it returns true, and the caller must wait
    /// for the stream and then call [`Queues::close`].
    pub(crate) fn leave(&self) -> bool {
        match &mut *lock(&self.phase) {
            Phase::Open { wrappers } => {
                *wrappers -= 1;
                *wrappers == 0
            }
            _ => false,
        }
    }
}

/// A context's open queues.
#[derive(Default)]
pub(crate) struct Queues(Mutex<Vec<Arc<Queue>>>);

impl Queues {
    /// The queue for a new wrapper of `handle`.
    pub(crate) fn join(&self, handle: CUstream) -> Arc<Queue> {
        let mut open = lock(&self.0);
        for queue in open.iter() {
            if queue.handle.0 == handle && queue.join() {
                return queue.clone();
            }
        }
        let queue = Arc::new(Queue {
            handle: Handle(handle),
            phase: Mutex::new(Phase::Open { wrappers: 1 }),
        });
        open.push(queue.clone());
        queue
    }

    /// The queues that are open now.
    pub(crate) fn open(&self) -> Vec<Arc<Queue>> {
        lock(&self.0).clone()
    }

    /// Ends all use of a queue's handle. `waited` is the outcome of the wait for its work.
    pub(crate) fn close(&self, queue: &Arc<Queue>, waited: &Result<()>) {
        *lock(&queue.phase) = match waited {
            Ok(()) => Phase::Finished,
            Err(_) => Phase::Lost,
        };
        lock(&self.0).retain(|open| !Arc::ptr_eq(open, queue));
    }
}
