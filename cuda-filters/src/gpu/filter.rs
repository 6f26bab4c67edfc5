//! A plan made ready to run on a GPU.

use std::{fmt, thread};

use cuda_core::{Context, Stream};

use super::kernel::abi::{BATCH, Frame, FramePair};
use super::kernel::portable;
use super::launcher::{self, InContext, Loaded, OnStream};
use super::schedule::{Choice, Schedule, Task, Window};
use crate::{DeviceFrame, DeviceFrameMut, DeviceFrameRef, KernelKind, Plan, Result};

/// A plan with its kernels compiled and its weights on the GPU. It may move between threads and
/// streams; to filter on several streams at once, make one for each.
///
/// ```no_run
/// use cuda_core::{Context, Device, Stream};
/// use cuda_filters::{DeviceFrame, FrameDesc, GpuFilter, Op, PixelFormat, Plan, Turn};
///
/// let context = Context::primary(&Device::new(0)?)?;
/// let stream = Stream::new(&context)?;
/// let source = FrameDesc::new(PixelFormat::NV12, 3840, 2160)?;
/// let plan = Plan::new(&source, &[Op::scale(1920, 1080), Op::Turn(Turn::Clock)])?;
/// let mut filter = GpuFilter::new(&context, &plan)?;
///
/// let input = DeviceFrame::new(&stream, plan.source())?;
/// let mut output = DeviceFrame::new(&stream, plan.output())?;
/// filter.run(&stream, input.view(&stream)?, output.view_mut(&stream)?)?;
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct GpuFilter {
    schedule: Schedule<Loaded>,
    /// The outputs of all passes but the last, and room for their addresses.
    between: Vec<DeviceFrame>,
    addresses: Vec<Frame>,
    missing_compiler: Option<cuda_core::Error>,
}

impl GpuFilter {
    /// Compiles the plan's kernels, unless they are cached, and uploads its weights. Blocks.
    pub fn new(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(
            context,
            plan,
            Choice::Fastest(launcher::hardware_of(context)?, 1),
        )
    }

    /// As [`Self::new`], but [`Self::run_batch`] takes up to 32 frames in one launch. Single frames
    /// cost a little more to launch. A [`KernelKind::TwoStep`] pass keeps up to 32 MiB of scratch
    /// for the batch, or one frame's if that is more, and as much again for a second field.
    pub fn for_batches(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(
            context,
            plan,
            Choice::Fastest(launcher::hardware_of(context)?, BATCH),
        )
    }

    /// As [`Self::new`], but with the portable kernel alone. It compiles nothing and is several
    /// times slower, which suits a plan that is used for a few frames only.
    pub fn portable(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(context, plan, Choice::Portable)
    }

    fn build(context: &Context, plan: &Plan, choice: Choice) -> Result<Self> {
        let stream = &Stream::new(context)?;
        let may_compile = !matches!(choice, Choice::Portable);
        let mut loader = InContext::new(stream, may_compile);
        // On a cold start the driver compiles the embedded PTX while NVRTC does its own work. The
        // loader then finds it in the context, or meets the same error.
        let schedule = thread::scope(|scope| {
            if may_compile {
                let _ = thread::Builder::new()
                    .spawn_scoped(scope, || context.load_ptx(portable::PTX).is_ok());
            }
            Schedule::new(plan, choice, &mut loader)
        })?;
        let between = schedule.plan().passes()[1..]
            .iter()
            .map(|pass| DeviceFrame::new(stream, &pass.source));
        let between: Vec<_> = between.collect::<Result<_>>()?;
        Ok(Self {
            schedule,
            addresses: vec![Frame::default(); between.len()],
            between,
            missing_compiler: loader.missing_compiler,
        })
    }

    /// The plan that it runs.
    pub fn plan(&self) -> &Plan {
        self.schedule.plan()
    }

    /// The kernel of each pass, or of each field of one. A frame whose crop rectangle is not the
    /// planned one takes the portable kernel for the first pass.
    pub fn kernels(&self) -> Vec<KernelKind> {
        self.schedule.kinds()
    }

    /// Why the portable kernel stands in for a faster one: NVRTC is missing, or does not know the
    /// GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<&cuda_core::Error> {
        self.missing_compiler.as_ref()
    }

    /// Queues the plan for one frame. It does not allocate, compile or wait.
    ///
    /// The frames must have the planned formats and sizes. Their tags are not looked at, but the
    /// source's crop rectangle is, and it may change from one frame to the next: the output's size
    /// stays as planned.
    pub fn run(
        &mut self,
        stream: &Stream,
        source: DeviceFrameRef<'_>,
        output: DeviceFrameMut<'_>,
    ) -> Result<()> {
        self.run_batch(stream, [(source, output)])
    }

    /// Queues the plan for each pair of a source and an output, as [`Self::run`] does. With a filter
    /// from [`Self::for_batches`] and a plan of one pass, frames share launches.
    ///
    /// If a pair is refused, the ones before it are still queued.
    pub fn run_batch<'a>(
        &mut self,
        stream: &Stream,
        frames: impl IntoIterator<Item = (DeviceFrameRef<'a>, DeviceFrameMut<'a>)>,
    ) -> Result<()> {
        for (frame, address) in self.between.iter_mut().zip(&mut self.addresses) {
            let planned = *frame.desc();
            *address = frame.view_mut(stream)?.as_ref().addresses(
                stream,
                &planned,
                "frame between passes",
            )?;
        }
        let (planned_source, planned_output) = (*self.plan().source(), *self.plan().output());
        let tasks = frames.into_iter().map(|(source, output)| {
            let frames = FramePair {
                source: source.addresses(stream, &planned_source, "source")?,
                output: output
                    .as_ref()
                    .addresses(stream, &planned_output, "output")?,
            };
            Ok(Task {
                frames,
                window: Window::Visible(source.desc().crop()),
            })
        });
        // SAFETY: `addresses` checks each frame's stream, format and size. The views' borrows last
        // for all of this call, and so do those of the frames between passes, through `self`.
        let launcher = unsafe { OnStream::new(stream) };
        self.schedule.run(&launcher, tasks, &self.addresses)
    }

    /// Moves the filter's memory to `stream`. Its first run on a stream does that too, with an
    /// event that a CUDA graph cannot capture: so call this before the capture starts.
    pub fn prepare(&mut self, stream: &Stream) -> Result<()> {
        self.between
            .iter_mut()
            .try_for_each(|frame| frame.view_mut(stream).map(drop))?;
        self.schedule
            .tiled_kernels()
            .try_for_each(|kernel| kernel.move_to(stream))
    }
}

impl fmt::Debug for GpuFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuFilter")
            .field("kernels", &self.kernels())
            .finish_non_exhaustive()
    }
}
