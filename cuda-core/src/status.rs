//! The driver's status codes: their names, what to do about them, and which ruin a context.

use std::fmt;

use cuda_sys::CUresult as Raw;

/// A status that the driver returned. Printing one needs no driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Status(pub(crate) Raw);

impl Status {
    /// The status with this `CUresult` value.
    pub const fn from_code(code: u32) -> Self {
        Self(Raw(code))
    }

    /// The `CUresult` value.
    pub const fn code(self) -> u32 {
        self.0.0
    }

    /// The name in `cuda.h`, unless the status is newer than the bindings.
    pub fn name(self) -> Option<&'static str> {
        self.0.name()
    }

    /// Whether the context is ruined: every later call in it fails, until the process restarts.
    pub fn is_fatal(self) -> bool {
        matches!(
            self.0,
            Raw::CUDA_ERROR_ECC_UNCORRECTABLE
                | Raw::CUDA_ERROR_CONTAINED
                | Raw::CUDA_ERROR_ILLEGAL_ADDRESS
                | Raw::CUDA_ERROR_LAUNCH_TIMEOUT
                | Raw::CUDA_ERROR_CONTEXT_IS_DESTROYED
                | Raw::CUDA_ERROR_ASSERT
                | Raw::CUDA_ERROR_HARDWARE_STACK_ERROR
                | Raw::CUDA_ERROR_ILLEGAL_INSTRUCTION
                | Raw::CUDA_ERROR_MISALIGNED_ADDRESS
                | Raw::CUDA_ERROR_INVALID_ADDRESS_SPACE
                | Raw::CUDA_ERROR_INVALID_PC
                | Raw::CUDA_ERROR_LAUNCH_FAILED
                | Raw::CUDA_ERROR_TENSOR_MEMORY_LEAK
                | Raw::CUDA_ERROR_MPS_CLIENT_TERMINATED
                | Raw::CUDA_ERROR_EXTERNAL_DEVICE
        )
    }

    /// What to do about this status, for the common ones.
    pub fn advice(self) -> Option<&'static str> {
        Some(match self.0 {
            Raw::CUDA_ERROR_OUT_OF_MEMORY => {
                "free some buffers or use smaller ones; nvidia-smi shows who holds GPU memory"
            }
            Raw::CUDA_ERROR_STUB_LIBRARY => {
                "the toolkit's stub was loaded in place of the driver: take its stubs folder off \
                 the library path"
            }
            // Not in cuda.h: the runtime API's number for it, which some drivers pass on.
            Raw(35) => "the driver is too old: install release 525 or later",
            Raw::CUDA_ERROR_DEVICE_UNAVAILABLE => {
                "the GPU is reserved by another process, or its compute mode forbids its use: see \
                 `nvidia-smi -q -d COMPUTE`"
            }
            Raw::CUDA_ERROR_NO_DEVICE => {
                "check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it; \
                 start a container with `--gpus all`"
            }
            Raw::CUDA_ERROR_SYSTEM_NOT_READY => {
                "start NVIDIA's system services, such as nvidia-fabricmanager"
            }
            Raw::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
                "the driver's library and its kernel module differ in version: reboot after an \
                 upgrade, and keep copies of libcuda out of container images"
            }
            Raw::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
                "this GPU cannot use the forward-compatibility libraries: take cuda-compat off the \
                 library path"
            }
            Raw::CUDA_ERROR_INVALID_IMAGE | Raw::CUDA_ERROR_NO_BINARY_FOR_GPU => {
                "compile for this GPU, with an NVRTC of the driver's major version"
            }
            Raw::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
                "the PTX is newer than the driver: update the driver, or use an older NVRTC"
            }
            Raw::CUDA_ERROR_JIT_COMPILER_NOT_FOUND => {
                "install the driver's PTX compiler, libnvidia-ptxjitcompiler"
            }
            Raw::CUDA_ERROR_JIT_COMPILATION_DISABLED => "unset CUDA_DISABLE_PTX_JIT",
            Raw::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => {
                "the block needs too many registers: launch fewer threads per block"
            }
            Raw::CUDA_ERROR_LAUNCH_TIMEOUT => {
                "a kernel outran the display's watchdog: restart the process, and shorten the kernel"
            }
            _ if self.is_fatal() => {
                "earlier work on the GPU failed and ruined the context: restart the process; \
                 compute-sanitizer finds a faulty kernel"
            }
            _ => return None,
        })
    }
}

/// The name, the number and any advice.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name().unwrap_or("status"), self.code())?;
        self.advice()
            .map_or(Ok(()), |advice| write!(f, ": {advice}"))
    }
}
