//! The one FFmpeg of this process.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{env, fmt};

use av_sys::{FFMPEG_VARIABLE, Functions, Library, LoadError, Major};

use crate::raw::text;
use crate::{Result, lock, log};

static LIBRARY: OnceLock<Result<&'static Library, LoadError>> = OnceLock::new();
/// A fork waits for it, so that no child starts with FFmpeg half loaded.
pub(crate) static LOADING: Mutex<()> = Mutex::new(());
static LAST_RESORT: OnceLock<PathBuf> = OnceLock::new();

/// FFmpeg's libraries, loaded. It displays their version and where they came from.
#[derive(Clone, Copy)]
pub struct Ffmpeg(&'static Library);

impl Ffmpeg {
    /// Loads the newest FFmpeg that is installed, or the one in the folder `CUFRAME_FFMPEG`. The
    /// first call blocks, and its outcome holds for the life of the process. Readers and encoders
    /// call it for themselves.
    ///
    /// If it is the first to load these libraries, no one else has a log callback in them, and it
    /// [captures the log](Self::capture_log). Otherwise it leaves the callback as it is.
    pub fn load() -> Result<Self> {
        #[cfg(unix)]
        crate::fork::prepare();
        let _loading = lock(&LOADING);
        let loaded = LIBRARY.get_or_init(|| {
            let (library, is_ours) = find()?;
            if is_ours {
                log::ask_for_capture();
            }
            Ok(library)
        });
        let loaded = loaded.clone()?;
        log::install_if_asked();
        Ok(Self(loaded))
    }

    /// Names a folder for [`Self::load`] to try if no FFmpeg is installed or named, such as a Python
    /// wheel's. Its owner may load it later, so its log is left alone. Only the first call counts.
    ///
    /// # Safety
    ///
    /// Loading runs the code of the libraries in that folder, and they must be FFmpeg's.
    pub unsafe fn set_last_resort(folder: PathBuf) {
        let _ = LAST_RESORT.set(folder);
    }

    /// Takes over FFmpeg's log callback for the life of the process, even if the process had FFmpeg
    /// already. Any other library that shares this FFmpeg loses its own callback.
    /// Call it before the first reader or encoder is made. It does not load FFmpeg.
    ///
    /// Errors and warnings then name their causes in FFmpeg's own words, and a damaged frame is
    /// patched where it would otherwise be dropped. Messages that are not about this crate's work go
    /// on to FFmpeg's default callback.
    pub fn capture_log() {
        log::ask_for_capture();
        if LIBRARY.get().is_some_and(Result::is_ok) {
            log::install_if_asked();
        }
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

/// The libraries, and whether no one else uses them.
fn find() -> Result<(&'static Library, bool), LoadError> {
    let error = match av_sys::find() {
        Ok(library) => return Ok((library, !library.was_loaded)),
        Err(error) => error,
    };
    let is_named = env::var_os(FFMPEG_VARIABLE).is_some_and(|folder| !folder.is_empty());
    let folder = LAST_RESORT.get().filter(|_| !is_named).ok_or(error)?;
    // SAFETY: whoever named the folder vouched for it.
    Ok((unsafe { av_sys::load_from(folder) }?, false))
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
