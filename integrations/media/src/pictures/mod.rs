//! Reads pictures: JPEG, PNG, GIF, WebP, TIFF, AVIF, HEIC, and the rarer kinds whose pixels FFmpeg decodes.
//!
//! `kind` tells a file's kind, `files` splits a stream into files and hands each to its kind's
//! reader, and `sequence` gives the frames their times. No state is shared between calls.

mod boxes;
mod canvas;
mod exr;
mod ffmpeg;
mod files;
mod gather;
mod gif;
mod heif;
mod jpeg;
mod jpeg_file;
mod jxl;
mod kind;
mod others;
mod picture;
mod pixels;
mod png;
mod profile;
mod rest;
mod sequence;
mod tiff;
mod webp;

pub use heif::is_video_with_heif_brand;
pub use jxl::{is_animated_jxl, is_cut_in_jxl_header, is_jxl};
pub use kind::{START_BYTES, is_picture};
pub use picture::Picture;
pub use profile::{srgb_desc, to_srgb};
pub use sequence::{Item, Pictures};

use self::files::Files;
use self::rest::Rest;
use crate::error::{Error, Result, ensure};

/// Decodes a picture file's bytes: the first frame, if it has several. Blocks.
///
/// Any number of threads may call it at once. AVIF, HEIC, BMP, DPX, OpenEXR, JPEG 2000, PSD and QOI
/// need FFmpeg. [`Source`](crate::Source) gives the later frames, and reads video too.
pub fn decode_picture(bytes: &[u8]) -> Result<Picture> {
    ensure!(!bytes.is_empty(), Error::Empty);
    ensure!(is_picture(bytes), Error::NotAPicture);
    let frames = Files::new(Rest::new(bytes)).next()?;
    let frames = frames.filter(|frames| !frames.durations.is_empty());
    let mut frames = frames.ok_or(Error::NoFrames)?;
    (frames.decode_next)()?.with_turn_in_desc()
}
