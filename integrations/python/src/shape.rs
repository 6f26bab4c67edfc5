//! Reads an array that names no format as an RGB or gray picture, by its shape.

use std::slice;

use cuda_filters::PixelFormat as F;
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::chosen;
use crate::picture::{Picture, Unfit};

/// The formats that an array is taken for: gray, channels last, and channels first.
const GRAY: [F; 5] = [
    F::GRAY,
    F::GRAY16LE,
    F::GRAYF16LE,
    F::GRAYBF16LE,
    F::GRAYF32LE,
];
const RGB: [F; 5] = [F::RGB24, F::RGB48LE, F::RGBF16LE, F::RGBBF16LE, F::RGBF32LE];
const BGR: [F; 5] = [F::BGR24, F::BGR48LE, F::BGRF16LE, F::BGRBF16LE, F::BGRF32LE];
const RGBA: [F; 2] = [F::RGBA, F::RGBA64LE];
const PLANAR: [F; 4] = [F::RGBP, F::RGBPF16, F::RGBPBF16, F::RGBPF32];
const PLANAR_WITH_ALPHA: [F; 2] = [F::GBRAP, F::GBRAP16LE];

const CHANNEL_COUNTS: [usize; 3] = [1, 3, 4];

/// Which of a picture's three axes counts its channels.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The first or the last axis, whichever alone has a length of 1, 3 or 4.
    Inferred,
    ChannelsFirst,
    ChannelsLast,
}

/// What becomes of a fourth channel.
#[derive(Clone, Copy, PartialEq)]
pub enum Alpha {
    Used,
    Unused,
}

impl Layout {
    /// From the argument `input_layout`.
    pub fn named(name: Option<&str>) -> PyResult<Self> {
        let layouts = [
            ("HWC", Self::ChannelsLast),
            ("CHW", Self::ChannelsFirst),
            ("NHWC", Self::ChannelsLast),
            ("NCHW", Self::ChannelsFirst),
        ];
        name.map_or(Ok(Self::Inferred), |name| {
            chosen("input_layout", name, &layouts)
        })
    }

    /// Whether an array of three axes is HWC. Otherwise it is CHW.
    fn has_channels_last(self, array: &Array) -> Result<bool, Unfit> {
        let [first, last] = [0, 2].map(|axis| CHANNEL_COUNTS.contains(&array.axes[axis].length));
        let refuse = |reason| {
            Err(Unfit::Wrong(format!(
                "its shape {:?} {reason}",
                array.shape()
            )))
        };
        match (self, first, last) {
            (_, false, false) => Err(no_picture(array)),
            (Self::ChannelsFirst, false, _) => refuse("is not CHW, which input_layout= names"),
            (Self::ChannelsLast, _, false) => refuse("is not HWC, which input_layout= names"),
            // One gray pixel is the same picture either way.
            (Self::Inferred, true, true) if array.shape() != [1, 1, 1] => {
                refuse("could be HWC or CHW: say which with input_layout=")
            }
            _ => Ok(last && self != Self::ChannelsFirst),
        }
    }
}

/// The picture in the format that lies in memory, whatever the order of the array's axes.
pub fn in_memory_order(array: &Array, layout: Layout, alpha: Alpha) -> Result<Picture, Unfit> {
    if array.axes.len() != 3 {
        return in_axis_order(array, layout);
    }
    let mut array = array.clone();
    if !layout.has_channels_last(&array)? {
        array.axes.rotate_left(1);
    }
    let channels = array.axes[2];
    let word = array.element_bytes as isize;
    if channels.length == 3 && channels.stride_bytes == -word {
        array.address = array.address.wrapping_add_signed(-2 * word as i64);
        array.axes[2].stride_bytes = word;
        return Picture::of_format(slice::from_ref(&array), holding(&BGR, &array)?);
    }
    if channels.length == 1 || channels.stride_bytes == word {
        return Picture::of_format(slice::from_ref(&array), interleaved(&array)?);
    }
    array.axes.rotate_right(1);
    // Deep integers and alpha have planar formats only in the order G, B, R and A.
    let (format, order): (F, &[usize]) = if channels.length == 4 && alpha == Alpha::Used {
        (holding(&PLANAR_WITH_ALPHA, &array)?, &[1, 2, 0, 3])
    } else if array.element_type == "uint16" {
        (F::GBRP16LE, &[1, 2, 0])
    } else {
        (holding(&PLANAR, &array)?, &[0, 1, 2])
    };
    let planes = Vec::from_iter(order.iter().map(|&plane| array.at(plane)));
    Picture::of_format(&planes, format)
}

/// The picture in the format whose arrays have the same shape, so that a result can have it too.
pub fn in_axis_order(array: &Array, layout: Layout) -> Result<Picture, Unfit> {
    let format = match array.shape()[..] {
        [_, _] => holding(&GRAY, array)?,
        [_, _, _] if layout.has_channels_last(array)? => interleaved(array)?,
        [1, _, _] => return in_axis_order(&array.at(0), layout),
        [3, _, _] => holding(&PLANAR, array)?,
        [4, _, _] => {
            return Err(Unfit::Wrong(
                "four planes need a format, such as gbrap".to_owned(),
            ));
        }
        _ => return Err(no_picture(array)),
    };
    Picture::of_format(slice::from_ref(array), format)
}

fn interleaved(array: &Array) -> Result<F, Unfit> {
    match array.axes[2].length {
        1 => holding(&GRAY, array),
        3 => holding(&RGB, array),
        _ => holding(&RGBA, array),
    }
}

/// The one of these formats that holds the array's type.
fn holding(formats: &[F], array: &Array) -> Result<F, Unfit> {
    let formats = || formats.iter().copied();
    formats()
        .find(|format| format.word_type() == array.element_type)
        .ok_or_else(|| {
            let types = Vec::from_iter(formats().map(F::word_type)).join(", ");
            let picture = match formats().any(F::has_alpha) {
                true => "a picture with alpha",
                false => "such a picture",
            };
            Unfit::Wrong(format!(
                "it holds {}, but {picture} holds one of {types}",
                array.element_type
            ))
        })
}

fn no_picture(array: &Array) -> Unfit {
    Unfit::Wrong(format!(
        "a picture is HW, or HWC or CHW with 1, 3 or 4 channels, but this has the shape {:?}",
        array.shape()
    ))
}
