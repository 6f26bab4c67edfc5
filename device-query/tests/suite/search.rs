//! Where the driver and NVRTC are found, as `--check` reports it.

use std::fs;
use std::path::Path;
use std::process::Command;

use fake_driver::{FakeDriver, install_nvrtc};
use tempfile::TempDir;

use crate::check::healthy;
use crate::program::{expect, program_on};

#[track_caller]
fn expect_nvrtc(command: &mut Command, path: &Path) {
    expect(command, 0, &[&format!(" at {} ok", path.display())]);
}

#[test]
fn the_versioned_driver_wins_over_a_stub() {
    let fake = FakeDriver::new();
    let stub = FakeDriver::without(&["cuDeviceGetCount"]);
    let path = fake.path();
    let mut command = program_on(&fake, &[]);
    command
        .env_remove("CUFRAME_DRIVER")
        .env("LD_LIBRARY_PATH", path.parent().unwrap());
    expect(&mut command, 0, &["Fake GPU 0"]);
    fs::copy(stub.path(), path.with_file_name("libcuda.so")).unwrap();
    expect(&mut command, 0, &["Fake GPU 0"]);
    expect(
        command.env("CUFRAME_DRIVER", "absent.so"),
        1,
        &["absent.so"],
    );
}

#[test]
fn nvrtc_is_found_in_each_place_in_order() {
    // No real installation has this major version, so none can come first.
    let fake = healthy();
    let root = TempDir::new().unwrap();
    fake.set_version(99_000);
    let root = root.path();
    fs::create_dir_all(root.join("python/bin")).unwrap();
    fs::write(root.join("python/bin/python3"), "").unwrap();

    let mut command = program_on(&fake, &["--check"]);
    let wheel = "lib/python3.12/site-packages/nvidia";
    // From the last place to the first: each new one must win.
    for (variable, value, folder) in [
        (
            "HOME",
            "home",
            format!("home/.local/{wheel}/cuda_nvrtc/lib"),
        ),
        ("PATH", "python/bin", format!("python/{wheel}/cu13/lib")),
        (
            "VIRTUAL_ENV",
            "v[e]nv",
            format!("v[e]nv/{wheel}/cuda_nvrtc/lib"),
        ),
        ("CONDA_PREFIX", "conda", "conda/lib".into()),
        ("CUDA_PATH", "path", "path/lib".into()),
        ("CUDA_HOME", "toolkit", "toolkit/lib64".into()),
        ("LD_LIBRARY_PATH", "loader", "loader".into()),
        ("CUFRAME_NVRTC", "chosen", "chosen".into()),
    ] {
        let library = install_nvrtc(&root.join(folder), 99);
        expect_nvrtc(command.env(variable, root.join(value)), &library);
    }
}

#[test]
fn the_drivers_major_version_is_preferred_and_another_will_do() {
    let fake = healthy();
    let folder = TempDir::new().unwrap();
    let expect_choice = |library: &Path| {
        let mut command = program_on(&fake, &["--check"]);
        expect_nvrtc(command.env("CUFRAME_NVRTC", folder.path()), library);
    };
    let twelve = install_nvrtc(folder.path(), 12);
    expect_choice(&twelve);
    expect_choice(&install_nvrtc(folder.path(), 13));
    fake.set_version(12080);
    expect_choice(&twelve);
}

#[test]
fn the_override_is_final_and_the_error_lists_what_was_tried() {
    let fake = healthy();
    let folder = TempDir::new().unwrap();
    install_nvrtc(&folder.path().join("loader"), 13);
    let mut command = program_on(&fake, &["--check"]);
    command.env("LD_LIBRARY_PATH", folder.path().join("loader"));
    let parts = [
        "the NVRTC step failed",
        "libnvrtc.so.13",
        "libnvrtc.so.12",
        "pip install",
    ];
    expect(command.env("CUFRAME_NVRTC", folder.path()), 1, &parts);
    expect(
        command.env("CUFRAME_NVRTC", fake.path()),
        1,
        &["nvrtcVersion"],
    );
}
