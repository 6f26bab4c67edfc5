//! Checks pairs of device frames, and launches them alone or in batches.

use std::sync::Arc;

use arrayvec::ArrayVec;
use cuda_core::{Context, Stream};

use super::Converter;
use super::gpu::OnGpu;
use crate::gpu::{BATCH, Choice, FramePair, Task};
use crate::{DeviceFrameMut, DeviceFrameRef, FrameDesc, Result};

/// How many descriptions and streams a batch gathers frames for at a time.
const GROUPS: usize = 8;

impl Converter {
    /// The placement for launches of up to so many `frames` like `source`.
    pub(super) fn on_gpu(
        &self,
        context: &Context,
        source: &FrameDesc,
        frames: usize,
    ) -> Result<Arc<OnGpu>> {
        let (entry, has_tables) = self.plans.for_gpu(source)?;
        let choice = if has_tables {
            Choice::Fastest(frames)
        } else {
            Choice::TableFree(frames)
        };
        self.gpus.place(&entry, context, choice)
    }

    /// Queues one pair. `on_gpu` is what [`Self::on_gpu`] gave for the source.
    pub(super) fn launch(
        &self,
        on_gpu: &OnGpu,
        source: DeviceFrameRef<'_>,
        output: DeviceFrameMut<'_>,
    ) -> Result<()> {
        let stream = source.stream();
        let task = checked(on_gpu, stream, &source, &output)?;
        // SAFETY: the task was checked for this placement and stream, and its views are alive.
        unsafe { self.launch_tasks(on_gpu, stream, &[task]) }
    }

    /// # Safety
    ///
    /// [`checked`] made each task for this placement and stream, from views that are still borrowed.
    unsafe fn launch_tasks(&self, on_gpu: &OnGpu, stream: &Stream, tasks: &[Task]) -> Result<()> {
        self.gpus.with_workspace(on_gpu, stream, |workspace| {
            // SAFETY: the caller vouches for the tasks.
            unsafe { workspace.run(stream, self.overlap, &on_gpu.placement, tasks) }
        })
    }
}

/// The addresses of a pair whose formats and sizes are the placement's, and whose stream is `stream`.
#[inline]
fn checked(
    on_gpu: &OnGpu,
    stream: &Stream,
    source: &DeviceFrameRef<'_>,
    output: &DeviceFrameMut<'_>,
) -> Result<Task> {
    let plan = on_gpu.placement.plan();
    source.desc().check_against(plan.source(), "source")?;
    output.desc().check_against(plan.output(), "output")?;
    Ok(Task {
        frames: FramePair {
            source: source.addresses(stream)?,
            output: output.as_ref().addresses(stream)?,
        },
        visible: source.desc().crop(),
    })
}

/// Pairs that wait for others to share their launch. Their frames stay borrowed for `'a`.
pub(super) struct Batch<'a> {
    converter: &'a Converter,
    groups: ArrayVec<Group<'a>, GROUPS>,
}

/// The waiting pairs of one placement and stream.
struct Group<'a> {
    on_gpu: Arc<OnGpu>,
    stream: &'a Stream,
    /// The first source's description. Another like it needs no look into the cache.
    source: FrameDesc,
    tasks: ArrayVec<Task, BATCH>,
}

impl<'a> Batch<'a> {
    pub fn new(converter: &'a Converter) -> Self {
        Self {
            converter,
            groups: ArrayVec::new(),
        }
    }

    /// Adds a pair to its group, which is launched once it is full.
    pub fn push(&mut self, source: DeviceFrameRef<'a>, output: DeviceFrameMut<'a>) -> Result<()> {
        let index = self.group_for(source.stream(), source.desc())?;
        let group = &mut self.groups[index];
        let task = checked(&group.on_gpu, group.stream, &source, &output)?;
        group.tasks.push(task);
        if group.tasks.is_full() {
            group.launch(self.converter)?;
        }
        Ok(())
    }

    /// Launches all that waits.
    pub fn flush(&mut self) -> Result<()> {
        for group in &mut self.groups {
            group.launch(self.converter)?;
        }
        self.groups.clear();
        Ok(())
    }

    fn group_for(&mut self, stream: &'a Stream, source: &FrameDesc) -> Result<usize> {
        let is_alike = |group: &Group<'_>| group.source == *source && group.stream == stream;
        if let Some(index) = self.groups.iter().position(is_alike) {
            return Ok(index);
        }
        // The descriptions of a crop that moves differ, but share placements.
        let on_gpu = self.converter.on_gpu(stream.context(), source, BATCH)?;
        let shares =
            |group: &Group<'_>| Arc::ptr_eq(&group.on_gpu, &on_gpu) && group.stream == stream;
        if let Some(index) = self.groups.iter().position(shares) {
            return Ok(index);
        }
        if self.groups.is_full() {
            self.flush()?;
        }
        self.groups.push(Group {
            on_gpu,
            stream,
            source: *source,
            tasks: ArrayVec::new(),
        });
        Ok(self.groups.len() - 1)
    }
}

impl Group<'_> {
    fn launch(&mut self, converter: &Converter) -> Result<()> {
        if self.tasks.is_empty() {
            return Ok(());
        }
        // SAFETY: `Batch::push` checked each task for this placement and stream, and the views that
        // it took stay borrowed for as long as the batch lives.
        let outcome = unsafe { converter.launch_tasks(&self.on_gpu, self.stream, &self.tasks) };
        self.tasks.clear();
        outcome
    }
}
