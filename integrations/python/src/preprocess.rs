//! Pictures and boxes into a model's batch.

use std::fmt;
use std::ops::Range;

use cuda_core::{DeviceMut, DeviceRef};
use cuda_filters::{
    Color, ColorTags, Convert, Edge, Fit, Flip, Interpolation, MAX_REGION_EDGE, PixelFormat as F,
    Primaries, Region, RegionFilter, RegionList, Resampler, Rounding, Slots, Standardize, Transfer,
};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::array::Array;
use crate::error::{chosen, wrong};
use crate::filter::read_frame;
use crate::picture::{Picture, Unfit, host_bytes};
use crate::place::{Call, Place};
use crate::streams::Handle;

/// The numbers in a box: its picture, left, top, right and bottom.
const BOX_LENGTH: usize = 5;

/// For each type: RGB and BGR with channels first, the same with channels last, and gray.
#[rustfmt::skip]
const FORMATS: [(&str, [F; 5]); 4] = [
    ("float32", [F::RGBPF32, F::BGRPF32, F::RGBF32LE, F::BGRF32LE, F::GRAYF32LE]),
    ("float16", [F::RGBPF16, F::BGRPF16, F::RGBF16LE, F::BGRF16LE, F::GRAYF16LE]),
    ("bfloat16", [F::RGBPBF16, F::BGRPBF16, F::RGBBF16LE, F::BGRBF16LE, F::GRAYBF16LE]),
    ("uint8", [F::RGBP, F::BGRP, F::RGB24, F::BGR24, F::GRAY]),
];

/// The arguments of the package's `Preprocess`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    size: [u32; 2],
    fit: String,
    resize: Option<u32>,
    interpolation: String,
    antialias: bool,
    mean: [f64; 3],
    std: [f64; 3],
    dtype: String,
    layout: String,
    channels: String,
    pad: [u8; 3],
    rounding: String,
}

impl Settings {
    fn has_channels_last(&self) -> PyResult<bool> {
        chosen("layout", &self.layout, &[("NCHW", false), ("NHWC", true)])
    }

    fn format(&self) -> PyResult<F> {
        let rgb = 2 * usize::from(self.has_channels_last()?);
        let index = chosen(
            "channels",
            &self.channels,
            &[("rgb", rgb), ("bgr", rgb + 1), ("gray", 4)],
        )?;
        Ok(chosen("dtype", &self.dtype, &FORMATS)?[index])
    }

    fn fit(&self) -> PyResult<Fit> {
        let fits = [
            ("stretch", Fit::Stretch),
            ("letterbox", Fit::Letterbox),
            ("letterbox_top_left", Fit::LetterboxTopLeft),
            ("center_crop", Fit::CenterCrop),
        ];
        match (chosen("fit", &self.fit, &fits)?, self.resize) {
            (fit, None) => Ok(fit),
            (Fit::CenterCrop, Some(side)) => Ok(Fit::ResizeAndCenterCrop(side)),
            _ => Err(wrong("resize", "it goes only with fit='center_crop'")),
        }
    }

    /// Pillow's, or with no antialiasing, OpenCV's and PyTorch's.
    fn resampler(&self) -> PyResult<Resampler> {
        let c = if self.antialias { 0.5 } else { 0.75 };
        let curves = [
            ("nearest", Resampler::NEAREST),
            ("bilinear", Resampler::BILINEAR),
            ("bicubic", Resampler::new(Interpolation::Bicubic { c })),
            ("lanczos", Resampler::LANCZOS),
            ("area", Resampler::AREA),
        ];
        let curve = chosen("interpolation", &self.interpolation, &curves)?;
        Ok(if self.antialias {
            curve.with_edge(Edge::Drop)
        } else {
            curve.aliased()
        })
    }

    fn slots(&self) -> PyResult<Slots> {
        let roundings = [
            ("torchvision", Rounding::Torchvision),
            ("transformers", Rounding::Transformers),
            ("nearest", Rounding::Nearest),
        ];
        let ([height, width], [red, green, blue]) = (self.size, self.pad);
        let slots = Slots::new(self.format()?, width, height)
            .with_fit(self.fit()?)
            .with_rounding(chosen("rounding", &self.rounding, &roundings)?)
            .with_resampler(self.resampler()?)
            .with_convert(Convert::default().with_srgb())
            .with_pad_color(Color::rgb(red, green, blue));
        slots
            .desc()
            .map_err(|error| wrong("size or resize", error))?;
        let (mean, std) = (self.mean, self.std);
        if (mean, std) == ([0.0; 3], [1.0; 3]) {
            return Ok(slots);
        }
        Ok(slots.with_standardize(Standardize { mean, std }))
    }
}

