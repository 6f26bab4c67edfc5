//! What a call makes of its pictures: regions in slots, warps, or regions in places of their own.

use cuda_filters::{Region, RegionFilter};
use pyo3::prelude::*;

use crate::boxes::{GpuBoxes, read_boxes};
use crate::place::Call;
use crate::placed::{GivenPatches, GivenPlace, Placed};
use crate::target::{Slots, Target};
use crate::warps::{GpuWarps, read_matrices, read_quads};

/// The edges of a region that is all of its source, until that source's size is known. No box has
/// them, as an empty box is refused.
pub const WHOLE: [f32; 4] = [0.0; 4];

/// A call's arguments beside its pictures and its output. No array is borrowed until it is planned.
#[pyclass(frozen, module = "cuframe._native")]
pub struct Task(Kind);

enum Kind {
    Regions {
        boxes: Option<Py<PyAny>>,
        flips: Option<Py<PyAny>>,
        are_on_gpu: bool,
        colors: Option<Py<PyAny>>,
    },
    Matrices {
        matrices: Py<PyAny>,
        index: Option<Py<PyAny>>,
        are_on_gpu: bool,
    },
    Quads {
        quads: Py<PyAny>,
        index: Option<Py<PyAny>>,
    },
    Places {
        places: Vec<GivenPlace>,
        patches: Option<GivenPatches>,
        clears: bool,
    },
}

/// What each row of the output is made from.
pub enum List {
    /// For a warp, only its region's source counts.
    Host(Vec<Region>),
    GpuBoxes(GpuBoxes),
    GpuWarps(GpuWarps),
}

/// A task whose arrays have been checked and borrowed.
pub struct Plan {
    pub list: List,
    pub target: Target,
}

/// The array that a call fills, and what it must be like.
pub struct Output<'a, 'py> {
    pub array: &'a Bound<'py, PyAny>,
    pub filter: &'a RegionFilter,
    pub slot_shape: &'a [usize],
    pub element_type: &'a str,
    /// With `Some`, each row of the batch is a clip of so many slots.
    pub clip_length: Option<usize>,
}

#[pymethods]
impl Task {
    /// `boxes` holds float32 and `flips` uint8, and both are on the GPU or neither is. `colors` holds
    /// float32, and lies where the output does.
    #[staticmethod]
    fn regions(
        boxes: Option<Py<PyAny>>,
        flips: Option<Py<PyAny>>,
        are_on_gpu: bool,
        colors: Option<Py<PyAny>>,
    ) -> Self {
        Self(Kind::Regions {
            boxes,
            flips,
            are_on_gpu,
            colors,
        })
    }

    /// They hold float32 and int32 on a GPU, and float64 and int64 on the host.
    #[staticmethod]
    fn matrices(matrices: Py<PyAny>, index: Option<Py<PyAny>>, are_on_gpu: bool) -> Self {
        Self(Kind::Matrices {
            matrices,
            index,
            are_on_gpu,
        })
    }

    /// They hold float64 and int64, on the host.
    #[staticmethod]
    fn quads(quads: Py<PyAny>, index: Option<Py<PyAny>>) -> Self {
        Self(Kind::Quads { quads, index })
    }

    /// With `clears`, the output is first filled with zeros.
    #[staticmethod]
    fn places(places: Vec<GivenPlace>, patches: Option<GivenPatches>, clears: bool) -> Self {
        Self(Kind::Places {
            places,
            patches,
            clears,
        })
    }
}

impl Task {
    /// Borrows the task's arrays and the output, for a call that has so many `sources`.
    pub fn plan(&self, call: &mut Call, sources: usize, output: &Output<'_, '_>) -> PyResult<Plan> {
        let py = output.array.py();
        match &self.0 {
            Kind::Regions {
                boxes,
                flips,
                are_on_gpu,
                colors,
            } => {
                let boxes = boxes.as_ref().map(|boxes| boxes.bind(py));
                let flips = flips.as_ref().map(|flips| flips.bind(py));
                let list = read_boxes(call, sources, boxes, flips, *are_on_gpu)?;
                let slots = Slots::borrow(call, list.len(), output)?;
                let borrow = |colors: &Py<PyAny>| {
                    let colors = call.borrow("color", colors.bind(py), None)?;
                    colors.readable("color", &[list.len(), 3, 4], "float32")
                };
                let colors = colors.as_ref().map(borrow).transpose()?;
                let target = Target::Slots(slots, colors.map(|colors| colors.start));
                Ok(Plan { list, target })
            }
            Kind::Matrices {
                matrices,
                index,
                are_on_gpu,
            } => {
                let index = index.as_ref().map(|index| index.bind(py));
                read_matrices(call, sources, matrices.bind(py), index, *are_on_gpu, output)
            }
            Kind::Quads { quads, index } => {
                let index = index.as_ref().map(|index| index.bind(py));
                read_quads(call, sources, quads.bind(py), index, output)
            }
            Kind::Places {
                places,
                patches,
                clears,
            } => Placed::plan(call, sources, places, *patches, *clears, output),
        }
    }
}

impl List {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(regions) => regions.len(),
            Self::GpuBoxes(boxes) => boxes.count,
            Self::GpuWarps(warps) => warps.count,
        }
    }
}
