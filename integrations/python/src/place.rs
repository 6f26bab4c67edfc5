//! Where a call runs: on the host's threads, or on a stream of one GPU.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{process, ptr};

use cuda_core::{Context, Device, Event, Stream};
use pyo3::exceptions::{PyBufferError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::array::{Array, Loan};
use crate::error::{raised, wrong};
use crate::picture::Unfit;

/// DLPack's numbers for host memory, plain and pinned, and for a GPU's, plain and managed.
const HOST_TYPES: [u32; 2] = [1, 3];
const GPU_TYPES: [u32; 2] = [2, 13];

// These three are locked only while the GIL is held, so a fork never finds them locked.
static CONTEXTS: Mutex<BTreeMap<usize, Context>> = Mutex::new(BTreeMap::new());
/// A fork's child has none of its parent's threads, so a pool serves only the process that made it.
static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
/// The arrays of calls that a GPU may not have finished, each with an event that comes after them.
static IN_FLIGHT: Mutex<Vec<(Event, Vec<Loan>)>> = Mutex::new(Vec::new());

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub enum Place {
    Host,
    Gpu(Stream),
}

impl Place {
    /// `stream` is the handle of a stream of that GPU, which stays valid as long as this place.
    pub fn new(gpu: Option<usize>, stream: usize) -> PyResult<Self> {
        let Some(ordinal) = gpu else {
            return Ok(Self::Host);
        };
        let known = lock(&CONTEXTS).get(&ordinal).cloned();
        let open = || Context::primary(&Device::new(ordinal)?);
        let context = known.map_or_else(open, Ok).map_err(raised)?;
        lock(&CONTEXTS).insert(ordinal, context.clone());
        // SAFETY: the package passes a library's current stream, or one that DLPack's consumer has
        // named. Those libraries all work in the primary context.
        let stream =
            unsafe { Stream::from_raw(&context, ptr::without_provenance_mut(stream), None) };
        stream.map(Self::Gpu).map_err(raised)
    }

    pub fn gpu(&self) -> Option<usize> {
        match self {
            Self::Host => None,
            Self::Gpu(stream) => Some(stream.context().device().ordinal()),
        }
    }

    /// Refuses a DLPack device that is not this place's.
    pub fn check_holds(&self, (kind, number): (u32, i32)) -> PyResult<()> {
        let name =
            |gpu: Option<usize>| gpu.map_or("the host".to_owned(), |gpu| format!("GPU {gpu}"));
        let gpu = GPU_TYPES.contains(&kind).then_some(number as usize);
        let reason = if gpu.is_none() && !HOST_TYPES.contains(&kind) {
            "it is neither in host memory nor on an NVIDIA GPU".to_owned()
        } else if gpu != self.gpu() {
            format!(
                "it is on {}, but the first picture is on {}",
                name(gpu),
                name(self.gpu())
            )
        } else {
            return Ok(());
        };
        Err(PyValueError::new_err(reason))
    }
}

/// One call's place, and the arrays that it has borrowed.
pub struct Call {
    pub place: Place,
    loans: Vec<Loan>,
}

impl Call {
    pub fn new(gpu: Option<usize>, stream: usize) -> PyResult<Self> {
        Ok(Self {
            place: Place::new(gpu, stream)?,
            loans: Vec::new(),
        })
    }

    /// Borrows an array at `place` until the call's work is done.
    pub fn borrow(
        &mut self,
        name: impl Display,
        object: &Bound<'_, PyAny>,
        place: Option<&Place>,
    ) -> PyResult<Array> {
        let borrowed = Array::borrow(object, place.unwrap_or(&self.place));
        let (array, loan) = borrowed.map_err(|error| {
            let py = object.py();
            let named =
                PyErr::from_type(error.get_type(py), format!("{name}: {}", error.value(py)));
            named.set_cause(py, Some(error));
            named
        })?;
        self.loans.push(loan);
        Ok(array)
    }

    /// What `read` makes of some arrays. If they cannot be read where they lie, their own library
    /// first copies them.
    pub fn read<T>(
        &mut self,
        name: impl Display + Copy,
        objects: &[Bound<'_, PyAny>],
        read: impl Fn(&[Array]) -> Result<T, Unfit>,
    ) -> PyResult<T> {
        let mut borrow_all = |objects: &[Bound<'_, PyAny>]| -> PyResult<Vec<Array>> {
            objects
                .iter()
                .map(|object| self.borrow(name, object, None))
                .collect()
        };
        match borrow_all(objects).map(|arrays| read(&arrays)) {
            Ok(Ok(made)) => return Ok(made),
            Ok(Err(Unfit::Strides)) => {}
            Ok(Err(unfit)) => return Err(wrong(name, unfit)),
            // Such as a read-only array of an older NumPy, or a tensor that has a gradient.
            Err(error) if error.is_instance_of::<PyBufferError>(objects[0].py()) => {}
            Err(error) => return Err(error),
        }
        let copy = objects[0]
            .py()
            .import("cuframe._libraries")?
            .getattr("dense_copy")?;
        let copies: Vec<_> = objects
            .iter()
            .map(|object| copy.call1((object,)))
            .collect::<PyResult<_>>()?;
        read(&borrow_all(&copies)?).map_err(|unfit| wrong(name, unfit))
    }

    /// Does `work` without the GIL. It is given the stream, if the place is a GPU.
    pub fn run(
        self,
        py: Python<'_>,
        work: impl FnOnce(Option<&Stream>) -> cuda_filters::Result<()> + Send,
    ) -> PyResult<()> {
        match &self.place {
            Place::Host => {
                let pool = pool()?;
                py.detach(|| pool.install(|| work(None))).map_err(raised)
            }
            Place::Gpu(stream) => {
                // Even work that fails may have been queued in part.
                let outcome = py.detach(|| work(Some(stream)));
                let kept = keep_until_done(stream, self.loans);
                outcome.map_err(raised).and(kept.map_err(raised))
            }
        }
    }
}

fn pool() -> PyResult<&'static ThreadPool> {
    let mut known = lock(&POOL);
    if let Some((_, pool)) = known.filter(|&(owner, _)| owner == process::id()) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().build();
    let pool =
        pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))?;
    Ok(known.insert((process::id(), Box::leak(Box::new(pool)))).1)
}

/// Keeps `loans` until the stream has done its work, and ends the earlier ones whose work is done.
fn keep_until_done(stream: &Stream, loans: Vec<Loan>) -> cuda_core::Result<()> {
    // A capture runs nothing and allows no questions. Its arrays must outlive the graph anyway.
    if stream.is_capturing()? {
        return Ok(());
    }
    let event = Event::new(stream.context())?;
    stream.record(&event)?;
    let mut in_flight = lock(&IN_FLIGHT);
    let is_done = |(event, _): &mut (Event, _)| event.is_complete().unwrap_or(true);
    let done = Vec::from_iter(in_flight.extract_if(.., is_done));
    in_flight.push((event, loans));
    // Ending a loan runs its library's code, which may release the GIL.
    drop(in_flight);
    drop(done);
    Ok(())
}
