//! A plan's kernels and tables for one geometry, and the launches that run them on some frames.

use super::job_kernel::{Job, JobKernel};
use super::kernel::abi::pixels::Frame;
use super::kernel::abi::tiled::FramePair;
use super::kernel::{BATCH, JobRecipe, KernelKind, Recipe, SMALL_PARAMS_BYTES};
use super::machine::{Launcher, Machine};
use crate::plan::{Geometry, Pass};
use crate::{FrameDesc, Plan, Rect, Result};

/// The frames between passes have their rows and planes on multiples of this.
const ALIGNMENT: usize = 256;

/// Which kernels a placement may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// The fastest, in launches of up to so many frames: 1 or [`BATCH`].
    Fastest(usize),
    /// The fastest of those that need no tables. Another size then compiles and uploads nothing.
    TableFree,
    /// The portable resampler's embedded PTX alone.
    Embedded,
}

/// A frame to filter.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub frames: FramePair,
    /// The source's crop rectangle.
    pub visible: Rect,
}

/// The kernel for one pass over a frame or a field.
enum PassKernel<M: Machine> {
    Tiled {
        recipe: Recipe,
        kernel: M::Kernel,
        tables: M::Tables,
    },
    Jobs(JobKernel<M>),
}

/// Running it changes nothing in it, so threads and streams may share it.
pub(crate) struct Placement<M: Machine> {
    plan: Plan,
    /// For each pass, the kernel of the frame or of each field.
    passes: Vec<Vec<PassKernel<M>>>,
    /// The most frames in a launch of a tiled kernel.
    frames_at_once: usize,
    /// A workspace starts with this much scratch for the kernels.
    scratch_bytes: usize,
    /// Two frames of this size follow. The passes take turns to write them.
    between_bytes: usize,
}

/// The kernels that do a plan's first pass for frames whose crop rectangle is not the planned one.
/// There is one for the frame, or one for each field.
pub(crate) fn crop_kernels<M: Machine>(
    machine: &M,
    plan: &Plan,
    choice: Choice,
) -> Result<Vec<JobKernel<M>>> {
    let pass = &plan.passes()[0];
    let kernel = |geometry| {
        let regions = match choice {
            Choice::Embedded => None,
            _ => JobKernel::regions(machine, pass, geometry, params_bytes(choice))?,
        };
        regions.map_or_else(|| JobKernel::embedded(machine, pass, geometry), Ok)
    };
    pass.geometries.iter().map(kernel).collect()
}

/// A launch costs the host time for each byte of its parameters, so a single frame has few.
fn params_bytes(choice: Choice) -> usize {
    match choice {
        Choice::Fastest(BATCH) => SMALL_PARAMS_BYTES,
        _ => JobRecipe::params_bytes_for(1),
    }
}

impl<M: Machine> PassKernel<M> {
    fn new(machine: &M, pass: &Pass, geometry: &Geometry, choice: Choice) -> Result<Self> {
        let frames = match choice {
            Choice::Fastest(frames) => frames,
            Choice::TableFree => {
                return JobKernel::fastest(machine, pass, geometry, params_bytes(choice))
                    .map(Self::Jobs);
            }
            Choice::Embedded => {
                return JobKernel::embedded(machine, pass, geometry).map(Self::Jobs);
            }
        };
        if let Some(recipe) = Recipe::new(pass, geometry, machine.hardware(), frames)
            && let Some(kernel) = machine.compiled(&recipe.variant, recipe.shared_bytes)?
        {
            return Self::tiled(machine, recipe, kernel);
        }
        if let Some(kernel) = JobKernel::regions(machine, pass, geometry, params_bytes(choice))? {
            return Ok(Self::Jobs(kernel));
        }
        if let Some(recipe) = Recipe::basic(pass, geometry, machine.hardware()) {
            let kernel = machine.embedded(&recipe.variant)?;
            return Self::tiled(machine, recipe, kernel);
        }
        JobKernel::portable(machine, pass, geometry).map(Self::Jobs)
    }

