//! Lists of regions, on the host or in device memory.

use cuda_core::{DeviceRef, Pod, Stream};

use crate::gpu::{RegionRows, SlotOutput, Work};
use crate::{Error, Region, Result, Slots};

/// A list of regions for a GPU. A slice of [`Region`]s converts into one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RegionList<'a> {
    /// Regions that the host knows. It refuses the list if one has no source or no valid rectangle.
    Host(&'a [Region]),
    /// Regions in device memory, such as a detector's boxes. The kernel reads them after the work
    /// that is already on the stream. Whatever the host would refuse fills its slot with padding.
    Device {
        /// Five floats for each region: its source's index, and its left, top, right and bottom.
        boxes: DeviceRef<'a, f32>,
        /// A byte for each region, whose two low bits are its [`Flip`](crate::Flip). With `None`,
        /// no region is flipped.
        flips: Option<DeviceRef<'a, u8>>,
    },
    /// As [`Self::Device`], for regions that may have any [`Turn`](crate::Turn). It takes twice the
    /// launches: one for the regions that are transposed, and one for the rest.
    DeviceTurned {
        /// Five floats for each region, as in [`Self::Device`].
        boxes: DeviceRef<'a, f32>,
        /// A byte for each region. Bit 2 transposes it, and the two low bits are the
        /// [`Flip`](crate::Flip) that follows. So 5 is a quarter turn clockwise, and 6 anticlockwise.
        turns: DeviceRef<'a, u8>,
    },
}

impl<'a, List: AsRef<[Region]> + ?Sized> From<&'a List> for RegionList<'a> {
    fn from(regions: &'a List) -> Self {
        Self::Host(regions.as_ref())
    }
}

impl<'a> RegionList<'a> {
    /// How many regions there are, if the list will do for so many `sources` on `stream`.
    pub(super) fn checked_count(&self, stream: &Stream, sources: usize) -> Result<usize> {
        let (boxes, bytes, name_of_bytes) = match *self {
            Self::Host(regions) => return Slots::check(regions, sources).map(|()| regions.len()),
            Self::Device { boxes, flips } => (boxes, flips, "flips"),
            Self::DeviceTurned { boxes, turns } => (boxes, Some(turns), "turns"),
        };
        check_readable("the address of the boxes", boxes, stream)?;
        let regions = boxes.len().div_ceil(5);
        check_length("floats", regions, 5 * regions, boxes.len())?;
        if let Some(bytes) = bytes {
            check_readable("the address of the flips", bytes, stream)?;
            check_length(name_of_bytes, regions, regions, bytes.len())?;
        }
        if regions > 0 && sources == 0 {
            return Err(Error::RegionSource {
                index: 0,
                frame: 0,
                frames: 0,
            });
        }
        Ok(regions)
    }

    /// The work of filling a batch from this list of `count` regions.
    pub(super) fn work(self, count: usize, output: SlotOutput) -> Work<'a> {
        let (boxes, bytes) = match self {
            Self::Host(regions) => {
                return Work::Slots { regions, output };
            }
            Self::Device { boxes, flips } => (boxes, flips),
            Self::DeviceTurned { boxes, turns } => (boxes, Some(turns)),
        };
        let rows = RegionRows {
            boxes: boxes.address(),
            flips: bytes.map(|bytes| bytes.address()),
            has_transposes: matches!(self, Self::DeviceTurned { .. }),
            count,
        };
        Work::Rows { rows, output }
    }
}

/// Refuses an array that a kernel on `stream` could not read. `name` is that of its address.
pub(super) fn check_readable<T: Pod>(
    name: &'static str,
    array: DeviceRef<'_, T>,
    stream: &Stream,
) -> Result<()> {
    if array.stream() != stream {
        return Err(cuda_core::Error::WrongStream.into());
    }
    if !array.address().is_multiple_of(align_of::<T>() as u64) {
        return Err(Error::OutOfRange {
            name,
            value: array.address() as f64,
            allowed: "a multiple of 4",
        });
    }
    Ok(())
}

/// Refuses an array of `what` whose length does not suit so many `regions`.
pub(super) fn check_length(
    what: &'static str,
    regions: usize,
    needed: usize,
    given: usize,
) -> Result<()> {
    if given == needed {
        return Ok(());
    }
    Err(Error::RegionListLength {
        what,
        regions,
        needed,
        given,
    })
}
