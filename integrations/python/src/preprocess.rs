//! Arrays into a model's batch.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{fmt, ptr};

use cuda_core::Stream;
use cuda_filters::{ColorTags, Converter, FrameRef, Region, RegionFilter, Result};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::array::Array;
use crate::boxes::{flip, move_centres_to_corners};
use crate::error::wrong;
use crate::files;
use crate::filter::{Given, read_frame};
use crate::fork::{PerProcess, lock};
use crate::labels::{self, Labels};
use crate::limits::check_counts;
use crate::picture::{Picture, Unfit};
use crate::place::Call;
use crate::settings::Settings;
use crate::shape::{self, Alpha};
use crate::streams::Handle;
use crate::target::Target;
use crate::task::{List, Output, Plan, Task, WHOLE};

#[pyclass(frozen, module = "cuframe._native")]
pub struct Preprocess {
    pub settings: Settings,
    filter: PerProcess<RegionFilter>,
    /// For pictures of floats, if those run to 255.
    filter_for_255: PerProcess<RegionFilter>,
    filters_for_labels: PerProcess<Mutex<labels::Filters>>,
    /// Deinterlaces a video's frames and gives them square samples, if they need that.
    pub to_shown: PerProcess<Converter>,
    /// The shape of one picture of a batch.
    #[pyo3(get)]
    pub shape: [usize; 3],
}

/// Regions that follow each other in the batch, and the filter that makes them.
struct Part<'a> {
    filter: &'a RegionFilter,
    slots: Range<usize>,
}

/// The name of one of the pictures, which is only spelled out for an error.
#[derive(Clone, Copy)]
pub struct Nth(pub usize);

impl fmt::Display for Nth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "images[{}]", self.0)
    }
}

#[pymethods]
impl Preprocess {
    #[new]
    fn new(settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = settings.py();
        let settings = Settings::read(settings)?;
        let made = Self {
            shape: settings.shape()?,
            settings,
            filter: PerProcess::new(),
            filter_for_255: PerProcess::new(),
            filters_for_labels: PerProcess::new(),
            to_shown: PerProcess::new(),
        };
        made.filter(py)?;
        Ok(made)
    }

    /// Fills `out`. `is_operator` says that PyTorch's dispatcher calls, and looks after the arrays'
    /// memory. `uploads` says that the pictures are on the host, though the batch is on a GPU.
    #[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
    fn run(
        &self,
        images: &Bound<'_, PyAny>,
        task: &Task,
        out: &Bound<'_, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
        is_operator: bool,
        uploads: bool,
    ) -> PyResult<()> {
        let py = images.py();
        let mut call = Call::new(gpu, stream)?;
        call.keeps_arrays = !is_operator;
        call.uploads = uploads;
        let pictures = self.read_pictures(&mut call, images)?;
        let plan = self.plan(&mut call, task, pictures.len(), out, None)?;
        if plan.list.len() > 0 && !pictures.iter().all(holds_floats) {
            self.settings.check_integers()?;
        }
        let filter = self.filter(py)?;
        let for_floats = match pictures.iter().any(holds_floats) {
            true => self.filter_for_floats(py, &plan.target)?,
            false => filter.clone(),
        };
        self.fill(py, call, &pictures, plan, &filter, &for_floats)
    }

    /// As `run`, for masks of `dtype`. `pad` has the bits of the label round them.
    #[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
    fn labels(
        &self,
        masks: &Bound<'_, PyAny>,
        dtype: &str,
        pad: u64,
        task: &Task,
        out: &Bound<'_, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
        is_operator: bool,
        uploads: bool,
    ) -> PyResult<()> {
        let py = masks.py();
        let mut call = Call::new(gpu, stream)?;
        call.keeps_arrays = !is_operator;
        call.uploads = uploads;
        let labels = Labels::of_type(dtype)?;
        let pictures = labels.read(&mut call, masks)?;
        let filters = self.filters_for_labels.get(py, || Ok(Mutex::default()))?;
        let filter = labels.filter(&self.settings, pad, &mut lock(&filters))?;
        let output = Output {
            array: out,
            filter: &filter,
            slot_shape: &self.size(),
            element_type: dtype,
            clip_length: None,
        };
        let plan = task.plan(&mut call, pictures.len(), &output)?;
        self.fill(py, call, &pictures, plan, &filter, &filter)
    }

    /// The upright height and width of each of `images`: a batch, or a list that may have files. Any
    /// arrays lie on `gpu`.
    fn sizes(
        &self,
        images: &Bound<'_, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
    ) -> PyResult<Vec<(u32, u32)>> {
        let mut call = Call::new(gpu, stream)?;
        let sizes = match images.cast::<PyList>() {
            Ok(list) => files::sizes_of_sources(self, &mut call, list)?,
            Err(_) => {
                let pictures = self.read_pictures(&mut call, images)?;
                Vec::from_iter(pictures.iter().map(|picture| picture.desc.size()))
            }
        };
        Ok(sizes.iter().map(|size| (size.height, size.width)).collect())
    }

