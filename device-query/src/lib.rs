#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod architecture;
mod compute_mode;
mod feature_set;
mod info;
mod properties;

pub use compute_mode::ComputeMode;
pub use cuda_core::{ComputeCapability, Device, Driver, Error, MemoryInfo, Result, Version};
pub use feature_set::FeatureSet;
pub use info::DeviceInfo;
pub use properties::{Compute, Features, LaunchLimits, Memory, Pci, SurfaceLimits, TextureLimits};
pub use uuid::Uuid;
