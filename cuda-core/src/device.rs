//! GPUs and their properties. Nothing here needs a context.

use std::{fmt, ptr};

use cuda_sys::{CUarray_format, CUdevice, CUuuid};
use serde::{Deserialize, Serialize};

use crate::driver::{call, text_from};
use crate::{Attribute, Driver, Error, Result};

/// A GPU architecture, such as 9.0. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ComputeCapability {
    /// The 8 of 8.6.
    pub major: u32,
    /// The 6 of 8.6.
    pub minor: u32,
}

impl ComputeCapability {
    /// The architecture `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// From the number in a name such as `sm_86`.
    pub(crate) const fn from_number(number: u32) -> Self {
        Self::new(number / 10, number % 10)
    }
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// One GPU. It holds no resources, and threads may share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    driver: Driver,
    ordinal: usize,
    pub(crate) raw: CUdevice,
}

impl Driver {
    /// How many devices the driver sees.
    pub fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGetCount(&mut count)) }?;
        Ok(count as usize)
    }

    /// The device with this ordinal, counted from 0.
    pub fn device(&self, ordinal: usize) -> Result<Device> {
        let count = self.device_count()?;
        if ordinal >= count {
            return Err(Error::NoSuchDevice { ordinal, count });
        }
        let mut raw = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGet(&mut raw, ordinal as i32)) }?;
        Ok(Device {
            driver: *self,
            ordinal,
            raw,
        })
    }

    /// All devices, in order.
    pub fn devices(&self) -> Result<Vec<Device>> {
        (0..self.device_count()?)
            .map(|ordinal| self.device(ordinal))
            .collect()
    }

    /// The device of the context that is current on this thread, if one is.
    pub fn current_device(&self) -> Result<Option<Device>> {
        let mut context = ptr::null_mut();
        let mut raw = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuCtxGetCurrent(&mut context)) }?;
        if context.is_null() {
            return Ok(None);
        }
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuCtxGetDevice(&mut raw)) }?;
        Ok(self.devices()?.into_iter().find(|device| device.raw == raw))
    }
}

impl Device {
    /// The installed driver's device with this ordinal, counted from 0.
    pub fn new(ordinal: usize) -> Result<Self> {
        Driver::load()?.device(ordinal)
    }

    /// The driver that runs this device.
    pub fn driver(&self) -> Driver {
        self.driver
    }

    /// The device's position among those that the driver sees.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The product name.
    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        let start = name.as_mut_ptr().cast();
        let len = name.len() as i32;
        // SAFETY: the driver writes at most `len` bytes.
        unsafe { call!(self.driver, cuDeviceGetName(start, len, self.raw)) }?;
        Ok(text_from(&name))
    }

    /// The identifier of the GPU, or of the MIG instance.
    pub fn uuid(&self) -> Result<[u8; 16]> {
        let mut uuid = CUuuid::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.driver, cuDeviceGetUuid_v2(&mut uuid, self.raw)) }?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    /// The size of the device's memory.
    pub fn total_memory_bytes(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.driver, cuDeviceTotalMem_v2(&mut bytes, self.raw)) }?;
        Ok(bytes)
    }

    /// The value of one attribute.
    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(
                self.driver,
                cuDeviceGetAttribute(&mut value, attribute.raw(), self.raw)
            )
        }?;
        Ok(value.cast_unsigned())
    }

    /// The device's architecture.
    pub fn compute_capability(&self) -> Result<ComputeCapability> {
        Ok(ComputeCapability::new(
            self.attribute(Attribute::ComputeCapabilityMajor)?,
            self.attribute(Attribute::ComputeCapabilityMinor)?,
        ))
    }

    /// How many streaming multiprocessors (SMs) it has.
    pub fn multiprocessor_count(&self) -> Result<u32> {
        self.attribute(Attribute::MultiprocessorCount)
    }

    /// The most shared memory, static and dynamic together, that a block can have after
    /// [`Kernel::allow_shared_memory`](crate::Kernel::allow_shared_memory).
    pub fn max_shared_memory_bytes(&self) -> Result<u32> {
        let standard = self.attribute(Attribute::MaxSharedMemoryPerBlock)?;
        Ok(standard.max(self.attribute(Attribute::MaxSharedMemoryPerBlockOptin)?))
    }

    /// The most one-byte texels that a 1D texture over linear memory can have.
    pub fn max_texture_1d_linear_width(&self) -> Result<usize> {
        let mut width = 0;
        let format = CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8;
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(
                self.driver,
                cuDeviceGetTexture1DLinearMaxWidth(&mut width, format, 1, self.raw)
            )
        }?;
        Ok(width)
    }
}
