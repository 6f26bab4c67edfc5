//! Shapes, tables and parameters for `kernels/tensor.cu`, which explains the structs' fields.

mod across;
mod codes;
mod down;
mod half_weights;
mod input;
mod part;
mod part_weights;
mod precision;
mod tables;
mod tile_rule;

use bytemuck::{Pod, Zeroable};

use super::abi::{self, MAX_PARTS, WARP, padded};
use super::{Hardware, KernelKind, Recipe, TableBytes};
use crate::plan::{Geometry, Pass};
use part::{Block, PartShape, TiledPart};
use part_weights::PartWeights;
use tables::Tables;
use tile_rule::Occupancy;

/// How much of its source a launch asks L2 for while the one before it ends. Much more would push
/// that one's source out.
const PREFETCHED_BYTES: u32 = 20 << 20;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Shape {
    warps: u32,
    blocks: u32,
    slabs: u32,
    swaps: u32,
    is_padded: u32,
    part_count: u32,
    parts: [PartShape; MAX_PARTS],
}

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
    let fitted = |block: Block| {
        let parts = weights
            .iter()
            .map(|part| TiledPart::new(part, &pass.source, tile_rule::groups(part, block), block));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        Some((block, Occupancy::new(&parts, block, hardware)?, parts))
    };
    let best = tile_rule::block(&weights, hardware, frames);
    let (block, occupancy, parts) = fitted(best).or_else(|| fitted(tile_rule::least(best)))?;

    // Top to bottom through all parts, so that those that read the same rows find them in L2.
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
    // The kernel reads a round ahead, even in the one after a tile's last.
    rounds.extend([[input::Round::default(); abi::MAX_INPUTS]; 2]);
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiles: Vec<_> = rows.into_iter().flat_map(|(_, tiles)| tiles).collect();

    let mut tables = Tables::default();
    let prefetched_bytes = PREFETCHED_BYTES / (tiles.len() * frames).max(1) as u32;
    let params = padded(
        parts
            .iter()
            .map(|part| part.params(&mut tables, prefetched_bytes)),
    );
    let mut bytes = TableBytes::default();
    let setup = abi::Setup {
        tiles: bytes.append(&tiles),
        rounds: bytes.append(&rounds),
        groups: bytes.append(&tables.groups),
        weights: bytes.append(&tables.weights),
        parts: params,
        ..abi::Setup::default()
    };
    let shape = Shape {
        warps: block.warps,
        slabs: block.slabs,
        swaps: geometry.swap.into(),
        is_padded: geometry.is_padded().into(),
        blocks: occupancy.blocks,
        part_count: parts.len() as u32,
        parts: padded(parts.iter().map(TiledPart::shape)),
    };
    Some(Recipe {
        kind: KernelKind::TensorCore,
        shape: bytemuck::cast_slice(&[shape]).to_vec(),
        frames,
        tables: bytes.0,
        setup,
        blocks: vec![tiles.len() as u32],
        threads: block.warps * WARP,
        shared_bytes: occupancy.shared_bytes,
    })
}
