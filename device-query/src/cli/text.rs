//! The readable report.

use std::fmt::Display;
use std::io::{self, Write};

use device_query::{DeviceInfo, Pci};

use crate::survey::{Entry, Survey};

type Rows = Vec<(&'static str, String)>;

pub fn write(out: &mut impl Write, survey: &Survey) -> io::Result<()> {
    writeln!(out, "Driver for CUDA {}", survey.driver_version)?;
    for entry @ Entry { info, .. } in &survey.devices {
        writeln!(out, "\nDevice {}: {}", info.ordinal, info.name)?;
        for (heading, rows) in [
            ("Identity", identity(entry)),
            ("Compute", compute(info)),
            ("Memory", memory(entry)),
            ("Launch limits", launch(info)),
            ("Texture limits", textures(info)),
            ("Surface limits", surfaces(info)),
            ("Features", features(info)),
        ] {
            writeln!(out, "  {heading}")?;
            for (label, value) in rows {
                writeln!(out, "    {label:<28}{value}")?;
            }
        }
    }
    Ok(())
}

fn identity(
    Entry {
        info, compatible, ..
    }: &Entry,
) -> Rows {
    let Pci {
        domain,
        bus,
        device,
        ..
    } = info.pci;
    vec![
        ("Compute capability", info.compute_capability.to_string()),
        ("Architecture", or_unknown(info.architecture)),
        ("UUID", info.uuid.to_string()),
        (
            "PCI address",
            format!("{domain:04x}:{bus:02x}:{device:02x}"),
        ),
        ("Runs cuframe", yes_no(*compatible)),
    ]
}

fn compute(DeviceInfo { compute, cores, .. }: &DeviceInfo) -> Rows {
    vec![
        ("Multiprocessors", compute.multiprocessors.to_string()),
        ("Cores", or_unknown(*cores)),
        ("Clock", megahertz(compute.clock_khz)),
        ("Warp size", compute.warp_size.to_string()),
        (
            "Threads per multiprocessor",
            compute.max_threads_per_multiprocessor.to_string(),
        ),
        ("Copy engines", compute.copy_engines.to_string()),
        ("Compute mode", compute.mode.to_string()),
    ]
}

fn memory(entry @ Entry { info, .. }: &Entry) -> Rows {
    let mebibytes = |bytes: usize| format!("{} MiB", bytes >> 20);
    let free = match &entry.context_error {
        Some(error) => format!("unknown: {error}"),
        None => or_unknown(entry.free_memory_bytes.map(mebibytes)),
    };
    let bandwidth = info
        .peak_bandwidth_bytes_per_second
        .map(|rate| format!("{:.0} GB/s", rate as f64 / 1e9));
    vec![
        ("Total", mebibytes(info.total_memory_bytes)),
        ("Free", free),
        ("Clock", megahertz(info.memory.clock_khz)),
        ("Bus", format!("{} bits", info.memory.bus_width_bits)),
        ("Peak bandwidth", or_unknown(bandwidth)),
        ("L2 cache", bytes(info.memory.l2_cache_bytes)),
        ("Constant memory", bytes(info.memory.constant_bytes)),
        ("Largest pitch", bytes(info.memory.max_pitch_bytes)),
        ("Error correction", yes_no(info.memory.ecc_enabled)),
    ]
}

fn launch(DeviceInfo { launch, .. }: &DeviceInfo) -> Rows {
    vec![
        (
            "Threads per block",
            launch.max_threads_per_block.to_string(),
        ),
        ("Block", size(launch.max_block)),
        ("Grid", size(launch.max_grid)),
        (
            "Registers per block",
            launch.registers_per_block.to_string(),
        ),
        (
            "Shared memory per block",
            bytes(launch.shared_bytes_per_block),
        ),
        (
            "Shared memory, opting in",
            bytes(launch.opt_in_shared_bytes_per_block),
        ),
    ]
}

fn textures(DeviceInfo { textures, .. }: &DeviceInfo) -> Rows {
    let [width, height, pitch] = textures.max_2d_linear;
    vec![
        ("Alignment", bytes(textures.alignment_bytes)),
        ("Pitch alignment", bytes(textures.pitch_alignment_bytes)),
        ("1D", textures.max_1d.to_string()),
        ("1D mipmapped", textures.max_1d_mipmap.to_string()),
        ("1D linear", textures.max_1d_linear.to_string()),
        ("1D layered", size(textures.max_1d_layered)),
        ("2D", size(textures.max_2d)),
        ("2D mipmapped", size(textures.max_2d_mipmap)),
        (
            "2D linear",
            format!("{width} x {height}, pitch {}", bytes(pitch)),
        ),
        ("2D gather", size(textures.max_2d_gather)),
        ("2D layered", size(textures.max_2d_layered)),
        ("3D", size(textures.max_3d)),
        ("Cubemap", textures.max_cubemap.to_string()),
        ("Cubemap layered", size(textures.max_cubemap_layered)),
    ]
}

fn surfaces(DeviceInfo { surfaces, .. }: &DeviceInfo) -> Rows {
    vec![
        ("Alignment", bytes(surfaces.alignment_bytes)),
        ("1D", surfaces.max_1d.to_string()),
        ("1D layered", size(surfaces.max_1d_layered)),
        ("2D", size(surfaces.max_2d)),
        ("2D layered", size(surfaces.max_2d_layered)),
        ("3D", size(surfaces.max_3d)),
        ("Cubemap", surfaces.max_cubemap.to_string()),
        ("Cubemap layered", size(surfaces.max_cubemap_layered)),
    ]
}

fn features(DeviceInfo { features, .. }: &DeviceInfo) -> Rows {
    vec![
        ("Integrated", yes_no(features.integrated)),
        ("Maps host memory", yes_no(features.can_map_host_memory)),
        ("Unified addressing", yes_no(features.unified_addressing)),
        ("Managed memory", yes_no(features.managed_memory)),
        ("Memory pools", yes_no(features.memory_pools)),
        ("Concurrent kernels", yes_no(features.concurrent_kernels)),
        ("Kernel time limit", yes_no(features.kernel_timeout)),
        ("TCC driver", yes_no(features.tcc_driver)),
    ]
}

fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or("unknown".to_owned(), |value| value.to_string())
}

fn yes_no(value: bool) -> String {
    if value { "yes" } else { "no" }.to_owned()
}

fn megahertz(kilohertz: u32) -> String {
    format!("{} MHz", kilohertz / 1000)
}

/// In the largest unit that is exact.
fn bytes(count: u32) -> String {
    match count.trailing_zeros() {
        20..32 => format!("{} MiB", count >> 20),
        10..20 => format!("{} KiB", count >> 10),
        _ => format!("{count} bytes"),
    }
}

fn size<const N: usize>(sides: [u32; N]) -> String {
    sides.map(|side| side.to_string()).join(" x ")
}