    /// The height and the width of a slot.
    #[getter]
    fn size(&self) -> [usize; 2] {
        self.settings.size.map(|side| side as usize)
    }

    /// Where the left top and the right bottom corners of a slot lie in the source of this region.
    fn corners(
        &self,
        py: Python<'_>,
        edges: [f32; 4],
        is_flipped: bool,
    ) -> PyResult<[[f64; 2]; 2]> {
        let filter = self.filter(py)?;
        let region = Region::new(0, edges).with_flip(flip(is_flipped));
        let mapping = filter.slots().mapping(&region);
        let mapping = mapping.map_err(|error| wrong("box", error))?;
        let size = filter.slot().size();
        Ok([[0, 0], [size.width, size.height]]
            .map(|corner| mapping.to_source(corner.map(f64::from))))
    }
}

impl Preprocess {
    pub fn filter(&self, py: Python<'_>) -> PyResult<Arc<RegionFilter>> {
        self.filter.get(py, || self.new_filter(1.0))
    }

    pub fn filter_for_floats(
        &self,
        py: Python<'_>,
        target: &Target,
    ) -> PyResult<Arc<RegionFilter>> {
        self.settings.check_floats()?;
        if !self.settings.floats_run_to_255 {
            return self.filter(py);
        }
        if target.has_colors() {
            let reason = "it is for values from 0 to 1, but a processor's floats run to 255";
            return Err(wrong("color", reason));
        }
        self.filter_for_255.get(py, || self.new_filter(255.0))
    }

    fn new_filter(&self, white: f64) -> PyResult<RegionFilter> {
        let filter = RegionFilter::new(&self.settings.slots(white)?);
        filter.map_err(|error| wrong("mean and std", error))
    }

    /// Borrows the task's arrays and `out`. With a `clip_length`, each row of `out` is a clip.
    pub fn plan(
        &self,
        call: &mut Call,
        task: &Task,
        sources: usize,
        out: &Bound<'_, PyAny>,
        clip_length: Option<usize>,
    ) -> PyResult<Plan> {
        let filter = self.filter(out.py())?;
        let output = Output {
            array: out,
            filter: &filter,
            slot_shape: &self.shape,
            element_type: filter.slot().format().word_type(),
            clip_length,
        };
        let plan = task.plan(call, sources, &output)?;
        if plan.target.has_colors() && self.settings.is_gray() {
            return Err(wrong("color", "it needs channels='rgb' or 'bgr'"));
        }
        Ok(plan)
    }

    /// Whether the regions that fill `target` must be moved, so that each pixel samples its corner.
    pub fn samples_corners(&self, target: &Target) -> bool {
        self.settings.samples_corners() && matches!(target, Target::Slots(..))
    }

    /// `call` must have borrowed the pictures and all of the plan's arrays.
    fn fill(
        &self,
        py: Python<'_>,
        call: Call,
        pictures: &[Picture],
        Plan { mut list, target }: Plan,
        for_integers: &RegionFilter,
        for_floats: &RegionFilter,
    ) -> PyResult<()> {
        let mut planes = pictures.iter().flat_map(Picture::ranges);
        if planes.any(|plane| target.overlaps(&plane)) {
            return Err(wrong("out", "it shares memory with a picture"));
        }
        if list.len() == 0 {
            return Ok(());
        }
        if let List::Host(regions) = &mut list {
            for region in regions.iter_mut().filter(|region| region.edges == WHOLE) {
                region.edges = Region::whole(0, &pictures[region.source].desc).edges;
            }
        }
        if self.samples_corners(&target) {
            sample_corners(&mut list, for_integers)?;
        }
        let parts = parts_of(pictures, &list, for_integers, for_floats)?;
        let uploads = call.uploads;
        // SAFETY: the call has borrowed all the arrays at its place, and their memory stays theirs
        // until its work is done. The target is writable, has a slot for each row of the list, and
        // is apart from the pictures.
        call.run(py, |stream| unsafe {
            let sources = pictures.iter().map(|picture| match stream {
                Some(stream) if !uploads => picture.on_gpu(stream).map(FrameRef::from),
                _ => picture.on_host().map(FrameRef::from),
            });
            let sources: Vec<_> = sources.collect::<Result<_>>()?;
            let fill = |part: &Part<'_>| part.fill(&sources, &list, &target, stream);
            parts.iter().try_for_each(fill)
        })
    }

