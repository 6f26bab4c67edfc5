//! Frames in CUDA memory, through GStreamer's library libgstcuda.

mod gpu;
mod library;
mod objects;
mod release;
mod sharing;

pub use gpu::Gpu;
pub use objects::{CudaContext, CudaMemory, CudaStream};
pub use sharing::{CONTEXT_TYPE, find_context};

/// Whether there is a GPU, and a GStreamer that can share it. The first call blocks while it looks.
pub fn is_available() -> bool {
    library::get().is_ok()
}
