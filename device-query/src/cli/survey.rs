//! Gathers what the reports show. The JSON report is these types, serialised.

use cuda_core::sys::CUresult;
use device_query::{Device, DeviceInfo, Driver, Error, Version};
use serde::Serialize;
use serde_json::Value;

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
    /// `None` if the compute capability is not known.
    pub compatible: Option<bool>,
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
            devices: devices.iter().map(Entry::of).collect(),
        })
    }

    /// The JSON report, with `null` for each value that the driver refused to give.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let unknown = self.devices.iter().enumerate().flat_map(|(index, entry)| {
            let fields = entry.info.unknown_fields.iter();
            fields.map(move |field| format!("/devices/{index}/{}", field.replace('.', "/")))
        });
        let unknown = Vec::from_iter(unknown);
        // A `Value` sorts its fields, and their own order is easier to read.
        if unknown.is_empty() {
            return serde_json::to_string_pretty(self);
        }
        let mut report = serde_json::to_value(self)?;
        for pointer in unknown {
            report.pointer_mut(&pointer).map(Value::take);
        }
        serde_json::to_string_pretty(&report)
    }
}

impl Entry {
    fn of(device: &Device) -> Self {
        let info = DeviceInfo::best_effort(device);
        let free = info.free_memory();
        let has_capability = !info.unknown_fields.contains(&"compute_capability");
        Self {
            compatible: has_capability.then(|| info.is_compatible()),
            context_error: free.as_ref().err().map(Error::to_string),
            free_memory_bytes: free.ok(),
            info,
        }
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
