//! Where a call runs: on the host's threads, or on a stream of one GPU.

use std::borrow::Cow;
use std::fmt::Display;
use std::slice;

use cuda_core::Stream;
use pyo3::exceptions::{PyBufferError, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::array::{Array, Loan};
use crate::error::{raised, wrong};
use crate::fork::pool;
use crate::limits::check_counts;
use crate::picture::{Picture, Unfit};
use crate::streams::{self, Handle};

/// DLPack's numbers for host memory, plain and pinned, and for a GPU's, plain and managed.
const HOST_TYPES: [u32; 2] = [1, 3];
const GPU_TYPES: [u32; 2] = [2, 13];

pub enum Place {
    Host,
    Gpu(Stream),
}

impl Place {
    pub fn new(gpu: Option<usize>, stream: Handle) -> PyResult<Self> {
        let on_gpu = |gpu| streams::borrow(gpu, stream).map(Self::Gpu);
        gpu.map_or(Ok(Self::Host), on_gpu)
    }

    pub fn stream(&self) -> Option<&Stream> {
        match self {
            Self::Host => None,
            Self::Gpu(stream) => Some(stream),
        }
    }

    pub fn gpu(&self) -> Option<usize> {
        Some(self.stream()?.context().device().ordinal())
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
    /// Whether the arrays stay borrowed after the call returns, until its work on a GPU is done.
    /// If not, the caller's allocator must reuse their memory only for later work on the same stream,
    /// as PyTorch's does round its operators.
    pub keeps_arrays: bool,
    /// Whether the pictures are in host memory, even if the call runs on a GPU.
    pub uploads: bool,
}

impl Call {
    pub fn new(gpu: Option<usize>, stream: Handle) -> PyResult<Self> {
        Ok(Self {
            place: Place::new(gpu, stream)?,
            loans: Vec::new(),
            keeps_arrays: true,
            uploads: false,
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
        let py = objects[0].py();
        let mut objects = Cow::Borrowed(objects);
        // The workarounds tried so far. Each is a function of `cuframe._libraries` that copies arrays.
        let mut tried = Vec::new();
        loop {
            let place = self.uploads.then_some(&Place::Host);
            let arrays = objects
                .iter()
                .map(|object| self.borrow(name, object, place));
            let (workaround, error) = match arrays
                .collect::<PyResult<Vec<_>>>()
                .map(|arrays| read(&arrays))
            {
                Ok(Ok(made)) => return Ok(made),
                Ok(Err(unfit @ Unfit::Strides)) => ("dense_copies", wrong(name, unfit)),
                Ok(Err(unfit @ Unfit::Unpaired)) => ("with_paired_chroma", wrong(name, unfit)),
                Ok(Err(unfit)) => return Err(wrong(name, unfit)),
                // Such as a read-only array of an older NumPy, or a tensor that has a gradient.
                Err(error) if error.is_instance_of::<PyBufferError>(py) => ("dense_copies", error),
                Err(error) => return Err(error),
            };
            if tried.contains(&workaround) {
                return Err(error);
            }
            tried.push(workaround);
            let copies = py
                .import("cuframe._libraries")?
                .call_method1(workaround, (objects.to_vec(),));
            objects = match copies.and_then(|copies| copies.extract()) {
                Ok(copies) => Cow::Owned(copies),
                Err(failure) if failure.is_instance_of::<PyMemoryError>(py) => return Err(failure),
                Err(_) => return Err(error),
            };
        }
    }

    /// What `read` makes of each part along the first of an array's `axes`.
    pub fn read_batch(
        &mut self,
        name: &str,
        batch: &Bound<'_, PyAny>,
        axes: usize,
        read: impl Fn(&Array) -> Result<Picture, Unfit>,
    ) -> PyResult<Vec<Picture>> {
        self.read(name, slice::from_ref(batch), |arrays| {
            let batch = &arrays[0];
            if batch.axes.len() != axes {
                return Err(Unfit::Wrong(format!("a batch has {axes} axes")));
            }
            let count = batch.axes[0].length;
            if let Err(error) = check_counts(count, 0) {
                return Ok(Err(error));
            }
            let pictures = (0..count).map(|index| read(&batch.at(index)));
            pictures.collect::<Result<_, _>>().map(Ok)
        })?
    }

    /// Does `work` without the GIL. It is given the stream, if the place is a GPU.
    pub fn run(
        self,
        py: Python<'_>,
        work: impl FnOnce(Option<&Stream>) -> cuda_filters::Result<()> + Send,
    ) -> PyResult<()> {
        match &self.place {
            Place::Host => {
                let pool = pool(py)?;
                py.detach(|| pool.install(|| work(None))).map_err(raised)
            }
            Place::Gpu(stream) if self.keeps_arrays => {
                let (outcome, ended_loans) = py.detach(|| {
                    // Even work that fails may have been queued in part.
                    let outcome = work(Some(stream));
                    (outcome, streams::keep_until_done(stream, self.loans))
                });
                outcome.map_err(raised)?;
                ended_loans.map(drop).map_err(raised)
            }
            Place::Gpu(stream) => py.detach(|| work(Some(stream))).map_err(raised),
        }
    }
}