    /// `images` is a batch, or a list of arrays and of frames.
    fn read_pictures(&self, call: &mut Call, images: &Bound<'_, PyAny>) -> PyResult<Vec<Picture>> {
        let by_shape = |array: &Array| self.by_shape(array, ColorTags::default());
        let mut pictures = match images.cast::<PyList>() {
            Ok(list) => {
                check_counts(list.len(), 0)?;
                let read = |(index, image)| self.read_picture(call, Nth(index), image);
                list.iter().enumerate().map(read).collect::<PyResult<_>>()?
            }
            Err(_) => call.read_batch("images", images, 4, by_shape)?,
        };
        for Picture { desc, .. } in &mut pictures {
            *desc = desc.with_tags(self.settings.alpha.tags_that_count(desc.tags()));
        }
        Ok(pictures)
    }

    pub fn read_picture(
        &self,
        call: &mut Call,
        name: Nth,
        image: Bound<'_, PyAny>,
    ) -> PyResult<Picture> {
        if !image.is_instance_of::<PyTuple>() {
            let by_shape = |arrays: &[Array]| self.by_shape(&arrays[0], ColorTags::default());
            return call.read(name, &[image], by_shape);
        }
        let frame: Given<'_> = image.extract()?;
        let tags = frame.0.get().tags;
        read_frame(call, name, &frame, |array| self.by_shape(array, tags))
    }

    fn by_shape(&self, array: &Array, tags: ColorTags) -> Result<Picture, Unfit> {
        let alpha = match self.settings.alpha.tags_that_count(tags).alpha {
            Some(_) => Alpha::Used,
            None => Alpha::Unused,
        };
        shape::in_memory_order(array, self.settings.input_layout, alpha)
    }
}

fn holds_floats(picture: &Picture) -> bool {
    picture.desc.format().is_float()
}

fn sample_corners(list: &mut List, filter: &RegionFilter) -> PyResult<()> {
    let List::Host(regions) = list else {
        let reason = "with interpolation='nearest' and antialias=False, they must be on the host. \
                      With antialias=True, nearest takes pixels' centres, and boxes may be on a GPU";
        return Err(wrong("boxes", reason));
    };
    regions
        .iter_mut()
        .enumerate()
        .try_for_each(|(index, region)| {
            move_centres_to_corners(region, filter.slots())
                .map_err(|error| wrong(format_args!("boxes[{index}]"), error))
        })
}

/// The batch in parts. It has only one, unless its pictures need both filters.
fn parts_of<'a>(
    pictures: &[Picture],
    list: &List,
    for_integers: &'a RegionFilter,
    for_floats: &'a RegionFilter,
) -> PyResult<Vec<Part<'a>>> {
    if ptr::eq(for_integers, for_floats) || pictures.iter().all(holds_floats) {
        return Ok(vec![Part {
            filter: for_floats,
            slots: 0..list.len(),
        }]);
    }
    let reason = "with a processor's settings, and pictures of both integers and floats, \
                  they must be on the host";
    let regions = match list {
        List::Host(regions) => regions,
        List::GpuBoxes(_) => return Err(wrong("boxes", reason)),
        List::GpuWarps(_) => return Err(wrong("matrices", reason)),
    };
    let is_float = |region: &Region| holds_floats(&pictures[region.source]);
    let mut parts = Vec::new();
    let mut first = 0;
    for run in regions.chunk_by(|one, next| is_float(one) == is_float(next)) {
        let filter = if is_float(&run[0]) {
            for_floats
        } else {
            for_integers
        };
        parts.push(Part {
            filter,
            slots: first..first + run.len(),
        });
        first += run.len();
    }
    Ok(parts)
}

impl Part<'_> {
    /// `list` and `target` must be one plan's, whose arrays are as for [`Target::fill`]. A list on a
    /// GPU must have no other part.
    unsafe fn fill(
        &self,
        sources: &[FrameRef<'_>],
        list: &List,
        target: &Target,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let filter = self.filter;
        let range = self.slots.clone();
        // SAFETY: the caller vouches for the arrays, and the part's slots are the target's.
        unsafe {
            match (list, target, stream) {
                (List::Host(regions), ..) => {
                    target.fill(filter, range.start, sources, &regions[range], stream)
                }
                (List::GpuBoxes(boxes), Target::Slots(slots, colors), Some(stream)) => {
                    slots.fill_on_gpu(filter, range, sources, boxes.on(stream)?, *colors, stream)
                }
                (List::GpuWarps(warps), Target::Warped(slots, _), Some(stream)) => {
                    let batch = slots.on_gpu(range, stream)?;
                    filter.warp(stream, sources, warps.on(stream)?, batch)
                }
                _ => unreachable!("a list on a GPU is planned with its kind of target there"),
            }
        }
    }
}
