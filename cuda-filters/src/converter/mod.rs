//! The front door: the same operations, for frames of any description, on either back end.

mod frames;
mod gpu;
#[cfg(test)]
mod tests;

pub use frames::{FrameMut, FrameRef};

use std::fmt;
use std::sync::{Arc, OnceLock};

use cuda_core::{Context, Device, Overlap, Stream};

use self::gpu::OnGpu;
use crate::cache::Cache;
use crate::{
    Chain, DeviceFrame, DeviceFrameRef, FrameDesc, GpuFilter, HostFrame, HostFrameMut,
    HostFrameRef, KernelKind, Op, Plan, Result, cpu,
};

/// How many descriptions a converter keeps weights for, on the CPU and in each context.
const KEPT_PLACEMENTS: usize = 32;
/// How many threads or streams it keeps scratch memory for.
const KEPT_WORKSPACES: usize = 16;
const KEPT_CONTEXTS: usize = 16;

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
    chain: Chain,
    backend: Backend,
    /// What [`Backend::Auto`] found.
    found: OnceLock<cuda_core::Result<Context>>,
    overlap: Overlap,
    has_varied_sizes: bool,
    cpu_placements: Cache<FrameDesc, Arc<cpu::Placement>>,
    cpu_workspaces: Cache<(), cpu::Workspace>,
    gpus: Cache<Context, Arc<OnGpu>>,
    /// The contexts in which something was prepared, which stay even when `gpus` drops them.
    prepared_gpus: Cache<Context, Arc<OnGpu>>,
}

impl Converter {
    /// A converter that does `ops`. They are checked against each description as it comes.
    pub fn new(ops: &[Op], backend: Backend) -> Self {
        Self::from_chain(ops.iter().copied().collect(), backend)
    }

    /// A converter for a chain, whose expressions are worked out for each description.
    pub fn from_chain(chain: Chain, backend: Backend) -> Self {
        Self {
            chain,
            backend,
            found: OnceLock::new(),
            overlap: Overlap::Programmatic,
            has_varied_sizes: false,
            cpu_placements: Cache::new(KEPT_PLACEMENTS),
            cpu_workspaces: Cache::new(KEPT_WORKSPACES),
            gpus: Cache::new(KEPT_CONTEXTS),
            prepared_gpus: Cache::unbounded(),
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
    pub fn with_varied_sizes(self) -> Self {
        Self {
            has_varied_sizes: true,
            ..self
        }
    }

    /// As [`GpuFilter::with_overlap`].
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// What the converter does to frames like `source`. [`Plan::output`] describes the result.
    pub fn plan(&self, source: &FrameDesc) -> Result<Plan> {
        self.chain.plan(source)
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
            Backend::Cpu => None,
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
        let reason = |on_gpu: &Arc<OnGpu>| on_gpu.gpu.missing_compiler().cloned();
        self.gpus
            .find_map(reason)
            .or_else(|| self.prepared_gpus.find_map(reason))
    }

    /// Gets the fastest kernels ready for frames of just this description on `stream`, and says
    /// which they are. Blocks. Call it to take that time before the first frame, before a graph
    /// capture, or for a crop rectangle that will not move.
    ///
    /// What it makes stays until the converter is dropped, whatever other frames come, so a captured
    /// graph may rely on it. That is the description's tables, and any scratch memory for each stream.
    /// So prepare a few descriptions, and leave the rest to the converter's bounded cache.
    pub fn prepare(&self, stream: &Stream, source: &FrameDesc) -> Result<Vec<KernelKind>> {
        let on_gpu = self.prepared_gpu(stream.context())?;
        let placement = on_gpu.prepared(&self.chain, source)?;
        on_gpu.prepare(stream, &placement)?;
        Ok(placement.kinds())
    }

    /// Filters a frame in host or device memory into a new host frame. Blocks.
    pub fn convert<'a>(&self, source: impl Into<FrameRef<'a>>) -> Result<HostFrame> {
        let source = source.into();
        let mut output = HostFrame::new(self.plan(source.desc())?.output())?;
        self.run(source, output.view_mut())?;
        Ok(output)
    }

    /// Queues the filtering of a device frame into a new one, which is at home on the same stream.
    pub fn convert_on_device(&self, source: DeviceFrameRef<'_>) -> Result<DeviceFrame> {
        let (stream, on_gpu) = (source.stream(), self.on_gpu(source.stream().context())?);
        let placement = on_gpu.placement(&self.chain, source.desc(), self.has_varied_sizes)?;
        let mut output = DeviceFrame::new(stream, placement.plan().output())?;
        on_gpu.run(&placement, self.overlap, source, output.view_mut(stream)?)?;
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
            (FrameRef::Device(source), output) => {
                self.run_on_gpu(source.stream(), source.into(), output)
            }
            (source, FrameMut::Device(output)) => {
                self.run_on_gpu(output.stream(), source, output.into())
            }
            (FrameRef::Host(source), FrameMut::Host(output)) => match self.context() {
                Some(context) => self.on_gpu(context)?.with_own_stream(|stream| {
                    self.run_on_gpu(stream, source.into(), output.into())
                }),
                None => self.run_on_cpu(source, output),
            },
        }
    }

    /// A filter that says what [`Self::prepare`] made for `source`.
    pub(crate) fn describing_filter(
        &self,
        context: &Context,
        source: &FrameDesc,
    ) -> Result<GpuFilter> {
        let on_gpu = self.prepared_gpu(context)?;
        Ok(GpuFilter::describing(
            &on_gpu.gpu,
            on_gpu.prepared(&self.chain, source)?,
        ))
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
        let placement = self.cpu_placements.get_or_make(source, || {
            cpu::Placement::new(&self.plan(source)?, source.crop()).map(Arc::new)
        })?;
        let mut workspace = self.cpu_workspaces.take(&()).unwrap_or_default();
        let outcome = work(&placement, &mut workspace);
        self.cpu_workspaces.put((), workspace);
        outcome
    }

    /// A host frame passes through a device frame from the context's pool.
    fn run_on_gpu(
        &self,
        stream: &Stream,
        source: FrameRef<'_>,
        output: FrameMut<'_>,
    ) -> Result<()> {
        let on_gpu = self.on_gpu(stream.context())?;
        let placement = on_gpu.placement(&self.chain, source.desc(), self.has_varied_sizes)?;
        output
            .desc()
            .check_against(placement.plan().output(), "output")?;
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
            FrameMut::Device(output) => on_gpu.run(&placement, self.overlap, source, output),
            FrameMut::Host(output) => {
                let mut made = DeviceFrame::new(stream, output.desc())?;
                on_gpu.run(&placement, self.overlap, source, made.view_mut(stream)?)?;
                made.download(stream, output)
            }
        }
    }

    fn on_gpu(&self, context: &Context) -> Result<Arc<OnGpu>> {
        if let Some(prepared) = self.prepared_gpus.get(context) {
            return Ok(prepared);
        }
        self.gpus
            .get_or_make(context, || OnGpu::new(context).map(Arc::new))
    }

    fn prepared_gpu(&self, context: &Context) -> Result<Arc<OnGpu>> {
        self.prepared_gpus
            .get_or_make(context, || self.on_gpu(context))
    }
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converter")
            .field("chain", &self.chain)
            .field("backend", &self.backend)
            .finish_non_exhaustive()
    }
}
