//! Finds out whether a GPU has NVENC, if possible without starting CUDA.

use std::env;
use std::ffi::{c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::ptr;

use cuda_core::sys::DRIVER_VARIABLE;
use cuda_core::{ComputeCapability, Device};
use libloading::Library;

/// The architectures of the A100, the H100 and the B200. None of their cards has NVENC.
const WITHOUT_NVENC: [ComputeCapability; 3] = [
    ComputeCapability::new(8, 0),
    ComputeCapability::new(9, 0),
    ComputeCapability::new(10, 0),
];

/// NVIDIA's management library, which comes with the driver.
const NVML: &str = if cfg!(windows) {
    "nvml.dll"
} else {
    "libnvidia-ml.so.1"
};

type Plain = unsafe extern "C" fn() -> c_int;
type GetCount = unsafe extern "C" fn(*mut c_uint) -> c_int;
type GetHandle = unsafe extern "C" fn(c_uint, *mut *mut c_void) -> c_int;
type GetCapability = unsafe extern "C" fn(*mut c_void, *mut c_int, *mut c_int) -> c_int;

/// Whether the GPU with this number may have NVENC. Blocks, but makes no context.
pub fn may_be_on(device: usize) -> bool {
    // NVML starts sooner than CUDA. It numbers the GPUs in its own way, so it can only rule out all.
    if no_gpu_has_nvenc() == Some(true) {
        return false;
    }
    let capability = Device::new(device).and_then(|device| device.compute_capability());
    capability.is_ok_and(|capability| !WITHOUT_NVENC.contains(&capability))
}

/// Asks NVML, if it starts. Asking may wake a GPU, so this stops at the first that may have NVENC.
fn no_gpu_has_nvenc() -> Option<bool> {
    // A driver that is named has its own NVML beside it.
    let driver = env::var_os(DRIVER_VARIABLE).unwrap_or_default();
    let path = PathBuf::from(driver).with_file_name(NVML);
    // SAFETY: the library is part of NVIDIA's driver, and is never unloaded. Each type is the one
    // that nvml.h declares, and each function writes only to the locals that it is given.
    unsafe {
        let nvml = ManuallyDrop::new(Library::new(path).ok()?);
        let start = nvml.get::<Plain>("nvmlInit_v2").ok()?;
        let stop = nvml.get::<Plain>("nvmlShutdown").ok()?;
        let get_count = nvml.get::<GetCount>("nvmlDeviceGetCount_v2").ok()?;
        let get_handle = nvml
            .get::<GetHandle>("nvmlDeviceGetHandleByIndex_v2")
            .ok()?;
        let get_capability = nvml.get::<GetCapability>("nvmlDeviceGetCudaComputeCapability");
        let get_capability = get_capability.ok()?;
        let capability_of = |index| {
            let mut handle = ptr::null_mut();
            let mut major = 0;
            let mut minor = 0;
            check(get_handle(index, &mut handle))?;
            check(get_capability(handle, &mut major, &mut minor))?;
            Some(ComputeCapability::new(major as u32, minor as u32))
        };
        check(start())?;
        let mut count = 0;
        let has_gpus = check(get_count(&mut count)).is_some() && count > 0;
        let lacks_nvenc =
            |index| capability_of(index).is_some_and(|it| WITHOUT_NVENC.contains(&it));
        let all_lack_it = has_gpus && (0..count).all(lacks_nvenc);
        stop();
        Some(all_lack_it)
    }
}

/// NVML's status for success is zero.
fn check(status: c_int) -> Option<()> {
    (status == 0).then_some(())
}
