//! Frames in the host's memory, owned or borrowed.

mod borrowed;
mod owned;

pub use borrowed::{HostFrameMut, HostFrameRef, HostPlane};
pub use owned::HostFrame;
