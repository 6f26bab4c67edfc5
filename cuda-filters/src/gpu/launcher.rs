//! Loads the kernels into a context and launches them on a stream.

use cuda_core::{Context, DeviceBuffer, Kernel, Module, Overlap, Program, Stream};

use super::kernel::abi::{BATCH, FramePair, Params};
use super::kernel::portable::{self, Jobs};
use super::kernel::{Hardware, KernelKind, Launch, Recipe};
use super::schedule::{Kernels, Launcher, Loader};
use crate::Result;

pub(super) fn hardware_of(context: &Context) -> Result<Hardware> {
    let device = context.device();
    Ok(Hardware {
        capability: context.compute_capability(),
        multiprocessors: device.multiprocessor_count()?,
        shared_bytes: device.max_shared_memory_bytes()?,
    })
}

/// Kernels that are loaded in a context.
pub(super) struct Loaded;

impl Kernels for Loaded {
    type Tiled = TiledKernel;
    type Portable = PortableKernel;
}

pub(super) struct PortableKernel {
    kernel: Kernel<portable::Params>,
    /// The embedded PTX is too old to wait for the previous kernel, so it must not start early.
    overlap: Overlap,
}

/// Loads kernels into a stream's context.
pub(super) struct InContext<'a> {
    stream: &'a Stream,
    may_compile: bool,
    /// Why NVRTC cannot be used, once that is known.
    pub missing_compiler: Option<cuda_core::Error>,
}

impl<'a> InContext<'a> {
    pub fn new(stream: &'a Stream, may_compile: bool) -> Self {
        Self {
            stream,
            may_compile,
            missing_compiler: None,
        }
    }

    /// `None` if there is no compiler for this GPU.
    fn compiled(&mut self, program: impl FnOnce() -> Program) -> Result<Option<Module>> {
        if !self.may_compile {
            return Ok(None);
        }
        match self.stream.context().load_program(&program()) {
            Err(error) if error.is_compiler_unavailable() => {
                (self.may_compile, self.missing_compiler) = (false, Some(error));
                Ok(None)
            }
            module => Ok(Some(module?)),
        }
    }
}

impl Loader<Loaded> for InContext<'_> {
    fn tiled(&mut self, recipe: Recipe) -> Result<Option<TiledKernel>> {
        let module = self.compiled(|| recipe.program())?;
        module
            .map(|module| TiledKernel::new(&module, &recipe, self.stream))
            .transpose()
    }

    fn portable(&mut self, jobs: &Jobs, is_main: bool) -> Result<PortableKernel> {
        let compiled = if is_main {
            self.compiled(|| jobs.program())?
        } else {
            None
        };
        let (module, overlap) = match compiled {
            Some(module) => (module, Overlap::Programmatic),
            None => (
                self.stream.context().load_ptx(portable::PTX)?,
                Overlap::None,
            ),
        };
        Ok(PortableKernel {
            kernel: module.kernel(KernelKind::Portable.entry_point())?,
            overlap,
        })
    }
}

enum Entry {
    Single(Kernel<Params<1>>),
    Batch(Kernel<Params<BATCH>>),
}

/// A compiled recipe, with its tables in device memory.
pub(super) struct TiledKernel {
    entry: Entry,
    tables: DeviceBuffer<u8>,
    scratch: Option<DeviceBuffer<f32>>,
    launches: Vec<Launch>,
}

impl TiledKernel {
    /// `module` is the recipe's program. The tables are complete when this returns, so a kernel
    /// may read them before it waits for the one ahead of it.
    fn new(module: &Module, recipe: &Recipe, stream: &Stream) -> Result<Self> {
        fn ready<P>(module: &Module, recipe: &Recipe) -> Result<(Kernel<P>, u32)> {
            let kernel = module.kernel(recipe.kind.entry_point())?;
            kernel.allow_shared_memory(recipe.shared_bytes)?;
            let blocks = kernel.blocks_per_multiprocessor(recipe.threads, recipe.shared_bytes)?;
            Ok((kernel, blocks))
        }
        let (entry, blocks) = if recipe.frames == 1 {
            ready(module, recipe).map(|(kernel, blocks)| (Entry::Single(kernel), blocks))?
        } else {
            ready(module, recipe).map(|(kernel, blocks)| (Entry::Batch(kernel), blocks))?
        };
        let tables = DeviceBuffer::from_slice(stream, &recipe.tables)?;
        let (scratch, scratch_address) = match recipe.scratch_floats() {
            0 => (None, 0),
            floats => {
                let scratch = DeviceBuffer::zeroed(stream, floats)?;
                let address = scratch.view(stream)?.address();
                (Some(scratch), address)
            }
        };
        let launches = recipe.launches(
            tables.view(stream)?.address(),
            scratch_address,
            blocks * stream.context().device().multiprocessor_count()?,
        );
        Ok(Self {
            entry,
            tables,
            scratch,
            launches,
        })
    }

    /// Makes `stream` the home of its memory, where using that takes no event.
    pub fn move_to(&mut self, stream: &Stream) -> Result<()> {
        self.tables.view_mut(stream)?;
        if let Some(scratch) = &mut self.scratch {
            scratch.view_mut(stream)?;
        }
        Ok(())
    }
}

/// Launches on one stream.
pub(super) struct OnStream<'a> {
    stream: &'a Stream,
}

impl<'a> OnStream<'a> {
    /// # Safety
    ///
    /// Every frame that is launched on must come from a view on `stream` that is alive during the
    /// call, outputs from a mutable one, and must have the format and size that the launch was
    /// planned for.
    pub unsafe fn new(stream: &'a Stream) -> Self {
        Self { stream }
    }
}

impl Launcher<Loaded> for OnStream<'_> {
    fn launch_tiled(&self, kernel: &mut TiledKernel, frames: &[FramePair]) -> Result<()> {
        let _tables = kernel.tables.view(self.stream)?;
        let scratch = kernel.scratch.as_mut();
        let _scratch = scratch
            .map(|scratch| scratch.view_mut(self.stream))
            .transpose()?;
        for Launch { config, setup } in &kernel.launches {
            let mut config = *config;
            config.grid[1] = frames.len() as u32;
            // SAFETY: the parameters mirror the kernel's, whose size was checked when it was
            // compiled. Its tables and scratch are in view, and the schedule passes no more frames
            // than the scratch has room for. Its tiles are disjoint and lie inside frames of the
            // planned size, and `new`'s caller vouches for the frames. It waits for the previous
            // kernel before it touches them or the scratch.
            unsafe {
                match &kernel.entry {
                    Entry::Single(entry) => {
                        self.stream
                            .launch(entry, config, &Params::new(setup, frames))?
                    }
                    Entry::Batch(entry) => {
                        self.stream
                            .launch(entry, config, &Params::new(setup, frames))?
                    }
                }
            }
        }
        Ok(())
    }

    fn launch_portable(&self, portable: &PortableKernel, jobs: &Jobs) -> Result<()> {
        // SAFETY: the parameters mirror the kernel's. It reads only its jobs' windows, which were
        // checked against the source's size, and one thread writes each output byte. `new`'s
        // caller vouches for the frames. Where it may start early, it waits before it touches them.
        unsafe {
            self.stream.launch(
                &portable.kernel,
                jobs.config().with_overlap(portable.overlap),
                jobs.params(),
            )?
        };
        Ok(())
    }
}
