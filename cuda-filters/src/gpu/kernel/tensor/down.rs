//! Cuts one input's columns into slices of rows, and finds which of them each band reads.

use std::ops::Range;

use super::groups::{GroupStart, hull};
use super::half_weights::HalfWeights;
use crate::gpu::kernel::abi::pixels::SIDE;

const SLICE_ROWS: i32 = SIDE as i32;

/// Patches are counted in the order of the march, which goes down the source. In a flipped output
/// the first patch is therefore the lowest.
pub struct Down {
    /// The first row of slice 0.
    origin: i32,
    /// For each patch, the rows that it reads and the slices that its matrices span, if any.
    rows: Vec<Option<Range<u32>>>,
    pub slices: Vec<Option<Range<i32>>>,
    /// One for each band of every patch, in the output's order.
    pub starts: Vec<GroupStart>,
    /// The slices that the tallest band reads.
    pub most_slices: u32,
    /// The most slices that a patch spans.
    pub ring_slices: u32,
}

impl Down {
    /// With `bands` to a patch. Slices start at whichever row gives the tallest band the fewest.
    pub fn new(weights: &HalfWeights, bands: u32, is_flipped: bool) -> Self {
        let band_count = weights.group_count().next_multiple_of(bands);
        let mut reads = Vec::from_iter((0..band_count).map(|band| weights.reads(band)));
        if is_flipped {
            reads.reverse();
        }
        let (origin, most_slices) = (0..SLICE_ROWS)
            .map(|origin| {
                (
                    origin,
                    slices_read(&reads, origin)
                        .flatten()
                        .map(|slices| slices.len() as i32)
                        .fold(1, i32::max),
                )
            })
            .min_by_key(|&(_, most_slices)| most_slices)
            .unwrap_or((0, 1));
        let spans = Vec::from_iter(
            slices_read(&reads, origin)
                .map(|slices| slices.map(|slices| slices.end - most_slices..slices.end)),
        );
        let slices = Vec::from_iter(spans.chunks(bands as usize).map(hull));
        let mut down = Self {
            origin,
            rows: reads.chunks(bands as usize).map(hull).collect(),
            ring_slices: slices
                .iter()
                .flatten()
                .map(|slices| slices.len() as u32)
                .fold(most_slices as u32, u32::max),
            slices,
            starts: Vec::new(),
            most_slices: most_slices as u32,
        };
        let start = |span: &Range<i32>| GroupStart {
            first_sample: down.first_row(span.start),
            in_shared: down.place(span.start),
        };
        down.starts = spans
            .iter()
            .map(|span| span.as_ref().map_or_else(GroupStart::default, start))
            .collect();
        if is_flipped {
            down.starts.reverse();
        }
        down
    }

    pub fn first_row(&self, slice: i32) -> i32 {
        self.origin + slice * SLICE_ROWS
    }

    pub fn place(&self, slice: i32) -> u32 {
        slice.rem_euclid(self.ring_slices as i32) as u32
    }

    /// The rows that some patches read.
    pub fn rows(&self, patches: Range<usize>) -> Range<u32> {
        hull(&self.rows[patches]).unwrap_or_default()
    }

    /// For each of some patches, the slices that the ones before it have not left in the ring.
    pub fn new_slices(&self, patches: Range<usize>) -> impl Iterator<Item = Range<i32>> {
        self.slices[patches].iter().scan(i32::MIN, |done, slices| {
            Some(slices.as_ref().map_or(0..0, |slices| {
                slices.start.max(std::mem::replace(done, slices.end))..slices.end
            }))
        })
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
