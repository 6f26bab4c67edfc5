//! The GPU back end: frames in device memory, and what runs a plan on them.
//!
//! Running takes three things, which last for different times:
//!
//! - Compiled kernels depend on formats and curves. A [`Gpu`] keeps them for all who use it.
//! - A [`Placement`] applies them to one geometry, and may have tables. It never changes.
//! - A [`Workspace`] is scratch memory, which one stream uses at a time.

mod blend;
mod deinterlace;
mod frame;
mod job_kernel;
mod kernel;
mod loaded;
mod machine;
mod placement;
mod slots;
mod staging;
#[cfg(test)]
pub(crate) mod tests;
mod texture;
mod view;
mod workspace;

pub(crate) use blend::BlendKernel;
pub(crate) use deinterlace::FieldKernel;
pub use frame::DeviceFrame;
pub use kernel::KernelKind;
pub(crate) use kernel::abi::pixels::Frame as FrameAddresses;
pub(crate) use kernel::{BATCH, abi::tiled::FramePair};
pub(crate) use loaded::{Gpu, OnStream};
pub(crate) use placement::{Choice, Placement, Task};
pub(crate) use slots::{
    KernelKey, PlacedOutput, RegionRows, SlotKernel, SlotOutput, SlotQueue, WarpKernel, Warps,
    Work, first_slot,
};
pub(crate) use staging::Staging;
pub(crate) use view::packed_planes;
pub use view::{DeviceFrameMut, DeviceFrameRef};
pub(crate) use workspace::Workspace;
