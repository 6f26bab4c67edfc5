//! Cuts one input's rows into slices, and gives each slice a place in the ring.

use std::ops::Range;

use super::groups::{GroupStart, hull};
use crate::gpu::kernel::abi::pixels::SIDE;

const SLICE_ROWS: i32 = SIDE as i32;

/// Bands and patches are in the order of the march.
pub struct Ring {
    /// The first row of slice 0.
    origin: i32,
    /// The slices that the matrices of each band, and of each patch, span, if any.
    bands: Vec<Option<Range<i32>>>,
    patches: Vec<Option<Range<i32>>>,
    /// The slices that the tallest band reads.
    pub most_slices: u32,
    /// The most slices that a patch spans.
    pub places: u32,
}

impl Ring {
    /// For bands that read these rows, with `bands` to a patch. Slices start at whichever row gives
    /// the tallest band the fewest.
    pub fn new(reads: &[Option<Range<u32>>], bands: u32) -> Self {
        let tallest = |origin: i32| {
            let lengths = slices_read(reads, origin)
                .flatten()
                .map(|slices| slices.len() as i32);
            lengths.fold(1, i32::max)
        };
        let origin = (0..SLICE_ROWS)
            .min_by_key(|&origin| tallest(origin))
            .unwrap_or(0);
        let most_slices = tallest(origin);
        let spans = Vec::from_iter(
            slices_read(reads, origin)
                .map(|slices| slices.map(|slices| slices.end - most_slices..slices.end)),
        );
        let patches = Vec::from_iter(spans.chunks(bands as usize).map(hull));
        let lengths = patches.iter().flatten().map(|slices| slices.len() as u32);
        Self {
            origin,
            places: lengths.fold(most_slices as u32, u32::max),
            most_slices: most_slices as u32,
            bands: spans,
            patches,
        }
    }

    /// Where each band starts to read.
    pub fn starts(&self) -> impl Iterator<Item = GroupStart> {
        self.bands.iter().map(|span| {
            span.as_ref()
                .map_or_else(GroupStart::default, |span| GroupStart {
                    first_sample: self.first_row(span.start),
                    in_shared: self.place(span.start),
                })
        })
    }

    pub fn first_row(&self, slice: i32) -> i32 {
        self.origin + slice * SLICE_ROWS
    }

    pub fn place(&self, slice: i32) -> u32 {
        slice.rem_euclid(self.places as i32) as u32
    }

    /// For each of some patches, the slices that the ones before it have not left in the ring.
    pub fn new_slices(&self, patches: Range<usize>) -> impl Iterator<Item = Range<i32>> {
        self.patches[patches].iter().scan(i32::MIN, |done, slices| {
            Some(slices.as_ref().map_or(0..0, |slices| {
                slices.start.max(std::mem::replace(done, slices.end))..slices.end
            }))
        })
    }

    /// The most new slices that a patch needs once the march is under way.
    pub fn slices_each(&self) -> u32 {
        let new = self
            .new_slices(0..self.patches.len())
            .filter(|slices| !slices.is_empty());
        let later = new.skip(1).map(|slices| slices.len() as u32).max();
        later.unwrap_or(self.places)
    }
}

/// The slices that each band reads. Their ends never go back, so the ring only moves forwards.
fn slices_read(
    reads: &[Option<Range<u32>>],
    origin: i32,
) -> impl Iterator<Item = Option<Range<i32>>> {
    let slice_of = move |row: u32| (row.cast_signed() - origin).div_euclid(SLICE_ROWS);
    reads.iter().scan(i32::MIN, move |end, rows| {
        Some(rows.as_ref().map(|rows| {
            *end = (*end).max(slice_of(rows.end - 1) + 1);
            slice_of(rows.start)..*end
        }))
    })
}
