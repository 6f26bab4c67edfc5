//! Loads and launches `kernels/blend.cu`.

use bytemuck::bytes_of;
use cuda_core::LaunchConfig;

use super::kernel::abi::blend::{Params, SAMPLES, Shape, WARPS};
use super::kernel::abi::padded;
use super::kernel::abi::pixels::{Frame, WARP};
use super::kernel::{KernelKind, Variant, pass_shape};
use super::machine::{Launcher, Machine};
use crate::plan::{BlendGeometry, BlendKind, Grid, Pass};
use crate::{Rect, Result};

/// The blend of one kind of layer onto one kind of canvas.
pub(crate) struct BlendKernel<M: Machine> {
    kernel: M::Kernel,
    params: Params,
    grids: Vec<Grid>,
}

impl<M: Machine> BlendKernel<M> {
    /// `pass` is that of `kind`. The kernel is compiled for it, or else is the embedded one.
    pub fn new(machine: &M, kind: BlendKind, pass: &Pass) -> Result<Self> {
        let shape = shape(kind, pass);
        let variant = variant(&shape);
        let kernel = match machine.compiled(&variant, 0)? {
            Some(kernel) => kernel,
            None => machine.embedded(&variant)?,
        };
        Ok(Self {
            kernel,
            params: Params {
                shape,
                colors: padded(pass.parts.iter().map(|part| (&part.color).into())),
                ..Params::default()
            },
            grids: pass.parts.iter().map(|part| part.output.grid).collect(),
        })
    }

    pub fn run(
        &self,
        launcher: &impl Launcher<M>,
        geometry: &BlendGeometry,
        layer: Frame,
        canvas: Frame,
    ) -> Result<()> {
        let edges = |rect: Rect| {
            [
                [rect.x, rect.x + rect.width],
                [rect.y, rect.y + rect.height],
            ]
        };
        let mut params = Params {
            layer,
            canvas,
            covered: edges(geometry.covered),
            visible: edges(geometry.visible),
            picture: edges(geometry.picture),
            to_layer: geometry.to_layer,
            opacity: geometry.opacity,
            ..self.params
        };
        let mut tiles = [0, 0, 1];
        for (index, grid) in self.grids.iter().enumerate() {
            let [columns, rows] = grid
                .touched_by(geometry.covered)
                .map(|samples| samples.len() as u32);
            tiles[0] = tiles[0].max(columns.div_ceil(SAMPLES * WARP));
            tiles[1] += rows.div_ceil(WARPS);
            if index == 0 {
                params.first_part_rows = tiles[1];
            }
        }
        let config = LaunchConfig::new(tiles, [WARPS * WARP, 1, 1]);
        launcher.launch(&self.kernel, None, config, bytes_of(&params))
    }
}

pub(super) fn shape(kind: BlendKind, pass: &Pass) -> Shape {
    Shape {
        pass: pass_shape(pass, &pass.geometries[0], |part| part.into()),
        has_alpha: pass.source.format().has_alpha().into(),
        is_canvas_straight: kind.is_canvas_straight.into(),
    }
}

pub(super) fn variant(shape: &Shape) -> Variant {
    Variant::new(KernelKind::Blend, shape, 0, size_of::<Params>())
}
