//! Pictures and boxes into a model's batch.

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, ptr, slice};

use cuda_core::{DeviceMut, DeviceRef, Stream};
use cuda_filters::{ColorTags, Converter, FrameRef, Region, RegionFilter, RegionList, Result};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::array::Array;
use crate::boxes::{BOX_LENGTH, Boxes, flip, move_centres_to_corners, read_boxes};
use crate::error::wrong;
use crate::filter::{Given, read_frame};
use crate::fork::PerProcess;
use crate::limits::check_counts;
use crate::picture::{Picture, Unfit, host_bytes};
use crate::place::Call;
use crate::settings::Settings;
use crate::shape::{self, Alpha};
use crate::streams::Handle;

#[pyclass(frozen, module = "cuframe._native")]
pub struct Preprocess {
    pub settings: Settings,
    filter: PerProcess<RegionFilter>,
    /// For pictures of floats, if those run to 255.
    filter_for_255: PerProcess<RegionFilter>,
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
            to_shown: PerProcess::new(),
        };
        made.filter(py)?;
        Ok(made)
    }

    /// Fills `out`. `boxes` holds float32 and `flips` uint8, and both are on the GPU or neither is.
    /// `is_operator` says that PyTorch's dispatcher calls, and looks after the arrays' memory.
    /// `uploads` says that the pictures are on the host, though the batch is on a GPU.
    #[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
    fn run(
        &self,
        images: &Bound<'_, PyAny>,
        boxes: Option<&Bound<'_, PyAny>>,
        flips: Option<&Bound<'_, PyAny>>,
        are_boxes_on_gpu: bool,
        out: &Bound<'_, PyAny>,
        gpu: Option<usize>,
        stream: Handle,
        is_operator: bool,
        uploads: bool,
    ) -> PyResult<()> {
        let py = images.py();
        let mut call = Call::new(gpu, stream)?;
        if is_operator {
            call.leave_arrays_to_caller();
        }
        call.uploads = uploads;
        let pictures = self.read_pictures(&mut call, images)?;
        let wholes = pictures
            .iter()
            .enumerate()
            .map(|(index, it)| Region::whole(index, &it.desc));
        let (count, mut boxes) = read_boxes(&mut call, wholes, boxes, flips, are_boxes_on_gpu)?;
        let filter = self.filter(py)?;
        let shape = [&[count], &self.shape[..]].concat();
        let batch = call.borrow("out", out, None)?;
        let batch = batch.writable("out", &shape, filter.slot().format().word_type())?;
        let overlaps = |plane: Range<u64>| plane.start < batch.end && batch.start < plane.end;
        if pictures.iter().flat_map(Picture::ranges).any(overlaps) {
            return Err(wrong("out", "it shares memory with a picture"));
        }
        if count == 0 {
            return Ok(());
        }
        if self.settings.samples_corners() {
            sample_corners(&mut boxes, &filter)?;
        }
        if !pictures.iter().all(holds_floats) {
            self.settings.check_integers()?;
        }
        let for_floats = match pictures.iter().any(holds_floats) {
            true => self.filter_for_floats(py)?,
            false => filter.clone(),
        };
        let parts = parts_of(&pictures, &boxes, count, &filter, &for_floats)?;
        // SAFETY: the call has borrowed all the arrays at its place, and their memory stays theirs
        // until its work is done. The batch is writable, has `count` slots, and is apart from the pictures.
        call.run(py, |stream| unsafe {
            match stream {
                None => fill_on_host(&pictures, &boxes, &parts, batch.start),
                Some(stream) => {
                    fill_on_gpu(stream, &pictures, uploads, &boxes, &parts, batch.start)
                }
            }
        })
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

    pub fn filter_for_floats(&self, py: Python<'_>) -> PyResult<Arc<RegionFilter>> {
        self.settings.check_floats()?;
        if self.settings.floats_run_to_255 {
            self.filter_for_255.get(py, || self.new_filter(255.0))
        } else {
            self.filter(py)
        }
    }

    fn new_filter(&self, white: f64) -> PyResult<RegionFilter> {
        let filter = RegionFilter::new(&self.settings.slots(white)?);
        filter.map_err(|error| wrong("mean and std", error))
    }

    /// `images` is a batch, or a list of arrays and of frames.
    fn read_pictures(&self, call: &mut Call, images: &Bound<'_, PyAny>) -> PyResult<Vec<Picture>> {
        let mut pictures = match images.cast::<PyList>() {
            Ok(list) => {
                check_counts(list.len(), 0)?;
                let read = |(index, image)| self.read_picture(call, Nth(index), image);
                list.iter().enumerate().map(read).collect::<PyResult<_>>()?
            }
            Err(_) => self.read_batch(call, images)?,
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

    fn read_batch(&self, call: &mut Call, batch: &Bound<'_, PyAny>) -> PyResult<Vec<Picture>> {
        call.read("images", slice::from_ref(batch), |arrays| {
            let [count, _, _, _] = arrays[0].shape()[..] else {
                return Err(Unfit::Wrong("a batch has four axes".to_owned()));
            };
            if let Err(error) = check_counts(count, 0) {
                return Ok(Err(error));
            }
            let read = |index| self.by_shape(&arrays[0].at(index), ColorTags::default());
            (0..count).map(read).collect::<Result<_, _>>().map(Ok)
        })?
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

fn sample_corners(boxes: &mut Boxes, filter: &RegionFilter) -> PyResult<()> {
    let Boxes::Host(regions) = boxes else {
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
    boxes: &Boxes,
    count: usize,
    for_integers: &'a RegionFilter,
    for_floats: &'a RegionFilter,
) -> PyResult<Vec<Part<'a>>> {
    let whole = |filter| {
        Ok(vec![Part {
            filter,
            slots: 0..count,
        }])
    };
    if ptr::eq(for_integers, for_floats) || pictures.iter().all(holds_floats) {
        return whole(for_floats);
    }
    let Boxes::Host(regions) = boxes else {
        let reason = "with a processor's settings, and pictures of both integers and floats, \
                      they must be on the host";
        return Err(wrong("boxes", reason));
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
    /// The addresses of its slots, in a batch that starts at `batch`.
    fn addresses(&self, batch: u64) -> Range<u64> {
        let address = |slot: usize| batch + (slot * self.filter.slot().packed_bytes()) as u64;
        address(self.slots.start)..address(self.slots.end)
    }
}

/// The pictures and the batch must be borrowed host memory, and nothing else may use the batch.
unsafe fn fill_on_host(
    pictures: &[Picture],
    boxes: &Boxes,
    parts: &[Part<'_>],
    batch: u64,
) -> Result<()> {
    let Boxes::Host(regions) = boxes else {
        unreachable!("boxes on a GPU were borrowed at the call's place");
    };
    // SAFETY: the caller vouches for the pictures.
    let sources = pictures.iter().map(|picture| unsafe { picture.on_host() });
    let sources: Vec<_> = sources.collect::<Result<_>>()?;
    parts.iter().try_for_each(|part| {
        // SAFETY: the part's slots lie in the batch, for which the caller vouches.
        let slots = unsafe { &mut *host_bytes(part.addresses(batch)) };
        part.filter
            .run_on_cpu(&sources, &regions[part.slots.clone()], slots)
    })
}

/// The batch and any pictures or boxes on a GPU must be ready on `stream`, and their memory must
/// stay theirs until its work is done. Nothing else may use the batch meanwhile.
unsafe fn fill_on_gpu(
    stream: &Stream,
    pictures: &[Picture],
    are_on_host: bool,
    boxes: &Boxes,
    parts: &[Part<'_>],
    batch: u64,
) -> Result<()> {
    // SAFETY: the caller vouches for the pictures.
    let sources = pictures.iter().map(|picture| unsafe {
        match are_on_host {
            true => picture.on_host().map(FrameRef::from),
            false => picture.on_gpu(stream).map(FrameRef::from),
        }
    });
    let sources: Vec<_> = sources.collect::<Result<_>>()?;
    parts.iter().try_for_each(|part| {
        let count = part.slots.len();
        let regions = match boxes {
            Boxes::Host(regions) => RegionList::Host(&regions[part.slots.clone()]),
            // SAFETY: such a batch has one part, with a slot for each box and each flip.
            Boxes::Gpu(boxes, flips) => unsafe {
                RegionList::Device {
                    boxes: DeviceRef::from_raw(stream, boxes.start, count * BOX_LENGTH)?,
                    flips: flips
                        .as_ref()
                        .map(|flips| DeviceRef::from_raw(stream, flips.start, count))
                        .transpose()?,
                }
            },
        };
        let Range { start, end } = part.addresses(batch);
        // SAFETY: the part's slots lie in the batch, for which the caller vouches.
        let slots = unsafe { DeviceMut::<u8>::from_raw(stream, start, (end - start) as usize) }?;
        part.filter.run(stream, &sources, regions, slots)
    })
}
