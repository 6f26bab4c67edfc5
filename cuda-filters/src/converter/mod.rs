//! The front door: the same operations, for frames of any description, on either back end.

mod frames;
mod gpu;
mod launch;
mod plans;
#[cfg(test)]
mod tests;

pub use frames::{FrameMut, FrameRef};
#[cfg(test)]
pub(crate) use plans::near_corner;

use std::fmt;
use std::sync::OnceLock;

use cuda_core::{Context, Device, Overlap, Stream};

use self::gpu::{Gpus, KEPT_WORKSPACES};
use self::launch::Batch;
use self::plans::Plans;
use crate::gpu::{BATCH, Choice};
use crate::pool::Pool;
use crate::{
    Chain, DeviceFrame, DeviceFrameRef, Error, FrameDesc, HostFrame, HostFrameMut, HostFrameRef,
    KernelKind, Op, Plan, Result, cpu,
};

/// Where a [`Converter`] filters frames that are in host memory. A frame in device memory is
/// always filtered on its own GPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Backend {
    /// On the first GPU, or on the CPU if there is none. It is not looked for until it is needed.
    #[default]
    Auto,
    /// On the threads of the current [rayon] pool.
    Cpu,
    /// In this context.
    Gpu(Context),
    /// Where the frames lie, so that none is ever copied to or from a GPU. Two host frames take the
    /// CPU, and one host frame with one device frame is an error.
    InPlace,
}

/// Does some operations to frames of any size, format, crop and tags. Threads and streams may share it.
///
/// Each frame gets just what a [`Plan`] for its own description gives. The first frame of a
/// description takes the time to plan it, and on a GPU perhaps to compile. The last 32 descriptions
/// are kept. On a stream that has had one of those, a run on device frames does not allocate,
/// compile or wait.
///
/// ```
/// use cuda_filters::{Backend, Converter, FrameDesc, HostFrame, PixelFormat, Size};
///
/// let converter = Converter::parse("scale=-2:180,format=rgb24", Backend::Auto)?;
/// for (width, height, scaled) in [(1280, 720, 320), (640, 480, 240)] {
///     let frame = HostFrame::test_card(&FrameDesc::new(PixelFormat::NV12, width, height)?)?;
///     assert_eq!(converter.convert(frame.view())?.desc().size(), Size::new(scaled, 180));
/// }
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct Converter {
    plans: Plans,
    backend: Backend,
    /// What [`Backend::Auto`] found.
    found: OnceLock<cuda_core::Result<Context>>,
    overlap: Overlap,
    cpu_workspaces: Pool<cpu::Workspace>,
    gpus: Gpus,
    /// Streams in the back end's context, for callers whose frames are both on the host.
    streams: Pool<Stream>,
}

impl Converter {
    /// A converter that does `ops`. They are checked against each description as it comes.
    pub fn new(ops: &[Op], backend: Backend) -> Self {
        Self::from_chain(ops.iter().copied().collect(), backend)
    }

    /// A converter for a chain, whose expressions are worked out for each description.
    pub fn from_chain(chain: Chain, backend: Backend) -> Self {
        Self::from_plans(Plans::new(move |source| chain.plan(source)), backend)
    }

    /// A converter that asks `ops_for` what to do to frames of each description. The answer must
    /// depend on nothing else, as it is kept, and must not depend on where the crop rectangle lies.
    pub fn from_fn(
        ops_for: impl Fn(&FrameDesc) -> Result<Vec<Op>> + Send + Sync + 'static,
        backend: Backend,
    ) -> Self {
        let planner = move |source: &FrameDesc| Plan::new(source, &ops_for(source)?);
        Self::from_plans(Plans::new(planner), backend)
    }

    fn from_plans(plans: Plans, backend: Backend) -> Self {
        Self {
            plans,
            backend,
            found: OnceLock::new(),
            overlap: Overlap::Programmatic,
            cpu_workspaces: Pool::new(KEPT_WORKSPACES),
            gpus: Gpus::new(),
            streams: Pool::new(KEPT_WORKSPACES),
        }
    }

    /// A converter for the text of a [`Chain`].
    pub fn parse(chain: &str, backend: Backend) -> Result<Self> {
        Ok(Self::from_chain(chain.parse()?, backend))
    }

    /// This converter for frames that seldom have the same size twice, such as photos. On a GPU it
    /// then takes a kernel that works out its own weights. That is slower for a steady video, but a
    /// new size compiles and uploads nothing.
    #[must_use]
    pub fn with_varied_sizes(mut self) -> Self {
        self.plans.has_varied_sizes = true;
        self
    }

