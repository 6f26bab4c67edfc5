#![doc = include_str!("../README.md")]

mod container;
mod decode;
mod device;
mod encode;
mod error;
mod hdr;
mod io;
mod library;
mod log;
mod packet;
mod raw;
mod side_data;
mod tags;
mod time;

/// Frames, plans and converters: the version that this crate works with.
pub use cuda_filters;

pub use container::Container;
pub use decode::{Frame, Item, Reader, Warning};
pub use encode::{Encoder, Settings, Video, Writer};
pub use error::{Error, Result};
pub use hdr::{ContentLight, Hdr, MasteringDisplay};
pub use library::Ffmpeg;
pub use packet::Packet;
pub use time::Time;
