//! Shapes, tables and parameters for `kernels/two_step.cu`.

mod tables;

use super::abi::padded;
use super::abi::pixels::RUN;
use super::abi::tiled::{self, Picture};
use super::abi::two_step::{GROUP, PartShape, Shape, THREADS};
use super::{KernelKind, Recipe, TableBytes, Tuning, turned};
use crate::plan::{Geometry, Grid, Pass};
use tables::Tables;

/// `None` if the scratch would have more places than the kernel can count.
pub(super) fn recipe(
    pass: &Pass,
    geometry: &Geometry,
    tuning: &Tuning,
    frames: usize,
) -> Option<Recipe> {
    let [across, down] = geometry.ratios();
    let first_axis = usize::from(down >= across.min(tuning.enough_down.into()));
    let mut tables = Tables::new(first_axis);
    let mut shapes = Vec::new();
    let mut params = Vec::new();
    let mut finishing_blocks = 0;
    for (part, p) in pass.parts.iter().zip(0..) {
        let inputs = part.inputs.iter().zip(0..).map(|(layout, i)| {
            let row_bytes = pass
                .source
                .planes()
                .nth(layout.channels[0].plane)?
                .row_bytes;
            tables.add(
                [p, i],
                layout,
                row_bytes as u32,
                &part.axes(geometry, &layout.grid),
            )
        });
        let inputs: Vec<_> = inputs.collect::<Option<_>>()?;
        let axes = part.axes(geometry, &Grid::LUMA);
        let axes = turned(axes.each_ref(), geometry.swap);
        let canvas = axes.map(|axis| axis.count);
        let finishing_team = inputs
            .iter()
            .map(|input| input.finishing_team)
            .fold(1, u32::max);
        finishing_blocks += (canvas[0] * canvas[1]).div_ceil(THREADS / finishing_team);
        shapes.push(PartShape {
            layout: part.into(),
            shrinking_team: padded(inputs.iter().map(|input| input.shrinking_team)),
            finishing_team,
        });
        params.push(tiled::Part {
            color: (&part.color).into(),
            picture: Picture::new(axes),
            canvas,
            inputs: padded(inputs.iter().map(|input| input.setup)),
        });
    }
    let mut bytes = TableBytes::default();
    let setup = tiled::Setup {
        tiles: bytes.append(&tables.tiles),
        groups: bytes.append(&tables.groups),
        weights: bytes.append(&tables.weights),
        scratch_floats: tables.scratch_floats.into(),
        parts: padded(params),
        ..tiled::Setup::default()
    };
    // A thread keeps 16 sums in registers for each channel.
    let mut inputs = pass.parts.iter().flat_map(|part| &part.inputs);
    let has_many_channels = inputs.any(|input| input.channels.len() > 2);
    let shape = Shape {
        blocks: if has_many_channels { 2 } else { 4 },
        first_axis: first_axis as u32,
        swaps: geometry.swap.into(),
        part_count: shapes.len() as u32,
        parts: padded(shapes),
    };
    Some(Recipe {
        variant: Recipe::variant(KernelKind::TwoStep, &shape, frames),
        tables: bytes.0,
        setup,
        blocks: vec![tables.tiles.len() as u32, finishing_blocks],
        threads: THREADS,
        shared_bytes: THREADS * RUN * size_of::<[f32; GROUP]>() as u32,
    })
}
