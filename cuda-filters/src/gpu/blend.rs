//! Loads and launches `kernels/blend.cu`.

use std::sync::OnceLock;

use bytemuck::bytes_of;
use cuda_core::LaunchConfig;

use super::kernel::abi::blend::{Params, Shape, WARPS, WORD_SAMPLES};
use super::kernel::abi::padded;
use super::kernel::abi::pixels::{CHUNK, Frame, WARP};
use super::kernel::{KernelKind, Variant, pass_shape};
use super::machine::{Launcher, Machine};
use crate::plan::{BlendGeometry, BlendKind, Grid, Pass};
use crate::{PixelFormat, Rect, Result};

/// A narrower layer gains too little from whole words to be worth a kernel of its own.
const LEAST_WORD_COLUMNS: u32 = 512;

/// The pixels under the chroma samples of a thread that takes words.
const WORD_COLUMNS: u32 = 2 * WORD_SAMPLES;

/// The blend of one kind of layer onto one kind of canvas. Each of its two kernels is loaded when it is first needed.
pub(crate) struct BlendKernel<M: Machine> {
    params: Params,
    grids: Vec<Grid>,
    can_take_words: bool,
    for_samples: OnceLock<M::Kernel>,
    /// `None` if there is no compiler.
    for_words: OnceLock<Option<M::Kernel>>,
}

impl<M: Machine> BlendKernel<M> {
    /// `pass` is that of `kind`.
    pub fn new(kind: BlendKind, pass: &Pass) -> Self {
        let suits_words = |format: PixelFormat| !format.is_float() && format.subsampling()[0] <= 2;
        Self {
            params: Params {
                shape: shape(kind, pass),
                colors: padded(pass.parts.iter().map(|part| (&part.color).into())),
                ..Params::default()
            },
            grids: pass.parts.iter().map(|part| part.output.grid).collect(),
            can_take_words: suits_words(pass.source.format())
                && suits_words(pass.output.format())
                && pass.parts.iter().all(|part| part.output.fills_its_pixels()),
            for_samples: OnceLock::new(),
            for_words: OnceLock::new(),
        }
    }

    /// Takes one launch, or two for a large layer whose last few columns are not whole words.
    pub fn run(
        &self,
        machine: &M,
        launcher: &impl Launcher<M>,
        geometry: &BlendGeometry,
        layer: Frame,
        canvas: Frame,
    ) -> Result<()> {
        let mut params = Params {
            layer,
            canvas,
            visible: edges(geometry.visible),
            picture: edges(geometry.picture),
            to_layer: geometry.to_layer,
            opacity: geometry.opacity,
            ..self.params
        };
        let mut rest = geometry.covered;
        let width = self.columns_in_words(geometry, [layer, canvas]);
        if width > 0
            && let Some(kernel) = self.kernel_for_words(machine)?
        {
            self.launch(
                launcher,
                kernel,
                &mut params,
                Rect { width, ..rest },
                WORD_SAMPLES,
            )?;
            rest.x += width;
            rest.width -= width;
        }
        if rest.width == 0 {
            return Ok(());
        }
        self.launch(
            launcher,
            self.kernel_for_samples(machine)?,
            &mut params,
            rest,
            1,
        )
    }

    /// How many of the covered columns can be blended a word at a time.
    fn columns_in_words(&self, geometry: &BlendGeometry, frames: [Frame; 2]) -> u32 {
        let Rect { x, width, .. } = geometry.covered;
        let is_aligned = |frame: &Frame| {
            let mut numbers = frame.planes.into_iter().chain(frame.pitches.map(u64::from));
            numbers.all(|number| number.is_multiple_of(CHUNK.into()))
        };
        let lines_up = x.is_multiple_of(WORD_SAMPLES)
            && geometry.to_layer[0]
                .unsigned_abs()
                .is_multiple_of(WORD_SAMPLES);
        if self.can_take_words
            && width >= LEAST_WORD_COLUMNS
            && lines_up
            && frames.iter().all(is_aligned)
        {
            width - width % WORD_COLUMNS
        } else {
            0
        }
    }

    fn kernel_for_words(&self, machine: &M) -> Result<Option<&M::Kernel>> {
        if let Some(kernel) = self.for_words.get() {
            return Ok(kernel.as_ref());
        }
        let shape = Shape {
            takes_words: 1,
            ..self.params.shape
        };
        let kernel = machine.compiled(&variant(&shape), 0)?;
        Ok(self.for_words.get_or_init(|| kernel).as_ref())
    }

    fn kernel_for_samples(&self, machine: &M) -> Result<&M::Kernel> {
        if let Some(kernel) = self.for_samples.get() {
            return Ok(kernel);
        }
        let variant = variant(&self.params.shape);
        let kernel = match machine.compiled(&variant, 0)? {
            Some(kernel) => kernel,
            None => machine.embedded(&variant)?,
        };
        Ok(self.for_samples.get_or_init(|| kernel))
    }

    /// Blends the pixels of `covered`, with so many `samples` to a thread.
    fn launch(
        &self,
        launcher: &impl Launcher<M>,
        kernel: &M::Kernel,
        params: &mut Params,
        covered: Rect,
        samples: u32,
    ) -> Result<()> {
        let tile_rows = |grid: &Grid| (grid.touched_by(covered)[1].len() as u32).div_ceil(WARPS);
        params.covered = edges(covered);
        params.second_part_rows = self.grids.get(1).map_or(0, tile_rows);
        let tiles = [
            covered.width.div_ceil(samples * WARP),
            self.grids.iter().map(tile_rows).sum(),
            1,
        ];
        launcher.launch(
            kernel,
            None,
            LaunchConfig::new(tiles, [WARPS * WARP, 1, 1]),
            bytes_of(params),
        )
    }
}

fn edges(rect: Rect) -> [[u32; 2]; 2] {
    [
        [rect.x, rect.x + rect.width],
        [rect.y, rect.y + rect.height],
    ]
}

pub(super) fn shape(kind: BlendKind, pass: &Pass) -> Shape {
    Shape {
        pass: pass_shape(pass, &pass.geometries[0], |part| part.into()),
        has_alpha: pass.source.format().has_alpha().into(),
        is_canvas_straight: kind.is_canvas_straight.into(),
        ..Shape::default()
    }
}

pub(super) fn variant(shape: &Shape) -> Variant {
    Variant::new(KernelKind::Blend, shape, 0, size_of::<Params>())
}