    /// This converter with launches that overlap the kernel before them, as by default, or with
    /// [`Overlap::None`] that do not. A captured graph then has only plain edges.
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// What the converter does to frames like `source`. [`Plan::output`] describes the result.
    pub fn plan(&self, source: &FrameDesc) -> Result<Plan> {
        Ok(self.plans.get(source)?.plan.clone())
    }

    /// The output of the [plan](Self::plan) for `source`, with no copy of the plan.
    pub fn output_desc(&self, source: &FrameDesc) -> Result<FrameDesc> {
        Ok(*self.plans.get(source)?.plan.output())
    }

    /// The context that host frames are filtered in, or `None` for the CPU. With [`Backend::Auto`],
    /// the first call blocks while the GPU is opened.
    pub fn context(&self) -> Option<&Context> {
        match &self.backend {
            Backend::Auto => self
                .found
                .get_or_init(|| Context::primary(&Device::new(0)?))
                .as_ref()
                .ok(),
            Backend::Cpu | Backend::InPlace => None,
            Backend::Gpu(context) => Some(context),
        }
    }

    /// Why [`Backend::Auto`] took the CPU, once it has looked for a GPU.
    pub fn missing_gpu(&self) -> Option<&cuda_core::Error> {
        self.found.get()?.as_ref().err()
    }

