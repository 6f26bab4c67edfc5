//! The crate's one error type.

use cuda_sys::CUresult;

use crate::{ComputeCapability, Status, Version};

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message includes the cause and, where one is known, the cure.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No driver library could be loaded.
    #[error(
        "{0}\ninstall NVIDIA's driver, release 525 or later; start a container with `--gpus all`"
    )]
    DriverUnavailable(cuda_sys::LoadError),

    /// The driver is older than CUDA 12.
    #[error("the driver supports CUDA {0} and 12.0 is needed: install release 525 or later")]
    DriverTooOld(Version),

    /// A driver call failed. A kernel's fault surfaces at some later call.
    #[error("{call} failed with {status}")]
    Driver {
        /// The function's name.
        call: &'static str,
        /// What it returned.
        status: Status,
    },

    /// The driver or NVRTC lacks a function that this call needs.
    #[error("the installed CUDA library has no {symbol}: update it")]
    Unsupported {
        /// The function's name.
        symbol: &'static str,
    },

    /// There is no device with this ordinal.
    #[error("there is no CUDA device {ordinal}: the driver sees {count}, numbered from 0")]
    NoSuchDevice {
        /// The ordinal asked for.
        ordinal: usize,
        /// How many devices there are.
        count: usize,
    },

    /// No NVRTC library could be loaded.
    #[error(
        "{0}\ninstall it with `pip install nvidia-cuda-nvrtc-cu12` or the CUDA toolkit, or set \
         CUFRAME_NVRTC to its file"
    )]
    NvrtcUnavailable(nvrtc_sys::LoadError),

    /// This NVRTC cannot compile for the GPU.
    #[error(
        "NVRTC {nvrtc} cannot compile for compute capability {wanted}; it knows {}: set \
         CUFRAME_NVRTC to a version that can",
        known.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    )]
    UnsupportedArchitecture {
        /// The GPU's architecture.
        wanted: ComputeCapability,
        /// The compiler's version.
        nvrtc: Version,
        /// The architectures that it knows.
        known: Vec<ComputeCapability>,
    },

    /// The program, or one of its options, is wrong.
    #[error("cannot compile {name}:\n{log}")]
    Compile {
        /// The program's name.
        name: String,
        /// The compiler's messages.
        log: String,
    },

    /// NVRTC failed for a reason other than the program.
    #[error("{call} failed with {status}")]
    Nvrtc {
        /// The function's name.
        call: &'static str,
        /// The name of the status that it returned, followed by any messages.
        status: String,
    },

    /// The driver refused to load code.
    #[error(
        "the CUDA {driver} driver refused code{} with {status}{}{log}",
        nvrtc.map_or(String::new(), |version| format!(" from NVRTC {version}")),
        if log.is_empty() { "" } else { "\n" }
    )]
    ModuleRejected {
        /// What the driver returned.
        status: Status,
        /// The driver's version.
        driver: Version,
        /// The compiler's version, if the code came from NVRTC.
        nvrtc: Option<Version>,
        /// The driver's messages.
        log: String,
    },

    /// A module has no kernel or global of this name.
    #[error("the module has no `{0}`: declare it `extern \"C\"`, or add it as a name expression")]
    NoSuchSymbol(String),

    /// A view was taken for one stream and used on another.
    #[error("the view is bound to another stream: take it for the stream that does the work")]
    WrongStream,

    /// Resources of two contexts were used together.
    #[error("the resources belong to different CUDA contexts")]
    WrongContext,

    /// The call would spoil a graph capture: it allocates, frees, makes a texture, copies to or from
    /// the host, or moves a buffer between streams.
    #[error(
        "a stream is being captured into a graph: allocate, make textures, copy host memory and use \
         each buffer on that stream before the capture, and free after it"
    )]
    Capturing,

    /// An earlier failure left no way to tell when the GPU stops using a buffer.
    #[error(
        "the GPU may still be using this buffer, as earlier work could not be awaited: a wait \
         failed, or a stream that used the buffer was dropped during a graph capture"
    )]
    CompletionUnknown,

    /// A [`SelfTest`](crate::SelfTest) ran without an error, but gave the wrong value.
    #[error(
        "the GPU gave {found:#x} in place of {expected:#x}: look for Xid errors in the kernel's \
         log, and reinstall the driver"
    )]
    WrongResult {
        /// What came back.
        found: u32,
        /// What the kernel should have written.
        expected: u32,
    },

    /// An argument is out of range. The message gives the value and the limit.
    #[error("{0}")]
    InvalidArgument(String),
}

impl Error {
    /// The driver's status, if the driver reported this error.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Driver { status, .. } | Self::ModuleRejected { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the context is ruined. After any other error it remains usable.
    pub fn is_fatal(&self) -> bool {
        self.status().is_some_and(Status::is_fatal)
    }

    /// Whether device or pinned memory ran out.
    pub fn is_out_of_memory(&self) -> bool {
        self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY)
    }

    /// Whether this machine has no NVRTC that suits its GPU and driver, whatever the program.
    /// Precompiled PTX may still load.
    pub fn is_compiler_unavailable(&self) -> bool {
        matches!(
            self,
            Self::NvrtcUnavailable(_)
                | Self::Nvrtc { .. }
                | Self::UnsupportedArchitecture { .. }
                | Self::ModuleRejected { nvrtc: Some(_), .. }
        )
    }

    pub(crate) fn is(&self, status: CUresult) -> bool {
        self.status() == Some(Status(status))
    }
}

/// Returns [`Error::InvalidArgument`], with a formatted message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// `text` as a C string. `what` names it in the error.
pub(crate) fn c_string(what: &str, text: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|error| {
        Error::InvalidArgument(format!("{what} has a NUL at byte {}", error.nul_position()))
    })
}
