//! What tests share. Many run twice: on the fake driver, and on a GPU to check the fake's beliefs.

use std::env;
use std::fmt::Debug;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_core::{Context, Device, Kernel, LaunchConfig, Module, Program, Result, Stream};
use fake_driver::{FakeDriver, Live};

/// Makes the tests `fake::NAME` and `gpu::NAME` from functions that take a [`Rig`].
macro_rules! on_fake_and_gpu {
    ($($name:ident),* $(,)?) => {
        mod fake {
            $(#[test] fn $name() { crate::rig::on_fake(super::$name) })*
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { crate::rig::on_gpu(super::$name) })*
        }
    };
}
pub(crate) use on_fake_and_gpu;

/// Calls the driver as a host application would, and requires success.
macro_rules! raw {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        assert_eq!(
            $driver.functions().$name.as_ref().unwrap()($($argument),*).name(),
            Some("CUDA_SUCCESS"),
            stringify!($name)
        )
    };
}
pub(crate) use raw;

pub const SOURCE: &str = include_str!("kernels.cu");

/// The parameter of the kernels `add` and `reverse`.
#[repr(C)]
pub struct Add {
    pub values: u64,
    pub len: u32,
    pub amount: u32,
}

/// A context, two streams and the kernels of kernels.cu.
pub struct Rig {
    pub context: Context,
    pub a: Stream,
    pub b: Stream,
    pub module: Module,
    spin: Kernel<u64>,
}

impl Rig {
    fn new(module: Module) -> Result<Self> {
        let context = module.context().clone();
        Ok(Self {
            a: Stream::new(&context)?,
            b: Stream::new(&context)?,
            spin: module.kernel("spin")?,
            context,
            module,
        })
    }

    /// Holds back the work queued next on `stream`, for some tens of milliseconds on a GPU.
    pub fn delay(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel takes a `u64` and touches no memory.
        unsafe { stream.launch(&self.spin, LaunchConfig::linear(1, 1), &100_000_000) }
    }

    fn run(module: Result<Module>, test: impl FnOnce(&Self) -> Result<()>) {
        let outcome = module.and_then(Self::new).and_then(|rig| {
            test(&rig)?;
            let context = rig.context.clone();
            drop(rig);
            context.take_drop_error().map_or(Ok(()), Err)
        });
        outcome.unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Runs a test on the fake driver, which must be left with nothing alive and no context current.
pub fn on_fake(test: impl FnOnce(&Rig) -> Result<()>) {
    with_fake(|_, rig| test(rig));
}

/// As [`on_fake`], for a test that questions the fake.
pub fn with_fake(test: impl FnOnce(&FakeDriver, &Rig) -> Result<()>) {
    let fake = FakeDriver::new();
    // The fake takes any text as code.
    let module = fake.context().load_ptx(SOURCE);
    Rig::run(module, |rig| test(&fake, rig));
    assert_eq!(fake.live(), Live::default());
    assert_eq!(fake.context_stack(), []);
}

/// Runs a test on the first GPU, and fails if there is none.
pub fn on_gpu(test: impl FnOnce(&Rig) -> Result<()>) {
    let _alone = gpu_turn();
    let program = Program::new("kernels.cu", SOURCE).name_expression("multiply<3>");
    let module =
        Device::new(0).and_then(|device| Context::primary(&device)?.load_program(&program));
    Rig::run(module, test);
}

/// Tests take turns, since another's waits would hide a missing dependency or end a capture.
fn gpu_turn() -> MutexGuard<'static, ()> {
    static GPU: Mutex<()> = Mutex::new(());
    GPU.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Requires an error whose message has all of `parts`.
#[track_caller]
pub fn assert_fails<T: Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.expect_err("it should fail").to_string();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

/// Requires every element to be `value`, and names the first that is not.
#[track_caller]
pub fn assert_flat<T: PartialEq + Debug>(values: &[T], value: T) {
    assert!(!values.is_empty());
    let wrong = values.iter().enumerate().find(|(_, v)| **v != value);
    assert_eq!(wrong, None, "all should be {value:?}");
}

/// A new process that runs one test of this executable, for state that a process sets only once.
pub fn child_running(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]);
    command
}

/// Requires a child's one test to pass, and returns what it printed.
#[track_caller]
pub fn output_of(child: &mut Command) -> String {
    let output = child.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(text.contains("ok. 1 passed"), "{output:?}");
    text
}
