//! Keeps the module working in a fork's child.
//!
//! A child has only the thread that forked, so a lock that another thread held stays locked for ever.
//! The forking thread holds the GIL. So each lock of this module is either taken only with the GIL
//! held, or lies inside a [`PerProcess`] value, or is reached only with a GPU's stream, which a child is refused.
//!
//! That rules out PyO3's `intern!` and `#[derive(FromPyObject)]` in calls on the host: on its first
//! use, each holds a lock while it waits for the GIL.

use std::mem;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How many forks lie between this process and the one that loaded the module.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// A number that tells this process from its ancestors. Unlike its id, it takes no system call.
pub fn this_process() -> u32 {
    FORKS.load(Relaxed)
}

#[cfg(unix)]
fn count_forks() -> PyResult<()> {
    extern "C" fn count() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only changes an atomic, and Python never unloads a module.
    match unsafe { libc::pthread_atfork(None, None, Some(count)) } {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(code).into()),
    }
}

/// A value that each process makes for itself.
pub struct PerProcess<T>(Mutex<Option<Owned<T>>>);

/// A value that only the process which made it may use.
pub struct Owned<T> {
    process: u32,
    value: Arc<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// This process's value. `make` must not release the GIL.
    pub fn get(&self, _: Python<'_>, make: impl FnOnce() -> PyResult<T>) -> PyResult<Arc<T>> {
        let mut known = lock(&self.0);
        let process = this_process();
        if let Some(owned) = known.as_ref().filter(|owned| owned.process == process) {
            return Ok(owned.value.clone());
        }
        Ok(known.insert(Owned::new(make()?)).value.clone())
    }
}

impl<T> Owned<T> {
    pub fn new(value: T) -> Self {
        Self {
            process: this_process(),
            value: Arc::new(value),
        }
    }

    pub fn get(&self) -> PyResult<&T> {
        let is_own = self.process == this_process();
        let error = || {
            PyRuntimeError::new_err("work that the parent has begun cannot go on in a fork's child")
        };
        is_own.then_some(&*self.value).ok_or_else(error)
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // A child leaks its parent's value, which another thread may have been changing.
        if self.process != this_process() {
            mem::forget(self.value.clone());
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prepares for forks, when the module is loaded.
pub fn initialize(py: Python<'_>) -> PyResult<()> {
    // PyO3 would otherwise make this type under a lock, when a call first meets an exception.
    py.get_type::<PanicException>();
    #[cfg(unix)]
    count_forks()?;
    Ok(())
}

/// The threads that filter on the host.
pub fn pool(py: Python<'_>) -> PyResult<Arc<ThreadPool>> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    POOL.get(py, || {
        let pool = ThreadPoolBuilder::new().build();
        let pool =
            pool.map_err(|error| PyMemoryError::new_err(format!("cannot start threads: {error}")))?;
        // Rayon's threads take global locks as they start, so wait for them with the GIL held.
        pool.broadcast(|_| ());
        Ok(pool)
    })
}
