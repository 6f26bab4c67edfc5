//! The callers' streams, and the arrays that their unfinished work still uses.
//!
//! If the driver cannot say that the work is done, its arrays are leaked: freeing them could let the
//! work write into memory that has a new owner.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex, OnceLock};
use std::{process, ptr};

use cuda_core::{Context, Device, Event, Result, Stream};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::array::Loan;
use crate::error::raised;
use crate::fork::lock;

/// Dropping a borrowed stream waits for its work, so this many stay borrowed.
const KEPT_STREAMS: usize = 64;

/// With more calls than this unfinished on one stream, a new one waits for the oldest. Otherwise a
/// loop that runs ahead of the GPU would hold the arrays of all its calls.
const MOST_UNFINISHED: usize = 16;

/// The one that was used last comes last. It is locked only while the GIL is held, so a fork never
/// finds it locked. What leaves it is dropped after the lock is, since that runs Python's code.
static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

/// The process that first used a GPU. It too is set only while the GIL is held.
static CUDA_PROCESS: OnceLock<u32> = OnceLock::new();

struct Known {
    stream: Stream,
    /// Each unfinished call's arrays, with an event that comes after its work.
    calls: VecDeque<(Event, Vec<Loan>)>,
}

/// A stream's handle, and the object of its library that keeps it alive. The default stream is 0.
pub type Handle = (usize, Py<PyAny>);

/// The handle of a thread's own default stream, which cuda-core borrows as the default stream, 0.
const PER_THREAD_STREAM: usize = 2;

/// A stream of the GPU with this number.
pub fn borrow(gpu: usize, (handle, owner): Handle) -> PyResult<Stream> {
    if *CUDA_PROCESS.get_or_init(process::id) != process::id() {
        return Err(PyRuntimeError::new_err(
            "CUDA does not work in a fork of a process that has used it: start workers with 'spawn'",
        ));
    }
    let handle = if handle == PER_THREAD_STREAM {
        0
    } else {
        handle
    };
    find_or_wrap(gpu, (handle, owner)).map_err(raised)
}

fn find_or_wrap(gpu: usize, (handle, owner): Handle) -> Result<Stream> {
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
    if let Some(oldest) = oldest
        && let Err(error) = oldest.stream.synchronize()
    {
        mem::forget(oldest);
        return Err(error);
    }
    Ok(stream)
}

/// Keeps `loans` until the stream has done its work, and ends the earlier ones whose work is done.
pub fn keep_until_done(py: Python<'_>, stream: &Stream, loans: Vec<Loan>) -> Result<()> {
    let loans = ManuallyDrop::new(loans);
    // A capture runs nothing and allows no questions. Its arrays must outlive the graph anyway.
    if stream.is_capturing()? {
        drop(ManuallyDrop::into_inner(loans));
        return Ok(());
    }
    let event = Event::new(stream.context())?;
    stream.record(&event)?;
    let loans = ManuallyDrop::into_inner(loans);
    let (mut known, mut done) = (lock(&KNOWN), Vec::new());
    for Known { calls, .. } in known.iter_mut() {
        let is_done = |(event, _): &&(Event, _)| event.is_complete().unwrap_or(false);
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
    if let Some((event, loans)) = awaited
        && let Err(error) = py.detach(|| event.synchronize())
    {
        mem::forget(loans);
        return Err(error);
    }
    Ok(())
}
