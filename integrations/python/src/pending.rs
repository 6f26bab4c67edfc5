//! A call whose files are being decoded on other threads.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::error::named;
use crate::fork::{Owned, lock};
use crate::place::{Call, Place};
use crate::streams::Handle;
use crate::video::SIGNAL_INTERVAL;

/// The threads' side of a call. Once it is dropped, no thread writes the batch or queues a write.
pub trait Work: Send + Sync {
    /// The sources that have failed, once all are done, or why the whole call has. Gives `None`
    /// after `timeout`.
    fn wait_for(&self, timeout: Duration) -> Option<media::Result<Vec<Failure>>>;
}

pub struct Failure {
    /// Among the call's pictures or clips.
    pub index: usize,
    pub name: String,
    pub error: Arc<media::Error>,
    pub slots: Vec<usize>,
}

/// Dropping it gives the call up.
#[pyclass(frozen, module = "cuframe._native")]
pub struct Pending {
    started: Owned<Mutex<Option<Started>>>,
    /// Its share of the work that keeps all decoders busy.
    #[pyo3(get)]
    share: f64,
    #[pyo3(get)]
    batch_bytes: u64,
}

struct Started {
    work: Option<Box<dyn Work>>,
    batch: Arc<Batch>,
    /// It has borrowed the batch. `None` once the caller's stream keeps that.
    call: Option<Call>,
}

impl Pending {
    pub fn new(work: impl Work + 'static, batch: Arc<Batch>, call: Call, share: f64) -> Self {
        let memory = batch.target.memory();
        let started = Started {
            work: Some(Box::new(work)),
            batch,
            call: Some(call),
        };
        Self {
            started: Owned::new(Mutex::new(Some(started))),
            share,
            batch_bytes: memory.end - memory.start,
        }
    }
}

#[pymethods]
impl Pending {
    /// Waits for the pictures, and makes `stream` follow their filtering. Gives each source that has
    /// failed with its exception, and fills its slots with padding.
    fn finish(
        &self,
        py: Python<'_>,
        gpu: Option<usize>,
        stream: Handle,
    ) -> PyResult<Vec<(usize, Py<PyAny>)>> {
        let started = lock(self.started.get()?).take();
        let mut started = started.ok_or_else(|| PyValueError::new_err("the call has ended"))?;
        let failures = started.wait(py)?;
        let place = Place::new(gpu, stream)?;
        let Some(mut call) = started.call.take() else {
            unreachable!("only this takes the call");
        };
        call.place = place;
        let batch = &started.batch;
        call.run(py, |stream| {
            stream.map_or(Ok(()), |stream| batch.follow_writers(stream))?;
            let mut slots = failures.iter().flat_map(|failure| &failure.slots);
            // SAFETY: the call still has the batch, and no other thread writes it now.
            slots.try_for_each(|&slot| unsafe { batch.pad(slot, stream) })
        })?;
        let exception = |it: &Failure| named(&it.name, &it.error).into_value(py).into_any();
        Ok(failures
            .iter()
            .map(|it| (it.index, exception(it)))
            .collect())
    }

    /// Gives the call up, if it has not finished.
    fn cancel(&self, py: Python<'_>) {
        let started = self
            .started
            .get()
            .ok()
            .and_then(|started| lock(started).take());
        if let Some(mut started) = started {
            py.detach(|| started.stop());
        }
    }
}

impl Started {
    fn wait(&mut self, py: Python<'_>) -> PyResult<Vec<Failure>> {
        loop {
            let work = self.work.as_deref();
            if let Some(outcome) = py.detach(|| work?.wait_for(SIGNAL_INTERVAL)) {
                py.detach(|| self.work = None);
                return outcome.map_err(|error| named("the call", &error));
            }
            if let Err(interruption) = py.check_signals() {
                py.detach(|| self.stop());
                return Err(interruption);
            }
        }
    }

    /// Returns once nothing writes the batch any more.
    fn stop(&mut self) {
        self.work = None;
        self.batch.wait_for_writers();
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.stop();
    }
}
