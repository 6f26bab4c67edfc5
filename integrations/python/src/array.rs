//! Borrows another library's array through DLPack.

use std::ops::Range;

use cuda_filters::dlpack::stream_number;
use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice};
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::wrong;
use crate::place::Place;

/// The types of elements that are used, with DLPack's code and bits for each.
pub const TYPES: [(&str, DLDataTypeCode, u8); 13] = [
    ("bool", DLDataTypeCode::BOOL, 8),
    ("int8", DLDataTypeCode::INT, 8),
    ("int16", DLDataTypeCode::INT, 16),
    ("int32", DLDataTypeCode::INT, 32),
    ("int64", DLDataTypeCode::INT, 64),
    ("uint8", DLDataTypeCode::UINT, 8),
    ("uint16", DLDataTypeCode::UINT, 16),
    ("uint32", DLDataTypeCode::UINT, 32),
    ("uint64", DLDataTypeCode::UINT, 64),
    ("float16", DLDataTypeCode::FLOAT, 16),
    ("bfloat16", DLDataTypeCode::BFLOAT, 16),
    ("float32", DLDataTypeCode::FLOAT, 32),
    ("float64", DLDataTypeCode::FLOAT, 64),
];

/// What keeps a borrowed array's memory alive.
pub enum Loan {
    Tensor(#[allow(dead_code, reason = "it is only dropped")] dlpark::AllocationDeleter),
    Object(#[allow(dead_code, reason = "it is only dropped")] Py<PyAny>),
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub length: usize,
    pub stride_bytes: isize,
}

/// Where an array's elements lie. They stay there as long as its [`Loan`] lives.
#[derive(Clone)]
pub struct Array {
    pub address: u64,
    pub axes: Vec<Axis>,
    /// As NumPy names it, if it is among [`TYPES`].
    pub element_type: &'static str,
    pub element_bytes: usize,
    pub is_read_only: bool,
}

/// A decoder's plane of 16-bit words on a GPU, which its own DLPack tensor describes wrongly.
#[pyclass(frozen, module = "cuframe._native")]
pub struct DecodedPlane {
    address: u64,
    rows: usize,
    words: usize,
    pitch_bytes: isize,
    gpu: i32,
    _frame: Py<PyAny>,
}

#[pymethods]
impl DecodedPlane {
    /// `frame` owns the memory at `address`.
    #[new]
    fn new(
        address: u64,
        rows: usize,
        words: usize,
        pitch_bytes: isize,
        gpu: i32,
        frame: Py<PyAny>,
    ) -> Self {
        Self {
            address,
            rows,
            words,
            pitch_bytes,
            gpu,
            _frame: frame,
        }
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        DLDevice::cuda(self.gpu).into()
    }
}

impl Array {
    /// Borrows an array that must be at `place`. On a GPU, that place's stream is made to wait for it.
    pub fn borrow(object: &Bound<'_, PyAny>, place: &Place) -> PyResult<(Self, Loan)> {
        let tensor = match exchanged(object, place)? {
            Some(tensor) => tensor,
            None if object.hasattr("__dlpack__")? => exported(object, place)?,
            None => return Self::of_decoder(object, place),
        };
        let refused = |error| PyValueError::new_err(format!("{error}"));
        let view = tensor.validate().map_err(refused)?;
        place.check_holds(view.device().into())?;
        let DLDataType { code, bits, lanes } = view.dtype();
        let known = TYPES
            .iter()
            .find(|known| (known.1, known.2, 1) == (code, bits, lanes));
        let element_bytes = usize::from(bits / 8);
        let strides = view.strides_or_compact().map_err(refused)?;
        let axes = view
            .shape()
            .iter()
            .zip(&*strides)
            .map(|(&length, &stride)| Axis {
                length: length as usize,
                stride_bytes: (stride as isize).wrapping_mul(element_bytes as isize),
            });
        let array = Self {
            address: (view.data_ptr().expose_provenance() as u64).wrapping_add(view.byte_offset()),
            axes: axes.collect(),
            element_type: known.map_or("another type", |known| known.0),
            element_bytes,
            is_read_only: tensor.flags().contains(DlpackFlags::READ_ONLY),
        };
        if view.data_ptr().is_null() && !array.is_empty() {
            return Err(PyValueError::new_err(
                "it has a shape but no memory, like a tensor that is being traced",
            ));
        }
        Ok((array, Loan::Tensor(tensor.into_deleter())))
    }

    fn of_decoder(object: &Bound<'_, PyAny>, place: &Place) -> PyResult<(Self, Loan)> {
        let Ok(plane) = object.cast::<DecodedPlane>().map(Bound::get) else {
            let kind = object.get_type().getattr("__name__")?;
            return Err(PyTypeError::new_err(format!("a {kind} is not an array")));
        };
        place.check_holds(plane.__dlpack_device__())?;
        let axis = |length, stride_bytes| Axis {
            length,
            stride_bytes,
        };
        let array = Self {
            address: plane.address,
            axes: vec![axis(plane.rows, plane.pitch_bytes), axis(plane.words, 2)],
            element_type: "uint16",
            element_bytes: 2,
            is_read_only: true,
        };
        Ok((array, Loan::Object(object.clone().unbind())))
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.length == 0)
    }

    /// The part at `index` along the first axis.
    pub fn at(&self, index: usize) -> Self {
        let offset = (self.axes[0].stride_bytes as i64).wrapping_mul(index as i64);
        Self {
            address: self.address.wrapping_add_signed(offset),
            axes: self.axes[1..].to_vec(),
            ..*self
        }
    }

    /// The bytes that the axes from `first` on take, if their elements lie in order with no gaps.
    pub fn dense_bytes(&self, first: usize) -> Option<usize> {
        let mut axes = self.axes[first..].iter().rev();
        axes.try_fold(self.element_bytes, |bytes, axis| {
            // The stride of an axis of one element means nothing.
            let is_dense = axis.length == 1 || axis.stride_bytes == bytes as isize;
            is_dense.then(|| bytes.checked_mul(axis.length))?
        })
    }

    /// The addresses of an array to read, if it has this shape and type, and no gaps.
    pub fn readable(
        &self,
        name: &str,
        shape: &[usize],
        element_type: &str,
    ) -> PyResult<Range<u64>> {
        let given = self.shape();
        if given != shape {
            let reason = format_args!("its shape is {given:?}, but must be {shape:?}");
            return Err(wrong(name, reason));
        }
        let range = self
            .dense_range()
            .filter(|_| self.element_type == element_type);
        range.ok_or_else(|| wrong(name, format_args!("it must be contiguous {element_type}")))
    }

    /// The addresses of an array to write, if it has this shape and type, and no gaps.
    pub fn writable(
        &self,
        name: &str,
        shape: &[usize],
        element_type: &str,
    ) -> PyResult<Range<u64>> {
        let lengths = self.axes.iter().map(|axis| &axis.length);
        if !lengths.eq(shape) || self.element_type != element_type {
            let given_type = self.element_type;
            let given = self.shape();
            let reason = format!(
                "it is {given_type} of shape {given:?}, but must be {element_type} of shape {shape:?}"
            );
            return Err(wrong(name, reason));
        }
        let range = self.dense_range().filter(|_| !self.is_read_only);
        range.ok_or_else(|| wrong(name, "it must be contiguous and writable"))
    }

    /// The addresses of all its elements, if they lie in order with no gaps.
    fn dense_range(&self) -> Option<Range<u64>> {
        let bytes = if self.is_empty() {
            0
        } else {
            self.dense_bytes(0)?
        };
        Some(self.address..self.address.checked_add(bytes as u64)?)
    }
}

/// The tensor by DLPack's C interface, which saves a call into Python for each array. It
/// makes no stream wait, so it serves only where its library's current stream is the place's.
fn exchanged(object: &Bound<'_, PyAny>, place: &Place) -> PyResult<Option<ImportedDlpack>> {
    // That interface also asks for the current stream, which may start CUDA in a process that has none.
    let Place::Gpu(stream) = place else {
        return Ok(None);
    };
    let Some(api) = ExchangeApi::from_object(object.as_borrowed())? else {
        return Ok(None);
    };
    let (tensor, current) = api
        .import_managed_no_sync(object.as_borrowed())?
        .into_parts();
    Ok((current == stream.raw()).then_some(ImportedDlpack::Versioned(tensor)))
}

fn exported(object: &Bound<'_, PyAny>, place: &Place) -> PyResult<ImportedDlpack> {
    let py = object.py();
    let options = PyDict::new(py);
    if let Place::Gpu(stream) = place {
        options.set_item("stream", stream_number(stream))?;
    }
    let export = || object.call_method("__dlpack__", (), Some(&options));
    options.set_item("max_version", (1, 0))?;
    let capsule = export().or_else(|error| {
        // An array that is somewhere else would only say that it does not take the stream.
        place.check_holds(object.call_method0("__dlpack_device__")?.extract()?)?;
        if !error.is_instance_of::<PyTypeError>(py) {
            return Err(error);
        }
        options.del_item("max_version")?;
        export()
    })?;
    from_dlpack(capsule.as_borrowed(), None, None)
}
