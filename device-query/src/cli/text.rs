//! The readable report.

use std::fmt::Display;
use std::io::{self, Write};

use device_query::DeviceInfo;

use crate::survey::{Entry, Survey};

type Rows = Vec<(&'static str, String)>;

/// A field of a `DeviceInfo`, or `None` if the driver refused to give it.
macro_rules! known {
    ($info:ident $(.$field:ident)+) => {{
        let name = [$(stringify!($field)),+].join(".");
        (!$info.unknown_fields.contains(&name.as_str())).then(|| $info$(.$field)+.to_owned())
    }};
}

/// Such a field as text, perhaps through a function that formats it.
macro_rules! shown {
    ($info:ident $(.$field:ident)+ $(, $format:expr)?) => {
        or_unknown(known!($info$(.$field)+)$(.map($format))?)
    };
}

pub fn write(out: &mut impl Write, survey: &Survey) -> io::Result<()> {
    writeln!(out, "Driver for CUDA {}", survey.driver_version)?;
    for entry @ Entry { info, .. } in &survey.devices {
        writeln!(out, "\nDevice {}: {}", info.ordinal, shown!(info.name))?;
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
    let address = || {
        let domain = known!(info.pci.domain)?;
        let bus = known!(info.pci.bus)?;
        let device = known!(info.pci.device)?;
        Some(format!("{domain:04x}:{bus:02x}:{device:02x}"))
    };
    vec![
        ("Compute capability", shown!(info.compute_capability)),
        ("Architecture", or_unknown(info.architecture)),
        ("UUID", shown!(info.uuid)),
        ("PCI address", or_unknown(address())),
        ("Runs cuframe", or_unknown(compatible.map(yes_no))),
    ]
}

fn compute(info: &DeviceInfo) -> Rows {
    vec![
        ("Multiprocessors", shown!(info.compute.multiprocessors)),
        ("Cores", or_unknown(info.cores)),
        ("Clock", shown!(info.compute.clock_khz, megahertz)),
        ("Warp size", shown!(info.compute.warp_size)),
        (
            "Threads per multiprocessor",
            shown!(info.compute.max_threads_per_multiprocessor),
        ),
        ("Copy engines", shown!(info.compute.copy_engines)),
        ("Compute mode", shown!(info.compute.mode)),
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
    let bits = |count: u32| format!("{count} bits");
    vec![
        ("Total", shown!(info.total_memory_bytes, mebibytes)),
        ("Free", free),
        ("Clock", shown!(info.memory.clock_khz, megahertz)),
        ("Bus", shown!(info.memory.bus_width_bits, bits)),
        ("Peak bandwidth", or_unknown(bandwidth)),
        ("L2 cache", shown!(info.memory.l2_cache_bytes, bytes)),
        ("Constant memory", shown!(info.memory.constant_bytes, bytes)),
        ("Largest pitch", shown!(info.memory.max_pitch_bytes, bytes)),
        ("Error correction", shown!(info.memory.ecc_enabled, yes_no)),
    ]
}

fn launch(info: &DeviceInfo) -> Rows {
    vec![
        (
            "Threads per block",
            shown!(info.launch.max_threads_per_block),
        ),
        ("Block", shown!(info.launch.max_block, size)),
        ("Grid", shown!(info.launch.max_grid, size)),
        (
            "Registers per block",
            shown!(info.launch.registers_per_block),
        ),
        (
            "Shared memory per block",
            shown!(info.launch.shared_bytes_per_block, bytes),
        ),
        (
            "Shared memory, opting in",
            shown!(info.launch.opt_in_shared_bytes_per_block, bytes),
        ),
    ]
}

fn textures(info: &DeviceInfo) -> Rows {
    let pitched =
        |[width, height, pitch]: [u32; 3]| format!("{width} x {height}, pitch {}", bytes(pitch));
    vec![
        ("Alignment", shown!(info.textures.alignment_bytes, bytes)),
        (
            "Pitch alignment",
            shown!(info.textures.pitch_alignment_bytes, bytes),
        ),
        ("1D", shown!(info.textures.max_1d)),
        ("1D mipmapped", shown!(info.textures.max_1d_mipmap)),
        ("1D linear", shown!(info.textures.max_1d_linear)),
        ("1D layered", shown!(info.textures.max_1d_layered, size)),
        ("2D", shown!(info.textures.max_2d, size)),
        ("2D mipmapped", shown!(info.textures.max_2d_mipmap, size)),
        ("2D linear", shown!(info.textures.max_2d_linear, pitched)),
        ("2D gather", shown!(info.textures.max_2d_gather, size)),
        ("2D layered", shown!(info.textures.max_2d_layered, size)),
        ("3D", shown!(info.textures.max_3d, size)),
        ("Cubemap", shown!(info.textures.max_cubemap)),
        (
            "Cubemap layered",
            shown!(info.textures.max_cubemap_layered, size),
        ),
    ]
}

fn surfaces(info: &DeviceInfo) -> Rows {
    vec![
        ("Alignment", shown!(info.surfaces.alignment_bytes, bytes)),
        ("1D", shown!(info.surfaces.max_1d)),
        ("1D layered", shown!(info.surfaces.max_1d_layered, size)),
        ("2D", shown!(info.surfaces.max_2d, size)),
        ("2D layered", shown!(info.surfaces.max_2d_layered, size)),
        ("3D", shown!(info.surfaces.max_3d, size)),
        ("Cubemap", shown!(info.surfaces.max_cubemap)),
        (
            "Cubemap layered",
            shown!(info.surfaces.max_cubemap_layered, size),
        ),
    ]
}

fn features(info: &DeviceInfo) -> Rows {
    vec![
        ("Integrated", shown!(info.features.integrated, yes_no)),
        (
            "Maps host memory",
            shown!(info.features.can_map_host_memory, yes_no),
        ),
        (
            "Unified addressing",
            shown!(info.features.unified_addressing, yes_no),
        ),
        (
            "Managed memory",
            shown!(info.features.managed_memory, yes_no),
        ),
        ("Memory pools", shown!(info.features.memory_pools, yes_no)),
        (
            "Concurrent kernels",
            shown!(info.features.concurrent_kernels, yes_no),
        ),
        (
            "Kernel time limit",
            shown!(info.features.kernel_timeout, yes_no),
        ),
        ("TCC driver", shown!(info.features.tcc_driver, yes_no)),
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
