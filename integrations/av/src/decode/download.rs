//! The bytes at a URL, for a caller that reads the container itself.

use std::ffi::c_int;
use std::io::{self, Read};
use std::sync::Arc;
use std::{fmt, ptr};

use av_sys::{AVERROR_EOF, AVIO_FLAG_READ, AVIOContext, AVIOInterruptCB};

use super::patience::{self, Patience};
use crate::library::av;
use crate::raw::{Borrowed, Dictionary, c_string};
use crate::{Ffmpeg, Result, log};

/// A URL of one of FFmpeg's protocols, such as `https`, as a stream of bytes. It may move between
/// threads. A server that sends nothing for 30 seconds has failed.
pub struct Download {
    context: *mut AVIOContext,
    /// The context asks it whether to give up a wait.
    patience: Arc<Patience>,
    url: String,
}

// SAFETY: a context may be used by one thread after another.
unsafe impl Send for Download {}

impl Download {
    /// Blocks until the server has answered.
    pub fn open(url: &str) -> Result<Self> {
        Ffmpeg::load()?;
        let name = c_string(url)?;
        let options = Patience::options(url.as_bytes());
        let mut options =
            Dictionary::new(options.iter().map(|(key, value)| (*key, value.as_str())))?;
        let mut context = ptr::null_mut();
        let patience = Arc::new(Patience::default());
        let mut interrupt = [0_usize; 2];
        let interrupt = interrupt.as_mut_ptr().cast::<AVIOInterruptCB>();
        // SAFETY: the name is a C string. An `AVIOInterruptCB` is two pointers, which FFmpeg copies,
        // and `patience` outlives the context. FFmpeg sets the context only if it succeeds.
        log::call("open it", || unsafe {
            if let Some(interrupt) = Borrowed::new(interrupt) {
                patience.watch(&interrupt);
            }
            (av().avio_open2)(
                &mut context,
                name.as_ptr(),
                AVIO_FLAG_READ,
                interrupt,
                &mut options.0,
            )
        })?;
        Ok(Self {
            context,
            patience,
            url: url.to_owned(),
        })
    }

    /// Closes the connection, and gives back its URL.
    pub fn into_url(mut self) -> String {
        std::mem::take(&mut self.url)
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn raw(&self) -> *mut AVIOContext {
        self.context
    }

    pub(super) fn patience(&self) -> Arc<Patience> {
        self.patience.clone()
    }

    /// Goes back to the first byte, and says whether it could. It can if the server seeks, or if all
    /// that was read is still in FFmpeg's buffer.
    pub(super) fn rewind(&mut self) -> bool {
        // SAFETY: the context is open.
        let seek = || unsafe { (av().avio_seek)(self.context, 0, libc::SEEK_SET) };
        log::catching(seek).0 == 0
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = c_int::try_from(buffer.len()).unwrap_or(c_int::MAX);
        // SAFETY: the context is open, and the buffer has that much room.
        let read = || unsafe { (av().avio_read_partial)(self.context, buffer.as_mut_ptr(), room) };
        match log::catching(read) {
            (count @ 0.., _) => Ok(count as usize),
            (AVERROR_EOF, _) => Ok(0),
            (status, _) if status == -libc::ETIMEDOUT => Err(patience::timed_out()),
            (status, message) => Err(io::Error::other(
                message.unwrap_or_else(|| log::describe(status)),
            )),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        // SAFETY: the context is open, and is not used again.
        log::catching(|| unsafe { (av().avio_closep)(&mut self.context) });
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download").finish_non_exhaustive()
    }
}
