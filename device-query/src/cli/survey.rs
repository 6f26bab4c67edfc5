//! Gathers what the reports show. The JSON report is these types, serialised.

use cuda_core::sys::CUresult;
use device_query::{Device, DeviceInfo, Driver, Error, Version};
use serde::Serialize;

use crate::Result;

#[derive(Serialize)]
pub struct Survey {
    pub driver_version: Version,
    pub devices: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub info: DeviceInfo,
    pub compatible: bool,
    pub free_memory_bytes: Option<usize>,
    /// Why the free memory is not known.
    pub context_error: Option<String>,
}

impl Survey {
    pub fn take(only: Option<usize>) -> Result<Self> {
        let driver = Driver::load()
            .map_err(|error| format!("no usable CUDA {}: {error}", missing_part(&error)))?;
        let devices =
            select(&driver, only).map_err(|error| format!("no usable CUDA device: {error}"))?;
        Ok(Self {
            driver_version: driver.version(),
            devices: devices.iter().map(Entry::of).collect::<Result<_>>()?,
        })
    }
}

impl Entry {
    fn of(device: &Device) -> Result<Self> {
        let info = DeviceInfo::of(device)?;
        let free = info.free_memory();
        Ok(Self {
            compatible: info.is_compatible(),
            context_error: free.as_ref().err().map(Error::to_string),
            free_memory_bytes: free.ok(),
            info,
        })
    }
}

/// What is missing when the driver fails to start: it may only see no GPU.
pub fn missing_part(error: &Error) -> &'static str {
    if error.status().map(|status| status.code()) == Some(CUresult::CUDA_ERROR_NO_DEVICE.0) {
        "device"
    } else {
        "driver"
    }
}

/// The device asked for, or all of them. There is at least one.
pub fn select(driver: &Driver, only: Option<usize>) -> Result<Vec<Device>, Error> {
    let first = driver.device(only.unwrap_or(0))?;
    only.map_or_else(|| driver.devices(), |_| Ok(vec![first]))
}
