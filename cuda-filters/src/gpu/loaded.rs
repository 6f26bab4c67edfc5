//! Loads kernels into a context, and launches them on a stream.

use std::sync::OnceLock;

use cuda_core::{Context, DeviceBuffer, LaunchConfig, Nvrtc, Overlap, Stream, UntypedKernel};

use super::kernel::{Hardware, SMALL_PARAMS_BYTES, Tuning, Variant};
use super::machine::{Launcher, Machine};
#[cfg(test)]
use super::tests::load_variant;
use crate::Result;
use crate::cache::Cache;

/// The variants that a [`Gpu`] finds without hashing their source. The context keeps more.
const KEPT_KERNELS: usize = 64;

/// A context, and the kernels that are compiled for it. Threads may share it.
pub(crate) struct Gpu {
    /// The home of tables and workspaces. They are never at home on a caller's stream, which the
    /// caller may destroy before them.
    home: Stream,
    hardware: Hardware,
    kernels: Cache<Variant, UntypedKernel>,
    missing_compiler: OnceLock<cuda_core::Error>,
}

impl Gpu {
    pub fn new(context: &Context) -> Result<Self> {
        let device = context.device();
        Ok(Self {
            home: Stream::new(context)?,
            hardware: Hardware {
                capability: context.compute_capability(),
                multiprocessors: device.multiprocessor_count()?,
                shared_bytes: device.max_shared_memory_bytes()?,
                tuning: tuning()?,
            },
            kernels: Cache::new(KEPT_KERNELS),
            missing_compiler: OnceLock::new(),
        })
    }

    /// This GPU as it is on a machine with no NVRTC.
    #[cfg(test)]
    pub fn without_compiler(self) -> Self {
        let reason = cuda_core::Error::InvalidArgument("this test has no compiler".into());
        Self {
            missing_compiler: reason.into(),
            ..self
        }
    }

    pub fn home(&self) -> &Stream {
        &self.home
    }

    /// Why NVRTC cannot be used, once a kernel has needed it.
    pub fn missing_compiler(&self) -> Option<&cuda_core::Error> {
        self.missing_compiler.get()
    }

    /// The size of the parameters for a long list of jobs. Large ones need NVRTC 12.1 or later.
    pub fn list_bytes(&self) -> usize {
        let is_recent = |nvrtc: Nvrtc| (nvrtc.version().major, nvrtc.version().minor) >= (12, 1);
        let most = if Nvrtc::load().is_ok_and(is_recent) {
            self.home.context().max_parameter_bytes()
        } else {
            SMALL_PARAMS_BYTES
        };
        most.min(self.hardware.tuning.list_bytes as usize)
    }
}

/// A sweep changes the tuning through the variable `CUFRAME_TUNING`.
#[cfg(any(test, feature = "testing"))]
fn tuning() -> Result<Tuning> {
    let changes = std::env::var("CUFRAME_TUNING").unwrap_or_default();
    Ok(Tuning::H100
        .with_changes(&changes)
        .map_err(cuda_core::Error::InvalidArgument)?)
}

#[cfg(not(any(test, feature = "testing")))]
fn tuning() -> Result<Tuning> {
    Ok(Tuning::H100)
}

/// The crate's own tests have another, which can load kernels that were compiled on another machine.
#[cfg(not(test))]
fn load_variant(context: &Context, variant: &Variant) -> cuda_core::Result<cuda_core::Module> {
    context.load_program(&variant.program())
}

impl Machine for Gpu {
    type Kernel = UntypedKernel;
    type Tables = DeviceBuffer<u8>;

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn compiled(&self, variant: &Variant, shared_bytes: u32) -> Result<Option<UntypedKernel>> {
        if self.missing_compiler().is_some() {
            return Ok(None);
        }
        let kernel = self.kernels.get_or_make(variant, || {
            let module = load_variant(self.home.context(), variant)?;
            Ok(module.untyped_kernel(variant.kind.entry_point(), variant.params_bytes)?)
        });
        match kernel {
            Err(crate::Error::Cuda(error)) if error.is_compiler_unavailable() => {
                self.missing_compiler.get_or_init(|| error);
                Ok(None)
            }
            kernel => {
                let kernel = kernel?;
                // Frames of different sizes may give one variant different amounts.
                kernel.kernel().allow_shared_memory(shared_bytes)?;
                Ok(Some(kernel))
            }
        }
    }

    fn embedded(&self, variant: &Variant) -> Result<UntypedKernel> {
        // No compiled variant has an empty shape.
        let key = Variant {
            shape: Vec::new(),
            ..*variant
        };
        self.kernels.get_or_make(&key, || {
            let ptx = key
                .kind
                .ptx()
                .expect("only an embedded kernel is asked for");
            let module = self.home.context().load_ptx(ptx)?;
            Ok(module.untyped_kernel(key.kind.entry_point(), key.params_bytes)?)
        })
    }

    fn upload(&self, tables: &[u8]) -> Result<(DeviceBuffer<u8>, u64)> {
        let tables = DeviceBuffer::from_slice(&self.home, tables)?;
        let address = tables.view(&self.home)?.address();
        Ok((tables, address))
    }

    fn resident_blocks(
        &self,
        kernel: &UntypedKernel,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        Ok(kernel
            .kernel()
            .blocks_per_multiprocessor(threads, shared_bytes)?
            * self.hardware.multiprocessors)
    }
}

/// Launches on one stream.
pub(crate) struct OnStream<'a> {
    stream: &'a Stream,
    overlap: Overlap,
}

impl<'a> OnStream<'a> {
    /// With [`Overlap::None`], no launch starts before the one ahead of it has ended.
    ///
    /// # Safety
    ///
    /// Every frame, list and workspace that is launched on must come from a view on `stream` that
    /// is alive during the call, and what is written from a mutable one. Each frame must have the
    /// format and size that its launch was planned for.
    pub unsafe fn new(stream: &'a Stream, overlap: Overlap) -> Self {
        Self { stream, overlap }
    }
}

impl Launcher<Gpu> for OnStream<'_> {
    fn launch(
        &self,
        kernel: &UntypedKernel,
        tables: Option<&DeviceBuffer<u8>>,
        config: LaunchConfig,
        params: &[u8],
    ) -> Result<()> {
        let _tables = tables.map(|tables| tables.view(self.stream)).transpose()?;
        // SAFETY: the parameters are made of the structs that the kernel's headers were generated
        // from, and their total size was checked when it was compiled. Its tables are in view, and
        // `new`'s caller vouches for the rest of its memory. It reads only windows that lie inside
        // their frames, one thread writes each output byte, and it waits for the previous kernel
        // before it touches anything but its tables.
        Ok(unsafe {
            self.stream
                .launch_untyped(kernel, config.with_overlap(self.overlap), params)
        }?)
    }
}