    /// Why an embedded kernel stands in for a faster one, once a kernel has been asked
    /// for: NVRTC is missing, or does not know the GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.gpus.missing_compiler()
    }

    /// Gets the fastest kernels ready for frames of just this description on `stream`, and says
    /// which they are. Blocks. Call it to take that time before the first frame, before a graph
    /// capture, or for a crop rectangle that will not move.
    ///
    /// What it makes stays until the converter is dropped, whatever other frames come, so a captured
    /// graph may rely on it. That is the description's tables, and any scratch memory for each stream.
    /// So prepare a few descriptions, and leave the rest to the converter's bounded cache.
    pub fn prepare(&self, stream: &Stream, source: &FrameDesc) -> Result<Vec<KernelKind>> {
        self.prepare_for(stream, source, 1)
    }

    /// As [`Self::prepare`], for [`Self::run_batch`], which has kernels of its own.
    pub fn prepare_batch(&self, stream: &Stream, source: &FrameDesc) -> Result<Vec<KernelKind>> {
        self.prepare_for(stream, source, BATCH)
    }

    fn prepare_for(
        &self,
        stream: &Stream,
        source: &FrameDesc,
        frames: usize,
    ) -> Result<Vec<KernelKind>> {
        let entry = self.plans.prepared(source)?;
        let on_gpu = self.gpus.prepare(&entry, stream, Choice::Fastest(frames))?;
        Ok(on_gpu.placement.kinds())
    }

    /// Filters a frame in host or device memory into a new host frame. Blocks.
    pub fn convert<'a>(&self, source: impl Into<FrameRef<'a>>) -> Result<HostFrame> {
        let source = source.into();
        let mut output = HostFrame::new(&self.output_desc(source.desc())?)?;
        self.run(source, output.view_mut())?;
        Ok(output)
    }

    /// Queues the filtering of a device frame into a new one, which is at home on the same stream.
    pub fn convert_on_device(&self, source: DeviceFrameRef<'_>) -> Result<DeviceFrame> {
        let stream = source.stream();
        let on_gpu = self.on_gpu(stream.context(), source.desc(), 1)?;
        let mut output = DeviceFrame::new(stream, on_gpu.placement.plan().output())?;
        self.launch(&on_gpu, source, output.view_mut(stream)?)?;
        Ok(output)
    }

    /// Filters `source` into `output`, which must have the format and size of the
    /// [plan](Self::plan)'s. Each may be in host or device memory.
    ///
    /// The work goes on the stream that the device frames are bound to. With two device frames it
    /// is only queued. Otherwise this blocks until the host's frame has been read or written.
    pub fn run<'a, 'b>(
        &self,
        source: impl Into<FrameRef<'a>>,
        output: impl Into<FrameMut<'b>>,
    ) -> Result<()> {
        match (source.into(), output.into()) {
            (FrameRef::Device(source), FrameMut::Device(output)) => {
                let on_gpu = self.on_gpu(source.stream().context(), source.desc(), 1)?;
                self.launch(&on_gpu, source, output)
            }
            (FrameRef::Host(source), FrameMut::Host(output)) => match self.context() {
                Some(context) => self.run_on_own_stream(context, source, output),
                None => self.run_on_cpu(source, output),
            },
            _ if matches!(self.backend, Backend::InPlace) => Err(Error::MixedMemory),
            (FrameRef::Device(source), output) => {
                self.run_with_copies(source.stream(), source.into(), output)
            }
            (source, FrameMut::Device(output)) => {
                self.run_with_copies(output.stream(), source, output.into())
            }
        }
    }

    /// Does what [`Self::run`] does for each pair of a source and its output. Device frames of one
    /// description and stream share launches, up to 32 in each, in whatever order they come. Pairs
    /// with a host frame are run one by one.
    ///
    /// The pairs are not filtered in order, so one's output cannot be another's source. If a pair is
    /// refused, those before it are still queued.
    pub fn run_batch<'a, Source, Output>(
        &'a self,
        pairs: impl IntoIterator<Item = (Source, Output)>,
    ) -> Result<()>
    where
        Source: Into<FrameRef<'a>>,
        Output: Into<FrameMut<'a>>,
    {
        let mut batch = Batch::new(self);
        let mut pairs = pairs.into_iter();
        let outcome = pairs.try_for_each(|(source, output)| match (source.into(), output.into()) {
            (FrameRef::Device(source), FrameMut::Device(output)) => batch.push(source, output),
            (source, output) => self.run(source, output),
        });
        outcome.and(batch.flush())
    }

    /// Makes the weights and the scratch memory that [`Self::run_on_cpu`] takes for `source`.
    pub(crate) fn prepare_on_cpu(&self, source: &FrameDesc) -> Result<()> {
        self.on_cpu(source, |placement, workspace| {
            workspace.make_room(placement.plan())
        })
    }

    /// Filters on the CPU, whatever the back end.
    pub(crate) fn run_on_cpu(
        &self,
        source: HostFrameRef<'_>,
        output: HostFrameMut<'_>,
    ) -> Result<()> {
        self.on_cpu(source.desc(), |placement, workspace| {
            placement.run(workspace, source, output)
        })
    }

    /// Lends `work` the placement for `source`, and a workspace that no other thread is using.
    fn on_cpu(
        &self,
        source: &FrameDesc,
        work: impl FnOnce(&cpu::Placement, &mut cpu::Workspace) -> Result<()>,
    ) -> Result<()> {
        let entry = self.plans.get(source)?;
        let mut workspace = self.cpu_workspaces.take(|_| true).unwrap_or_default();
        let outcome = work(entry.on_cpu(), &mut workspace);
        self.cpu_workspaces.put(workspace);
        outcome
    }

    /// Filters two host frames on a stream that no other thread is using.
    fn run_on_own_stream(
        &self,
        context: &Context,
        source: HostFrameRef<'_>,
        output: HostFrameMut<'_>,
    ) -> Result<()> {
        let idle = self.streams.take(|_| true);
        let stream = idle.map_or_else(|| Stream::new(context), Ok)?;
        let outcome = self.run_with_copies(&stream, source.into(), output.into());
        self.streams.put(stream);
        outcome
    }

    /// A host frame passes through a device frame from the context's pool.
    fn run_with_copies(
        &self,
        stream: &Stream,
        source: FrameRef<'_>,
        output: FrameMut<'_>,
    ) -> Result<()> {
        let on_gpu = self.on_gpu(stream.context(), source.desc(), 1)?;
        let planned = on_gpu.placement.plan().output();
        output.desc().check_against(planned, "output")?;
        let mut uploaded;
        let source = match source {
            FrameRef::Device(source) => source,
            FrameRef::Host(source) => {
                uploaded = DeviceFrame::new(stream, source.desc())?;
                uploaded.upload(stream, source)?;
                uploaded.view(stream)?
            }
        };
        match output {
            FrameMut::Device(output) => self.launch(&on_gpu, source, output),
            FrameMut::Host(output) => {
                let mut made = DeviceFrame::new(stream, output.desc())?;
                self.launch(&on_gpu, source, made.view_mut(stream)?)?;
                made.download(stream, output)
            }
        }
    }
}

#[cfg(test)]
impl Converter {
    /// This converter as it is in `context` on a machine with no NVRTC.
    pub(crate) fn without_compiler(self, context: &Context) -> Result<Self> {
        self.gpus.hide_compiler(context).map(|()| self)
    }

    /// The kernels that [`Self::run`] takes for `source`, with nothing prepared that was not.
    pub(crate) fn kernels(&self, context: &Context, source: &FrameDesc) -> Result<Vec<KernelKind>> {
        Ok(self.on_gpu(context, source, 1)?.placement.kinds())
    }
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converter")
            .field("backend", &self.backend)
            .finish_non_exhaustive()
    }
}
