//! Pictures' files: their sizes, their pixels, and their way into a model's batch.

mod file;
mod job;
mod lanes;

pub use lanes::free_idle_memory;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cuda_filters::Size;
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyList;
use rayon::prelude::*;

use self::file::File;
use self::job::{Job, Source};
use self::lanes::CALLS_IN_FLIGHT;
use crate::batch::{Batch, Rows};
use crate::error::{named, wrong};
use crate::fork::{PerProcess, lock, pool};
use crate::limits::check_counts;
use crate::pending::{Failure, Pending, Work};
use crate::place::Call;
use crate::preprocess::{Nth, Preprocess};
use crate::streams::Handle;
use crate::task::Task;

/// `sizes` looks for Ctrl-C after so many files.
const FILES_AT_A_TIME: usize = 4096;

/// JPEGs of up to so many bytes are decoded so soon that Ctrl-C can wait for them.
const MOST_BRIEF_BYTES: usize = 16 << 20;

/// Each job holds it for reading.
static IS_CLOSED: PerProcess<RwLock<bool>> = PerProcess::new();

/// A job on a thread of its own.
struct Running {
    failures: Mutex<Receiver<media::Result<Vec<Failure>>>>,
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// A brief job, which the thread that waits for it runs. Starting a thread would add much to its time.
struct Deferred<F>(Mutex<Option<F>>);

/// Starts to fill `out` from a list of files, and perhaps arrays. `uploads` says that those are on the host.
/// `is_awaited` says that the caller will do nothing else until the call has finished.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it is what Python gives")]
pub fn start_files(
    prepare: &Preprocess,
    images: &Bound<'_, PyList>,
    uploads: bool,
    is_awaited: bool,
    task: &Task,
    out: &Bound<'_, PyAny>,
    gpu: Option<usize>,
    stream: Handle,
) -> PyResult<Pending> {
    let mut call = Call::new(gpu, stream)?;
    call.uploads = uploads;
    let sources = read_sources(prepare, &mut call, images)?;
    let plan = prepare.plan(&mut call, task, sources.len(), out, None)?;
    let (batch, rows) = Batch::new(out.py(), prepare, &call, sources.len(), plan)?;
    for source in &sources {
        let Source::Array(picture) = source else {
            continue;
        };
        if picture.ranges().any(|plane| batch.target.overlaps(&plane)) {
            return Err(wrong("out", "it shares memory with a picture"));
        }
        if picture.desc.format().is_float() {
            prepare.filter_for_floats(out.py(), &batch.target)?;
        }
    }
    let is_deferred = is_awaited && gpu.is_some() && is_brief(&sources);
    start(out.py(), sources, "images", rows, batch, call, is_deferred)
}

/// Starts to decode each of `files` into its array. Those of the indices `left_out` are not read.
#[pyfunction]
pub fn start_decoding(
    prepare: &Preprocess,
    files: &Bound<'_, PyList>,
    arrays: Vec<Bound<'_, PyAny>>,
    left_out: Vec<usize>,
    gpu: Option<usize>,
    stream: Handle,
) -> PyResult<Pending> {
    let sources = Vec::from_iter(read_files(files)?.into_iter().map(Source::File));
    if arrays.len() != sources.len() {
        return Err(wrong("files", "each needs an array"));
    }
    let mut call = Call::new(gpu, stream)?;
    let (batch, mut rows) = Batch::of_arrays(files.py(), prepare, &mut call, &arrays)?;
    for index in left_out {
        rows.get_mut(index).into_iter().for_each(Vec::clear);
    }
    start(files.py(), sources, "files", rows, batch, call, false)
}

/// Each file's height and width, which are zero if it cannot be read, and those files' exceptions.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "it is what Python gets")]
pub fn sizes(files: &Bound<'_, PyList>) -> PyResult<(Vec<[u32; 2]>, Vec<(usize, Py<PyAny>)>)> {
    let py = files.py();
    let files = read_files(files)?;
    let found = read_sizes(py, &Vec::from_iter(&files))?;
    let mut sizes = Vec::new();
    let mut failures = Vec::new();
    for (index, (file, size)) in files.iter().zip(found).enumerate() {
        if let Err(error) = &size {
            let exception = named(file.name("files", index), error).into_value(py);
            failures.push((index, exception.into_any()));
        }
        sizes.push(size.map_or([0, 0], |size| [size.height, size.width]));
    }
    Ok((sizes, failures))
}

/// The upright size of each of a list of files and arrays. A file that cannot be read is an error.
pub fn sizes_of_sources(
    prepare: &Preprocess,
    call: &mut Call,
    images: &Bound<'_, PyList>,
) -> PyResult<Vec<Size>> {
    let sources = read_sources(prepare, call, images)?;
    let files = sources.iter().filter_map(|source| match source {
        Source::File(file) => Some(file),
        Source::Array(_) => None,
    });
    let mut of_files = read_sizes(images.py(), &Vec::from_iter(files))?.into_iter();
    let size = |(index, source): (usize, &Source)| match source {
        Source::File(file) => {
            let size = of_files.next().expect("each file has been read");
            size.map_err(|error| named(file.name("images", index), &error))
        }
        Source::Array(picture) => Ok(picture.desc.size()),
    };
    sources.iter().enumerate().map(size).collect()
}

fn read_sizes(py: Python<'_>, files: &[&File]) -> PyResult<Vec<media::Result<Size>>> {
    let threads = pool(py)?;
    let mut sizes = Vec::new();
    for files in files.chunks(FILES_AT_A_TIME) {
        // Reading a JPEG's header in memory takes less time than waking a thread.
        py.detach(|| match files.iter().all(|file| file.is_jpeg_in_memory()) {
            true => sizes.extend(files.iter().map(|file| file.size())),
            false => threads.install(|| sizes.par_extend(files.par_iter().map(|file| file.size()))),
        });
        py.check_signals()?;
    }
    Ok(sizes)
}

/// Waits for the jobs that are under way, and lets no other start.
pub fn close(py: Python<'_>) -> PyResult<()> {
    let is_closed = IS_CLOSED.get(py, || Ok(RwLock::default()))?;
    py.detach(|| *is_closed.write().unwrap_or_else(PoisonError::into_inner) = true);
    Ok(())
}

fn read_sources(
    prepare: &Preprocess,
    call: &mut Call,
    images: &Bound<'_, PyList>,
) -> PyResult<Vec<Source>> {
    check_counts(images.len(), 0)?;
    let source = |(index, image)| match File::of(&image)? {
        Some(file) => Ok(Source::File(file)),
        None => prepare
            .read_picture(call, Nth(index), image)
            .map(Source::Array),
    };
    images.iter().enumerate().map(source).collect()
}

fn read_files(files: &Bound<'_, PyList>) -> PyResult<Vec<File>> {
    let read = |(index, file): (usize, Bound<'_, PyAny>)| match File::of(&file)? {
        Some(file) => Ok(file),
        None => {
            let kind = file.get_type().name()?;
            Err(PyTypeError::new_err(format!(
                "files[{index}]: it must be a path or bytes, not {kind}"
            )))
        }
    };
    files.iter().enumerate().map(read).collect()
}

fn is_brief(sources: &[Source]) -> bool {
    let lengths = sources.iter().map(|source| match source {
        Source::File(file) if file.is_jpeg_in_memory() => file.in_memory().map(<[u8]>::len),
        _ => None,
    });
    lengths
        .sum::<Option<usize>>()
        .is_some_and(|bytes| bytes <= MOST_BRIEF_BYTES)
}

fn start(
    py: Python<'_>,
    sources: Vec<Source>,
    argument: &'static str,
    rows: Rows,
    batch: Batch,
    call: Call,
    is_deferred: bool,
) -> PyResult<Pending> {
    let batch = Arc::new(batch);
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let job = Job {
        sources,
        argument,
        are_arrays_on_gpu: !call.uploads,
        rows,
        batch: batch.clone(),
        gpu: call.place.stream().map(|stream| stream.context().clone()),
        is_cancelled: is_cancelled.clone(),
        failures: Mutex::default(),
    };
    let is_closed = IS_CLOSED.get(py, || Ok(RwLock::default()))?;
    let run = move || {
        let is_closed = is_closed.read().unwrap_or_else(PoisonError::into_inner);
        if *is_closed {
            return Err(media::av::Error::Cancelled.into());
        }
        // SAFETY: `Pending` keeps the call until its work is dropped, which is after this has returned.
        unsafe { job.run() }
    };
    // `map` waits for a call once the shares add up to more than one.
    let share = 1.0 / (CALLS_IN_FLIGHT - 1) as f64;
    if is_deferred {
        return Ok(Pending::new(
            Deferred(Mutex::new(Some(run))),
            batch,
            call,
            share,
        ));
    }
    let (sender, receiver) = channel();
    let thread = thread::Builder::new()
        .name("cuframe-files".to_owned())
        .spawn(move || drop(sender.send(run())));
    let thread = thread
        .map_err(|error| PyMemoryError::new_err(format!("cannot start a thread: {error}")))?;
    let running = Running {
        failures: Mutex::new(receiver),
        is_cancelled,
        thread: Some(thread),
    };
    Ok(Pending::new(running, batch, call, share))
}

impl<F: FnOnce() -> media::Result<Vec<Failure>> + Send> Work for Deferred<F> {
    fn wait_for(&self, _: Duration) -> Option<media::Result<Vec<Failure>>> {
        lock(&self.0).take().map(|run| run())
    }
}

impl Work for Running {
    fn wait_for(&self, timeout: Duration) -> Option<media::Result<Vec<Failure>>> {
        match lock(&self.failures).recv_timeout(timeout) {
            Ok(failures) => Some(failures),
            Err(RecvTimeoutError::Timeout) => None,
            // The thread has panicked.
            Err(RecvTimeoutError::Disconnected) => Some(Err(media::av::Error::Cancelled.into())),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