    fn tiled(machine: &M, mut recipe: Recipe, kernel: M::Kernel) -> Result<Self> {
        let (tables, address) = machine.upload(&recipe.tables)?;
        recipe.place(
            address,
            machine.resident_blocks(&kernel, recipe.threads, recipe.shared_bytes)?,
        );
        Ok(Self::Tiled {
            recipe,
            kernel,
            tables,
        })
    }
}

impl<M: Machine> Placement<M> {
    pub fn new(machine: &M, plan: &Plan, choice: Choice) -> Result<Self> {
        // A workspace has room for one frame between passes, so several passes take no batches.
        let (choice, most_frames) = match choice {
            Choice::Fastest(frames) if plan.pass_count() == 1 => (choice, frames),
            Choice::Fastest(_) => (Choice::Fastest(1), 1),
            _ => (choice, 1),
        };
        let kernels_of = |pass: &Pass| {
            pass.geometries
                .iter()
                .map(|geometry| PassKernel::new(machine, pass, geometry, choice))
                .collect()
        };
        let passes: Vec<Vec<_>> = plan
            .passes()
            .iter()
            .map(kernels_of)
            .collect::<Result<_>>()?;

        // Launches follow each other, so all passes and fields use the same scratch.
        let scratch_each = passes.iter().flatten().map(|kernel| match kernel {
            PassKernel::Tiled { recipe, .. } => recipe.scratch_bytes(),
            PassKernel::Jobs(_) => 0,
        });
        let scratch_each = scratch_each.fold(0, usize::max);
        let most_scratch = machine.hardware().tuning.batch_scratch_bytes as usize;
        let frames_at_once = (most_scratch / scratch_each.max(1)).clamp(1, most_frames);
        Ok(Self {
            plan: plan.clone(),
            passes,
            frames_at_once,
            scratch_bytes: (frames_at_once * scratch_each).next_multiple_of(ALIGNMENT),
            between_bytes: plan
                .between()
                .map(|desc| lay_out(desc, 0).1)
                .fold(0, usize::max),
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The kernel of each pass, or of each field of one, for a frame with the planned crop.
    pub fn kinds(&self) -> Vec<KernelKind> {
        let kind = |kernel: &PassKernel<M>| match kernel {
            PassKernel::Tiled { recipe, .. } => recipe.variant.kind,
            PassKernel::Jobs(kernel) => kernel.kind(),
        };
        self.passes.iter().flatten().map(kind).collect()
    }

    pub fn tables(&self) -> impl Iterator<Item = &M::Tables> {
        self.passes
            .iter()
            .flatten()
            .filter_map(|kernel| match kernel {
                PassKernel::Tiled { tables, .. } => Some(tables),
                PassKernel::Jobs(_) => None,
            })
    }

    pub fn workspace_bytes(&self) -> usize {
        self.scratch_bytes + (self.passes.len() - 1).min(2) * self.between_bytes
    }

    /// Queues the launches for `tasks`, without allocating. The tasks before one that is refused
    /// are still done.
    ///
    /// `workspace` is the address of [`Self::workspace_bytes`]. `crop_kernels` are those of
    /// [`crop_kernels`], and may be left out if no tiled kernel meets a changed crop.
    pub fn run(
        &self,
        launcher: &impl Launcher<M>,
        crop_kernels: &[JobKernel<M>],
        workspace: u64,
        mut tasks: impl Iterator<Item = Result<Task>>,
    ) -> Result<()> {
        let planned = self.plan.source().crop();
        let together = if self.passes.len() == 1 { BATCH } else { 1 };
        let (mut waiting, mut count) = (
            [Task {
                frames: FramePair::default(),
                visible: planned,
            }; BATCH],
            0,
        );
        let run = |tasks: &[Task]| self.run_together(launcher, crop_kernels, workspace, tasks);
        let outcome = tasks.try_for_each(|task| {
            waiting[count] = task?;
            if waiting[count].visible != planned {
                self.plan.passes()[0].geometries[0].following(planned, waiting[count].visible)?;
            }
            count += 1;
            if count == together {
                run(&waiting[..std::mem::take(&mut count)])
            } else {
                Ok(())
            }
        });
        outcome.and(run(&waiting[..count]))
    }

    fn run_together(
        &self,
        launcher: &impl Launcher<M>,
        crop_kernels: &[JobKernel<M>],
        workspace: u64,
        tasks: &[Task],
    ) -> Result<()> {
        for (index, (pass, kernels)) in self.plan.passes().iter().zip(&self.passes).enumerate() {
            let planned = pass.source.crop();
            let tasks = tasks
                .iter()
                .map(|task| self.in_pass(index, workspace, task));
            for (field, (geometry, kernel)) in pass.geometries.iter().zip(kernels).enumerate() {
                let job = |Task {
                               frames: FramePair { source, output },
                               visible,
                           }| {
                    Ok(Job {
                        geometry: geometry.following(planned, visible)?,
                        source,
                        picture: visible,
                        output,
                    })
                };
                match kernel {
                    PassKernel::Jobs(kernel) => {
                        kernel.run::<SMALL_PARAMS_BYTES>(launcher, tasks.clone().map(job))?
                    }
                    PassKernel::Tiled {
                        recipe,
                        kernel,
                        tables,
                    } => {
                        let frames = tasks
                            .clone()
                            .filter(|task| task.visible == planned)
                            .map(|task| task.frames);
                        self.in_launches(recipe, geometry, frames, |frames| {
                            recipe.for_each_launch(frames, workspace, |config, params| {
                                launcher.launch(kernel, Some(tables), config, params)
                            })
                        })?;
                        let mut moved = tasks
                            .clone()
                            .filter(|task| task.visible != planned)
                            .peekable();
                        if moved.peek().is_some() {
                            crop_kernels[field]
                                .run::<SMALL_PARAMS_BYTES>(launcher, moved.map(job))?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The task as pass `index` sees it, with frames of the workspace between the passes.
    fn in_pass(&self, index: usize, workspace: u64, task: &Task) -> Task {
        let passes = self.plan.passes();
        let written_by = |index: usize| {
            lay_out(
                &passes[index].output,
                workspace + (self.scratch_bytes + index % 2 * self.between_bytes) as u64,
            )
            .0
        };
        let mut task = *task;
        if index > 0 {
            (task.frames.source, task.visible) =
                (written_by(index - 1), passes[index].source.crop());
        }
        if index + 1 < passes.len() {
            task.frames.output = written_by(index);
        }
        task
    }

    /// Calls `launch` for as many of `frames` at a time as a tiled kernel takes, or of their fields.
    fn in_launches(
        &self,
        recipe: &Recipe,
        geometry: &Geometry,
        frames: impl Iterator<Item = FramePair>,
        launch: impl Fn(&[FramePair]) -> Result<()>,
    ) -> Result<()> {
        let (mut fields, mut count) = ([FramePair::default(); BATCH], 0);
        for pair in frames {
            fields[count] = FramePair {
                source: pair.source.field(geometry.source_field()),
                output: pair.output.field(geometry.output_field()),
            };
            count += 1;
        }
        fields[..count]
            .chunks(self.frames_at_once.min(recipe.variant.capacity))
            .try_for_each(launch)
    }
}

/// A frame at `address` with aligned rows, and the bytes that it takes.
fn lay_out(desc: &FrameDesc, address: u64) -> (Frame, usize) {
    let (mut frame, mut bytes) = (Frame::default(), 0);
    for (p, size) in desc.planes().enumerate() {
        let pitch = size.row_bytes.next_multiple_of(ALIGNMENT);
        (frame.planes[p], frame.pitches[p]) = (address + bytes as u64, pitch as u32);
        bytes += pitch * size.rows;
    }
    (frame, bytes)
}
