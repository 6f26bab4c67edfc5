//! The march of a part's tiles down the source: what each tile reads, and what each round does.

use std::ops::Range;

use super::part::TiledPart;
use crate::gpu::kernel::Tuning;
use crate::gpu::kernel::abi::padded;
use crate::gpu::kernel::abi::pixels::{MAX_INPUTS, SIDE};
use crate::gpu::kernel::abi::tensor::{Round, Tile};
use crate::gpu::kernel::abi::tiled::ByteRect;

impl TiledPart<'_> {
    /// For each row of patches in the order of the march, the bytes that one reads and writes.
    /// Converting light counts as more bytes to read.
    pub fn patch_costs(&self, tuning: &Tuning) -> Vec<u32> {
        let [mut read, written] = self.source.patch_bytes(self.groups);
        if self.source.converts_light() {
            read += self.groups[0] * self.groups[1] * SIDE * SIDE * tuning.light_bytes;
        }
        let reads = |patch: usize| {
            self.inputs
                .iter()
                .any(|input| input.down.slices[patch].is_some())
        };
        (0..self.patch_counts()[1] as usize)
            .map(|patch| written + if reads(patch) { read } else { 0 })
            .collect()
    }

    /// The row of tiles that marches through `patches`. Its rounds are added to `rounds`.
    pub fn tiles(
        &self,
        index: u32,
        patches: Range<usize>,
        rounds: &mut Vec<[Round; MAX_INPUTS]>,
    ) -> Vec<Tile> {
        let first_round = rounds.len() as u32;
        let rows = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.down.rows(patches.clone())),
        );
        rounds.extend(self.rounds(patches, &rows));
        let tile = |column: u32| {
            let rects = self.inputs.iter().zip(&rows).map(|(input, rows)| {
                let bytes = &input.across.staged[column as usize];
                ByteRect {
                    first_byte: bytes.start,
                    bytes: bytes.len() as u32,
                    first_row: rows.start,
                    rows: rows.len() as u32,
                }
            });
            Tile {
                inputs: padded(rects),
                part: index,
                first_strip: column * self.groups[0],
                first_round,
                rounds: rounds.len() as u32 - first_round,
            }
        };
        (0..self.patch_counts()[0]).map(tile).collect()
    }

    /// A patch takes a round for each slab that its new slices fill, and at least one. With two
    /// slabs, rows are fetched two rounds before they are filtered, so the copy has time to arrive.
    fn rounds(&self, patches: Range<usize>, rows: &[Range<u32>]) -> Vec<[Round; MAX_INPUTS]> {
        let nothing = vec![(vec![0..0; self.inputs.len()], -1); self.budget.slabs as usize];
        let mut slabs = nothing.clone();
        let mut new_slices = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.down.new_slices(patches.clone())),
        );
        for patch in patches {
            let mut waiting = Vec::from_iter(new_slices.iter_mut().flat_map(Iterator::next));
            let row = if self.source.is_flipped {
                self.patch_counts()[1] - 1 - patch as u32
            } else {
                patch as u32
            };
            let mut is_complete = false;
            while !is_complete {
                let slices = self
                    .inputs
                    .iter()
                    .zip(&mut waiting)
                    .map(|(input, waiting)| input.take_slab(waiting))
                    .collect();
                is_complete = waiting.iter().all(Range::is_empty);
                slabs.push((
                    slices,
                    if is_complete {
                        (row * self.groups[1]).cast_signed()
                    } else {
                        -1
                    },
                ));
            }
        }
        let ahead = slabs[nothing.len()..].iter().chain(&nothing);
        let rounds = slabs
            .iter()
            .zip(ahead)
            .map(|((filtered, first_band), (staged, _))| {
                let inputs = self.inputs.iter().enumerate();
                let mut round: [Round; MAX_INPUTS] = padded(
                    inputs.map(|(i, input)| input.round(&filtered[i], &staged[i], &rows[i])),
                );
                round[0].first_band = *first_band;
                round
            });
        rounds.collect()
    }
}