#[pyclass(frozen, module = "cuframe._native")]
pub struct Preprocess {
    filter: RegionFilter,
    /// The shape of one picture of a batch.
    #[pyo3(get)]
    shape: [usize; 3],
}

/// The regions of one call.
enum Boxes {
    Host(Vec<Region>),
    /// The addresses of the boxes, and of their flips.
    Gpu(Range<u64>, Option<Range<u64>>),
}

/// The name of one of the pictures, which is only spelled out for an error.
#[derive(Clone, Copy)]
struct Nth(usize);

impl fmt::Display for Nth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "images[{}]", self.0)
    }
}

#[pymethods]
impl Preprocess {
    #[new]
    fn new(settings: Settings) -> PyResult<Self> {
        let filter = RegionFilter::new(&settings.slots()?);
        let [height, width] = settings.size.map(|side| side as usize);
        let channels = if settings.channels == "gray" { 1 } else { 3 };
        Ok(Self {
            filter: filter.map_err(|error| wrong("mean and std", error))?,
            shape: if settings.has_channels_last()? {
                [height, width, channels]
            } else {
                [channels, height, width]
            },
        })
    }

    /// Fills `out`. `boxes` holds float32 and `flips` uint8, and both are on the GPU or neither is.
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
    ) -> PyResult<()> {
        let mut call = Call::new(gpu, stream)?;
        let pictures = read_pictures(&mut call, images)?;
        let (count, boxes) = read_boxes(&mut call, &pictures, boxes, flips, are_boxes_on_gpu)?;
        let (shape, format) = (
            [&[count], &self.shape[..]].concat(),
            self.filter.slot().format(),
        );
        let batch = call
            .borrow("out", out, None)?
            .writable("out", &shape, format.word_type())?;
        let overlaps = |plane: Range<u64>| plane.start < batch.end && batch.start < plane.end;
        if pictures.iter().flat_map(Picture::ranges).any(overlaps) {
            return Err(wrong("out", "it shares memory with a picture"));
        }
        if count == 0 {
            return Ok(());
        }
        let length = |range: &Range<u64>| (range.end - range.start) as usize;
        // SAFETY: the call has borrowed all the arrays at its place, and keeps them until its work is
        // done. The batch is writable and apart from the pictures.
        call.run(images.py(), |stream| unsafe {
            let Some(stream) = stream else {
                let Boxes::Host(regions) = &boxes else {
                    unreachable!("boxes on a GPU were borrowed at the call's place");
                };
                let sources: Vec<_> = pictures
                    .iter()
                    .map(|picture| picture.on_host())
                    .collect::<Result<_, _>>()?;
                return self
                    .filter
                    .run_on_cpu(&sources, regions, &mut *host_bytes(batch));
            };
            let sources: Vec<_> = pictures
                .iter()
                .map(|picture| picture.on_gpu(stream))
                .collect::<Result<_, _>>()?;
            let regions = match &boxes {
                Boxes::Host(regions) => RegionList::Host(regions),
                Boxes::Gpu(boxes, flips) => RegionList::Device {
                    boxes: DeviceRef::from_raw(stream, boxes.start, count * BOX_LENGTH)?,
                    flips: flips
                        .as_ref()
                        .map(|flips| DeviceRef::from_raw(stream, flips.start, count))
                        .transpose()?,
                },
            };
            let batch = DeviceMut::<u8>::from_raw(stream, batch.start, length(&batch))?;
            self.filter.run(stream, &sources, regions, batch)
        })
    }

    /// Where the left top and the right bottom corners of a slot lie in the source of this region.
    fn corners(&self, edges: [f32; 4], is_flipped: bool) -> PyResult<[[f64; 2]; 2]> {
        let region = Region::new(0, edges).with_flip(flip(is_flipped));
        let mapping = self
            .filter
            .slots()
            .mapping(&region)
            .map_err(|error| wrong("box", error))?;
        let size = self.filter.slot().size();
        Ok([[0, 0], [size.width, size.height]]
            .map(|corner| mapping.to_source(corner.map(f64::from))))
    }
}

fn flip(is_flipped: bool) -> Flip {
    if is_flipped {
        Flip::Horizontal
    } else {
        Flip::None
    }
}

