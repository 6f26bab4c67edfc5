//! Tests that need a process to themselves: they measure it, capture a graph, or choose its libraries.

use std::path::Path;
use std::process::Command;
use std::{env, thread};

/// Set in the process that runs a test's body.
const INSIDE: &str = "CUFRAME_TEST_IS_ALONE";

/// Starts the calling test again in a new process, where this runs `test`.
pub(super) fn alone(test: impl FnOnce()) {
    run(None, test);
}

/// As [`alone`], in a process whose only NVRTC is at `nvrtc`.
#[cfg(target_os = "linux")]
pub(super) fn alone_with_nvrtc(nvrtc: &Path, test: impl FnOnce()) {
    run(Some(("CUFRAME_NVRTC", nvrtc)), test);
}

/// As [`alone`], in a process that looks for its driver only at `/no/such/libcuda.so`.
pub(crate) fn alone_without_driver(test: impl FnOnce()) {
    let path = Path::new("/no/such/libcuda.so");
    run(Some((cuda_core::sys::DRIVER_VARIABLE, path)), test);
}

fn run(variable: Option<(&str, &Path)>, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let caller = thread::current();
    let output = Command::new(env::current_exe().unwrap())
        .args([caller.name().unwrap(), "--exact", "--include-ignored"])
        .env(INSIDE, "1")
        .envs(variable)
        .output()
        .unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        report.contains("ok. 1 passed"),
        "{}\n{report}{errors}",
        output.status
    );
}
