//! The one FFmpeg of this process.

use std::fmt;
use std::sync::OnceLock;

use av_sys::{Functions, Library, LoadError, Major};

use crate::raw::text;
use crate::{Result, log};

static LIBRARY: OnceLock<Result<&'static Library, LoadError>> = OnceLock::new();

/// FFmpeg's libraries, loaded. It displays their version and where they came from.
#[derive(Clone, Copy)]
pub struct Ffmpeg(&'static Library);

impl Ffmpeg {
    /// Loads the newest FFmpeg that is installed, or the one in the folder `CUFRAME_FFMPEG`. The
    /// first call blocks, and its outcome holds for the life of the process. Readers and encoders
    /// call it for themselves.
    ///
    /// It sets FFmpeg's log callback, so that errors can name their causes. Messages that are not
    /// about this crate's work go on to FFmpeg's default callback.
    pub fn load() -> Result<Self> {
        let loaded = LIBRARY.get_or_init(av_sys::find).clone()?;
        log::install();
        Ok(Self(loaded))
    }

    /// The major version of libavformat, from 59 to 63.
    pub fn major(self) -> u32 {
        self.0.major.number()
    }
}

impl fmt::Display for Ffmpeg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the function takes nothing, and gives a constant C string.
        let version = unsafe { text((av().av_version_info)()) };
        write!(f, "FFmpeg {version} ({})", self.0.path.display())
    }
}

impl fmt::Debug for Ffmpeg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn loaded() -> &'static Library {
    let library = LIBRARY.get().and_then(|outcome| outcome.as_ref().ok());
    library.expect("every reader and encoder starts by loading FFmpeg")
}

/// FFmpeg's functions. [`Ffmpeg::load`] must have succeeded.
pub(crate) fn av() -> &'static Functions {
    &loaded().functions
}

/// The version that FFmpeg's structs are laid out for. [`Ffmpeg::load`] must have succeeded.
pub(crate) fn major() -> Major {
    loaded().major
}