/// `images` is a batch, or a list of arrays and of frames.
fn read_pictures(call: &mut Call, images: &Bound<'_, PyAny>) -> PyResult<Vec<Picture>> {
    let mut pictures: Vec<Picture> = match images.cast::<PyList>() {
        Ok(list) => {
            let read = |(index, image): (usize, Bound<'_, PyAny>)| {
                if image.is_instance_of::<PyTuple>() {
                    read_frame(call, Nth(index), &image.extract()?, Picture::of_any_order)
                } else {
                    call.read(Nth(index), &[image], |arrays| {
                        Picture::of_any_order(&arrays[0])
                    })
                }
            };
            list.iter().enumerate().map(read).collect::<PyResult<_>>()?
        }
        Err(_) => call.read(
            "images",
            std::slice::from_ref(images),
            |arrays| match arrays[0].shape()[..] {
                [count, _, _, _] => (0..count)
                    .map(|index| Picture::of_any_order(&arrays[0].at(index)))
                    .collect(),
                _ => Err(Unfit::Wrong(
                    "a batch has four axes; put a single picture in a list".to_owned(),
                )),
            },
        )?,
    };
    // Only HDR is converted to the batch's sRGB. A model was trained on all else as it is coded.
    for Picture { desc, .. } in pictures
        .iter_mut()
        .filter(|picture| !picture.desc.tags().is_hdr())
    {
        let tags: ColorTags = desc.tags().with_primaries(Primaries::BT709);
        *desc = desc.with_tags(tags.with_transfer(Transfer::SRGB));
    }
    Ok(pictures)
}

/// How many regions there are, and the regions. With no boxes, they are the whole pictures.
fn read_boxes(
    call: &mut Call,
    pictures: &[Picture],
    boxes: Option<&Bound<'_, PyAny>>,
    flips: Option<&Bound<'_, PyAny>>,
    are_on_gpu: bool,
) -> PyResult<(usize, Boxes)> {
    let place = (!are_on_gpu).then_some(&Place::Host);
    let dense = |name, array: Array, shape: &[usize], element_type| {
        let is_right = array.shape() == shape && array.element_type == element_type;
        let reason = || {
            wrong(
                name,
                format_args!("its shape is {:?}, but must be {shape:?}", array.shape()),
            )
        };
        array.dense_range().filter(|_| is_right).ok_or_else(reason)
    };
    let boxes = boxes
        .map(|boxes| call.borrow("boxes", boxes, place))
        .transpose()?;
    let count = boxes.as_ref().map_or(pictures.len(), |boxes| {
        boxes.axes.first().map_or(0, |axis| axis.length)
    });
    let boxes = boxes
        .map(|boxes| dense("boxes", boxes, &[count, BOX_LENGTH], "float32"))
        .transpose()?;
    let flips = flips
        .map(|flips| {
            dense(
                "flips",
                call.borrow("flips", flips, place)?,
                &[count],
                "uint8",
            )
        })
        .transpose()?;
    if place.is_none() && call.place.gpu().is_some() {
        return Ok((
            count,
            Boxes::Gpu(
                boxes.ok_or_else(|| wrong("boxes", "there are none"))?,
                flips,
            ),
        ));
    }
    let bytes = |range: Range<u64>| match range.is_empty() {
        true => &[][..],
        // SAFETY: these are the elements of borrowed arrays in host memory, and the GIL is held.
        false => unsafe { &*host_bytes(range) },
    };
    let mut regions: Vec<Region> = match boxes.map(bytes) {
        None => pictures
            .iter()
            .enumerate()
            .map(|(index, picture)| Region::whole(index, &picture.desc))
            .collect(),
        Some(boxes) => {
            let region = |(index, row): (usize, &[[u8; 4]; BOX_LENGTH])| {
                let [picture, edges @ ..] = row.map(f32::from_ne_bytes);
                if picture.fract() != 0.0 || !(0.0..pictures.len() as f32).contains(&picture) {
                    let reason = format!(
                        "it names picture {picture}, but there are {}",
                        pictures.len()
                    );
                    return Err(wrong(format_args!("boxes[{index}]"), reason));
                }
                let region = Region::new(picture as usize, edges);
                let [left, top, right, bottom] = edges;
                let is_near = edges
                    .iter()
                    .all(|edge| edge.abs() <= MAX_REGION_EDGE as f32);
                if !(is_near && left < right && top < bottom) {
                    return Err(wrong(
                        format_args!("boxes[{index}]"),
                        format_args!("{region}, it is empty or has an edge past {MAX_REGION_EDGE}"),
                    ));
                }
                Ok(region)
            };
            let rows = boxes.as_chunks().0.as_chunks().0;
            rows.iter()
                .enumerate()
                .map(region)
                .collect::<PyResult<_>>()?
        }
    };
    for (region, &is_flipped) in regions.iter_mut().zip(flips.map(bytes).unwrap_or_default()) {
        region.flip = flip(is_flipped != 0);
    }
    Ok((count, Boxes::Host(regions)))
}
