//! Reads pictures: JPEG, PNG, GIF, WebP, TIFF, AVIF, HEIC, and the rarer kinds whose pixels FFmpeg decodes.
//!
//! `kind` tells a file's kind, `files` splits a stream into files and hands each to its kind's
//! reader, and `sequence` gives the frames their times. No state is shared between calls.

mod boxes;
mod canvas;
mod declared;
mod exr;
mod ffmpeg;
mod files;
mod gather;
mod gif;
mod heif;
mod in_memory;
mod jpeg;
mod jpeg_file;
mod jpeg_runs;
mod jxl;
mod kind;
mod ordinary_jpeg;
mod others;
mod picture;
mod pixels;
mod png;
mod profile;
mod rest;
mod sequence;
mod tiff;
mod webp;

pub use gather::read_picture_file;
pub use heif::is_video_with_heif_brand;
pub use in_memory::{MAX_PICTURE_PIXELS, decode_first, decode_picture, picture_size};
pub use jxl::{is_animated_jxl, is_cut_in_jxl_header, is_jxl};
pub use kind::{START_BYTES, is_picture, is_picture_file};
pub use ordinary_jpeg::OrdinaryJpeg;
pub use picture::Picture;
pub use profile::{srgb_desc, to_srgb};
pub use sequence::{Item, Pictures};
