//! The callers' streams, and the arrays that their unfinished work still uses.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

use cuda_core::sys::CU_STREAM_PER_THREAD;
use cuda_core::{Context, Device, InFlight, Result, Stream};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::array::Loan;
use crate::error::raised;
use crate::fork::{lock, this_process};

/// Dropping a borrowed stream waits for its work, so this many stay borrowed.
const KEPT_STREAMS: usize = 64;

/// With more calls than this unfinished on one stream, a new one waits for the oldest. Otherwise a
/// loop that runs ahead of the GPU would hold the arrays of all its calls.
const MOST_UNFINISHED: usize = 16;

/// The borrowed streams, with the one that was used last at the end.
static BORROWED: Mutex<Vec<Stream>> = Mutex::new(Vec::new());

/// The arrays of each unfinished call. Its lock is taken without the GIL, which is safe in a fork
/// because [`borrow`] gives a fork no stream.
static LOANS: InFlight<Vec<Loan>> = InFlight::new();

/// The process that first used a GPU. It is set only while the GIL is held.
static CUDA_PROCESS: OnceLock<u32> = OnceLock::new();

/// A stream's handle, and the object of its library that keeps it alive. The default stream is 0.
pub type Handle = (usize, Py<PyAny>);

/// A stream of the GPU with this number.
pub fn borrow(gpu: usize, (handle, owner): Handle) -> PyResult<Stream> {
    if *CUDA_PROCESS.get_or_init(this_process) != this_process() {
        return Err(PyRuntimeError::new_err(
            "CUDA does not work in a fork of a process that has used it: start workers with 'spawn'",
        ));
    }
    // The per-thread handle names another stream on each thread, so cuda-core borrows the legacy default
    // stream in its place. The driver orders that stream with every per-thread one, in both directions.
    let is_per_thread = handle == CU_STREAM_PER_THREAD.addr();
    let handle = if is_per_thread { 0 } else { handle };
    find_or_wrap(gpu, (handle, owner)).map_err(raised)
}

fn find_or_wrap(gpu: usize, (handle, owner): Handle) -> Result<Stream> {
    let mut borrowed = lock(&BORROWED);
    let is_it = |stream: &Stream| {
        stream.raw().addr() == handle && stream.context().device().ordinal() == gpu
    };
    let stream = match borrowed.iter().position(is_it) {
        Some(index) => borrowed.remove(index),
        None => {
            let context = Context::primary(&Device::new(gpu)?)?;
            let raw = ptr::without_provenance_mut(handle);
            // SAFETY: the array libraries all work in the primary context, and the owner is kept.
            unsafe { Stream::from_raw(&context, raw, Some(Arc::new(owner))) }?
        }
    };
    borrowed.push(stream.clone());
    let evicted = (borrowed.len() > KEPT_STREAMS).then(|| borrowed.remove(0));
    // Dropping a stream's owner runs Python's code, so the lock goes first.
    drop(borrowed);
    drop(evicted);
    Ok(stream)
}

/// Keeps `loans` until the stream has done its work. It may block, so call it without the GIL.
///
/// Returns the loans that have ended, for the caller to drop once it has the GIL again.
pub fn keep_until_done(stream: &Stream, loans: Vec<Loan>) -> Result<Vec<Vec<Loan>>> {
    // A capture runs nothing, and whoever replays the graph keeps its arrays alive.
    if matches!(stream.is_capturing(), Ok(true)) {
        return Ok(vec![loans]);
    }
    // This call's own work is hardly ever done yet, so reaping comes first and spares a query.
    let waited = LOANS.wait(stream, MOST_UNFINISHED - 1);
    let ended = ManuallyDrop::new(LOANS.reap());
    // After an error the ended loans are leaked, since dropping them needs the GIL.
    LOANS.keep(stream, loans).and(waited)?;
    Ok(ManuallyDrop::into_inner(ended))
}

/// Whether this very process has.
pub fn has_used_a_gpu() -> bool {
    CUDA_PROCESS.get() == Some(&this_process())
}
