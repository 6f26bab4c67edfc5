//! The program's reports, and what it says when there is nothing to report on.

use std::fs::File;

use device_query::ComputeCapability;
use fake_driver::FakeDriver;
use serde_json::json;

use crate::program::{devices, expect, program, program_on};

#[test]
fn an_h200_is_described_without_nvrtc() {
    let parts = [
        "Driver for CUDA 13.0 Device 0: Fake GPU 0",
        "Compute capability 9.0 Architecture Hopper UUID 00112233-4455-6677-8899-aabbccddeeff",
        "Multiprocessors 132 Cores 16896 Clock 1980 MHz",
        "Total 143155 MiB Free 143155 MiB",
        "Peak bandwidth 4814 GB/s L2 cache 60 MiB Constant memory 64 KiB",
        "2D linear 131072 x 65000, pitch 2097120 bytes",
    ];
    let fake = FakeDriver::new();
    expect(
        program_on(&fake, &[]).env("CUFRAME_NVRTC", "absent"),
        0,
        &parts,
    );
}

#[test]
fn an_unknown_architecture_is_still_described() {
    let fake = FakeDriver::new();
    fake.set_compute_capability(0, ComputeCapability::new(99, 0));
    let parts = [
        "Architecture unknown",
        "Cores unknown",
        "bandwidth unknown",
        "Warp size 32",
    ];
    expect(&mut program_on(&fake, &[]), 0, &parts);
    assert_eq!(
        devices(&mut program_on(&fake, &[]))[0]["cores"],
        json!(null)
    );
}

#[test]
fn each_device_has_its_own_memory() {
    let fake = FakeDriver::new();
    fake.set_device_count(2);
    fake.set_memory(0, 80 << 30);
    fake.set_memory(1, 1 << 30);
    let all = devices(&mut program_on(&fake, &[]));
    for field in ["total_memory_bytes", "free_memory_bytes"] {
        assert_eq!(all[0][field], 85_899_345_920u64);
        assert_eq!(all[1][field], 1_073_741_824);
    }
    assert_eq!(
        devices(&mut program_on(&fake, &["--device", "1"])),
        all[1..]
    );
    expect(
        &mut program_on(&fake, &["--device", "2"]),
        1,
        &["no CUDA device 2", "sees 2"],
    );
}

#[test]
fn a_device_without_a_context_lacks_only_its_free_memory() {
    let fake = FakeDriver::new();
    fake.fail_function("cuDevicePrimaryCtxRetain", 46);
    expect(
        &mut program_on(&fake, &[]),
        0,
        &["Total 143155 MiB Free unknown:", "reserved"],
    );
    let device = &devices(&mut program_on(&fake, &[]))[0];
    assert_eq!(device["free_memory_bytes"], json!(null));
    assert!(device["context_error"].as_str().unwrap().contains("(46)"));
}

#[test]
fn a_refused_query_is_unknown_and_the_rest_is_reported() {
    let fake = FakeDriver::new();
    fake.fail_function("cuDeviceGetTexture1DLinearMaxWidth", 801);
    let parts = ["1D linear unknown 1D layered", "Multiprocessors 132"];
    expect(&mut program_on(&fake, &[]), 0, &parts);
    let device = &devices(&mut program_on(&fake, &[]))[0];
    assert_eq!(device["textures"]["max_1d_linear"], json!(null));
    assert_eq!(device["unknown_fields"], json!(["textures.max_1d_linear"]));
}

/// No row may show the zero that stands for a refused value, or anything worked out from it.
#[test]
fn a_driver_that_refuses_every_query_leaves_every_value_unknown() {
    let fake = FakeDriver::new();
    for function in [
        "cuDeviceGetAttribute",
        "cuDeviceGetName",
        "cuDeviceGetUuid_v2",
        "cuDeviceTotalMem_v2",
        "cuDeviceGetTexture1DLinearMaxWidth",
        "cuDevicePrimaryCtxRetain",
    ] {
        fake.fail_function(function, 801);
    }
    let output = program_on(&fake, &[]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && text.contains("Device 0: unknown"),
        "{text}"
    );
    let rows = Vec::from_iter(text.lines().filter(|line| line.starts_with("    ")));
    assert!(
        rows.len() > 50 && rows.iter().all(|row| row[32..].starts_with("unknown")),
        "{text}"
    );

    let device = &devices(&mut program_on(&fake, &[]))[0];
    for (name, value) in device.as_object().unwrap() {
        let is_unknown = match value.as_object() {
            Some(group) => group.values().all(|value| value.is_null()),
            None => value.is_null(),
        };
        let needs_no_query =
            ["ordinal", "unknown_fields", "context_error"].contains(&name.as_str());
        assert_eq!(is_unknown, !needs_no_query, "{name} is {value}");
    }
}

#[test]
fn a_failed_start_says_whether_the_driver_or_the_device_is_at_fault() {
    for (status, parts) in [
        (100, ["no usable CUDA device", "CUDA_VISIBLE_DEVICES"]),
        (35, ["no usable CUDA driver", "too old"]),
        (803, ["no usable CUDA driver", "reboot"]),
        (34, ["no usable CUDA driver", "stub"]),
    ] {
        let fake = FakeDriver::new();
        fake.fail_function("cuInit", status);
        expect(&mut program_on(&fake, &[]), 1, &parts);
    }
    let fake = FakeDriver::new();
    fake.set_device_count(0);
    expect(
        &mut program_on(&fake, &["--json"]),
        1,
        &["no usable CUDA device"],
    );
    fake.set_version(11080);
    expect(
        &mut program_on(&fake, &[]),
        1,
        &["no usable CUDA driver", "11.8", "525"],
    );
    let parts = ["no usable CUDA driver", "absent.so", "install"];
    expect(program(&[]).env("CUFRAME_DRIVER", "absent.so"), 1, &parts);
}

#[test]
fn wrong_arguments_are_refused() {
    expect(&mut program(&["--device", "first"]), 2, &["first"]);
    expect(&mut program(&["--check", "--json"]), 2, &["--json"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let fake = FakeDriver::new();
    let closed = || std::io::pipe().unwrap().1;
    expect(program_on(&fake, &[]).stdout(closed()), 0, &[]);
    let full = File::create("/dev/full").unwrap();
    expect(program_on(&fake, &[]).stdout(full), 1, &["No space"]);
}
