//! The GPU back end: frames in device memory, and filters that run a plan on them.

mod boxes;
mod filter;
mod frame;
pub(crate) mod kernel;
mod launcher;
mod schedule;
#[cfg(test)]
mod tests;
mod texture;
mod view;

pub use boxes::{BoxFilter, SourceBox};
pub use filter::GpuFilter;
pub use frame::DeviceFrame;
pub use kernel::KernelKind;
pub use view::{DeviceFrameMut, DeviceFrameRef};
