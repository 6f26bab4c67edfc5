//! Shapes, tables and parameters for `kernels/tensor.cu`, which explains the structs' fields.

mod cuts;
mod half_weights;
mod part;
mod precision;
mod tables;
mod tile_rule;

use bytemuck::{Pod, Zeroable};

use super::abi::{self, CHUNK, MAX_PARTS, WARP, padded};
use super::{Hardware, KernelKind, Recipe};
use crate::plan::{Geometry, Pass};
use part::{Block, PartShape, PartWeights, TiledPart};
use precision::Precision;
use tables::Tables;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Shape {
    warps: u32,
    swaps: u32,
    is_padded: u32,
    is_precise: u32,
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
    let precision = weights.iter().try_fold(Precision::Single, |most, part| {
        Some(most.max(precision::needed(part.part, part.weights.iter())?))
    })?;
    let warps = tile_rule::warps();
    let groups: Vec<_> = weights
        .iter()
        .map(|part| tile_rule::groups(part, warps))
        .collect();
    let tile_count: u32 = weights
        .iter()
        .zip(&groups)
        .map(|(part, &groups)| part.tile_counts(groups).iter().product::<u32>())
        .sum();
    let block = Block {
        warps,
        precision,
        slab_bytes: tile_rule::slab_bytes(hardware, tile_count * frames as u32),
        shared_bytes: hardware.shared_bytes,
    };
    let parts = weights
        .iter()
        .zip(groups)
        .map(|(part, groups)| TiledPart::new(part, &pass.source, groups, block));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;

    // Top to bottom through all parts, so that those that read the same rows find them in L2.
    let mut tiles: Vec<_> = parts
        .iter()
        .zip(0..)
        .flat_map(|(part, index)| part.tiles(index))
        .collect();
    tiles.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiles: Vec<_> = tiles.into_iter().map(|(_, tile)| tile).collect();

    let mut tables = Tables::default();
    let params = padded(parts.iter().map(|part| part.params(&mut tables)));
    let mut bytes = Vec::new();
    let mut append = |table: &[u8]| {
        let start = bytes.len().next_multiple_of((WARP * CHUNK) as usize);
        bytes.resize(start, 0);
        bytes.extend_from_slice(table);
        start as u64
    };
    let setup = abi::Setup {
        tiles: append(bytemuck::cast_slice(&tiles)),
        groups: append(bytemuck::cast_slice(&tables.groups)),
        weights: append(bytemuck::cast_slice(&tables.weights)),
        parts: params,
        ..abi::Setup::default()
    };
    let shape = Shape {
        warps,
        swaps: geometry.swap.into(),
        is_padded: geometry.is_padded().into(),
        is_precise: (precision == Precision::Split).into(),
        part_count: parts.len() as u32,
        parts: padded(parts.iter().map(TiledPart::shape)),
    };
    crate::gpu::NOTE.set(format!(
        "split {} {}",
        shape.is_precise,
        parts.iter().map(TiledPart::note).collect::<String>()
    ));
    Some(Recipe {
        kind: KernelKind::TensorCore,
        shape: bytemuck::cast_slice(&[shape]).to_vec(),
        frames,
        tables: bytes,
        setup,
        tile_count,
        threads: warps * WARP,
        shared_bytes: parts.iter().map(|part| part.shared_bytes).max()?,
    })
}
