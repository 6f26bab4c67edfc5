//! The driver's attributes, in groups. Each row gives a field, its attributes and OpenCV's name for it.

use cuda_core::{Attribute, Device, Error, Result};

use crate::ComputeMode;

/// The queries that the driver has refused: each field's name, and the error.
#[derive(Default)]
pub(crate) struct Refusals(pub(crate) Vec<(&'static str, Error)>);

impl Refusals {
    /// The driver's answer for `field`. A refusal is noted, and gives `None`.
    pub(crate) fn note<T>(&mut self, field: &'static str, answer: Result<T>) -> Option<T> {
        answer.map_err(|error| self.0.push((field, error))).ok()
    }
}

fn read(device: &Device, attribute: Attribute) -> Result<u32> {
    match attribute {
        // NVIDIA has deprecated this attribute for a function, since the limit depends on the texel.
        Attribute::MaxTexture1dLinearWidth => {
            Ok(u32::try_from(device.max_texture_1d_linear_width()?).unwrap_or(u32::MAX))
        }
        _ => device.attribute(attribute),
    }
}

/// A field made of `N` attributes.
trait Field<const N: usize>: Sized {
    fn from_values(values: [u32; N]) -> Self;

    fn zero() -> Self {
        Self::from_values([0; N])
    }

    fn query(device: &Device, attributes: [Attribute; N]) -> Result<Self> {
        let mut values = [0; N];
        for (value, attribute) in values.iter_mut().zip(attributes) {
            *value = read(device, attribute)?;
        }
        Ok(Self::from_values(values))
    }
}

impl<const N: usize> Field<N> for [u32; N] {
    fn from_values(values: [u32; N]) -> Self {
        values
    }
}

impl Field<1> for u32 {
    fn from_values([value]: [u32; 1]) -> Self {
        value
    }
}

impl Field<1> for bool {
    fn from_values([value]: [u32; 1]) -> Self {
        value != 0
    }
}

impl Field<1> for ComputeMode {
    fn from_values([value]: [u32; 1]) -> Self {
        Self(value)
    }
}

macro_rules! groups {
    ($(#[$about:meta] $group:ident in $name:ident {
        $(#[$doc:meta] $field:ident: $type:ty = $($attribute:ident),+ $(as $alias:literal)?;)*
    })*) => {$(
        #[$about]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct $group {
            $(#[$doc] $(#[doc(alias = $alias)])? pub $field: $type,)*
        }

        impl $group {
            pub(crate) fn query(device: &Device, refusals: &mut Refusals) -> Self {
                Self { $($field: {
                    let answer = Field::query(device, [$(Attribute::$attribute),+]);
                    let name = concat!(stringify!($name), ".", stringify!($field));
                    refusals.note(name, answer).unwrap_or_else(Field::zero)
                },)* }
            }
        }
    )*};
}

groups! {
    /// A device's processors.
    Compute in compute {
        /// Streaming multiprocessors (SMs).
        multiprocessors: u32 = MultiprocessorCount as "multiProcessorCount";
        /// Their clock, in kHz.
        clock_khz: u32 = ClockRate as "clockRate";
        /// Threads in a warp.
        warp_size: u32 = WarpSize as "warpSize";
        /// Threads that one multiprocessor can hold.
        max_threads_per_multiprocessor: u32 = MaxThreadsPerMultiprocessor as "maxThreadsPerMultiProcessor";
        /// Engines that copy while kernels run.
        copy_engines: u32 = AsyncEngineCount as "asyncEngineCount";
        /// Who may open a context.
        mode: ComputeMode = ComputeMode as "computeMode";
    }

    /// What a launch may ask for.
    LaunchLimits in launch {
        /// Threads in a block.
        max_threads_per_block: u32 = MaxThreadsPerBlock as "maxThreadsPerBlock";
        /// Threads of a block along x, y and z.
        max_block: [u32; 3] = MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ as "maxThreadsDim";
        /// Blocks of a grid along x, y and z.
        max_grid: [u32; 3] = MaxGridDimX, MaxGridDimY, MaxGridDimZ as "maxGridSize";
        /// 32-bit registers for a block.
        registers_per_block: u32 = MaxRegistersPerBlock as "regsPerBlock";
        /// Shared memory for a block, in bytes.
        shared_bytes_per_block: u32 = MaxSharedMemoryPerBlock as "sharedMemPerBlock";
        /// Shared memory for a block whose kernel opts in to more, in bytes.
        opt_in_shared_bytes_per_block: u32 = MaxSharedMemoryPerBlockOptin;
    }

    /// A device's memory system. [`DeviceInfo`](crate::DeviceInfo) has the size of the memory.
    Memory in memory {
        /// The memory's peak clock, in kHz.
        clock_khz: u32 = MemoryClockRate as "memoryClockRate";
        /// The width of its bus, in bits.
        bus_width_bits: u32 = GlobalMemoryBusWidth as "memoryBusWidth";
        /// The level 2 cache, in bytes.
        l2_cache_bytes: u32 = L2CacheSize as "l2CacheSize";
        /// Constant memory, in bytes.
        constant_bytes: u32 = TotalConstantMemory as "totalConstMem";
        /// The largest pitch of a copy, in bytes.
        max_pitch_bytes: u32 = MaxPitch as "memPitch";
        /// Whether errors are being corrected.
        ecc_enabled: bool = EccEnabled as "ECCEnabled";
    }

    /// The largest textures, in texels.
    TextureLimits in textures {
        /// What a texture's address must be a multiple of, in bytes.
        alignment_bytes: u32 = TextureAlignment as "textureAlignment";
        /// What its pitch must be a multiple of, in bytes.
        pitch_alignment_bytes: u32 = TexturePitchAlignment as "texturePitchAlignment";
        /// Width.
        max_1d: u32 = MaxTexture1dWidth as "maxTexture1D";
        /// Width, with mipmaps.
        max_1d_mipmap: u32 = MaxTexture1dMipmappedWidth as "maxTexture1DMipmap";
        /// Width, over linear memory, for texels of one byte.
        max_1d_linear: u32 = MaxTexture1dLinearWidth as "maxTexture1DLinear";
        /// Width and layers.
        max_1d_layered: [u32; 2] = MaxTexture1dLayeredWidth, MaxTexture1dLayeredLayers as "maxTexture1DLayered";
        /// Width and height.
        max_2d: [u32; 2] = MaxTexture2dWidth, MaxTexture2dHeight as "maxTexture2D";
        /// Width and height, with mipmaps.
        max_2d_mipmap: [u32; 2] = MaxTexture2dMipmappedWidth, MaxTexture2dMipmappedHeight as "maxTexture2DMipmap";
        /// Width, height and pitch in bytes, over pitched memory.
        max_2d_linear: [u32; 3] =
            MaxTexture2dLinearWidth, MaxTexture2dLinearHeight, MaxTexture2dLinearPitch as "maxTexture2DLinear";
        /// Width and height, for gathering.
        max_2d_gather: [u32; 2] = MaxTexture2dGatherWidth, MaxTexture2dGatherHeight as "maxTexture2DGather";
        /// Width, height and layers.
        max_2d_layered: [u32; 3] =
            MaxTexture2dLayeredWidth, MaxTexture2dLayeredHeight, MaxTexture2dLayeredLayers as "maxTexture2DLayered";
        /// Width, height and depth.
        max_3d: [u32; 3] = MaxTexture3dWidth, MaxTexture3dHeight, MaxTexture3dDepth as "maxTexture3D";
        /// The side of a face.
        max_cubemap: u32 = MaxTextureCubemapWidth as "maxTextureCubemap";
        /// The side of a face, and layers.
        max_cubemap_layered: [u32; 2] =
            MaxTextureCubemapLayeredWidth, MaxTextureCubemapLayeredLayers as "maxTextureCubemapLayered";
    }

    /// The largest surfaces, in elements.
    SurfaceLimits in surfaces {
        /// What a surface's address must be a multiple of, in bytes.
        alignment_bytes: u32 = SurfaceAlignment as "surfaceAlignment";
        /// Width.
        max_1d: u32 = MaxSurface1dWidth as "maxSurface1D";
        /// Width and layers.
        max_1d_layered: [u32; 2] = MaxSurface1dLayeredWidth, MaxSurface1dLayeredLayers as "maxSurface1DLayered";
        /// Width and height.
        max_2d: [u32; 2] = MaxSurface2dWidth, MaxSurface2dHeight as "maxSurface2D";
        /// Width, height and layers.
        max_2d_layered: [u32; 3] =
            MaxSurface2dLayeredWidth, MaxSurface2dLayeredHeight, MaxSurface2dLayeredLayers as "maxSurface2DLayered";
        /// Width, height and depth.
        max_3d: [u32; 3] = MaxSurface3dWidth, MaxSurface3dHeight, MaxSurface3dDepth as "maxSurface3D";
        /// The side of a face.
        max_cubemap: u32 = MaxSurfaceCubemapWidth as "maxSurfaceCubemap";
        /// The side of a face, and layers.
        max_cubemap_layered: [u32; 2] =
            MaxSurfaceCubemapLayeredWidth, MaxSurfaceCubemapLayeredLayers as "maxSurfaceCubemapLayered";
    }

    /// What a device and its driver do or do not offer.
    Features in features {
        /// Whether it shares the host's memory.
        integrated: bool = Integrated;
        /// Whether kernels can reach pinned host memory.
        can_map_host_memory: bool = CanMapHostMemory as "canMapHostMemory";
        /// Whether host and device share one address space.
        unified_addressing: bool = UnifiedAddressing as "unifiedAddressing";
        /// Whether it has managed memory.
        managed_memory: bool = ManagedMemory;
        /// Whether it has stream-ordered memory pools.
        memory_pools: bool = MemoryPoolsSupported;
        /// Whether kernels of one context can run side by side.
        concurrent_kernels: bool = ConcurrentKernels as "concurrentKernels";
        /// Whether a watchdog ends long kernels.
        kernel_timeout: bool = KernelExecTimeout as "kernelExecTimeoutEnabled";
        /// Whether it runs under Windows' compute-only driver model.
        tcc_driver: bool = TccDriver as "tccDriver";
    }

    /// Where a device sits on the PCI bus.
    Pci in pci {
        /// The domain.
        domain: u32 = PciDomainId as "pciDomainID";
        /// The bus.
        bus: u32 = PciBusId as "pciBusID";
        /// The slot.
        device: u32 = PciDeviceId as "pciDeviceID";
    }
}
