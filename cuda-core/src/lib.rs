#![doc = include_str!("../README.md")]

mod attribute;
mod compile;
mod context;
mod current;
mod device;
mod driver;
mod error;
mod event;
mod global;
mod in_flight;
mod kernel;
mod launch;
mod memory;
mod module;
mod module_cache;
mod queue;
mod self_test;
mod status;
mod stream;
mod sync;
mod texture;

pub use attribute::Attribute;
pub use bytemuck::Pod;
#[cfg(feature = "user-cache")]
pub use compile::set_user_disk_cache;
pub use compile::{Compiled, Nvrtc, Program, Target, set_disk_cache};
pub use context::{Context, MemoryInfo, Owner};
/// The raw driver API, for calls that this crate does not wrap: see [`Driver::functions`].
pub use cuda_sys as sys;
pub use device::{ComputeCapability, Device};
pub use driver::{Driver, Version};
pub use error::{Error, Result};
pub use event::Event;
pub use global::Global;
pub use in_flight::InFlight;
pub use kernel::{Kernel, KernelAttributes, UntypedKernel};
pub use launch::{LaunchConfig, Overlap};
pub use memory::{
    DeviceBuffer, DeviceMut, DeviceRef, HostRows, MemoryPool, PinnedBuffer, PitchedBuffer, Plane,
    PlaneMut, PlaneShape, PoolUsage,
};
pub use module::Module;
pub use self_test::SelfTest;
pub use status::Status;
pub use stream::Stream;
pub use texture::{
    AddressMode, ChannelType, Coordinates, FilterMode, ReadMode, Sampler, TexelFormat, Texture,
};
