//! Finds a frame's planes in one array or several.

use std::fmt;
use std::ops::Range;
use std::ptr;

use cuda_core::Stream;
use cuda_filters::{
    DeviceFrameMut, DeviceFrameRef, FrameDesc, HostFrameMut, HostFrameRef, HostPlane, PixelFormat,
    PlaneSize, Result,
};

use crate::array::{Array, Axis};

/// Why some arrays are not a frame.
pub enum Unfit {
    /// Their strides are not a frame's, but those of a contiguous copy would be.
    Strides,
    /// The format interleaves chroma, but the two chroma arrays lie apart.
    Unpaired,
    Wrong(String),
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Strides => {
                f.write_str("its rows must have no gaps inside them, and follow each other")
            }
            Self::Unpaired => f.write_str(
                "its two chroma planes must have one shape, and be interleaved in memory",
            ),
            Self::Wrong(reason) => f.write_str(reason),
        }
    }
}

impl From<cuda_filters::Error> for Unfit {
    fn from(error: cuda_filters::Error) -> Self {
        Self::Wrong(error.to_string())
    }
}

/// A frame in borrowed arrays.
pub struct Picture {
    pub desc: FrameDesc,
    /// Each plane's address and pitch.
    planes: Vec<(u64, usize)>,
}

/// Rows that have no gaps inside them.
#[derive(Clone, Copy)]
struct Rows {
    address: u64,
    pitch: usize,
    count: usize,
    bytes: usize,
}

impl Rows {
    /// The rows along the array's first axis.
    fn of(array: &Array) -> Result<Self, Unfit> {
        if !(2..=3).contains(&array.axes.len()) {
            return Err(Unfit::Wrong(format!(
                "a plane has two or three axes, not the shape {:?}",
                array.shape()
            )));
        }
        if array.is_empty() {
            return Err(Unfit::Wrong(format!(
                "its shape is {:?}, so it is empty",
                array.shape()
            )));
        }
        let down = array.axes[0];
        let bytes = array.dense_bytes(1).ok_or(Unfit::Strides)?;
        let pitch = if down.length == 1 {
            Some(bytes)
        } else {
            down.stride_bytes.try_into().ok()
        };
        Ok(Self {
            address: array.address,
            pitch: pitch
                .filter(|&pitch| pitch >= bytes)
                .ok_or(Unfit::Strides)?,
            count: down.length,
            bytes,
        })
    }

    /// The description of a frame that has this first plane, but `height` rows.
    fn desc(self, format: PixelFormat, height: usize) -> Result<FrameDesc, Unfit> {
        let side = |length: usize| u32::try_from(length).unwrap_or(u32::MAX);
        Ok(FrameDesc::new(
            format,
            side(2 * self.bytes / pair_bytes(format)?),
            side(height),
        )?)
    }
}

/// The bytes that two pixels take in the first plane. In packed 4:2:2, one pixel has no size of its own.
fn pair_bytes(format: PixelFormat) -> Result<usize> {
    let mut planes = FrameDesc::new(format, 2, 1)?.planes();
    Ok(planes.next().map_or(1, |plane| plane.row_bytes))
}

impl Picture {
    /// A frame from an array for each plane, or from one for all of them.
    pub fn of_format(arrays: &[Array], format: PixelFormat) -> Result<Self, Unfit> {
        if let Some(array) = arrays
            .iter()
            .find(|array| array.element_type != format.word_type())
        {
            let given = array.element_type;
            let needed = format.word_type();
            return Err(Unfit::Wrong(format!(
                "it holds {given}, but {format} needs {needed}"
            )));
        }
        let planes: Vec<Rows> = match (arrays, format.plane_count()) {
            ([all], count @ 2..) if all.axes.len() == 3 && all.axes[0].length == count => (0
                ..count)
                .map(|plane| Rows::of(&all.at(plane)))
                .collect::<Result<_, _>>()?,
            ([all], 2..) if matches!(all.shape()[..], [_, _] | [_, _, 1]) => {
                return Self::stacked(Rows::of(all)?, format);
            }
            ([all], 2..) => {
                return Err(Unfit::Wrong(format!(
                    "an array of shape {:?} does not have the planes of {format}, \
                     which lie below each other or along the first of three axes",
                    all.shape()
                )));
            }
            ([luma, first, second], 2) => {
                vec![Rows::of(luma)?, Rows::of(&paired(first, second)?)?]
            }
            (_, count) if arrays.len() == count => {
                arrays.iter().map(Rows::of).collect::<Result<_, _>>()?
            }
            (_, count) => {
                return Err(Unfit::Wrong(format!(
                    "{format} has {count} planes, not {}",
                    arrays.len()
                )));
            }
        };
        let desc = planes[0].desc(format, planes[0].count)?;
        let has_other_pixels = match arrays[0].shape()[..] {
            [_, _, words] if format.plane_count() == 1 => {
                2 * words * arrays[0].element_bytes != pair_bytes(format)?
            }
            _ => false,
        };
        let is_whole = |(rows, size): (&Rows, PlaneSize)| {
            (rows.count, rows.bytes) == (size.rows, size.row_bytes)
        };
        if has_other_pixels || !planes.iter().zip(desc.planes()).all(is_whole) {
            let shapes = Vec::from_iter(arrays.iter().map(Array::shape));
            return Err(Unfit::Wrong(format!(
                "arrays of the shapes {shapes:?} are not a frame of {format}"
            )));
        }
        let planes = planes
            .iter()
            .map(|rows| (rows.address, rows.pitch))
            .collect();
        Ok(Self { desc, planes })
    }

