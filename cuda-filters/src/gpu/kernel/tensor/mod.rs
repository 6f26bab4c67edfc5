//! Shapes, tables and parameters for `kernels/tensor.cu`.

mod across;
mod budget;
mod down;
mod groups;
mod half_weights;
mod input;
mod march;
mod part;
mod part_weights;
mod precision;
mod tables;
mod tile_rule;

use super::abi::padded;
use super::abi::pixels::{MAX_INPUTS, WARP};
use super::abi::tensor::{Round, Shape};
use super::abi::tiled::Setup;
use super::{Hardware, KernelKind, Recipe, TableBytes};
use crate::plan::{Geometry, Pass};
use budget::Budget;
use part::TiledPart;
use part_weights::PartWeights;
use tables::Tables;
use tile_rule::Occupancy;

pub(super) fn recipe(
    pass: &Pass,
    geometry: &Geometry,
    hardware: &Hardware,
    frames: usize,
) -> Option<Recipe> {
    if hardware.capability.major < 8 {
        return None;
    }
    let weights: Vec<_> = pass
        .parts
        .iter()
        .map(|part| PartWeights::new(part, geometry))
        .collect::<Option<_>>()?;
    let fitted = |budget: Budget| {
        let parts = weights.iter().map(|part| {
            TiledPart::new(
                part,
                &pass.source,
                tile_rule::groups(part, budget, &hardware.tuning),
                budget,
            )
        });
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        Some((budget, Occupancy::new(&parts, budget, hardware)?, parts))
    };
    let best = tile_rule::budget(&weights, hardware, frames);
    let (budget, occupancy, parts) = match fitted(best) {
        Some((_, occupancy, parts))
            if tile_rule::wants_more_blocks(&parts, occupancy, hardware) =>
        {
            fitted(Budget { slabs: 1, ..best })
        }
        None => fitted(tile_rule::least(best)),
        fits => fits,
    }?;

    // Tiles are sorted from top to bottom through all parts. Parts that read the same source rows
    // then do so at about the same time, and find them in L2.
    let (mut rows, mut rounds) = (Vec::new(), Vec::new());
    for ((part, index), marches) in parts
        .iter()
        .zip(0..)
        .zip(tile_rule::marches(&parts, occupancy, hardware, frames))
    {
        for patches in marches {
            let depth = patches.start as f32 / part.patch_counts()[1] as f32;
            rows.push((depth, part.tiles(index, patches, &mut rounds)));
        }
    }
    // The kernel reads two rounds past a tile's last, so the last tile needs two spare ones.
    rounds.extend([[Round::default(); MAX_INPUTS]; 2]);
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiles: Vec<_> = rows.into_iter().flat_map(|(_, tiles)| tiles).collect();

    let mut tables = Tables::default();
    let prefetched_bytes = hardware.tuning.prefetched_bytes / (tiles.len() * frames).max(1) as u32;
    let params = padded(
        parts
            .iter()
            .map(|part| tables.add_part(part, prefetched_bytes)),
    );
    let mut bytes = TableBytes::default();
    let setup = Setup {
        tiles: bytes.append(&tiles),
        rounds: bytes.append(&rounds),
        groups: bytes.append(&tables.groups),
        weights: bytes.append(&tables.weights),
        parts: params,
        ..Setup::default()
    };
    let shape = Shape {
        warps: budget.warps,
        slabs: budget.slabs,
        swaps: geometry.swap.into(),
        is_padded: geometry.is_padded().into(),
        blocks: occupancy.blocks,
        part_count: parts.len() as u32,
        parts: padded(parts.iter().map(TiledPart::shape)),
    };
    Some(Recipe {
        variant: Recipe::variant(KernelKind::TensorCore, &shape, frames),
        tables: bytes.0,
        setup,
        blocks: vec![tiles.len() as u32],
        threads: budget.warps * WARP,
        shared_bytes: occupancy.shared_bytes,
    })
}
