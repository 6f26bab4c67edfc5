//! The callers' streams, and the arrays that their unfinished work still uses.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cuda_core::{Context, Device, Event, Result, Stream};
use pyo3::prelude::*;

use crate::array::Loan;

/// Dropping a borrowed stream waits for its work, so this many stay borrowed.
const KEPT_STREAMS: usize = 64;

/// With more calls than this unfinished on one stream, a new one waits for the oldest. Otherwise a
/// loop that runs ahead of the GPU would hold the arrays of all its calls.
const MOST_UNFINISHED: usize = 16;

/// The one that was used last comes last. It is locked only while the GIL is held, so a fork never
/// finds it locked. What leaves it is dropped after the lock is, since that runs Python's code.
static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

struct Known {
    stream: Stream,
    /// Each unfinished call's arrays, with an event that comes after its work.
    calls: VecDeque<(Event, Vec<Loan>)>,
}

/// A stream's handle, and the object of its library that keeps it alive. The default stream is 0.
pub type Handle = (usize, Py<PyAny>);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stream of the GPU with this number.
pub fn borrow(gpu: usize, (handle, owner): Handle) -> Result<Stream> {
    let mut known = lock(&KNOWN);
    let is_it = |Known { stream, .. }: &Known| {
        stream.raw().addr() == handle && stream.context().device().ordinal() == gpu
    };
    let entry = match known.iter().position(is_it) {
        Some(index) => known.remove(index),
        None => {
            let context = Context::primary(&Device::new(gpu)?)?;
            // SAFETY: the array libraries all work in the primary context, and the owner is kept.
            let stream = unsafe {
                Stream::from_raw(
                    &context,
                    ptr::without_provenance_mut(handle),
                    Some(Arc::new(owner)),
                )
            }?;
            Known {
                stream,
                calls: VecDeque::new(),
            }
        }
    };
    let stream = entry.stream.clone();
    known.push(entry);
    let oldest = (known.len() > KEPT_STREAMS).then(|| known.remove(0));
    drop(known);
    if let Some(oldest) = oldest {
        oldest.stream.synchronize()?;
    }
    Ok(stream)
}

/// Keeps `loans` until the stream has done its work, and ends the earlier ones whose work is done.
pub fn keep_until_done(py: Python<'_>, stream: &Stream, loans: Vec<Loan>) -> Result<()> {
    // A capture runs nothing and allows no questions. Its arrays must outlive the graph anyway.
    if stream.is_capturing()? {
        return Ok(());
    }
    let event = Event::new(stream.context())?;
    stream.record(&event)?;
    let (mut known, mut done) = (lock(&KNOWN), Vec::new());
    for Known { calls, .. } in known.iter_mut() {
        let is_done = |(event, _): &&(Event, _)| event.is_complete().unwrap_or(true);
        done.extend(calls.drain(..calls.iter().take_while(is_done).count()));
    }
    let awaited = match known.iter_mut().find(|entry| entry.stream == *stream) {
        Some(Known { calls, .. }) => {
            calls.push_back((event, loans));
            (calls.len() > MOST_UNFINISHED)
                .then(|| calls.pop_front())
                .flatten()
        }
        None => Some((event, loans)),
    };
    drop(known);
    drop(done);
    awaited.map_or(Ok(()), |(event, _loans)| py.detach(|| event.synchronize()))
}