    /// A frame whose planes follow each other in `rows`, which are as long as the first plane's.
    fn stacked(rows: Rows, format: PixelFormat) -> Result<Self, Unfit> {
        // Every format's planes repeat after two rows.
        let height = 2 * rows.count * rows.bytes / rows.desc(format, 2)?.packed_bytes();
        let desc = rows.desc(format, height.max(1))?;
        if desc.packed_bytes() != rows.count * rows.bytes {
            let words = rows.bytes / format.word_bytes() as usize;
            return Err(Unfit::Wrong(format!(
                "{} rows of {words} are not a whole frame of {format}",
                rows.count
            )));
        }
        if desc.planes().all(|plane| plane.row_bytes == rows.bytes) {
            Ok(Self::following(desc, rows.address, |_| rows.pitch))
        } else if rows.pitch == rows.bytes {
            Ok(Self::packed(desc, &[rows.address]))
        } else {
            Err(Unfit::Strides)
        }
    }

    /// A frame with no gaps between its rows. `addresses` has each plane's, or only the first.
    pub fn packed(desc: FrameDesc, addresses: &[u64]) -> Self {
        let mut picture = Self::following(desc, addresses[0], |plane| plane.row_bytes);
        for (plane, &address) in picture.planes.iter_mut().zip(addresses) {
            plane.0 = address;
        }
        picture
    }

    fn following(desc: FrameDesc, mut address: u64, pitch_of: impl Fn(PlaneSize) -> usize) -> Self {
        let planes = desc.planes().map(|size| {
            let plane = (address, pitch_of(size));
            address += (plane.1 * size.rows) as u64;
            plane
        });
        let planes = planes.collect();
        Self { desc, planes }
    }

    /// The addresses from each plane's first byte to its last.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let range = |(&(address, pitch), size): (&(u64, usize), PlaneSize)| {
            address..address + (pitch * (size.rows - 1) + size.row_bytes) as u64
        };
        self.planes.iter().zip(self.desc.planes()).map(range)
    }

    fn host_planes(&self) -> impl Iterator<Item = HostPlane<*mut [u8]>> {
        let planes = self.ranges().zip(&self.planes);
        planes.map(|(range, &(_, pitch))| HostPlane::new(host_bytes(range), pitch))
    }

    /// The arrays must be in host memory and still borrowed, and nothing may write them meanwhile.
    pub unsafe fn on_host(&self) -> Result<HostFrameRef<'_>> {
        let plane = |plane: HostPlane<*mut [u8]>| {
            // SAFETY: each range lies in one array, for which the caller vouches.
            HostPlane::new(unsafe { &*plane.bytes }, plane.pitch_bytes)
        };
        HostFrameRef::from_planes(&self.desc, self.host_planes().map(plane))
    }

    /// As [`Self::on_host`], and nothing else may read them. The planes must not overlap.
    pub unsafe fn on_host_mut(&mut self) -> Result<HostFrameMut<'_>> {
        let plane = |plane: HostPlane<*mut [u8]>| {
            // SAFETY: each range lies in one array, for which the caller vouches.
            HostPlane::new(unsafe { &mut *plane.bytes }, plane.pitch_bytes)
        };
        HostFrameMut::from_planes(&self.desc, self.host_planes().map(plane))
    }

    /// The arrays must be on the stream's GPU and ready on it, and stay borrowed until its work is done.
    pub unsafe fn on_gpu<'a>(&self, stream: &'a Stream) -> Result<DeviceFrameRef<'a>> {
        // SAFETY: the planes' rows are the arrays' elements, for which the caller vouches.
        unsafe { DeviceFrameRef::from_raw(stream, &self.desc, &self.planes) }
    }

    /// As [`Self::on_gpu`], and nothing else may use them meanwhile.
    pub unsafe fn on_gpu_mut<'a>(&mut self, stream: &'a Stream) -> Result<DeviceFrameMut<'a>> {
        // SAFETY: the planes' rows are the arrays' elements, for which the caller vouches.
        unsafe { DeviceFrameMut::from_raw(stream, &self.desc, &self.planes) }
    }
}

/// The host memory at these addresses, which [`Array::borrow`] exposed.
pub fn host_bytes(range: Range<u64>) -> *mut [u8] {
    let first = ptr::with_exposed_provenance_mut(range.start as usize);
    ptr::slice_from_raw_parts_mut(first, (range.end - range.start) as usize)
}

/// The plane in which the two chroma arrays are interleaved, as torchcodec gives them.
fn paired(first: &Array, second: &Array) -> Result<Array, Unfit> {
    let word = first.element_bytes;
    let steps = |array: &Array| {
        Vec::from_iter(
            array
                .axes
                .iter()
                .map(|axis| (axis.length, axis.stride_bytes)),
        )
    };
    if first.axes.len() != 2
        || steps(first) != steps(second)
        || first.address + word as u64 != second.address
    {
        return Err(Unfit::Unpaired);
    }
    let mut plane = first.clone();
    plane.axes.push(Axis {
        length: 2,
        stride_bytes: word as isize,
    });
    Ok(plane)
}
