//! An output in which each region has its own size and place.

use std::collections::HashSet;
use std::ops::Range;

use cuda_core::{DeviceMut, Stream};
use cuda_filters::{
    FrameRef, Patches, PixelFormat, Place, Places, Rect, Region, RegionFilter, Result, Size,
};
use pyo3::prelude::*;

use crate::boxes::checked_region;
use crate::error::{raised, wrong};
use crate::limits::check_rows;
use crate::picture::host_bytes;
use crate::place::Call;
use crate::target::Target;
use crate::task::{List, Output, Plan, WHOLE};

/// The package's `Place`: source, size, frame, offset, corner, time, box and rect.
pub type GivenPlace = (
    usize,
    [u32; 2],
    [u32; 2],
    usize,
    [i32; 2],
    Option<u32>,
    Option<[f32; 4]>,
    Option<[u32; 4]>,
);

/// The package's `Patches`: size, merge and frames.
pub type GivenPatches = ([u32; 2], u32, u32);

pub struct Placed {
    pub memory: Range<u64>,
    /// Whether some places lie in one frame.
    pub has_shared_frames: bool,
    places: Places,
    patches: Option<Patches>,
}

impl Placed {
    pub fn plan(
        call: &mut Call,
        sources: usize,
        given: &[GivenPlace],
        patches: Option<GivenPatches>,
        clears: bool,
        output: &Output<'_, '_>,
    ) -> PyResult<Plan> {
        check_rows("places", given.len())?;
        if output.clip_length.is_some() {
            return Err(wrong("places", "their sources are frames, and not clips"));
        }
        let array = call.borrow("out", output.array, None)?;
        let memory = array.writable("out", &array.shape(), output.element_type)?;
        let read = |(index, given)| read_place(index, given, sources, array.element_bytes);
        let read = given.iter().enumerate().map(read);
        let (regions, places): (Vec<_>, Vec<_>) = read.collect::<PyResult<_>>()?;
        let mut offsets = HashSet::new();
        let has_shared_frames = !places.iter().all(|it| offsets.insert(it.offset_bytes));

        let patches = patches.map(|(sides, merge, frames)| {
            let patches = Patches::new(size(sides));
            patches.with_merge(merge).with_frames(frames)
        });
        let places = checked(output.filter.slot().format(), patches, places);
        let places = places.map_err(|error| wrong("places", error))?;
        let needed = places.output_bytes() as u64;
        let bytes = memory.end - memory.start;
        if needed > bytes {
            let reason = format_args!("they need {needed} bytes, but the output has {bytes}");
            return Err(wrong("places", reason));
        }
        if clears && bytes > 0 {
            let stream = call.place.stream();
            // SAFETY: the call has just borrowed this array at its place, and it is writable.
            let clear = || unsafe { clear(memory.clone(), stream) };
            output.array.py().detach(clear).map_err(raised)?;
        }
        Ok(Plan {
            list: List::Host(regions),
            target: Target::Placed(Self {
                memory,
                has_shared_frames,
                places,
                patches,
            }),
        })
    }

    /// As for [`Target::fill`].
    pub unsafe fn fill(
        &self,
        filter: &RegionFilter,
        slots: Range<usize>,
        sources: &[FrameRef<'_>],
        regions: &[Region],
        stream: Option<&Stream>,
    ) -> Result<()> {
        // Other threads may be filling other places, so the library gets only the bytes of these.
        let places = &self.places.as_slice()[slots];
        let start = places.iter().map(|it| it.offset_bytes).min().unwrap_or(0);
        let moved = places.iter().map(|it| it.at(it.offset_bytes - start));
        let places = checked(self.places.format(), self.patches, moved)?;
        let address = self.memory.start + start as u64;
        // SAFETY: all the places lie in the output, and the caller vouches for these.
        unsafe { fill_places(filter, sources, regions, &places, address, stream) }
    }
}

fn size([height, width]: [u32; 2]) -> Size {
    Size::new(width, height)
}

fn read_place(
    index: usize,
    given: &GivenPlace,
    sources: usize,
    element_bytes: usize,
) -> PyResult<(Region, Place)> {
    let &(source, picture, frame, offset, [top, left], time, edges, rect) = given;
    let refuse = |reason| wrong(format_args!("places[{index}]"), reason);
    if source >= sources {
        let reason = format!("it names picture {source}, but there are {sources}");
        return Err(refuse(reason));
    }
    let region = match edges {
        Some(edges) => checked_region(source, edges).map_err(refuse)?,
        None => Region::new(source, WHOLE),
    };
    let mut place = Place::new(size(frame))
        .at(offset.saturating_mul(element_bytes))
        .with_picture(size(picture), [left, top]);
    if let Some([top, left, height, width]) = rect {
        place = place.with_rect(Rect::new(left, top, width, height));
    }
    if let Some(time) = time {
        place = place.with_time(time);
    }
    Ok((region, place))
}

fn checked(
    format: PixelFormat,
    patches: Option<Patches>,
    places: impl IntoIterator<Item = Place>,
) -> Result<Places> {
    match patches {
        Some(patches) => Places::in_patches(format, patches, places),
        None => Places::new(format, places),
    }
}

/// The memory must be borrowed, be ready on any `stream`, and be used by nothing else.
unsafe fn clear(memory: Range<u64>, stream: Option<&Stream>) -> cuda_core::Result<()> {
    let Some(stream) = stream else {
        // SAFETY: the caller vouches for the memory.
        unsafe { &mut *host_bytes(memory) }.fill(0);
        return Ok(());
    };
    let bytes = (memory.end - memory.start) as usize;
    // SAFETY: the caller vouches for the memory.
    let output = unsafe { DeviceMut::<u8>::from_raw(stream, memory.start, bytes) }?;
    stream.fill(output, 0)
}

/// The bytes that `places` need from `address` on must be borrowed, be ready on any `stream`, and on
/// the host be used by nothing else.
pub unsafe fn fill_places(
    filter: &RegionFilter,
    sources: &[FrameRef<'_>],
    regions: &[Region],
    places: &Places,
    address: u64,
    stream: Option<&Stream>,
) -> Result<()> {
    let bytes = places.output_bytes();
    match stream {
        Some(stream) => {
            // SAFETY: the caller vouches for the bytes.
            let output = unsafe { DeviceMut::<u8>::from_raw(stream, address, bytes) }?;
            filter.run_placed(sources, regions, places, output)
        }
        None => {
            // SAFETY: the caller vouches for the bytes.
            let output = unsafe { &mut *host_bytes(address..address + bytes as u64) };
            filter.run_placed(sources, regions, places, output)
        }
    }
}
