//! The kernels on the host, through NVRTC, and on a GPU.

mod on_gpu;
mod on_host;
