//! The borrowed memory that a call fills, and the library's call that fills it.

use std::ops::Range;

use cuda_core::{DeviceMut, DeviceRef, Stream};
use cuda_filters::{
    Error, FrameRef, HostFrameRef, Places, Region, RegionFilter, RegionList, Result, Size, Warp,
    WarpList,
};
use pyo3::prelude::*;

use crate::picture::host_bytes;
use crate::place::Call;
use crate::placed::{Placed, fill_places};
use crate::task::Output;

/// A colour matrix has three rows of four.
const COLOR_LENGTH: usize = 12;

pub enum Target {
    /// Slots that regions fill, and the address of a colour matrix for each row.
    Slots(Slots, Option<u64>),
    /// Slots, and the warp of each row. There are no warps here if they lie on a GPU.
    Warped(Slots, Vec<Warp>),
    /// Each slot is a place in one array.
    Placed(Placed),
    /// Each slot is an array of its own, with its own size.
    Arrays(Vec<(u64, Size)>),
}

/// Slots of one size that follow each other.
pub struct Slots {
    memory: Range<u64>,
    slot_bytes: usize,
    /// The slots of a row share its colour matrix or its warp.
    slots_in_row: usize,
}

impl Target {
    /// The addresses of its array. There are none if it has one for each slot.
    pub fn memory(&self) -> Range<u64> {
        match self {
            Self::Slots(slots, _) | Self::Warped(slots, _) => slots.memory.clone(),
            Self::Placed(placed) => placed.memory.clone(),
            Self::Arrays(_) => 0..0,
        }
    }

    pub fn overlaps(&self, addresses: &Range<u64>) -> bool {
        let memory = self.memory();
        addresses.start < memory.end && memory.start < addresses.end
    }

    pub fn has_colors(&self) -> bool {
        matches!(self, Self::Slots(_, Some(_)))
    }

    /// Whether the bytes of some slots lie among each other, so that threads on the host must take turns.
    pub fn has_shared_frames(&self) -> bool {
        matches!(self, Self::Placed(placed) if placed.has_shared_frames)
    }

    /// Fills the slots from `first` on, one for each region. On the host, it uses the current pool.
    ///
    /// The target's arrays must be borrowed, and be ready on `stream`, which there is just if they
    /// are on a GPU. These slots must be the target's, and nothing else may be using them, nor on the
    /// host any bytes between them. If its rows are clips, there must be only one region.
    pub unsafe fn fill(
        &self,
        filter: &RegionFilter,
        first: usize,
        sources: &[FrameRef<'_>],
        regions: &[Region],
        stream: Option<&Stream>,
    ) -> Result<()> {
        let range = first..first + regions.len();
        // SAFETY: the caller vouches for the slots.
        unsafe {
            match (self, stream) {
                (Self::Slots(slots, colors), Some(stream)) => {
                    slots.fill_on_gpu(filter, range, sources, regions.into(), *colors, stream)
                }
                (Self::Slots(slots, colors), None) => {
                    slots.fill_on_host(filter, range, sources, regions, *colors)
                }
                (Self::Warped(slots, warps), _) => {
                    let of_slot = |(slot, region): (usize, &Region)| {
                        Warp::perspective(region.source, warps[slot / slots.slots_in_row].matrix)
                    };
                    let warps = Vec::from_iter(range.clone().zip(regions).map(of_slot));
                    match stream {
                        Some(stream) => {
                            let warps = WarpList::Host(&warps);
                            filter.warp(stream, sources, warps, slots.on_gpu(range, stream)?)
                        }
                        None => {
                            let batch = &mut *slots.on_host(range);
                            filter.warp_on_cpu(&on_host(sources)?, &warps, batch)
                        }
                    }
                }
                (Self::Placed(placed), _) => placed.fill(filter, range, sources, regions, stream),
                (Self::Arrays(arrays), _) => {
                    let mut arrays = regions.iter().zip(&arrays[range]);
                    arrays.try_for_each(|(region, &(address, size))| {
                        let places = Places::packed(filter.slot().format(), [size])?;
                        let source = [sources[region.source]];
                        let mut region = *region;
                        region.source = 0;
                        fill_places(filter, &source, &[region], &places, address, stream)
                    })
                }
            }
        }
    }
}

impl Slots {
    /// Borrows an output of so many rows.
    pub fn borrow(call: &mut Call, rows: usize, output: &Output<'_, '_>) -> PyResult<Self> {
        let shape = [&[rows], output.clip_length.as_slice(), output.slot_shape].concat();
        let array = call.borrow("out", output.array, None)?;
        Ok(Self {
            memory: array.writable("out", &shape, output.element_type)?,
            slot_bytes: output.filter.slot().packed_bytes(),
            slots_in_row: output.clip_length.unwrap_or(1),
        })
    }

