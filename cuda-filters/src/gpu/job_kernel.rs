//! A kernel that works out its own weights, loaded and ready for any window.

use super::kernel::abi::pixels::Frame;
use super::kernel::{JobRecipe, Jobs, KernelKind};
use super::machine::{Launcher, Machine};
use crate::plan::{Geometry, Pass};
use crate::{Rect, Result};

pub(crate) struct JobKernel<M: Machine> {
    pub recipe: JobRecipe,
    kernel: M::Kernel,
}

impl<M: Machine> JobKernel<M> {
    /// The region resampler, with parameters of up to `params_bytes`, if it can do the pass.
    pub fn regions(
        machine: &M,
        pass: &Pass,
        geometry: &Geometry,
        params_bytes: usize,
    ) -> Result<Option<Self>> {
        let recipe = JobRecipe::regions(pass, geometry, machine.hardware(), params_bytes);
        recipe.map_or(Ok(None), |recipe| Self::compiled(machine, recipe))
    }

    /// The portable resampler, compiled for the pass if there is a compiler.
    pub fn portable(machine: &M, pass: &Pass, geometry: &Geometry) -> Result<Self> {
        let compiled = Self::compiled(machine, JobRecipe::portable(pass, geometry))?;
        compiled.map_or_else(|| Self::embedded(machine, pass, geometry), Ok)
    }

    /// The portable resampler, with nothing compiled for the pass.
    fn embedded(machine: &M, pass: &Pass, geometry: &Geometry) -> Result<Self> {
        let recipe = JobRecipe::portable(pass, geometry);
        Ok(Self {
            kernel: machine.embedded(&recipe.variant)?,
            recipe,
        })
    }

    /// The fastest of the three.
    pub fn fastest(
        machine: &M,
        pass: &Pass,
        geometry: &Geometry,
        params_bytes: usize,
    ) -> Result<Self> {
        let regions = Self::regions(machine, pass, geometry, params_bytes)?;
        regions.map_or_else(|| Self::portable(machine, pass, geometry), Ok)
    }

    fn compiled(machine: &M, recipe: JobRecipe) -> Result<Option<Self>> {
        let kernel = machine.compiled(&recipe.variant, recipe.shared_bytes)?;
        Ok(kernel.map(|kernel| Self { recipe, kernel }))
    }

    pub fn kind(&self) -> KernelKind {
        self.recipe.variant.kind
    }

    /// Queues `jobs` in as few launches as hold them. The parameters are gathered on the stack, in
    /// `BYTES` that must hold the recipe's.
    pub fn run<const BYTES: usize>(
        &self,
        launcher: &impl Launcher<M>,
        jobs: impl Iterator<Item = Result<Job>>,
    ) -> Result<()> {
        let mut memory = [0; BYTES];
        let mut list = Jobs::new(&self.recipe, &mut memory);
        for job in jobs {
            let Job {
                geometry,
                mut source,
                picture,
                mut output,
            } = job?;
            if geometry.field.is_some() {
                source = source.field(geometry.source_field());
                output = output.field(geometry.output_field());
            }
            if list.is_full() {
                self.flush(launcher, &mut list)?;
            }
            list.push(&geometry, source, picture, output);
        }
        self.flush(launcher, &mut list)
    }

    pub fn flush(&self, launcher: &impl Launcher<M>, list: &mut Jobs<'_>) -> Result<()> {
        list.flush(|config, params| launcher.launch(&self.kernel, None, config, params))
    }
}

/// One output to make, from a window that lies in `picture`, the visible part of `source`.
pub(crate) struct Job {
    pub geometry: Geometry,
    pub source: Frame,
    pub picture: Rect,
    pub output: Frame,
}
