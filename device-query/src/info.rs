//! Everything about one device.

use cuda_core::{ComputeCapability, Context, Device, Driver, MemoryInfo, Result};
use uuid::Uuid;

use crate::architecture::Architecture;
use crate::properties::Refusals;
use crate::{
    Compute, FeatureSet, Features, LaunchLimits, Memory, Pci, SurfaceLimits, TextureLimits,
};

/// The architecture that cuframe's embedded PTX is compiled for.
const OLDEST_COMPATIBLE: FeatureSet = FeatureSet::COMPUTE_50;

/// A device's properties, read once. Reading them opens no context. Threads may share it.
///
/// OpenCV's names are aliases: search these docs for `maxTexture2DLinear`, say.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's position among those that the driver sees.
    #[doc(alias = "deviceID")]
    pub ordinal: usize,
    /// The product name.
    pub name: String,
    /// The identifier that nvidia-smi prints after `GPU-` or `MIG-`.
    pub uuid: Uuid,
    /// The architecture's number.
    #[doc(alias("majorVersion", "minorVersion"))]
    pub compute_capability: ComputeCapability,
    /// The architecture's name, such as `Hopper`. `None` if this crate does not know it.
    pub architecture: Option<&'static str>,
    /// Single-precision cores in the whole device. `None` for an unknown architecture.
    pub cores: Option<u64>,
    /// The size of its memory, in bytes.
    #[doc(alias = "totalGlobalMem")]
    pub total_memory_bytes: usize,
    /// Two transfers for each memory clock, across the whole bus. `None` for an unknown
    /// architecture, or if the driver reports no clock or width.
    pub peak_bandwidth_bytes_per_second: Option<u64>,
    /// Its processors.
    pub compute: Compute,
    /// What a launch may ask for.
    pub launch: LaunchLimits,
    /// Its memory system.
    pub memory: Memory,
    /// The largest textures.
    pub textures: TextureLimits,
    /// The largest surfaces.
    pub surfaces: SurfaceLimits,
    /// What it does or does not offer.
    pub features: Features,
    /// Where it sits on the PCI bus.
    pub pci: Pci,
    /// The fields whose queries the driver refused, such as `memory.clock_khz`. Those hold zero,
    /// `false` or an empty text. Only [`best_effort`](Self::best_effort) leaves any.
    pub unknown_fields: Vec<&'static str>,
    #[cfg_attr(feature = "serde", serde(skip))]
    device: Device,
}

impl DeviceInfo {
    /// The device whose context is current on this thread, or else device 0.
    pub fn current() -> Result<Self> {
        Self::current_in(&Driver::load()?)
    }

    /// As [`current`](Self::current), for a driver from [`Driver::load_from`].
    pub fn current_in(driver: &Driver) -> Result<Self> {
        Self::of(
            &driver
                .current_device()?
                .map_or_else(|| driver.device(0), Ok)?,
        )
    }

    /// The device with this ordinal, counted from 0.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::of(&Device::new(ordinal)?)
    }

    /// Every device, in order.
    #[doc(alias = "getCudaEnabledDeviceCount")]
    pub fn all() -> Result<Vec<Self>> {
        Driver::load()?.devices()?.iter().map(Self::of).collect()
    }

    /// The properties of `device`. It is an error if the driver refuses any query.
    pub fn of(device: &Device) -> Result<Self> {
        let mut refusals = Refusals::default();
        let info = Self::query(device, &mut refusals);
        let first = refusals.0.into_iter().next();
        first.map_or(Ok(info), |(_, error)| Err(error))
    }

    /// Those properties of `device` that the driver gives. The others are listed in
    /// [`unknown_fields`](Self::unknown_fields).
    pub fn best_effort(device: &Device) -> Self {
        Self::query(device, &mut Refusals::default())
    }

    fn query(device: &Device, refusals: &mut Refusals) -> Self {
        let capability = refusals.note("compute_capability", device.compute_capability());
        let name = refusals.note("name", device.name());
        let uuid = refusals.note("uuid", device.uuid());
        let total_memory_bytes = refusals.note("total_memory_bytes", device.total_memory_bytes());
        let known = capability.and_then(Architecture::of);
        let compute = Compute::query(device, refusals);
        let memory = Memory::query(device, refusals);
        let cores = known.map(|known| {
            u64::from(known.cores_per_multiprocessor) * u64::from(compute.multiprocessors)
        });
        let bandwidth = (u64::from(memory.clock_khz) * u64::from(memory.bus_width_bits))
            .checked_mul(2 * 1000 / 8)
            .filter(|&bandwidth| bandwidth > 0);
        Self {
            ordinal: device.ordinal(),
            name: name.unwrap_or_default(),
            uuid: Uuid::from_bytes(uuid.unwrap_or_default()),
            compute_capability: capability.unwrap_or(ComputeCapability::new(0, 0)),
            architecture: known.map(|known| known.name),
            cores: cores.filter(|&cores| cores > 0),
            total_memory_bytes: total_memory_bytes.unwrap_or_default(),
            peak_bandwidth_bytes_per_second: known.and(bandwidth),
            compute,
            launch: LaunchLimits::query(device, refusals),
            memory,
            textures: TextureLimits::query(device, refusals),
            surfaces: SurfaceLimits::query(device, refusals),
            features: Features::query(device, refusals),
            pci: Pci::query(device, refusals),
            unknown_fields: refusals.0.iter().map(|(field, _)| *field).collect(),
            device: *device,
        }
    }

    /// The device, for use with cuda-core.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Its free and total memory, now. The thread's current context is left as it was.
    ///
    /// This needs the device's primary context. If nothing else in the process holds that, the call
    /// blocks while the driver creates it, and the context's own memory counts as used.
    #[doc(alias = "queryMemory")]
    pub fn query_memory(&self) -> Result<MemoryInfo> {
        Context::primary(&self.device)?.memory_info()
    }

    /// The bytes that can still be allocated: see [`query_memory`](Self::query_memory).
    #[doc(alias = "freeMemory")]
    pub fn free_memory(&self) -> Result<usize> {
        Ok(self.query_memory()?.free_bytes)
    }

    /// Free and used bytes together: see [`query_memory`](Self::query_memory). The field
    /// [`total_memory_bytes`](Self::total_memory_bytes) needs no context.
    #[doc(alias = "totalMemory")]
    pub fn total_memory(&self) -> Result<usize> {
        Ok(self.query_memory()?.total_bytes)
    }

    /// Whether its compute capability is at least that of `features`.
    pub fn supports(&self, features: FeatureSet) -> bool {
        self.compute_capability >= features.0
    }

    /// Whether it can run cuframe's filters, which need compute capability 5.0. They need a driver
    /// for CUDA 12 too, but an older one gives no `DeviceInfo`.
    #[doc(alias = "isCompatible")]
    pub fn is_compatible(&self) -> bool {
        self.supports(OLDEST_COMPATIBLE)
    }
}
