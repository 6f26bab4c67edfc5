//! The decoder's tests. The cases in `pixels` and `damage` run both on the host and on a GPU.

#[cfg(target_os = "linux")]
mod calls;
mod damage;
mod files;
mod headers;
mod on_gpu;
mod pixels;
mod rig;
