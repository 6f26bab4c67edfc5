//! Shapes, tables and parameters for `kernels/tensor.cu`.

mod across;
mod band_rule;
mod block_rule;
mod budget;
mod down;
mod groups;
mod half_weights;
mod input;
mod march;
mod part;
mod part_weights;
mod patch_rule;
mod precision;
mod ring;
mod tables;
mod tile_rule;

use super::abi::padded;
use super::abi::pixels::{MAX_INPUTS, WARP};
use super::abi::tensor::{Round, Shape};
use super::abi::tiled::Setup;
use super::{Hardware, KernelKind, Recipe, TableBytes};
use crate::plan::{Geometry, Pass};
use block_rule::Occupancy;
use budget::Budget;
use part::TiledPart;
use part_weights::PartWeights;
use tables::Tables;

pub(super) fn recipe(
    pass: &Pass,
    geometry: &Geometry,
    hardware: &Hardware,
    frames: usize,
) -> Option<Recipe> {
    if hardware.capability.major < 8 {
        return None;
    }
    let mut weights: Vec<_> = pass
        .parts
        .iter()
        .map(|part| PartWeights::new(part, geometry))
        .collect::<Option<_>>()?;
    let usual = block_rule::budget(&weights, hardware);
    if frames == 1 {
        band_rule::thin_bands(&mut weights, usual, hardware);
    }
    let fitted = |budget: Budget| {
        let groups = patch_rule::of_parts(&weights, budget, hardware, frames);
        let parts = weights
            .iter()
            .zip(groups)
            .map(|(part, groups)| TiledPart::new(part, &pass.source, groups, budget));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        Some((budget, Occupancy::new(&parts, budget, hardware)?, parts))
    };
    let with_ring = || match fitted(usual) {
        Some((_, occupancy, parts))
            if block_rule::wants_more_blocks(&parts, occupancy, hardware, frames) =>
        {
            fitted(Budget { slabs: 1, ..usual })
        }
        None => fitted(block_rule::least(usual)),
        fits => fits,
    };
    let direct = block_rule::direct(&weights, usual, &hardware.tuning);
    let (budget, occupancy, parts) = direct.and_then(fitted).or_else(with_ring)?;

    let marches = tile_rule::marches(&parts, occupancy, hardware, frames);
    let tile_counts = parts.iter().zip(&marches);
    let tile_count: u32 = tile_counts
        .map(|(part, marches)| part.patch_counts()[0] * marches.len() as u32)
        .sum();
    let prefetched_bytes = hardware.tuning.prefetched_bytes / (tile_count * frames as u32).max(1);
    let mut tables = Tables::default();
    let mut params = Vec::new();
    let mut rows = Vec::new();
    let mut rounds = Vec::new();
    for ((part, marches), index) in parts.iter().zip(marches).zip(0..) {
        let (own_params, bands) = tables.add_part(part, prefetched_bytes);
        params.push(own_params);
        for patches in marches {
            let depth = patches.start as f32 / part.patch_counts()[1] as f32;
            rows.push((depth, part.tiles(index, patches, &bands, &mut rounds)));
        }
    }
    // The kernel reads a round ahead, so the last tile needs a spare one.
    rounds.push([Round::default(); MAX_INPUTS]);
    // Tiles are sorted from top to bottom through all parts. Parts that read the same source rows
    // then do so at about the same time, and find them in L2.
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiles: Vec<_> = rows.into_iter().flat_map(|(_, tiles)| tiles).collect();

    let mut bytes = TableBytes::default();
    let setup = Setup {
        tiles: bytes.append(&tiles),
        rounds: bytes.append(&rounds),
        groups: bytes.append(&tables.strips),
        weights: bytes.append(&tables.weights),
        parts: padded(params),
        ..Setup::default()
    };
    let shape = Shape {
        warps: budget.warps,
        slabs: budget.slabs,
        has_ring: budget.has_ring.into(),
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
        blocks: vec![tile_count],
        threads: budget.warps * WARP,
        shared_bytes: occupancy.shared_bytes,
    })
}
