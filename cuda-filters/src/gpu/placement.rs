//! A plan's kernels and tables for one geometry, and the launches that run them on some frames.

use arrayvec::ArrayVec;

use super::job_kernel::{Job, JobKernel};
use super::kernel::abi::pixels::Frame;
use super::kernel::abi::tiled::FramePair;
use super::kernel::{BATCH, Build, JobRecipe, KernelKind, Recipe, SMALL_PARAMS_BYTES};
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
    /// The same among those that need no tables. Another size then compiles and uploads nothing.
    TableFree(usize),
}

/// A frame to filter.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub frames: FramePair,
    /// The source's crop rectangle. With no tables, it may lie elsewhere than the planned one.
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

/// A launch costs the host time for each byte of its parameters, so a single frame has few.
fn params_bytes(frames: usize) -> usize {
    match frames {
        1 => JobRecipe::params_bytes_for(1),
        _ => SMALL_PARAMS_BYTES,
    }
}

impl<M: Machine> PassKernel<M> {
    fn new(machine: &M, pass: &Pass, geometry: &Geometry, choice: Choice) -> Result<Self> {
        let frames = match choice {
            Choice::Fastest(frames) => frames,
            Choice::TableFree(frames) => {
                return JobKernel::fastest(machine, pass, geometry, params_bytes(frames))
                    .map(Self::Jobs);
            }
        };
        if let Some(recipe) = Recipe::new(pass, geometry, machine.hardware(), frames)
            && let Some(kernel) = machine.compiled(&recipe.variant, recipe.shared_bytes)?
        {
            return Self::tiled(machine, recipe, kernel);
        }
        if let Some(kernel) = JobKernel::regions(machine, pass, geometry, params_bytes(frames))? {
            return Ok(Self::Jobs(kernel));
        }
        if let Some(recipe) = Recipe::basic(pass, geometry, machine.hardware(), Build::Compiled)
            && let Some(kernel) = machine.compiled(&recipe.variant, recipe.shared_bytes)?
        {
            return Self::tiled(machine, recipe, kernel);
        }
        if let Some(recipe) = Recipe::basic(pass, geometry, machine.hardware(), Build::Embedded) {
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
        let choice = match choice {
            _ if plan.pass_count() == 1 => choice,
            Choice::Fastest(_) => Choice::Fastest(1),
            Choice::TableFree(_) => Choice::TableFree(1),
        };
        let (Choice::Fastest(most_frames) | Choice::TableFree(most_frames)) = choice;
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

    /// The kernel of each pass, or of each field of one.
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

    /// Queues the launches for `tasks`, without allocating. `workspace` is the address of
    /// [`Self::workspace_bytes`].
    pub fn run(&self, launcher: &impl Launcher<M>, workspace: u64, tasks: &[Task]) -> Result<()> {
        let together = if self.passes.len() == 1 { BATCH } else { 1 };
        let mut groups = tasks.chunks(together);
        groups.try_for_each(|tasks| self.run_together(launcher, workspace, tasks))
    }

    fn run_together(
        &self,
        launcher: &impl Launcher<M>,
        workspace: u64,
        tasks: &[Task],
    ) -> Result<()> {
        for (index, (pass, kernels)) in self.plan.passes().iter().zip(&self.passes).enumerate() {
            let tasks = tasks
                .iter()
                .map(|task| self.in_pass(index, workspace, task));
            for (geometry, kernel) in pass.geometries.iter().zip(kernels) {
                match kernel {
                    PassKernel::Jobs(kernel) => {
                        let jobs = tasks.clone().map(|task| task.job(pass, geometry));
                        kernel.run::<SMALL_PARAMS_BYTES>(launcher, jobs)?;
                    }
                    PassKernel::Tiled {
                        recipe,
                        kernel,
                        tables,
                    } => {
                        let fields = tasks.clone().map(|task| task.field(geometry));
                        let fields = ArrayVec::<_, BATCH>::from_iter(fields);
                        let at_once = self.frames_at_once.min(recipe.variant.capacity);
                        for fields in fields.chunks(at_once) {
                            recipe.for_each_launch(fields, workspace, |config, params| {
                                launcher.launch(kernel, Some(tables), config, params)
                            })?;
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
}

impl Task {
    /// The task as a kernel with no tables takes it.
    fn job(self, pass: &Pass, geometry: &Geometry) -> Result<Job> {
        Ok(Job {
            geometry: geometry.following(pass.source.crop(), self.visible)?,
            source: self.frames.source,
            picture: self.visible,
            output: self.frames.output,
        })
    }

    /// The rows that `geometry` reads and writes: those of one field, or all.
    fn field(self, geometry: &Geometry) -> FramePair {
        FramePair {
            source: self.frames.source.field(geometry.source_field()),
            output: self.frames.output.field(geometry.output_field()),
        }
    }
}

/// A frame at `address` with aligned rows, and the bytes that it takes.
fn lay_out(desc: &FrameDesc, address: u64) -> (Frame, usize) {
    let mut frame = Frame::default();
    let mut bytes = 0;
    for (p, size) in desc.planes().enumerate() {
        let pitch = size.row_bytes.next_multiple_of(ALIGNMENT);
        (frame.planes[p], frame.pitches[p]) = (address + bytes as u64, pitch as u32);
        bytes += pitch * size.rows;
    }
    (frame, bytes)
}
