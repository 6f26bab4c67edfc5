//! The real `.cu` files, built as C++ and run on the host, so that tests need no GPU.
//!
//! Every access is checked for alignment and bounds, asynchronous copies arrive as late as they
//! may, and shared memory starts as junk. It says nothing about speed.

use std::ffi::{CStr, c_char};

/// Rows that a kernel may use.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// The first row's address on the host.
    pub address: u64,
    /// From one row to the next.
    pub pitch_bytes: u64,
    /// The bytes of each row that may be used.
    pub row_bytes: u64,
    /// How many rows there are.
    pub rows: u64,
    /// Whether the kernel may write them.
    pub is_writable: bool,
    /// Whether they are tables, which may be read before the previous kernel has ended.
    pub is_constant: bool,
}

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The name of the kernel's function.
    pub kernel: &'a str,
    /// The kernel's `SHAPE`, or `None` for one that reads it from its parameters.
    pub shape: Option<&'a [u32]>,
    /// Its parameters, with any `CAPACITY` of up to 600.
    pub params: &'a [u8],
    /// The blocks.
    pub grid: [u32; 3],
    /// The threads of a block.
    pub threads: u32,
    /// A block's shared memory.
    pub shared_bytes: u32,
    /// Whether it is a programmatic dependent launch.
    pub starts_early: bool,
    /// All that it may touch.
    pub memory: &'a [Memory],
}

#[repr(C)]
struct RawLaunch {
    grid: [u32; 3],
    threads: u32,
    shared_bytes: u32,
    starts_early: bool,
    shape: *const u32,
    shape_bytes: usize,
    params: *const u8,
    params_bytes: usize,
    memory: *const Memory,
    memory_count: usize,
}

unsafe extern "C" {
    fn run_mover(launch: &RawLaunch) -> *const c_char;
    fn run_tensor(launch: &RawLaunch) -> *const c_char;
    fn run_two_step(launch: &RawLaunch) -> *const c_char;
    fn run_regions(launch: &RawLaunch) -> *const c_char;
    fn run_basic(launch: &RawLaunch) -> *const c_char;
    fn run_embedded_basic(launch: &RawLaunch) -> *const c_char;
    fn run_embedded_blend(launch: &RawLaunch) -> *const c_char;
    fn run_embedded(launch: &RawLaunch) -> *const c_char;
    fn run_warp(launch: &RawLaunch) -> *const c_char;
    fn run_blend(launch: &RawLaunch) -> *const c_char;
    fn run_deinterlace(launch: &RawLaunch) -> *const c_char;
    fn run_portable(launch: &RawLaunch) -> *const c_char;
}

impl Launch<'_> {
    /// Runs the kernel to its end, and reports its first fault.
    ///
    /// # Safety
    ///
    /// `memory` must be valid for what it allows, and nothing else may use its writable rows
    /// meanwhile.
    pub unsafe fn run(&self) -> Result<(), String> {
        let run = match self.kernel {
            "move_samples" => run_mover,
            "resample_on_tensor_cores" => run_tensor,
            "resample_in_two_steps" => run_two_step,
            "resample_regions" => run_regions,
            "resample_with_any_shape" if self.shape.is_none() => run_embedded_basic,
            "resample_with_any_shape" => run_basic,
            "resample_portably" if self.shape.is_none() => run_embedded,
            "resample_portably" => run_portable,
            "warp_pictures" => run_warp,
            "blend_layer" if self.shape.is_none() => run_embedded_blend,
            "blend_layer" => run_blend,
            "deinterlace_field" => run_deinterlace,
            other => return Err(format!("there is no kernel {other}")),
        };
        let shape = self.shape.unwrap_or(&[0]);
        let raw = RawLaunch {
            grid: self.grid,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
            starts_early: self.starts_early,
            shape: shape.as_ptr(),
            shape_bytes: size_of_val(shape),
            params: self.params.as_ptr(),
            params_bytes: self.params.len(),
            memory: self.memory.as_ptr(),
            memory_count: self.memory.len(),
        };
        // SAFETY: the lengths are checked on the other side, which skips any access outside
        // `memory`. The caller vouches for that.
        let fault = unsafe { run(&raw) };
        if fault.is_null() {
            return Ok(());
        }
        // SAFETY: a fault is a C string that lasts until this thread's next launch.
        Err(unsafe { CStr::from_ptr(fault) }
            .to_string_lossy()
            .into_owned())
    }
}
