//! What the kernels that work out their own weights are compiled for.

use super::abi::jobs::{self as abi, Curve, ListShape, PartGrids, PassShape, Spacing};
use super::abi::pixels::{MAX_CHANNELS, PartLayout};
use super::abi::{Int, padded};
use super::turned;
use crate::describe::Component;
use crate::plan::{Geometry, Grid, Part, Pass};
use crate::{Edge, Interpolation};

pub(crate) fn pass_shape(
    pass: &Pass,
    geometry: &Geometry,
    layout: fn(&Part) -> PartLayout,
) -> PassShape {
    let spacings = |grid: &Grid| {
        [0, 1].map(|d| Spacing {
            shift: grid.subsampling[d].ilog2(),
            site: if geometry.ignores_siting() {
                0
            } else {
                grid.site[d] * (grid.subsampling[d] as i32 - 1)
            },
        })
    };
    let resampler = geometry.resampler;
    let (interpolation, c) = match resampler.interpolation {
        Interpolation::Nearest => (abi::NEAREST, 0.0),
        Interpolation::Bilinear => (abi::BILINEAR, 0.0),
        Interpolation::Bicubic { c } => (abi::BICUBIC, c as f32),
        Interpolation::Lanczos { .. } => (abi::LANCZOS, 0.0),
        Interpolation::Area => (abi::AREA, 0.0),
    };
    PassShape {
        list: ListShape::default(),
        swaps: geometry.swap.into(),
        reads_field: geometry.source_field().is_some().into(),
        writes_field: geometry.output_field().is_some().into(),
        curve: Curve {
            interpolation,
            antialiases: resampler.antialias.into(),
            drops_edges: (resampler.edge == Edge::Drop).into(),
            radius_bits: (resampler.interpolation.radius() as f32).to_bits(),
            c_bits: c.to_bits(),
        },
        part_count: pass.parts.len() as u32,
        parts: padded(pass.parts.iter().map(|part| PartGrids {
            layout: layout(part),
            inputs: padded(part.inputs.iter().map(|input| spacings(&input.grid))),
            output: turned(spacings(&part.output.grid), geometry.swap),
            components: components(part),
        })),
    }
}

fn components(part: &Part) -> [Int; MAX_CHANNELS] {
    std::array::from_fn(
        |c| match part.output.channels.get(c).map(|channel| channel.component) {
            Some(Component::Color(index)) => index as Int,
            Some(Component::Alpha) => abi::HOLDS_ALPHA,
            Some(Component::Padding) | None => abi::HOLDS_NOTHING,
        },
    )
}
