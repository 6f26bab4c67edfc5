#![doc = include_str!("../README.md")]

mod channels;
mod codec;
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
mod streams;
mod tags;
mod time;
mod warning;

/// Frames, plans and converters: the version that this crate works with.
pub use cuda_filters;

pub use container::Container;
pub use decode::{Download, Frame, Item, PictureDecoder, Reader};
pub use encode::{Audio, Encoder, Metadata, Settings, Video, Writer};
pub use error::{Error, Result};
pub use hdr::{ContentLight, Hdr, MasteringDisplay};
pub use library::Ffmpeg;
pub use packet::Packet;
pub use time::Time;
pub use warning::Warning;
