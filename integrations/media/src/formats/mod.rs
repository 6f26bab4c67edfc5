//! The file formats that are written here, and y4m's reader. They know nothing of sources or sinks.

pub(crate) mod npy;
pub(crate) mod still;
pub mod y4m;
