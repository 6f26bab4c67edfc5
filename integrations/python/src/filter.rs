//! A chain, run on one frame.

use std::slice;

use cuda_filters::{Backend, Chain, Converter, FrameDesc, TensorAxes, TensorLayout};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::description::{Description, TagNames, names_of};
use crate::error::{raised, wrong};
use crate::fork::PerProcess;
use crate::picture::{Picture, Unfit};
use crate::place::{Call, Place};
use crate::shape::{self, Layout};
use crate::streams::Handle;

#[pyclass(frozen, module = "cuframe._native")]
pub struct Filter {
    chain: Chain,
    layout: Layout,
    converter: PerProcess<Converter>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

/// A frame as the package passes it: its description, and its arrays.
pub type Given<'py> = (Bound<'py, Description>, Vec<Bound<'py, PyAny>>);

/// `by_shape` reads an array whose format is not named.
pub fn read_frame(
    call: &mut Call,
    name: impl std::fmt::Display + Copy,
    (description, arrays): &Given<'_>,
    by_shape: impl Fn(&Array) -> Result<Picture, Unfit>,
) -> PyResult<Picture> {
    let &Description { format, tags } = description.get();
    let mut picture = call.read(name, arrays, |arrays| match (format, arrays) {
        (Some(format), _) => Picture::of_format(arrays, format),
        (None, [array]) => by_shape(array),
        (None, _) => Err(Unfit::Wrong(
            "a frame of several planes needs a format".to_owned(),
        )),
    })?;
    picture.desc = picture.desc.with_tags(tags);
    Ok(picture)
}

#[pymethods]
impl Filter {
    #[new]
    fn new(chain: &str, input_layout: Option<&str>) -> PyResult<Self> {
        let chain: Chain = chain.parse().map_err(|error| wrong("chain", error))?;
        Ok(Self {
            warnings: chain.warnings().iter().map(ToString::to_string).collect(),
            chain,
            layout: Layout::named(input_layout)?,
            converter: PerProcess::new(),
        })
    }

    /// Returns the result's arrays, its format and its tags. `empty(shape, dtype)` makes a new array.
    fn run<'py>(
        &self,
        frame: Given<'py>,
        empty: &Bound<'py, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, &'static str, TagNames)> {
        let read = |call: &mut Call| read_frame(call, "frame", &frame, |it| self.by_shape(it));
        let (arrays, desc) = self.filter(Call::new(gpu, stream)?, read, empty)?;
        Ok((arrays, desc.format().name(), names_of(&desc.tags())))
    }

    /// As `run`, for one array that names no format and no tags. Returns the result's one array.
    fn run_on_array<'py>(
        &self,
        array: &Bound<'py, PyAny>,
        empty: &Bound<'py, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
    ) -> PyResult<Bound<'py, PyAny>> {
        let by_shape = |arrays: &[Array]| self.by_shape(&arrays[0]);
        let read = |call: &mut Call| call.read("frame", slice::from_ref(array), by_shape);
        let (arrays, desc) = self.filter(Call::new(gpu, stream)?, read, empty)?;
        let [made] = <[_; 1]>::try_from(arrays).map_err(|_| {
            let format = desc.format();
            let reason = format!("this {format} result has an array for each plane: pass a Frame");
            wrong("frame", reason)
        })?;
        Ok(made)
    }
}

impl Filter {
    fn by_shape(&self, array: &Array) -> Result<Picture, Unfit> {
        shape::in_axis_order(array, self.layout)
    }

    /// Filters the picture that `read` borrows. Returns the result's arrays and its description.
    fn filter<'py>(
        &self,
        mut call: Call,
        read: impl FnOnce(&mut Call) -> PyResult<Picture>,
        empty: &Bound<'py, PyAny>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, FrameDesc)> {
        let py = empty.py();
        // A graph would hold the addresses of tables, which the converter's cache may drop.
        if let Place::Gpu(stream) = &call.place
            && stream.is_capturing().map_err(raised)?
        {
            return Err(PyRuntimeError::new_err(
                "a Filter cannot be captured in a CUDA graph, though a Preprocess can",
            ));
        }
        let source = read(&mut call)?;
        let make = || Ok(Converter::from_chain(self.chain.clone(), Backend::InPlace));
        let converter = self.converter.get(py, make)?;
        let desc = converter.output_desc(&source.desc);
        let desc = desc.map_err(|error| wrong("chain", error))?;
        let mut arrays = Vec::new();
        let mut addresses = Vec::new();
        for shape in shapes_of(&desc) {
            let object = empty.call1((PyTuple::new(py, &shape)?, desc.format().word_type()))?;
            let array = call.borrow("the result", &object, None)?;
            addresses.push(
                array
                    .writable("the result", &shape, desc.format().word_type())?
                    .start,
            );
            arrays.push(object);
        }
        let mut output = Picture::packed(desc, &addresses);
        // SAFETY: the call has borrowed all the arrays at its place, and keeps them until its work is
        // done. The output's are new, so nothing else uses them.
        call.run(py, |stream| unsafe {
            match stream {
                None => converter.run(source.on_host()?, output.on_host_mut()?),
                Some(stream) => converter.run(source.on_gpu(stream)?, output.on_gpu_mut(stream)?),
            }
        })?;
        Ok((arrays, desc))
    }
}

/// The shape of one array that holds the frame, or else of one for each plane.
fn shapes_of(desc: &FrameDesc) -> Vec<Vec<usize>> {
    let format = desc.format();
    let [across, down] = format.subsampling();
    // With half a chroma sample at an edge, one array's shape would not tell the frame's size.
    let has_whole_chroma =
        desc.size().width.is_multiple_of(across) && desc.size().height.is_multiple_of(down);
    let word_bytes = format.word_bytes() as usize;
    match TensorLayout::of(desc).filter(|_| has_whole_chroma) {
        // Gray has no axis of planes.
        Some(layout) if format.plane_count() > 1 || layout.axes() == TensorAxes::Interleaved => {
            vec![layout.shape().to_vec()]
        }
        _ => desc
            .planes()
            .map(|plane| vec![plane.rows, plane.row_bytes / word_bytes])
            .collect(),
    }
}
