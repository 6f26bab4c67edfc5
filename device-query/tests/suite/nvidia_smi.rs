//! The report against NVIDIA's own program, which reads the GPU through another library.

use std::process::Command;

use device_query::{ComputeMode, DeviceInfo};

fn ask(info: &DeviceInfo, field: &str) -> String {
    let output = Command::new("nvidia-smi")
        .arg(format!("--id=GPU-{}", info.uuid))
        .arg(format!("--query-gpu={field}"))
        .arg("--format=csv,noheader,nounits")
        .output()
        .expect("this test needs nvidia-smi");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs a GPU"]
fn the_library_agrees_with_nvidia_smi() {
    let info = &DeviceInfo::current().unwrap();
    let number = |field| -> u64 { ask(info, field).parse().expect(field) };
    assert_eq!(info.name, ask(info, "name"));
    assert_eq!(
        info.compute_capability.to_string(),
        ask(info, "compute_cap")
    );
    assert_eq!(
        info.memory.ecc_enabled,
        ask(info, "ecc.mode.current") == "Enabled"
    );
    assert_eq!(
        info.compute.mode == ComputeMode::DEFAULT,
        ask(info, "compute_mode") == "Default"
    );
    assert_eq!(
        u64::from(info.memory.clock_khz / 1000),
        number("clocks.max.memory")
    );
    // CUDA gives the rated boost clock, which some cards can exceed.
    let highest = number("clocks.max.sm");
    let clock = u64::from(info.compute.clock_khz / 1000);
    assert!(
        (highest / 2..=highest).contains(&clock),
        "{clock} of {highest} MHz"
    );

    // nvidia-smi also counts the few percent that the driver keeps for itself.
    let total = info.total_memory_bytes as u64 >> 20;
    let whole = number("memory.total");
    assert!(
        (whole * 95 / 100..=whole).contains(&total),
        "{total} of {whole} MiB"
    );
    let memory = info.query_memory().unwrap();
    assert_eq!(memory.total_bytes, info.total_memory_bytes);
    assert!((1..memory.total_bytes).contains(&memory.free_bytes));

    let pci = info.pci;
    let address = format!("{:08X}:{:02X}:{:02X}.0", pci.domain, pci.bus, pci.device);
    assert_eq!(address, ask(info, "pci.bus_id"));
}
