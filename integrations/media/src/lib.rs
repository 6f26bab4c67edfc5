#![doc = include_str!("../README.md")]

mod error;
mod filters;
mod formats;
mod metadata;
mod pacer;
mod picture_converter;
mod pictures;
mod route;
mod sink;
mod source;
mod transcode;
mod videos;

/// Video files: the version that this crate works with.
pub use av;
/// Frames, plans and converters: the version that this crate works with.
pub use cuda_filters;

pub use av::{DecoderLimits, Decoders};
pub use error::{Error, Result};
pub use filters::Filters;
pub use formats::y4m;
pub use metadata::Metadata;
pub use pacer::{Fps, Pacer};
pub use picture_converter::{Converted, PictureConverter};
pub use pictures::{
    MAX_PICTURE_PIXELS, Picture, decode_picture, is_picture, is_picture_file, picture_size,
    read_picture_file,
};
pub use route::{Kind, Loss, Route};
pub use sink::Sink;
pub use source::{Frame, FrameInfo, Input, Item, Source, SourceOptions, Timing, Warning};
pub use transcode::{Destination, Event, Summary, Transcoder};
pub use videos::{Clip, Delivery, Failure, Pending, Place, Scheduler, Selection, Video};

/// Locks a value that a panic cannot leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
