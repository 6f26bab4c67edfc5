//! The bytes at a URL, for a caller that reads the container itself.

use std::ffi::c_int;
use std::io::{self, Read};
use std::{fmt, ptr};

use av_sys::{AVERROR_EOF, AVFormatContext, AVIO_FLAG_READ, AVIOContext, AVInputFormat};

use super::Reader;
use super::patience::Patience;
use crate::library::av;
use crate::raw::{Borrowed, Dictionary, Fields, c_string, lookup, text};
use crate::{Ffmpeg, Result, log};

/// FFmpeg's demuxers of pictures, beside those whose names end in `_pipe`.
const PICTURE_DEMUXERS: [&str; 4] = ["image2", "apng", "gif", "webp_anim"];

/// One of these is among the brands of every AVIF and HEIC.
const HEIF_BRANDS: [&str; 3] = ["mif1", "mif2", "msf1"];

impl Reader {
    /// Whether the input is a kind of picture whose tiles, alpha, orientation or later frames FFmpeg
    /// may miss.
    pub fn is_picture(&self) -> bool {
        let context = self.demuxer().context();
        // SAFETY: an open context's format is a constant, and so is the C string of its name.
        let name = unsafe {
            let format = Borrowed::new(context.get(AVFormatContext::iformat));
            format.map_or_else(String::new, |format| text(format.get(AVInputFormat::name)))
        };
        let metadata = context.metadata();
        let brands = lookup(&metadata, "compatible_brands").unwrap_or_default();
        name.ends_with("_pipe")
            || PICTURE_DEMUXERS.contains(&name.as_str())
            || HEIF_BRANDS.iter().any(|brand| brands.contains(brand))
    }
}

/// A URL of one of FFmpeg's protocols, such as `https`, as a stream of bytes. It may move between
/// threads. A server that sends nothing for 30 seconds has failed.
pub struct Download(*mut AVIOContext);

// SAFETY: a context may be used by one thread after another.
unsafe impl Send for Download {}

impl Download {
    /// Blocks until the server has answered.
    pub fn open(url: &str) -> Result<Self> {
        Ffmpeg::load()?;
        let (name, options) = (c_string(url)?, Patience::options(url.as_bytes()));
        let mut options =
            Dictionary::new(options.iter().map(|(key, value)| (*key, value.as_str())))?;
        let mut context = ptr::null_mut();
        // SAFETY: the name is a C string, and FFmpeg sets the context only if it succeeds.
        log::call("open it", || unsafe {
            (av().avio_open2)(
                &mut context,
                name.as_ptr(),
                AVIO_FLAG_READ,
                ptr::null(),
                &mut options.0,
            )
        })?;
        Ok(Self(context))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = c_int::try_from(buffer.len()).unwrap_or(c_int::MAX);
        // SAFETY: the context is open, and the buffer has that much room.
        let read = || unsafe { (av().avio_read_partial)(self.0, buffer.as_mut_ptr(), room) };
        match log::catching(read) {
            (count @ 0.., _) => Ok(count as usize),
            (AVERROR_EOF, _) => Ok(0),
            (status, message) => Err(io::Error::other(
                message.unwrap_or_else(|| log::describe(status)),
            )),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        // SAFETY: the context is open, and is not used again.
        log::catching(|| unsafe { (av().avio_closep)(&mut self.0) });
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download").finish_non_exhaustive()
    }
}
