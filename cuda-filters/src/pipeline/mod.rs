//! Streams frames from host memory through one or several plans, and back to host memory.

mod cpu;
mod gpu;
mod ring;
#[cfg(test)]
mod tests;

use cuda_core::Context;

use self::cpu::CpuSlot;
use self::gpu::GpuSlot;
use crate::{CpuFilter, Error, GpuFilter, Plan, Result};

/// Filters a stream of frames, with reading, filtering and writing overlapped and order kept.
///
/// Several plans for one source make a ladder: each frame is read and uploaded once. All memory is
/// allocated at the start, for a fixed number of frames in flight. Three more than there are plans
/// keep every stage busy. A pipeline may move between threads, and may be run again.
///
/// ```
/// use cuda_filters::{Error, FrameDesc, Op, Pipeline, PixelFormat, Plan, Turn};
///
/// let source = FrameDesc::new(PixelFormat::GRAY, 2, 1)?;
/// let mut pipeline = Pipeline::cpu(&[Plan::new(&source, &[Op::Turn(Turn::Hflip)])?], 4)?;
///
/// let mut clip = [[1, 2], [3, 4]].into_iter();
/// let read = |frame: &mut [u8]| Ok(clip.next().map(|next| frame.copy_from_slice(&next)).is_some());
/// let mut mirrored = Vec::new();
/// let write = |frame: &[u8]| Ok::<_, Error>(mirrored.extend_from_slice(frame));
///
/// assert_eq!(pipeline.run(read, [write])?, 2);
/// assert_eq!(mirrored, [2, 1, 4, 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Pipeline {
    plan_count: usize,
    backend: Backend,
}

#[derive(Debug)]
enum Backend {
    Cpu(Vec<CpuSlot>, Vec<CpuFilter>),
    Gpu(Vec<GpuSlot>),
}

impl Pipeline {
    /// A pipeline that filters on the CPU. The plans must have the same source.
    pub fn cpu(plans: &[Plan], frames_in_flight: usize) -> Result<Self> {
        let slots = slots(plans, frames_in_flight, CpuSlot::new)?;
        let filters = plans.iter().map(CpuFilter::new).collect::<Result<_>>()?;
        Ok(Self {
            plan_count: plans.len(),
            backend: Backend::Cpu(slots, filters),
        })
    }

    /// A pipeline that filters on a GPU. Frames are read into pinned memory, and upload, kernel and
    /// download overlap too. The plans must have the same source. Blocks while kernels compile.
    pub fn gpu(context: &Context, plans: &[Plan], frames_in_flight: usize) -> Result<Self> {
        let slots = slots(plans, frames_in_flight, |plans| {
            GpuSlot::new(context, plans)
        })?;
        Ok(Self {
            plan_count: plans.len(),
            backend: Backend::Gpu(slots),
        })
    }

    /// The filter of each plan, which knows its kernels. A pipeline on the CPU has none.
    pub fn gpu_filters(&self) -> &[GpuFilter] {
        match &self.backend {
            Backend::Cpu(..) => &[],
            Backend::Gpu(slots) => &slots[0].filters,
        }
    }

    /// Filters frames until there are no more, and counts them. Blocks.
    ///
    /// `read` runs on this thread. It fills a frame, laid out as in a raw file, and returns `true`,
    /// or returns `false` at the end. There is a writer for each plan, each on a thread of its own.
    ///
    /// If `read` fails, the frames before that are still written. If a writer fails, reading stops
    /// within the frames in flight. Either way, the error is returned.
    pub fn run<E, W>(
        &mut self,
        read: impl FnMut(&mut [u8]) -> Result<bool, E>,
        writers: impl IntoIterator<Item = W>,
    ) -> Result<u64, E>
    where
        E: From<Error> + Send,
        W: FnMut(&[u8]) -> Result<(), E> + Send,
    {
        let writers = Vec::from_iter(writers);
        if writers.len() != self.plan_count {
            let (given, plans) = (writers.len(), self.plan_count);
            return Err(Error::WriterCount { given, plans }.into());
        }
        match &mut self.backend {
            Backend::Cpu(slots, filters) => {
                ring::circulate(slots, |slot| slot.filter(filters), read, writers)
            }
            Backend::Gpu(slots) => ring::circulate(slots, GpuSlot::filter, read, writers),
        }
    }
}

/// Checks a pipeline's arguments, and makes its slots.
fn slots<S>(plans: &[Plan], count: usize, new: impl Fn(&[Plan]) -> Result<S>) -> Result<Vec<S>> {
    for (name, value) in [
        ("the number of plans", plans.len()),
        ("frames_in_flight", count),
    ] {
        if value == 0 {
            return Err(Error::OutOfRange {
                name,
                value: 0.0,
                allowed: "at least 1",
            });
        }
    }
    let source = plans[0].source();
    if let Some(index) = plans.iter().position(|plan| plan.source() != source) {
        return Err(Error::MixedSources(index));
    }
    (0..count).map(|_| new(plans)).collect()
}
