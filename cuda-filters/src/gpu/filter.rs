//! A plan made ready to run on a GPU.

use std::sync::Arc;
use std::{fmt, thread};

use cuda_core::{Context, Overlap, Stream};

use super::job_kernel::JobKernel;
use super::kernel::BATCH;
use super::placement::crop_kernels;
use super::{Choice, Gpu, Placement, Workspace};
use crate::{DeviceFrameMut, DeviceFrameRef, Error, KernelKind, Plan, Result};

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
    placement: Arc<Placement<Gpu>>,
    crop_kernels: Vec<JobKernel<Gpu>>,
    workspace: Workspace,
    overlap: Overlap,
    missing_compiler: Option<cuda_core::Error>,
}

impl GpuFilter {
    /// Compiles the plan's kernels, unless they are cached, and uploads its weights. Blocks.
    pub fn new(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(context, plan, Choice::Fastest(1))
    }

    /// As [`Self::new`], but [`Self::run_batch`] takes up to 32 frames in one launch. Single frames
    /// cost a little more to launch. A [`KernelKind::TwoStep`] pass keeps up to 32 MiB of scratch
    /// for the batch, or one frame's if that is more.
    pub fn for_batches(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(context, plan, Choice::Fastest(BATCH))
    }

    /// As [`Self::new`], but with the portable kernel alone. It compiles nothing and is several
    /// times slower, which suits a plan that is used for a few frames only.
    pub fn portable(context: &Context, plan: &Plan) -> Result<Self> {
        Self::build(context, plan, Choice::Embedded)
    }

    fn build(context: &Context, plan: &Plan, choice: Choice) -> Result<Self> {
        let gpu = &Gpu::new(context)?;
        // The kernel for changed crops compiles beside the planned one, on a thread of its own. If
        // there is no thread to be had, it compiles afterwards.
        let for_crops = || crop_kernels(gpu, plan, choice);
        let (placement, crop_kernels) = thread::scope(|scope| {
            let may_compile = choice != Choice::Embedded;
            let beside =
                may_compile.then(|| thread::Builder::new().spawn_scoped(scope, for_crops).ok());
            let placement = Placement::new(gpu, plan, choice)?;
            let crop_kernels = match beside.flatten() {
                Some(thread) => thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                None => for_crops(),
            };
            Ok::<_, Error>((placement, crop_kernels?))
        })?;
        let mut workspace = Workspace::default();
        workspace.make_room(gpu, &placement)?;
        Ok(Self {
            crop_kernels,
            workspace,
            ..Self::describing(gpu, Arc::new(placement))
        })
    }

    /// A filter that can say what `placement` does, but is not ready to run it. It must only be
    /// lent out by shared reference.
    pub(crate) fn describing(gpu: &Gpu, placement: Arc<Placement<Gpu>>) -> Self {
        Self {
            placement,
            crop_kernels: Vec::new(),
            workspace: Workspace::default(),
            overlap: Overlap::Programmatic,
            missing_compiler: gpu.missing_compiler().cloned(),
        }
    }

    /// This filter with launches that overlap the kernel before them, as by default, or with
    /// [`Overlap::None`] that do not. A captured graph then has only plain edges.
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// The plan that it runs.
    pub fn plan(&self) -> &Plan {
        self.placement.plan()
    }

    /// The kernel of each pass, or of each field of one. A frame whose crop rectangle is not the
    /// planned one takes the region resampler for the first pass, or else the portable one.
    pub fn kernels(&self) -> Vec<KernelKind> {
        self.placement.kinds()
    }

    /// Why an embedded kernel stands in for a faster one: NVRTC is missing, or does not know the
    /// GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<&cuda_core::Error> {
        self.missing_compiler.as_ref()
    }

    /// Queues the plan for one frame. It does not allocate, compile or wait.
    ///
    /// The frames must have the planned formats and sizes. Their tags are not looked at, but the
    /// source's crop rectangle is, and it may change from one frame to the next: the output's size
    /// stays as planned. [`Plan::fits`] tells whether a frame needs a new plan.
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
        self.workspace.run(
            stream,
            self.overlap,
            (&self.placement, &self.crop_kernels),
            frames,
        )
    }

    /// Orders the filter's memory with `stream`. Its first run on a stream does that too, with an
    /// event that a CUDA graph cannot capture: so call this before the capture starts.
    pub fn prepare(&mut self, stream: &Stream) -> Result<()> {
        self.workspace.prepare(stream, &self.placement)
    }
}

impl fmt::Debug for GpuFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuFilter")
            .field("kernels", &self.kernels())
            .finish_non_exhaustive()
    }
}
