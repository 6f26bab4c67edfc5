//! A result in memory of our own, for a library that cannot lend an array to write.

use std::ptr;
use std::sync::Arc;

use cuda_core::DeviceBuffer;
use dlpark::ffi::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::{Managed, ManagedTensorBase};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::TYPES;
use crate::error::{chosen, raised};
use crate::place::Place;

/// JAX copies host memory that is less aligned.
const ALIGNMENT: usize = 64;

/// An array that any library takes with its `from_dlpack`, with no copy.
#[pyclass(frozen, module = "cuframe")]
pub struct Buffer {
    memory: Arc<Memory>,
    address: usize,
    shape: Vec<usize>,
    data_type: DLDataType,
    /// The type of its elements, such as "float32".
    #[pyo3(get)]
    dtype: String,
}

enum Memory {
    Host(#[expect(dead_code, reason = "it is used through its address")] Vec<u8>),
    /// It is allocated, written and freed on the GPU's default stream.
    Gpu(DeviceBuffer<u8>),
}

/// A buffer for the package to write. On a GPU its memory is not cleared, so this is private.
#[pyfunction]
pub fn empty(
    py: Python<'_>,
    shape: Vec<usize>,
    dtype: String,
    gpu: Option<usize>,
) -> PyResult<Buffer> {
    let types = TYPES.map(|(name, code, bits)| (name, DLDataType::scalar(code, bits)));
    let data_type = chosen("dtype", &dtype, &types)?;
    let too_large =
        || PyMemoryError::new_err(format!("cannot allocate an array of shape {shape:?}"));
    let mut lengths = shape.iter().copied();
    let bytes = lengths.try_fold(usize::from(data_type.bits / 8), usize::checked_mul);
    let bytes = bytes.ok_or_else(too_large)?;
    let (memory, address) = match Place::new(gpu, (0, py.None()))? {
        Place::Host => {
            let mut memory = Vec::new();
            let room = bytes.saturating_add(ALIGNMENT);
            memory.try_reserve_exact(room).map_err(|_| too_large())?;
            memory.resize(room, 0);
            let address = memory.as_mut_ptr().expose_provenance();
            (Memory::Host(memory), address.next_multiple_of(ALIGNMENT))
        }
        Place::Gpu(stream) => {
            // SAFETY: the package has all of a buffer written before it gives it to anyone.
            let memory =
                unsafe { DeviceBuffer::uninitialized(&stream, bytes.max(1)) }.map_err(raised)?;
            let address = memory.view(&stream).map_err(raised)?.address();
            (Memory::Gpu(memory), address as usize)
        }
    };
    Ok(Buffer {
        memory: Arc::new(memory),
        address,
        shape,
        data_type,
        dtype,
    })
}

/// A buffer on a GPU with these elements. It waits for the default stream.
#[pyfunction]
pub fn upload(
    py: Python<'_>,
    elements: &[u8],
    shape: Vec<usize>,
    dtype: String,
    gpu: usize,
) -> PyResult<Buffer> {
    let mut buffer = empty(py, shape, dtype, Some(gpu))?;
    let Some(Memory::Gpu(memory)) = Arc::get_mut(&mut buffer.memory) else {
        unreachable!("the buffer is new, and on a GPU");
    };
    if !elements.is_empty() {
        let stream = memory.home().clone();
        let upload = || stream.upload(elements, memory.view_mut(&stream)?);
        py.detach(upload).map_err(raised)?;
    }
    Ok(buffer)
}

#[pymethods]
impl Buffer {
    /// The lengths of its axes.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.device().into()
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__(
        &self,
        py: Python<'_>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|device| device != self.__dlpack_device__())
        {
            return Err(PyBufferError::new_err(
                "a Buffer is given only where it lies, with no copy",
            ));
        }
        // -1 asks for no wait, and 1 is the buffer's own stream. 2 is a thread's own default
        // stream, which waits for that one by itself. Any other may not live long enough to be
        // borrowed, so the host waits in its place.
        if let (Memory::Gpu(memory), Some(3..)) = (&*self.memory, stream) {
            py.detach(|| memory.home().synchronize()).map_err(raised)?;
        }
        match max_version {
            Some((1.., _)) => self.export::<DLManagedTensorVersioned>()?.into_py_any(py),
            _ => self.export::<DLManagedTensor>()?.into_py_any(py),
        }
    }
}

impl Buffer {
    fn device(&self) -> DLDevice {
        match &*self.memory {
            Memory::Host(_) => DLDevice::CPU,
            Memory::Gpu(memory) => DLDevice::cuda(memory.context().device().ordinal() as i32),
        }
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let tensor =
            Dynamic::compact(self.shape.clone()).initialize_as::<M>(Box::new(self.memory.clone()));
        let mut tensor = tensor.map_err(|error| PyBufferError::new_err(error.to_string()))?;
        tensor
            .set_data(ptr::with_exposed_provenance_mut(self.address))
            .set_dtype(self.data_type)
            .set_device(self.device());
        // SAFETY: the tensor shares the memory, which is as large as the shape.
        Ok(unsafe { tensor.finish() })
    }
}
