//! Which launches run a plan on some frames. It knows nothing of CUDA, so the tests drive the
//! kernels built for the host through it too.

use super::kernel::abi::{BATCH, Frame, FramePair};
use super::kernel::portable::Jobs;
use super::kernel::{Hardware, KernelKind, Recipe};
use crate::plan::{Geometry, Pass};
use crate::{Plan, Rect, Result};

/// The kinds of kernel that are ready to launch.
pub(crate) trait Kernels {
    type Tiled;
    type Portable;
}

/// Readies kernels.
pub(crate) trait Loader<K: Kernels> {
    /// If it declines, the portable kernel does the step.
    fn tiled(&mut self, recipe: Recipe) -> Result<Option<K::Tiled>>;
    /// The portable kernel for `jobs`. One that `is_main` does every frame, so it is worth compiling.
    fn portable(&mut self, jobs: &Jobs, is_main: bool) -> Result<K::Portable>;
}

/// Queues kernels, in order.
pub(crate) trait Launcher<K: Kernels> {
    /// `frames` are at most the recipe's capacity.
    fn launch_tiled(&self, kernel: &mut K::Tiled, frames: &[FramePair]) -> Result<()>;
    fn launch_portable(&self, kernel: &K::Portable, jobs: &Jobs) -> Result<()>;
}

/// Which kernels a schedule may use.
#[derive(Clone, Copy)]
pub(crate) enum Choice {
    /// The fastest for this card, in launches of up to so many frames: 1 or [`BATCH`].
    Fastest(Hardware, usize),
    Portable,
}

/// A frame to filter.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub frames: FramePair,
    /// The source's crop rectangle, or a box in it.
    pub window: Window,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Window {
    /// What the source shows: the plan's own crop, if any, is taken from this.
    Visible(Rect),
    /// What to read in place of the planned window.
    Exactly(Rect),
}

/// The kernel for one pass over a frame or a field.
struct Step<K: Kernels> {
    pass: usize,
    geometry: Geometry,
    /// For the planned window.
    tiled: Option<(KernelKind, K::Tiled)>,
    /// For any window.
    portable: K::Portable,
    jobs: Jobs,
}

pub(crate) struct Schedule<K: Kernels> {
    plan: Plan,
    steps: Vec<Step<K>>,
    /// The most frames that go through the steps together.
    capacity: usize,
}

