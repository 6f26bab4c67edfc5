//! Each field of the JSON report against the number of its attribute in `cuda.h`.

use cuda_core::Driver;
use cuda_core::sys::{CUdevice_attribute, CUresult};
use fake_driver::FakeDriver;
use serde_json::{Value, json};

use crate::program::{devices, program, program_on};

const FLAGS: [u32; 9] = [17, 18, 19, 31, 32, 35, 41, 83, 115];

/// The groups of a device's report, given each attribute's value and the one limit that has a
/// function of its own.
fn expected(value: impl Fn(u32) -> u32, max_1d_linear: usize) -> Value {
    let n = &value;
    let flag = |attribute| value(attribute) != 0;
    json!({
        "compute_capability": { "major": n(75), "minor": n(76) },
        "compute": {
            "multiprocessors": n(16), "clock_khz": n(13), "warp_size": n(10),
            "max_threads_per_multiprocessor": n(39), "copy_engines": n(40), "mode": n(20),
        },
        "launch": {
            "max_threads_per_block": n(1), "max_block": [n(2), n(3), n(4)],
            "max_grid": [n(5), n(6), n(7)], "registers_per_block": n(12),
            "shared_bytes_per_block": n(8), "opt_in_shared_bytes_per_block": n(97),
        },
        "memory": {
            "clock_khz": n(36), "bus_width_bits": n(37), "l2_cache_bytes": n(38),
            "constant_bytes": n(9), "max_pitch_bytes": n(11), "ecc_enabled": flag(32),
        },
        "textures": {
            "alignment_bytes": n(14), "pitch_alignment_bytes": n(51), "max_1d": n(21),
            "max_1d_mipmap": n(77), "max_1d_linear": max_1d_linear,
            "max_1d_layered": [n(42), n(43)],
            "max_2d": [n(22), n(23)], "max_2d_mipmap": [n(73), n(74)],
            "max_2d_linear": [n(70), n(71), n(72)], "max_2d_gather": [n(45), n(46)],
            "max_2d_layered": [n(27), n(28), n(29)], "max_3d": [n(24), n(25), n(26)],
            "max_cubemap": n(52), "max_cubemap_layered": [n(53), n(54)],
        },
        "surfaces": {
            "alignment_bytes": n(30), "max_1d": n(55), "max_1d_layered": [n(61), n(62)],
            "max_2d": [n(56), n(57)], "max_2d_layered": [n(63), n(64), n(65)],
            "max_3d": [n(58), n(59), n(60)], "max_cubemap": n(66),
            "max_cubemap_layered": [n(67), n(68)],
        },
        "features": {
            "integrated": flag(18), "can_map_host_memory": flag(19), "unified_addressing": flag(41),
            "managed_memory": flag(83), "memory_pools": flag(115), "concurrent_kernels": flag(31),
            "kernel_timeout": flag(17), "tcc_driver": flag(35),
        },
        "pci": { "domain": n(50), "bus": n(33), "device": n(34) },
    })
}

fn compare(report: &Value, max_1d_linear: usize, value: impl Fn(u32) -> u32) {
    for (group, fields) in expected(value, max_1d_linear).as_object().unwrap() {
        assert_eq!(&report[group], fields, "{group}");
    }
}

#[test]
fn each_field_comes_from_its_own_attribute() {
    // All numbers differ, and one flag is set at a time.
    for set in FLAGS {
        let value = |attribute| {
            if FLAGS.contains(&attribute) {
                u32::from(attribute == set)
            } else {
                1000 + attribute
            }
        };
        let fake = FakeDriver::new();
        (1..=115).for_each(|attribute| fake.set_attribute(0, attribute, value(attribute)));
        fake.set_linear_texture_width(0, 5000);
        compare(&devices(&mut program_on(&fake, &[]))[0], 5000, value);
    }
}

#[test]
fn a_linear_texture_width_past_32_bits_is_capped() {
    let fake = FakeDriver::new();
    fake.set_linear_texture_width(0, 1 << 32);
    let report = &devices(&mut program_on(&fake, &[]))[0];
    assert_eq!(report["textures"]["max_1d_linear"], u32::MAX);
}

#[test]
#[ignore = "needs a GPU"]
fn the_report_agrees_with_the_drivers_attributes() {
    let reports = devices(&mut program(&[]));
    let driver = Driver::load().unwrap();
    assert_eq!(reports.len(), driver.device_count().unwrap());
    let get = driver.functions().cuDeviceGetAttribute.as_ref().unwrap();
    for (report, device) in reports.iter().zip(0..) {
        let gpu = driver.device(device as usize).unwrap();
        let max_1d_linear = gpu.max_texture_1d_linear_width().unwrap();
        compare(report, max_1d_linear, |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            let status = unsafe { get(&mut value, CUdevice_attribute(attribute), device) };
            assert_eq!(status, CUresult::CUDA_SUCCESS);
            value.cast_unsigned()
        });
    }
}
