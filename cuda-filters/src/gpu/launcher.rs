//! Loads the kernels into a context and launches them on a stream.

use cuda_core::{Context, DeviceBuffer, Kernel, LaunchConfig, Module, Stream};

use super::kernel::abi::{BATCH, FramePair, Params, Setup};
use super::kernel::portable::{self, Jobs};
use super::kernel::{Hardware, KernelKind, Recipe};
use super::schedule::Launcher;
use crate::Result;

pub(super) type PortableKernel = Kernel<portable::Params>;

pub(super) fn hardware_of(context: &Context) -> Result<Hardware> {
    let device = context.device();
    Ok(Hardware {
        capability: context.compute_capability(),
        multiprocessors: device.multiprocessor_count()?,
        shared_bytes: device.max_shared_memory_bytes()?,
    })
}

pub(super) fn load_portable(context: &Context) -> Result<PortableKernel> {
    Ok(context
        .load_ptx(portable::PTX)?
        .kernel(KernelKind::Portable.entry_point())?)
}

enum Entry {
    Single(Kernel<Params<1>>),
    Batch(Kernel<Params<BATCH>>),
}

/// A compiled mover or tensor-core resampler, with its tables in device memory.
pub(super) struct TiledKernel {
    entry: Entry,
    tables: DeviceBuffer<u8>,
    setup: Setup,
    /// For one frame. More frames stack along the grid's y.
    config: Option<LaunchConfig>,
}

impl TiledKernel {
    /// `module` is the recipe's program. The tables are complete when this returns, so a kernel
    /// may read them before it waits for the one ahead of it.
    pub fn new(
        module: &Module,
        recipe: &Recipe,
        stream: &Stream,
        hardware: &Hardware,
    ) -> Result<Self> {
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
        let setup = recipe.setup(
            tables.view(stream)?.address(),
            blocks * hardware.multiprocessors * super::knob("EARLY", 1),
        );
        Ok(Self {
            entry,
            tables,
            setup,
            config: recipe.config(1),
        })
    }

    /// Makes `stream` the tables' home, where using them takes no event.
    pub fn move_to(&mut self, stream: &Stream) -> Result<()> {
        self.tables.view_mut(stream)?;
        Ok(())
    }
}

/// Launches on one stream.
pub(super) struct OnStream<'a> {
    stream: &'a Stream,
    portable: &'a PortableKernel,
}

impl<'a> OnStream<'a> {
    /// # Safety
    ///
    /// Every frame that is launched on must come from a view on `stream` that is alive during the
    /// call, outputs from a mutable one, and must have the format and size that the launch was
    /// planned for.
    pub unsafe fn new(stream: &'a Stream, portable: &'a PortableKernel) -> Self {
        Self { stream, portable }
    }
}

impl Launcher for OnStream<'_> {
    type Tiled = TiledKernel;

    fn launch_tiled(&self, kernel: &TiledKernel, frames: &[FramePair]) -> Result<()> {
        let Some(mut config) = kernel.config else {
            return Ok(());
        };
        config.grid[1] = frames.len() as u32;
        let _tables = kernel.tables.view(self.stream)?;
        // SAFETY: the parameters mirror the kernel's, whose size was checked when it was compiled.
        // Its tables are in view, its tiles are disjoint and lie inside frames of the planned size,
        // and `new`'s caller vouches for the frames. It waits for the previous kernel before it
        // touches them.
        unsafe {
            match &kernel.entry {
                Entry::Single(entry) => {
                    self.stream
                        .launch(entry, config, &Params::new(&kernel.setup, frames))?
                }
                Entry::Batch(entry) => {
                    self.stream
                        .launch(entry, config, &Params::new(&kernel.setup, frames))?
                }
            }
        }
        Ok(())
    }

    fn launch_portable(&self, jobs: &Jobs) -> Result<()> {
        // SAFETY: the parameters mirror the kernel's. It reads only its jobs' windows, which were
        // checked against the source's size, and one thread writes each output byte. `new`'s
        // caller vouches for the frames.
        unsafe {
            self.stream
                .launch(self.portable, jobs.config(), jobs.params())?
        };
        Ok(())
    }
}