    fn addresses(&self, slots: Range<usize>) -> Range<u64> {
        let address = |slot: usize| self.memory.start + (slot * self.slot_bytes) as u64;
        address(slots.start)..address(slots.end)
    }

    fn on_host(&self, slots: Range<usize>) -> *mut [u8] {
        host_bytes(self.addresses(slots))
    }

    /// As for [`Target::fill`].
    pub unsafe fn on_gpu<'a>(
        &self,
        slots: Range<usize>,
        stream: &'a Stream,
    ) -> Result<DeviceMut<'a, u8>> {
        let Range { start, end } = self.addresses(slots);
        // SAFETY: the caller vouches for the slots.
        Ok(unsafe { DeviceMut::from_raw(stream, start, (end - start) as usize) }?)
    }

    /// The addresses of the colour matrices of some slots, if the first row's is at `colors`.
    fn colors_of(&self, slots: &Range<usize>, colors: u64) -> Range<u64> {
        let address = |row: usize| colors + (row * size_of::<[f32; COLOR_LENGTH]>()) as u64;
        let row = slots.start / self.slots_in_row;
        address(row)..address(row + slots.len())
    }

    /// As for [`Target::fill`].
    pub unsafe fn fill_on_gpu(
        &self,
        filter: &RegionFilter,
        slots: Range<usize>,
        sources: &[FrameRef<'_>],
        regions: RegionList<'_>,
        colors: Option<u64>,
        stream: &Stream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the slots.
        let batch = unsafe { self.on_gpu(slots.clone(), stream) }?;
        let Some(colors) = colors else {
            return filter.run(stream, sources, regions, batch);
        };
        let start = self.colors_of(&slots, colors).start;
        // SAFETY: the borrowed array has a matrix for each row, and these slots are in as many rows.
        let colors = unsafe { DeviceRef::from_raw(stream, start, slots.len() * COLOR_LENGTH) }?;
        filter.run_with_colors(stream, sources, regions, colors, batch)
    }

    /// As for [`Target::fill`].
    pub unsafe fn fill_on_host(
        &self,
        filter: &RegionFilter,
        slots: Range<usize>,
        sources: &[FrameRef<'_>],
        regions: &[Region],
        colors: Option<u64>,
    ) -> Result<()> {
        let sources = on_host(sources)?;
        // SAFETY: the borrowed array has a matrix for each row, and these slots are in as many rows.
        let bytes = |colors| unsafe { &*host_bytes(self.colors_of(&slots, colors)) };
        let colors = colors.map(bytes).map(bytemuck::pod_collect_to_vec);
        // SAFETY: the caller vouches for the slots.
        let batch = unsafe { &mut *self.on_host(slots) };
        match colors {
            Some(colors) => filter.run_on_cpu_with_colors(&sources, regions, &colors, batch),
            None => filter.run_on_cpu(&sources, regions, batch),
        }
    }
}

fn on_host<'a>(sources: &[FrameRef<'a>]) -> Result<Vec<HostFrameRef<'a>>> {
    let host = |(index, source): (usize, &FrameRef<'a>)| match source {
        FrameRef::Host(frame) => Ok(*frame),
        FrameRef::Device(_) => Err(Error::DeviceSourceForHost(index)),
    };
    sources.iter().enumerate().map(host).collect()
}
