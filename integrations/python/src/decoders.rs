//! The process's pools of video decoders: one for the CPU, and one for each GPU.

use std::collections::HashMap;
use std::mem;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;

use media::av::Ffmpeg;
use media::{DecoderLimits, Decoders};
use pyo3::exceptions::{PyImportError, PyRuntimeError};
use pyo3::prelude::*;

use crate::fork::{Owned, PerProcess, lock};
use crate::place::Place;

type Pools = HashMap<Option<usize>, Decoders>;

/// Both are locked only while the GIL is held. A fork's child keeps the limits, and makes its own pools.
static POOLS: PerProcess<Mutex<Pools>> = PerProcess::new();
static LIMITS: Mutex<Option<DecoderLimits>> = Mutex::new(None);

/// Names the folder of PyAV's libraries, which are FFmpeg's.
#[pyfunction]
pub fn set_ffmpeg_wheel(folder: PathBuf) {
    // SAFETY: the package calls this only with that folder.
    unsafe { Ffmpeg::set_last_resort(folder) }
}

#[pyfunction]
pub fn load_ffmpeg() -> PyResult<()> {
    Ffmpeg::load().map(drop).map_err(|error| {
        PyImportError::new_err(format!(
            "Video needs FFmpeg, which `pip install 'cuframe[video]'` brings: {error}"
        ))
    })
}

fn take_pools(py: Python<'_>) -> PyResult<Pools> {
    Ok(mem::take(&mut *lock(
        &*POOLS.get(py, || Ok(Mutex::default()))?,
    )))
}

/// Later calls get new pools. The old ones end with the work that they have.
#[pyfunction]
pub fn set_decoder_limits(
    py: Python<'_>,
    decoders: Option<NonZero<usize>>,
    cpu_helpers: Option<usize>,
    memory_bytes: Option<usize>,
) -> PyResult<()> {
    let limits = DecoderLimits::default().with_decoders(decoders);
    *lock(&LIMITS) = Some(
        limits
            .with_cpu_helpers(cpu_helpers)
            .with_memory_bytes(memory_bytes),
    );
    let pools = take_pools(py)?;
    py.detach(|| drop(pools));
    crate::files::free_idle_memory();
    Ok(())
}

/// Stops all decoding. No thread may be in the driver while the process ends.
#[pyfunction]
pub fn close_decoders(py: Python<'_>) -> PyResult<()> {
    let pools = take_pools(py)?;
    py.detach(|| pools.values().for_each(Decoders::close));
    crate::files::close(py)
}

/// One stream of calls on the pool of one device.
#[pyclass(frozen, module = "cuframe._native")]
pub struct Scheduler {
    pub inner: Owned<Mutex<media::Scheduler>>,
    /// How many decoders work at once.
    pub decoders: usize,
    /// The bound on their memory.
    #[pyo3(get)]
    memory_bytes: usize,
}

#[pymethods]
impl Scheduler {
    #[new]
    fn new(py: Python<'_>, gpu: Option<usize>) -> PyResult<Self> {
        let place = Place::new(gpu, (0, py.None()))?;
        let limits = lock(&LIMITS).unwrap_or_default();
        let pools = POOLS.get(py, || Ok(Mutex::default()))?;
        let mut pools = lock(&pools);
        let decoders = match pools.get(&gpu) {
            Some(decoders) => decoders,
            None => {
                let made = Decoders::new(place.stream().map(|it| it.context()), &limits);
                let made = made.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
                pools.entry(gpu).or_insert(made)
            }
        };
        Ok(Self {
            inner: Owned::new(Mutex::new(media::Scheduler::new(decoders))),
            decoders: decoders.count(),
            memory_bytes: decoders.memory_bytes(),
        })
    }
}
