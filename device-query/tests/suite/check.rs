//! `--check`, with each step failing in turn, and with compilers and drivers of different ages.

use device_query::ComputeCapability;
use fake_driver::{FakeDriver, install_nvrtc};
use tempfile::TempDir;

use crate::program::{expect, program, program_on};

/// A fake on which the self-test's kernel gives the right answer.
pub fn healthy() -> FakeDriver {
    let fake = FakeDriver::new();
    fake.set_kernel_output(0x00C0_FFEE);
    fake
}

#[track_caller]
fn check(fake: &FakeDriver, nvrtc_major: u32, code: i32, parts: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let nvrtc = install_nvrtc(folder.path(), nvrtc_major);
    expect(
        program_on(fake, &["--check"]).env("CUFRAME_NVRTC", nvrtc),
        code,
        parts,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn the_check_passes_on_a_gpu() {
    expect(&mut program(&["--check"]), 0, &["ok launch ok copy"]);
}

#[test]
fn every_device_is_checked() {
    let fake = healthy();
    fake.set_device_count(2);
    let parts = [
        "ok driver CUDA 13.0 ok device 0: Fake GPU 0",
        "ok NVRTC 13.0",
        "ok device 1",
    ];
    let output = check(&fake, 13, 0, &parts);
    assert_eq!(
        output.matches("ok compile sm_90 ok launch ok copy").count(),
        2
    );
}

#[test]
fn the_first_failure_is_named_with_its_cure() {
    for (function, status, step, cure) in [
        ("cuInit", 803, "driver", "reboot"),
        ("cuInit", 100, "device", "--gpus all"),
        ("cuDevicePrimaryCtxRetain", 46, "device", "compute mode"),
        ("cuModuleLoadDataEx", 209, "compile", "major version"),
        ("cuLaunchKernel", 702, "launch", "watchdog"),
        ("cuMemHostAlloc", 2, "copy", "free some"),
    ] {
        let fake = healthy();
        fake.fail_function(function, status);
        let output = check(&fake, 13, 1, &[&format!("the {step} step failed"), cure]);
        assert!(!output.contains(&format!("ok {step}")), "{output}");
    }
}

#[test]
fn a_wrong_answer_fails_the_check() {
    check(
        &FakeDriver::new(),
        13,
        1,
        &["ok launch", "0x0 ", "0xc0ffee"],
    );
}

#[test]
fn an_older_driver_gets_a_cubin_and_explains_refused_ptx() {
    let fake = healthy();
    fake.set_version(12040);
    fake.refuse_ptx();
    check(&fake, 12, 0, &["ok NVRTC 12.9", "ok compile sm_90"]);
    fake.set_compute_capability(0, ComputeCapability::new(12, 0));
    check(
        &fake,
        12,
        1,
        &["CUDA 12.4 driver", "NVRTC 12.9", "update the driver"],
    );
}

#[test]
fn a_gpu_newer_than_nvrtc_gets_ptx_and_an_older_one_an_error() {
    let fake = healthy();
    fake.set_compute_capability(0, ComputeCapability::new(12, 0));
    check(&fake, 12, 0, &["ok compile compute_90"]);
    fake.set_compute_capability(0, ComputeCapability::new(6, 1));
    check(&fake, 13, 1, &["NVRTC 13.0", "capability 6.1", "knows 7.5"]);
}
