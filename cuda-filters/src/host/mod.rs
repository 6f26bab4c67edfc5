//! Frames in the host's memory, owned or borrowed.

mod borrowed;
mod owned;
#[cfg(test)]
mod tests;

pub use borrowed::{HostFrameMut, HostFrameRef, HostPlane};
pub use owned::HostFrame;
pub(crate) use owned::zeroed_bytes;
