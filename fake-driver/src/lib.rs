#![doc = include_str!("../README.md")]

mod records;

use std::ffi::{CStr, CString, c_char};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use cuda_core::{ComputeCapability, Context, Driver};
use libloading::Library;
pub use records::{Launch, Live};
use tempfile::TempDir;

const DRIVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/driver.so"));
const NVRTC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nvrtc.so"));
const NVML: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nvml.so"));

/// Writes a fake NVRTC into `folder`, and returns its path. Major version 12 compiles for 5.0 to
/// 9.0, and 13 for 7.5 to 12.0. Its output is the source, after a comment that names the target.
pub fn install_nvrtc(folder: &Path, major: u32) -> PathBuf {
    let path = folder.join(format!("libnvrtc.so.{major}"));
    fs::create_dir_all(folder).unwrap();
    fs::write(&path, NVRTC).unwrap();
    path
}

/// One private copy of the fake driver. Its methods panic on failure, as befits a test.
pub struct FakeDriver {
    library: Library,
    driver: OnceLock<Driver>,
    settings: Mutex<String>,
    folder: TempDir,
}

impl Default for FakeDriver {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeDriver {
    /// A CUDA 13.0 driver with one H200.
    pub fn new() -> Self {
        Self::without(&[])
    }

    /// A driver that lacks these functions.
    pub fn without(symbols: &[&str]) -> Self {
        let mut image = DRIVER.to_vec();
        for symbol in symbols {
            // The loader cannot find a symbol whose name is misspelt.
            let name = format!("{symbol}\0");
            let places: Vec<_> = memchr::memmem::find_iter(DRIVER, &name).collect();
            assert!(!places.is_empty(), "the fake driver has no {symbol}");
            places.into_iter().for_each(|place| image[place] = b'_');
        }
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("libcuda.so.1");
        fs::write(&path, image).unwrap();
        // SAFETY: this is the library that build.rs made.
        let library = unsafe { Library::new(&path) }.unwrap();
        Self {
            library,
            driver: OnceLock::new(),
            settings: Mutex::default(),
            folder,
        }
    }

    /// The library's file, `libcuda.so.1` in a folder of its own.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("libcuda.so.1")
    }

    /// Loads and initialises it afresh.
    pub fn load(&self) -> cuda_core::Result<Driver> {
        // SAFETY: the fake follows cuda.h in all that it exports.
        unsafe { Driver::load_from(self.path()) }
    }

    /// The loaded driver: the same one each time.
    pub fn driver(&self) -> Driver {
        *self.driver.get_or_init(|| self.load().unwrap())
    }

    /// The primary context of device 0.
    pub fn context(&self) -> Context {
        Context::primary(&self.driver().device(0).unwrap()).unwrap()
    }