impl<K: Kernels> Schedule<K> {
    /// A plan of several passes has room for one frame between them, so it takes no batches.
    pub fn new(plan: &Plan, choice: Choice, loader: &mut impl Loader<K>) -> Result<Self> {
        let (hardware, frames) = match choice {
            Choice::Fastest(hardware, frames) => (
                Some(hardware),
                if plan.pass_count() == 1 { frames } else { 1 },
            ),
            Choice::Portable => (None, 1),
        };
        let (mut steps, mut capacity) = (Vec::new(), frames);
        for (index, pass) in plan.passes().iter().enumerate() {
            for &geometry in &pass.geometries {
                let tiled = match hardware
                    .and_then(|hardware| Recipe::new(pass, &geometry, &hardware, frames))
                {
                    Some(recipe) => {
                        capacity = capacity.min(recipe.capacity());
                        Some(recipe.kind).zip(loader.tiled(recipe)?)
                    }
                    None => None,
                };
                let jobs = Jobs::new(pass, &geometry);
                let portable = loader.portable(&jobs, tiled.is_none())?;
                steps.push(Step {
                    pass: index,
                    geometry,
                    tiled,
                    portable,
                    jobs,
                });
            }
        }
        Ok(Self {
            plan: plan.clone(),
            steps,
            capacity,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The kernel of each step for a frame with the planned crop.
    pub fn kinds(&self) -> Vec<KernelKind> {
        let kind = |step: &Step<K>| {
            step.tiled
                .as_ref()
                .map_or(KernelKind::Portable, |(kind, _)| *kind)
        };
        self.steps.iter().map(kind).collect()
    }

    pub fn tiled_kernels(&mut self) -> impl Iterator<Item = &mut K::Tiled> {
        self.steps
            .iter_mut()
            .filter_map(|step| step.tiled.as_mut().map(|(_, kernel)| kernel))
    }

    /// Queues the launches for `tasks`, without allocating. `between` has a frame for the output of
    /// each pass but the last. The tasks before one that is refused are still done.
    pub fn run(
        &mut self,
        launcher: &impl Launcher<K>,
        mut tasks: impl Iterator<Item = Result<Task>>,
        between: &[Frame],
    ) -> Result<()> {
        // If `tasks` panicked in an earlier call, its jobs are still here, and their frames may be gone.
        self.steps.iter_mut().for_each(|step| step.jobs.clear());
        let mut waiting = [FramePair::default(); BATCH];
        let mut count = 0;
        let outcome = tasks.try_for_each(|task| {
            let task = task?;
            let is_planned = task.window == Window::Visible(self.plan.source().crop());
            if self.capacity > 1 && is_planned && self.steps.iter().all(|step| step.tiled.is_some())
            {
                waiting[count] = task.frames;
                count += 1;
                if count == self.capacity {
                    self.launch_batch(launcher, &waiting[..std::mem::take(&mut count)])?;
                }
                return Ok(());
            }
            self.add(launcher, &task, is_planned, between)
        });
        let flushed = self.launch_batch(launcher, &waiting[..count]);
        let flushed = self
            .steps
            .iter_mut()
            .map(|step| step.flush(launcher))
            .fold(flushed, Result::and);
        outcome.and(flushed)
    }

    fn launch_batch(&mut self, launcher: &impl Launcher<K>, frames: &[FramePair]) -> Result<()> {
        for step in self.steps.iter_mut().filter(|_| !frames.is_empty()) {
            let mut fields = [FramePair::default(); BATCH];
            fields
                .iter_mut()
                .zip(frames)
                .for_each(|(field, &pair)| *field = step.field_of(pair));
            if let Some((_, kernel)) = &mut step.tiled {
                launcher.launch_tiled(kernel, &fields[..frames.len()])?;
            }
        }
        Ok(())
    }

    /// Takes one frame through every step. In a plan of one pass, portable jobs wait for more.
    fn add(
        &mut self,
        launcher: &impl Launcher<K>,
        task: &Task,
        is_planned: bool,
        between: &[Frame],
    ) -> Result<()> {
        for step in &mut self.steps {
            let frames = step.field_of(FramePair {
                source: step
                    .pass
                    .checked_sub(1)
                    .map_or(task.frames.source, |previous| between[previous]),
                output: between
                    .get(step.pass)
                    .copied()
                    .unwrap_or(task.frames.output),
            });
            let is_planned = is_planned || step.pass > 0;
            if let Some((_, kernel)) = step.tiled.as_mut().filter(|_| is_planned) {
                launcher.launch_tiled(kernel, &[frames])?;
                continue;
            }
            let geometry = if is_planned {
                step.geometry
            } else {
                step.reading(&self.plan.passes()[0], task.window)?
            };
            step.jobs.push(&geometry, frames.source, frames.output);
            if step.jobs.is_full() || !between.is_empty() {
                step.flush(launcher)?;
            }
        }
        Ok(())
    }
}

impl<K: Kernels> Step<K> {
    fn field_of(&self, frames: FramePair) -> FramePair {
        self.geometry.field.map_or(frames, |field| FramePair {
            source: frames.source.field(field.source),
            output: frames.output.field(field.output),
        })
    }

    fn reading(&self, pass: &Pass, window: Window) -> Result<Geometry> {
        match window {
            Window::Visible(visible) => self.geometry.following(pass.source.crop(), visible),
            Window::Exactly(window) => self.geometry.reading(window),
        }
    }

    fn flush(&mut self, launcher: &impl Launcher<K>) -> Result<()> {
        let outcome = if self.jobs.is_empty() {
            Ok(())
        } else {
            launcher.launch_portable(&self.portable, &self.jobs)
        };
        self.jobs.clear();
        outcome
    }
}
