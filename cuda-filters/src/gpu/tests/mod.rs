//! The kernels on the host, through NVRTC, and on a GPU.

mod alone;
mod batches;
#[cfg(target_os = "linux")]
mod calls;
mod colors;
mod compile;
mod foreign;
pub(crate) mod host;
mod memory;
mod on_gpu;
mod on_host;
mod places;
mod precompiled;
#[cfg(target_os = "linux")]
mod refusals;
mod regions;
mod rule;
mod textures;
mod threads;
mod transfer;
mod warps;

pub(crate) use alone::alone_without_driver;
#[cfg(target_os = "linux")]
pub(crate) use calls::{assert_only_launches, take_only_launches};
pub(crate) use on_gpu::{on_twins, stream};
pub(crate) use precompiled::load_variant;
pub(crate) use transfer::{download, upload};
