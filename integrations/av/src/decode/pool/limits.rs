//! How many decoders may work at once, and how much memory they may take.

use std::ffi::c_int;
use std::num::NonZero;
use std::thread;

use cuda_core::Context;

/// By default, decoding takes at most this share of a GPU's free memory.
const DEVICE_SHARE: usize = 4;
const MOST_DEVICE_BYTES: usize = 16 << 30;
const MOST_HOST_BYTES: usize = 4 << 30;

/// More decoders than this are never used, whatever is asked for.
const MOST_DECODERS: usize = 256;

/// Bounds on decoding with several decoders. Each has a default that suits the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DecoderLimits {
    decoders: Option<NonZero<usize>>,
    cpu_helpers: Option<usize>,
    memory_bytes: Option<usize>,
}

impl DecoderLimits {
    /// At most so many decoders work at once: NVDEC's if there is a GPU, and else software's.
    #[must_use]
    pub fn with_decoders(self, decoders: Option<NonZero<usize>>) -> Self {
        Self { decoders, ..self }
    }

    /// At most so many threads decode in software beside NVDEC, while it has much work waiting. The
    /// default is one for each core beyond the number of NVDEC's decoders.
    /// A [`Reader`](crate::Reader) has none.
    #[must_use]
    pub fn with_cpu_helpers(self, cpu_helpers: Option<usize>) -> Self {
        Self {
            cpu_helpers,
            ..self
        }
    }

    /// The most that decoders and the frames that wait may take, on the GPU and on the host each. The
    /// default is a quarter of the GPU's free memory up to 16 GiB, and 4 GiB on the host. One decoder
    /// is opened however low it is.
    #[must_use]
    pub fn with_memory_bytes(self, memory_bytes: Option<usize>) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }

    /// The bound on memory: on `gpu`, or else on the host.
    pub(in crate::decode) fn memory_bytes(&self, gpu: Option<&Context>) -> usize {
        self.memory_bytes.unwrap_or_else(|| match gpu {
            Some(context) => {
                let free_bytes = context.memory_info().map_or(0, |info| info.free_bytes);
                (free_bytes / DEVICE_SHARE).min(MOST_DEVICE_BYTES)
            }
            None => MOST_HOST_BYTES,
        })
    }

    pub(in crate::decode) fn decoders(&self) -> Option<usize> {
        self.decoders.map(|count| count.get().min(MOST_DECODERS))
    }

    /// Each of NVDEC's decoders needs a core too. On an H100 with 16 cores, twelve helpers made small
    /// clips a quarter slower than none.
    pub(super) fn cpu_helpers(&self, nvdec_decoders: usize) -> usize {
        let idle_cores = cores().saturating_sub(nvdec_decoders);
        self.cpu_helpers.unwrap_or(idle_cores).min(cores())
    }
}

pub(in crate::decode) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// NVIDIA's `CUVIDDECODECAPS`, as far as it is needed here.
#[derive(Default)]
#[repr(C)]
struct Capabilities {
    codec: c_int,
    chroma_format: c_int,
    depth_and_reserved: [u32; 4],
    is_supported: u8,
    units: u8,
    /// This is longer than the rest of the struct.
    rest: [u32; 32],
}

/// How many NVDEC units a GPU has. It is one if the driver does not say.
pub(in crate::decode) fn nvdec_units(context: &Context) -> usize {
    const H264: c_int = 4;
    const CHROMA_420: c_int = 1;
    let name = if cfg!(windows) {
        "nvcuvid.dll"
    } else {
        "libnvcuvid.so.1"
    };
    let mut capabilities = Capabilities {
        codec: H264,
        chroma_format: CHROMA_420,
        ..Capabilities::default()
    };
    // SAFETY: the library is part of NVIDIA's driver, and FFmpeg loads it by the same name. The function
    // has this type, needs a current context, and writes only the struct. The library is never unloaded.
    let mut ask = || unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(name).ok()?);
        let get = library
            .get::<unsafe extern "system" fn(*mut Capabilities) -> c_int>("cuvidGetDecoderCaps");
        let get = get.ok()?;
        context.with_current(|| get(&mut capabilities)).ok()
    };
    match ask() {
        Some(0) => usize::from(capabilities.units).max(1),
        _ => 1,
    }
}
