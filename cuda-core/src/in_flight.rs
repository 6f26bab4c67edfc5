//! Keeps values alive until the GPU has finished the work that uses them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use crate::queue::Queue;
use crate::stream::is_capturing;
use crate::sync::lock;
use crate::{Context, Error, Event, Result, Stream};

/// Values that own memory which queued work still uses, such as a decoder's surfaces or another
/// library's arrays. Threads may share it, and it serves any number of streams and contexts.
///
/// A value comes back from [`reap`](Self::reap) once its work is done, or once its context is
/// [ruined](Error::is_fatal) and so runs nothing more. If the driver cannot tell, the value is leaked.
/// Dropping an `InFlight` blocks until the work of all its values is done.
///
/// ```no_run
/// # use cuda_core::{InFlight, Stream};
/// # fn f(stream: &Stream, surfaces: Vec<Box<u8>>, queue_work: impl Fn(&u8)) -> cuda_core::Result<()> {
/// let in_flight = InFlight::new();
/// for surface in surfaces {
///     queue_work(&surface);
///     in_flight.keep(stream, surface)?;
///     in_flight.wait(stream, 4)?; // the host runs at most four surfaces ahead of the GPU
///     drop(in_flight.reap());
/// }
/// # Ok(()) }
/// ```
pub struct InFlight<T> {
    backlogs: Mutex<Vec<Backlog<T>>>,
}

/// The values that are kept for one stream. It does not keep the stream alive.
struct Backlog<T> {
    queue: Arc<Queue>,
    context: Context,
    /// Each value with an event that follows its work, the oldest first. A thread that waits for an
    /// event shares it, so that it need not hold the lock.
    values: VecDeque<(Arc<Event>, T)>,
    spare_events: Vec<Event>,
}

impl<T> InFlight<T> {
    /// One that holds nothing.
    pub const fn new() -> Self {
        Self {
            backlogs: Mutex::new(Vec::new()),
        }
    }

    /// Keeps `value` until the work that is now queued on `stream` is done. Does not block.
    ///
    /// On any error the value is leaked. A stream that is being captured gives [`Error::Capturing`],
    /// since the graph may be replayed at any later time. The capture stays intact.
    pub fn keep(&self, stream: &Stream, value: T) -> Result<()> {
        let value = mem::ManuallyDrop::new(value);
        stream.require_no_capture()?;
        let mut backlogs = lock(&self.backlogs);
        let backlog = backlog_for(&mut backlogs, stream);
        let event = match backlog.spare_events.pop() {
            Some(event) => event,
            None => Event::new(stream.context())?,
        };
        stream.record(&event)?;
        let value = mem::ManuallyDrop::into_inner(value);
        backlog.values.push_back((Arc::new(event), value));
        Ok(())
    }

    /// Gives back the values whose work is done, to drop or to use again. Those of one stream come
    /// in the order in which they were kept. Does not block.
    ///
    /// It gives none while a stream that has values is being captured, because a query of any event
    /// would end that capture.
    #[must_use = "dropping the values is what frees them"]
    pub fn reap(&self) -> Vec<T> {
        let mut finished = Vec::new();
        let mut backlogs = lock(&self.backlogs);
        if !backlogs.iter().any(Backlog::may_be_capturing) {
            for backlog in backlogs.iter_mut() {
                finished.extend(std::iter::from_fn(|| backlog.pop_finished()));
            }
        }
        finished
    }

    /// Blocks until at most `most_unfinished` of the values kept for `stream` are still in use.
    /// [`reap`](Self::reap) then gives the others. Within that bound it makes no driver call.
    pub fn wait(&self, stream: &Stream, most_unfinished: usize) -> Result<()> {
        let awaited = lock(&self.backlogs)
            .iter()
            .find(|backlog| stream.is_on(&backlog.queue))
            .and_then(|backlog| backlog.values.iter().nth_back(most_unfinished))
            .map(|(event, _)| event.clone());
        let Some(event) = awaited else {
            return Ok(());
        };
        stream.require_no_capture()?;
        event.synchronize()
    }

    /// Whether every value has been reaped.
    pub fn is_empty(&self) -> bool {
        let backlogs = lock(&self.backlogs);
        backlogs.iter().all(|backlog| backlog.values.is_empty())
    }
}

/// The backlog of `stream`. Adding one removes the empty ones of streams that are gone.
fn backlog_for<'a, T>(backlogs: &'a mut Vec<Backlog<T>>, stream: &Stream) -> &'a mut Backlog<T> {
    let is_its_own = |backlog: &Backlog<T>| stream.is_on(&backlog.queue);
    let index = backlogs.iter().position(is_its_own).unwrap_or_else(|| {
        backlogs.retain(|backlog| !(backlog.values.is_empty() && backlog.queue.is_finished()));
        backlogs.push(Backlog {
            queue: stream.queue().clone(),
            context: stream.context().clone(),
            values: VecDeque::new(),
            spare_events: Vec::new(),
        });
        backlogs.len() - 1
    });
    &mut backlogs[index]
}

impl<T> Backlog<T> {
    /// Whether it has values, and its stream is being captured or the driver will not say.
    fn may_be_capturing(&self) -> bool {
        if self.values.is_empty() {
            return false;
        }
        let answer = self.queue.unless_finished(|stream| {
            // SAFETY: the queue keeps its handle valid during this closure.
            unsafe { is_capturing(&self.context.enter()?, stream) }
        });
        match answer {
            Ok(Some(is_capturing)) => is_capturing,
            // The stream is gone, and the events outlive it.
            Ok(None) | Err(Error::CompletionUnknown) => false,
            Err(error) => !error.is_fatal(),
        }
    }

    /// The oldest value, if its work is done.
    fn pop_finished(&mut self) -> Option<T> {
        let (event, _) = self.values.front()?;
        if !event.is_complete().unwrap_or_else(|error| error.is_fatal()) {
            return None;
        }
        let (event, value) = self.values.pop_front()?;
        self.spare_events.extend(Arc::into_inner(event));
        Some(value)
    }
}

impl<T> Drop for InFlight<T> {
    fn drop(&mut self) {
        let backlogs = mem::take(&mut *lock(&self.backlogs));
        let may_be_capturing = backlogs.iter().any(Backlog::may_be_capturing);
        for backlog in backlogs {
            let waited = match backlog.values.back() {
                None => Ok(()),
                Some(_) if may_be_capturing => Err(Error::Capturing),
                Some((newest, _)) => newest.synchronize(),
            };
            if waited.as_ref().is_err_and(|error| !error.is_fatal()) {
                for (_, value) in backlog.values {
                    mem::forget(value);
                }
            }
            backlog.context.state().raw.keep_error(waited);
        }
    }
}

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for InFlight<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InFlight").finish_non_exhaustive()
    }
}
