//! The march of a part's tiles down the source: what each tile reads, and what each round does.

use std::ops::Range;

use super::input::Filling;
use super::part::TiledPart;
use super::tables::Entry;
use crate::gpu::kernel::Tuning;
use crate::gpu::kernel::abi::padded;
use crate::gpu::kernel::abi::pixels::{MAX_INPUTS, SIDE};
use crate::gpu::kernel::abi::tensor::{MAX_BANDS, Round, Tile};
use crate::gpu::kernel::abi::tiled::ByteRect;

/// What a round filters, and what for.
#[derive(Clone)]
struct Work {
    fillings: [Filling; MAX_INPUTS],
    /// The first band of the patch that it leads to.
    first_band: u32,
    makes_patch: bool,
}

impl TiledPart<'_> {
    /// For each row of patches in the order of the march, the bytes that one reads and writes.
    /// A transfer or gamut conversion counts as more bytes to read.
    pub fn patch_costs(&self, tuning: &Tuning) -> Vec<u32> {
        let [mut read, written] = self.source.patch_bytes(self.groups);
        if self.source.converts_light() {
            read += self.groups[0] * self.groups[1] * SIDE * SIDE * tuning.transfer_bytes;
        }
        let reads = |patch: usize| {
            self.inputs
                .iter()
                .any(|input| input.down.rows[patch].is_some())
        };
        (0..self.patch_counts()[1] as usize)
            .map(|patch| written + if reads(patch) { read } else { 0 })
            .map(|whole| whole / (SIDE / self.source.band_rows()))
            .collect()
    }

    /// The row of tiles that marches through `patches`. Its rounds are added to `rounds`. `bands` has
    /// the entries of each input's bands.
    pub fn tiles(
        &self,
        index: u32,
        patches: Range<usize>,
        bands: &[Vec<Entry>],
        rounds: &mut Vec<[Round; MAX_INPUTS]>,
    ) -> Vec<Tile> {
        let first_round = rounds.len() as u32;
        let rows = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.down.rows_of(patches.clone())),
        );
        rounds.extend(self.rounds(patches, &rows, bands));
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

    /// A patch takes a round for each slab that its new rows fill, and at least one. Before those, a
    /// round for each slab only stages. With a ring, a last round only stores.
    fn work(&self, patches: Range<usize>) -> Vec<Work> {
        let fillings = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.fillings(patches.clone())),
        );
        let last_row = self.patch_counts()[1] - 1;
        let mut work = Vec::new();
        for (index, patch) in patches.map(|patch| patch as u32).enumerate() {
            let row = if self.source.is_flipped {
                last_row - patch
            } else {
                patch
            };
            let of_inputs = || fillings.iter().map(|fillings| &fillings[index]);
            let count = of_inputs().map(Vec::len).fold(1, usize::max);
            work.extend((0..count).map(|n| Work {
                fillings: std::array::from_fn(|i| {
                    let filling = of_inputs().nth(i).and_then(|all| all.get(n));
                    filling.cloned().unwrap_or_default()
                }),
                first_band: row * self.groups[1],
                makes_patch: n + 1 == count,
            }));
        }
        let idle = |beside: &Work| Work {
            fillings: Default::default(),
            first_band: beside.first_band,
            makes_patch: false,
        };
        let before = vec![idle(&work[0]); self.budget.slabs as usize];
        let after = Vec::from_iter(work.last().filter(|_| self.budget.has_ring).map(idle));
        [before, work, after].concat()
    }

    /// The rounds of a tile that reads `rows` of each input. A round stages what the next round to
    /// use its slab will filter.
    fn rounds(
        &self,
        patches: Range<usize>,
        rows: &[Range<u32>],
        bands: &[Vec<Entry>],
    ) -> Vec<[Round; MAX_INPUTS]> {
        let work = self.work(patches);
        let round = |(index, now): (usize, &Work)| {
            let later = work.get(index + self.budget.slabs as usize);
            let inputs = rows
                .iter()
                .zip(bands)
                .enumerate()
                .map(|(i, (rows, bands))| {
                    let staged = later.map_or(0..0, |later| later.fillings[i].rows.clone());
                    let in_tile = |row: i32| row - rows.start.cast_signed();
                    let bands = &bands[now.first_band as usize..][..self.groups[1] as usize];
                    Round {
                        slices: (now.fillings[i].rows.len() / SIDE as usize) as u16,
                        place: now.fillings[i].place as u16,
                        first_row: in_tile(staged.start),
                        end_row: in_tile(staged.end).clamp(0, rows.len() as i32),
                        first_band: -1,
                        bands: padded::<_, MAX_BANDS>(bands.iter().copied()),
                    }
                });
            let mut round: [Round; MAX_INPUTS] = padded(inputs);
            round[0].first_band = if now.makes_patch {
                now.first_band.cast_signed()
            } else {
                -1
            };
            round
        };
        work.iter().enumerate().map(round).collect()
    }
}