    /// Makes a child process load this driver, with the settings made so far.
    pub fn install_in<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env(cuda_core::sys::DRIVER_VARIABLE, self.path())
            .env("FAKE_DRIVER_SETTINGS", &*self.settings.lock().unwrap())
    }

    /// Puts a fake NVML beside the driver. To a child process, it lists GPUs of these architectures.
    pub fn install_nvml_in(&self, command: &mut Command, gpus: &[ComputeCapability]) {
        fs::write(self.folder.path().join("libnvidia-ml.so.1"), NVML).unwrap();
        let numbers = gpus
            .iter()
            .map(|gpu| format!("{}{} ", gpu.major, gpu.minor));
        command.env("FAKE_NVML_GPUS", String::from_iter(numbers));
    }

    /// Sets the number of devices. New ones are H200s.
    pub fn set_device_count(&self, count: usize) {
        self.configure(format!("devices {count}"));
    }

    /// Sets the size of a device's memory.
    pub fn set_memory(&self, device: usize, bytes: u64) {
        self.configure(format!("memory {device} {bytes}"));
    }

    /// Sets what `cuDeviceGetTexture1DLinearMaxWidth` answers for a device.
    pub fn set_linear_texture_width(&self, device: usize, texels: u64) {
        self.configure(format!("linear_texture_width {device} {texels}"));
    }

    /// Sets a device attribute, by its number in `CUdevice_attribute`.
    pub fn set_attribute(&self, device: usize, attribute: u32, value: u32) {
        self.configure(format!("attribute {device} {attribute} {value}"));
    }

    /// Sets a device's architecture.
    pub fn set_compute_capability(&self, device: usize, capability: ComputeCapability) {
        self.set_attribute(device, 75, capability.major);
        self.set_attribute(device, 76, capability.minor);
    }

    /// Sets the driver's version, such as 12040 for CUDA 12.4.
    pub fn set_version(&self, version: u32) {
        self.configure(format!("version {version}"));
    }

    /// Makes the driver refuse all PTX as too new.
    pub fn refuse_ptx(&self) {
        self.configure("refuse_ptx".to_owned());
    }

    /// Sets the size of every kernel's parameter. Memory and textures named in the parameters of
    /// later launches must then outlive those launches.
    pub fn set_parameter_bytes(&self, bytes: usize) {
        self.configure(format!("parameter_bytes {bytes}"));
    }

    /// Makes every launch write `word` to the address that its parameters start with.
    pub fn set_kernel_output(&self, word: u32) {
        self.configure(format!("kernel_output {word}"));
    }

    /// Lets `successes` calls through, and fails the next one with `status`.
    pub fn fail_call(&self, successes: usize, status: u32) {
        self.configure(format!("fail_call {successes} {status}"));
    }

    /// Fails every call of a function with `status`. Zero mends it.
    pub fn fail_function(&self, name: &str, status: u32) {
        self.configure(format!("fail_function {name} {status}"));
    }

    /// Fails every call that needs a context with `status`, as after a kernel's fault.
    pub fn ruin_contexts(&self, status: u32) {
        self.configure(format!("sticky {status}"));
    }

    /// The functions called since the last time, in order.
    pub fn take_calls(&self) -> Vec<String> {
        self.report(c"calls")
    }

    /// As [`take_calls`](Self::take_calls), less those that query, push or pop the current context.
    pub fn take_work_calls(&self) -> Vec<String> {
        let mut calls = self.take_calls();
        calls.retain(|call| !(call.starts_with("cuCtx") && call.contains("Current")));
        calls
    }

    /// The launches since the last time.
    pub fn take_launches(&self) -> Vec<Launch> {
        self.report(c"launches")
            .iter()
            .map(|line| Launch::parse(line))
            .collect()
    }

    /// The textures created since the last time, each as its size and the driver's numbers:
    /// `64x48 format 1 channels 2 address 1 filter 0 flags 0`.
    pub fn take_textures(&self) -> Vec<String> {
        self.report(c"textures")
    }

    /// The violations since the last time. Taking them keeps the drop from panicking.
    pub fn take_violations(&self) -> Vec<String> {
        self.report(c"violations")
    }

    /// The devices whose contexts are on this thread's stack, the current one last.
    pub fn context_stack(&self) -> Vec<usize> {
        self.report(c"context_stack")
            .iter()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    /// What has been created and not yet given back.
    pub fn live(&self) -> Live {
        Live::count(&self.report(c"live"))
    }

    fn configure(&self, setting: String) {
        *self.settings.lock().unwrap() += &format!("{setting}\n");
        let setting = CString::new(setting).unwrap();
        // SAFETY: this is the function's type in control.h, and it gets a C string.
        unsafe {
            let configure = self
                .library
                .get::<unsafe extern "C" fn(*const c_char)>("fake_configure");
            configure.unwrap()(setting.as_ptr());
        }
    }

    fn report(&self, topic: &CStr) -> Vec<String> {
        type Report = unsafe extern "C" fn(*const c_char) -> *const c_char;
        // SAFETY: this is the function's type in control.h, and its text lasts until this thread's
        // next report.
        let text = unsafe {
            CStr::from_ptr(self.library.get::<Report>("fake_report").unwrap()(
                topic.as_ptr(),
            ))
        };
        text.to_string_lossy().lines().map(str::to_owned).collect()
    }
}

impl Drop for FakeDriver {
    fn drop(&mut self) {
        let violations = self.take_violations();
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "the driver was misused: {violations:#?}"
        );
    }
}
