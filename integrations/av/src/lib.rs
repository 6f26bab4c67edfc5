#![doc = include_str!("../README.md")]

mod channels;
mod codec;
mod container;
mod decode;
mod device;
mod encode;
mod error;
#[cfg(unix)]
mod fork;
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
pub use decode::{
    DecoderLimits, Decoders, Download, Frame, IndexedVideo, Item, OpenRun, PictureDecoder, Reader,
    Recipient, VideoFile,
};
pub use encode::{Audio, Encoder, Metadata, Settings, Video, Writer};
pub use error::{Error, Result};
pub use hdr::{ContentLight, Hdr, MasteringDisplay};
pub use library::Ffmpeg;
pub use packet::Packet;
pub use time::Time;
pub use warning::Warning;

/// Locks a value that a panic cannot leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
