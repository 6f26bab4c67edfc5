//! A kernel that works out its own weights, loaded and ready for any window.

use super::kernel::abi::jobs::{ColorList, ListShape};
use super::kernel::abi::pixels::Frame;
use super::kernel::{JobRecipe, Jobs, KernelKind, LARGE_PARAMS_BYTES, PlacedJobs};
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
        Self::compiled_or_embedded(machine, JobRecipe::portable(pass, geometry))
    }

    /// The region resampler if it can do the pass, or else the portable one.
    pub fn fastest(
        machine: &M,
        pass: &Pass,
        geometry: &Geometry,
        params_bytes: usize,
    ) -> Result<Self> {
        Self::for_list(machine, pass, geometry, params_bytes, ListShape::default())
    }

    /// As [`Self::fastest`], for any kind of list.
    pub fn for_list(
        machine: &M,
        pass: &Pass,
        geometry: &Geometry,
        params_bytes: usize,
        list: ListShape,
    ) -> Result<Self> {
        if let Some(recipe) = JobRecipe::regions(pass, geometry, machine.hardware(), params_bytes)
            && let Some(kernel) = Self::compiled(machine, recipe.with_list(list))?
        {
            return Ok(kernel);
        }
        let recipe = JobRecipe::portable(pass, geometry).with_list(list);
        Self::compiled_or_embedded(machine, recipe)
    }

    fn compiled_or_embedded(machine: &M, recipe: JobRecipe) -> Result<Self> {
        let kernel = match machine.compiled(&recipe.variant, recipe.shared_bytes)? {
            Some(kernel) => kernel,
            None => machine.embedded(&recipe.variant)?,
        };
        Ok(Self { recipe, kernel })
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
        self.run_with_colors::<BYTES>(launcher, jobs, ColorList::default())
    }

    /// As [`Self::run`]. `colors` are read if the kernel's list has colour matrices.
    pub fn run_with_colors<const BYTES: usize>(
        &self,
        launcher: &impl Launcher<M>,
        jobs: impl Iterator<Item = Result<Job>>,
        colors: ColorList,
    ) -> Result<()> {
        let mut memory = [0; BYTES];
        let mut list = Jobs::new(&self.recipe, &mut memory).with_colors(colors);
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

    /// As [`Self::run`], for a kernel whose list is of `PLACES`. Each job's geometry gives its own
    /// canvas, and none is over a field.
    pub fn run_placed(
        &self,
        launcher: &impl Launcher<M>,
        jobs: impl Iterator<Item = Result<Job>>,
    ) -> Result<()> {
        let launch = |config, params: &[u8]| launcher.launch(&self.kernel, None, config, params);
        let mut memory = [0; LARGE_PARAMS_BYTES];
        let mut list = PlacedJobs::new(&self.recipe, &mut memory);
        for job in jobs {
            let job = job?;
            if list.is_full() {
                list.flush(launch)?;
            }
            list.push(&job.geometry, job.source, job.picture, job.output);
        }
        list.flush(launch)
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
