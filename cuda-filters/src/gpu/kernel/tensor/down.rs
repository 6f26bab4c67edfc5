//! Finds which of one input's rows each patch and band reads.

use std::ops::Range;

use super::groups::{GroupStart, hull};
use super::half_weights::HalfWeights;
use super::ring::Ring;
use crate::gpu::kernel::abi::pixels::SIDE;

/// Patches are counted in the order of the march, which goes down the source. In a flipped output
/// the first patch is therefore the lowest.
pub struct Down {
    /// For each patch, the rows that it reads, if any.
    pub rows: Vec<Option<Range<u32>>>,
    /// One for each band of every patch, in the output's order.
    pub starts: Vec<GroupStart>,
    /// The slices that the tallest band reads.
    pub most_slices: u32,
    pub ring: Option<Ring>,
}

impl Down {
    /// With `bands` to a patch.
    pub fn new(weights: &HalfWeights, bands: u32, is_flipped: bool, has_ring: bool) -> Self {
        let band_count = weights.group_count().next_multiple_of(bands);
        let mut reads = Vec::from_iter((0..band_count).map(|band| weights.reads(band)));
        if is_flipped {
            reads.reverse();
        }
        let rows = Vec::from_iter(reads.chunks(bands as usize).map(hull));
        let ring = has_ring.then(|| Ring::new(&reads, bands));
        let (mut starts, most_slices) = match &ring {
            Some(ring) => (ring.starts().collect(), ring.most_slices),
            None => starts_in_slab(&reads, &rows),
        };
        if is_flipped {
            starts.reverse();
        }
        Self {
            rows,
            starts,
            most_slices,
            ring,
        }
    }

    /// The rows that some patches read.
    pub fn rows_of(&self, patches: Range<usize>) -> Range<u32> {
        hull(&self.rows[patches]).unwrap_or_default()
    }

    /// With no ring, the rows of a slab that holds all that any patch's matrices span.
    pub fn patch_rows(&self) -> u32 {
        let starts = self.starts.iter().map(|start| start.in_shared);
        (starts.fold(0, u32::max) + self.most_slices * SIDE).next_multiple_of(SIDE / 2)
    }
}

/// Where each band starts in a slab that starts at its patch's first row, and the most slices that
/// a band reads.
fn starts_in_slab(
    bands: &[Option<Range<u32>>],
    patches: &[Option<Range<u32>>],
) -> (Vec<GroupStart>, u32) {
    let start = |(index, band): (usize, &Option<Range<u32>>)| {
        let both = band
            .as_ref()
            .zip(patches[index * patches.len() / bands.len()].as_ref());
        both.map_or_else(GroupStart::default, |(band, patch)| GroupStart {
            first_sample: band.start.cast_signed(),
            in_shared: band.start - patch.start,
        })
    };
    let slices = bands
        .iter()
        .flatten()
        .map(|rows| (rows.len() as u32).div_ceil(SIDE));
    (
        bands.iter().enumerate().map(start).collect(),
        slices.fold(1, u32::max),
    )
}
