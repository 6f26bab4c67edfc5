//! The compiled part of the Python package. It borrows arrays, and runs `RegionFilter` and
//! `Converter` on them. The package's Python code knows the array libraries and their streams.

mod array;
mod batch;
mod boxes;
mod buffer;
mod clips;
mod decoders;
mod description;
mod error;
mod files;
mod filter;
mod fork;
mod labels;
mod limits;
mod pending;
mod picture;
mod place;
mod placed;
mod preprocess;
mod settings;
mod shape;
mod streams;
mod target;
mod task;
mod video;
mod warps;

use cuda_filters::{Error, ErrorKind};
use device_query::DeviceInfo;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// What `device-query --json` says of each GPU. With no driver, the list is empty.
#[pyfunction]
fn devices_as_json(py: Python<'_>) -> PyResult<String> {
    let devices = match py.detach(DeviceInfo::all).map_err(Error::from) {
        Err(error) if error.kind() == ErrorKind::Unavailable => Vec::new(),
        other => other.map_err(error::raised)?,
    };
    serde_json::to_string(&devices).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Raises the reason why a GPU cannot be used, which an array library would put less plainly.
#[pyfunction]
fn check_gpu(py: Python<'_>, gpu: usize) -> PyResult<()> {
    place::Place::new(Some(gpu), (0, py.None())).map(drop)
}

/// Whether a CUDA graph is capturing the stream's work.
#[pyfunction]
fn is_capturing(gpu: usize, stream: streams::Handle) -> PyResult<bool> {
    let stream = streams::borrow(gpu, stream)?;
    stream.is_capturing().map_err(error::raised)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    cuda_core::set_user_disk_cache();
    fork::initialize(module.py())?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::DecodedPlane>()?;
    module.add_class::<buffer::Buffer>()?;
    module.add_class::<description::Description>()?;
    module.add_class::<filter::Filter>()?;
    module.add_class::<preprocess::Preprocess>()?;
    module.add_class::<pending::Pending>()?;
    module.add_class::<decoders::Scheduler>()?;
    module.add_class::<task::Task>()?;
    module.add_class::<video::Video>()?;
    module.add_function(wrap_pyfunction!(decoders::load_ffmpeg, module)?)?;
    module.add_function(wrap_pyfunction!(decoders::set_decoder_limits, module)?)?;
    module.add_function(wrap_pyfunction!(decoders::close_decoders, module)?)?;
    module.add_function(wrap_pyfunction!(check_gpu, module)?)?;
    module.add_function(wrap_pyfunction!(clips::start_clips, module)?)?;
    module.add_function(wrap_pyfunction!(files::start_files, module)?)?;
    module.add_function(wrap_pyfunction!(files::start_decoding, module)?)?;
    module.add_function(wrap_pyfunction!(files::sizes, module)?)?;
    module.add_function(wrap_pyfunction!(decoders::set_ffmpeg_wheel, module)?)?;
    module.add_function(wrap_pyfunction!(buffer::empty, module)?)?;
    module.add_function(wrap_pyfunction!(buffer::upload, module)?)?;
    module.add_function(wrap_pyfunction!(is_capturing, module)?)?;
    module.add_function(wrap_pyfunction!(limits::check_rows, module)?)?;
    module.add_function(wrap_pyfunction!(limits::check_counts, module)?)?;
    module.add_function(wrap_pyfunction!(devices_as_json, module)?)
}
