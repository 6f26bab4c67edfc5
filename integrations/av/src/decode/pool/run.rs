//! Work for one decoder, which may be added to while it is being done.
//!
//! A run that has done all its steps so far pauses. It keeps its decoder, but holds no thread.

use std::mem;
use std::sync::{Arc, Mutex};

use cuda_core::Stream;

use super::{Decoders, Lease, Pool};
use crate::decode::track::Track;
use crate::lock;

/// What a run does with its decoder.
pub(in crate::decode) trait Work: Send + 'static {
    type Step: Send;

    /// Does the steps. With `is_last`, no more will come. `stream` is the thread's own.
    fn advance(
        &mut self,
        steps: Vec<Self::Step>,
        is_last: bool,
        lease: &mut Lease,
        stream: Option<&Stream>,
    );

    /// Whether the run must end where it would pause, as someone waits for frames that it holds back.
    fn is_awaited(&self) -> bool {
        false
    }
}

/// A run, as the pool sees it.
pub(super) trait Advance: Send + Sync {
    /// Works until the run pauses or ends. A run is given its lease when it starts.
    fn advance(&self, lease: Option<Lease>, stream: Option<&Stream>);

    /// Ends a run that will never get a thread.
    fn abandon(&self);
}

/// The feeding end of a run. Dropping it says that no more steps will come.
pub(in crate::decode) struct Run<W: Work> {
    shared: Arc<Mutex<Shared<W>>>,
    pool: Arc<Pool>,
}

struct Shared<W: Work> {
    steps: Vec<W::Step>,
    is_closed: bool,
    /// `None` while a thread has it, and after the end.
    work: Option<W>,
    /// `Some` from a pause until a thread resumes the run.
    lease: Option<Lease>,
    is_queued: bool,
}

impl<W: Work> Run<W> {
    /// Queues runs of one track together, so that the pool knows how many there are. All but the
    /// last have had all their steps.
    pub fn start_all(
        decoders: &Decoders,
        track: &Arc<Track>,
        runs: impl IntoIterator<Item = (W, Vec<W::Step>)>,
    ) -> Option<Self> {
        let runs = runs
            .into_iter()
            .map(|(work, steps)| Self::new(decoders, work, steps, None));
        let runs = Vec::from_iter(runs);
        let queued = Vec::from_iter(runs.iter().map(|run| run.shared.clone()));
        let last = runs.into_iter().last();
        decoders.pool.change(|queue| {
            queued
                .into_iter()
                .for_each(|run| queue.add_run(run, track.clone()));
        });
        last
    }

    /// A run that is paused, with a decoder that is in mid-stream.
    pub fn paused(decoders: &Decoders, work: W, lease: Lease) -> Self {
        Self::new(decoders, work, Vec::new(), Some(lease))
    }

    fn new(decoders: &Decoders, work: W, steps: Vec<W::Step>, lease: Option<Lease>) -> Self {
        let shared = Shared {
            steps,
            is_closed: false,
            work: Some(work),
            is_queued: lease.is_none(),
            lease,
        };
        Self {
            shared: Arc::new(Mutex::new(shared)),
            pool: decoders.pool.clone(),
        }
    }

    /// Adds steps, or gives them back if the run has ended. With none, a paused run looks again
    /// whether it is awaited.
    pub fn push(&self, steps: Vec<W::Step>) -> Result<(), Vec<W::Step>> {
        let mut shared = lock(&self.shared);
        if shared.is_closed {
            return Err(steps);
        }
        shared.steps.extend(steps);
        drop(shared);
        self.resume();
        Ok(())
    }

    fn resume(&self) {
        let mut shared = lock(&self.shared);
        let side = shared.lease.as_ref().map(|lease| lease.side);
        if let Some(side) = side.filter(|_| !shared.is_queued) {
            shared.is_queued = true;
            drop(shared);
            self.pool
                .change(|queue| queue.resume(side, self.shared.clone()));
        }
    }
}

impl<W: Work> Drop for Run<W> {
    fn drop(&mut self) {
        lock(&self.shared).is_closed = true;
        self.resume();
    }
}

impl<W: Work> Advance for Mutex<Shared<W>> {
    fn advance(&self, lease: Option<Lease>, stream: Option<&Stream>) {
        let _guard = AbandonOnPanic(self);
        let mut shared = lock(self);
        let work = shared.work.take();
        let lease = lease.or(shared.lease.take());
        drop(shared);
        let (Some(mut work), Some(mut lease)) = (work, lease) else {
            return;
        };
        loop {
            let mut shared = lock(self);
            let steps = mem::take(&mut shared.steps);
            shared.is_closed |= steps.is_empty() && work.is_awaited();
            let is_last = shared.is_closed;
            if steps.is_empty() && !is_last {
                shared.work = Some(work);
                shared.lease = Some(lease);
                shared.is_queued = false;
                return;
            }
            drop(shared);
            work.advance(steps, is_last, &mut lease, stream);
            if is_last {
                return;
            }
        }
    }

    fn abandon(&self) {
        let mut shared = lock(self);
        shared.is_closed = true;
        let held = (
            mem::take(&mut shared.steps),
            shared.work.take(),
            shared.lease.take(),
        );
        drop(shared);
        drop(held);
    }
}

/// Keeps steps from being added to a run whose work has been lost.
struct AbandonOnPanic<'a>(&'a dyn Advance);

impl Drop for AbandonOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abandon();
        }
    }
}
