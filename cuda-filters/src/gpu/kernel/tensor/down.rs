//! Cuts one input's columns into blocks of rows, and finds which of them each band reads.

use std::ops::Range;

use super::across::hull;
use super::half_weights::{HalfWeights, SIDE};
use super::tables::Window;

const BLOCK_ROWS: i32 = SIDE as i32;

/// Patches are counted in the order of the march: down the source, so up a flipped output.
pub struct Down {
    /// The first row of block 0.
    origin: i32,
    /// For each patch, the rows that it reads and the blocks that its matrices span, if any.
    rows: Vec<Option<Range<u32>>>,
    pub blocks: Vec<Option<Range<i32>>>,
    /// One for each band of every patch, in the output's order.
    pub windows: Vec<Window>,
    /// The matrices that the tallest band needs.
    pub steps: u32,
    /// The most blocks that a patch spans.
    pub ring_slots: u32,
}

impl Down {
    /// With `bands` to a patch. Blocks start at whichever row takes the fewest steps.
    pub fn new(weights: &HalfWeights, bands: u32, is_flipped: bool) -> Self {
        let band_count = weights.group_count().next_multiple_of(bands);
        let mut reads = Vec::from_iter((0..band_count).map(|band| weights.reads(band)));
        if is_flipped {
            reads.reverse();
        }
        let (origin, steps) = (0..BLOCK_ROWS)
            .map(|origin| {
                (
                    origin,
                    blocks_read(&reads, origin)
                        .flatten()
                        .map(|blocks| blocks.len() as i32)
                        .fold(1, i32::max),
                )
            })
            .min_by_key(|&(_, steps)| steps)
            .unwrap_or((0, 1));
        let spans = Vec::from_iter(
            blocks_read(&reads, origin)
                .map(|blocks| blocks.map(|blocks| blocks.end - steps..blocks.end)),
        );
        let blocks = Vec::from_iter(spans.chunks(bands as usize).map(hull));
        let mut down = Self {
            origin,
            rows: reads.chunks(bands as usize).map(hull).collect(),
            ring_slots: blocks
                .iter()
                .flatten()
                .map(|blocks| blocks.len() as u32)
                .fold(steps as u32, u32::max),
            blocks,
            windows: Vec::new(),
            steps: steps as u32,
        };
        let window = |span: &Range<i32>| Window {
            first_sample: down.first_row(span.start),
            in_shared: down.slot(span.start),
        };
        down.windows = spans
            .iter()
            .map(|span| span.as_ref().map_or_else(Window::default, window))
            .collect();
        if is_flipped {
            down.windows.reverse();
        }
        down
    }

    pub fn first_row(&self, block: i32) -> i32 {
        self.origin + block * BLOCK_ROWS
    }

    pub fn slot(&self, block: i32) -> u32 {
        block.rem_euclid(self.ring_slots as i32) as u32
    }

    /// The rows that some patches read.
    pub fn rows(&self, patches: Range<usize>) -> Range<u32> {
        hull(&self.rows[patches]).unwrap_or_default()
    }

    /// For each of some patches, the blocks that the ones before it have not left in the ring.
    pub fn new_blocks(&self, patches: Range<usize>) -> impl Iterator<Item = Range<i32>> {
        self.blocks[patches].iter().scan(i32::MIN, |done, blocks| {
            Some(blocks.as_ref().map_or(0..0, |blocks| {
                blocks.start.max(std::mem::replace(done, blocks.end))..blocks.end
            }))
        })
    }
}

/// The blocks that each band reads. Their ends never go back, so the ring only moves forwards.
fn blocks_read(
    reads: &[Option<Range<u32>>],
    origin: i32,
) -> impl Iterator<Item = Option<Range<i32>>> {
    let block_of = move |row: u32| (row.cast_signed() - origin).div_euclid(BLOCK_ROWS);
    reads.iter().scan(i32::MIN, move |end, rows| {
        Some(rows.as_ref().map(|rows| {
            *end = (*end).max(block_of(rows.end - 1) + 1);
            block_of(rows.start)..*end
        }))
    })
}
