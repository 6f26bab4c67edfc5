//! Cuts each part's columns of patches into tiles that cost about the same.

use std::ops::Range;

use super::block_rule::Occupancy;
use super::part::TiledPart;
use crate::gpu::kernel::Hardware;

/// One part's patches.
struct Column {
    /// For each patch, in the order of the march.
    costs: Vec<u32>,
    total: u64,
    /// How many such columns lie side by side.
    count: u32,
    /// How many tiles each is cut into.
    tiles: u64,
}

/// For each part, the patches that each row of tiles marches through. A single frame gets as many
/// tiles as the GPU runs at once. In a batch, a few frames share that many.
pub fn marches(
    parts: &[TiledPart],
    occupancy: Occupancy,
    hardware: &Hardware,
    frames: usize,
) -> Vec<Vec<Range<usize>>> {
    let tuning = &hardware.tuning;
    let mut columns = Vec::from_iter(parts.iter().map(|part| {
        let costs = part.patch_costs(tuning);
        Column {
            total: costs.iter().copied().map(u64::from).sum(),
            costs,
            count: part.patch_counts()[0],
            tiles: 1,
        }
    }));
    let at_once = hardware.multiprocessors * occupancy.blocks;
    let wanted = if frames > 1 {
        at_once / tuning.frames_at_once
    } else if parts.iter().any(|part| part.source.converts_light()) {
        let total: u64 = columns
            .iter()
            .map(|column| u64::from(column.count) * column.total)
            .sum();
        (total.div_ceil(tuning.transfer_tile_bytes.into()) as u32).next_multiple_of(at_once)
    } else {
        at_once
    };
    let mut spare = wanted.saturating_sub(columns.iter().map(|column| column.count).sum());
    while let Some(dearest) = columns
        .iter_mut()
        .filter(|column| column.count <= spare && column.tiles < column.costs.len() as u64)
        .max_by_key(|column| column.total / column.tiles)
    {
        dearest.tiles += 1;
        spare -= dearest.count;
    }
    // When tiles wait for their turn, short ones at the end let the multiprocessors finish together.
    let taper = if wanted > at_once {
        tuning.taper_percent
    } else {
        0
    };
    Vec::from_iter(columns.iter().map(|column| column.cut(taper)))
}

impl Column {
    /// The cost of the tiles before `tile`. They shrink evenly, from `taper` percent over the mean
    /// to as much under it.
    fn cost_before(&self, tile: u64, taper: u32) -> f64 {
        let share = tile as f64 / self.tiles as f64;
        let evenly = (self.total * tile) as f64 / self.tiles as f64;
        evenly * (1.0 + f64::from(taper) / 100.0 * (1.0 - share))
    }

    /// Each patch goes to the tile in whose share of the whole cost its middle lies.
    fn cut(&self, taper: u32) -> Vec<Range<usize>> {
        let starts = Vec::from_iter((0..self.tiles).map(|tile| self.cost_before(tile, taper)));
        let tiles = self.costs.iter().scan(0, |before, &cost| {
            let middle = *before + u64::from(cost) / 2;
            *before += u64::from(cost);
            Some(starts.partition_point(|&start| start <= middle as f64))
        });
        let tiles = Vec::from_iter(tiles);
        let marches = tiles.chunk_by(usize::eq).scan(0, |end, patches| {
            *end += patches.len();
            Some(*end - patches.len()..*end)
        });
        marches.collect()
    }
}
