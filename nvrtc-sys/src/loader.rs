//! Opens NVRTC. A library is never unloaded, so its function pointers stay valid.

use std::error::Error;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use crate::{Functions, search};

/// A loaded NVRTC.
#[non_exhaustive]
pub struct Library {
    /// Its entry points. One that this version lacks is an `Err`.
    pub functions: Functions,
    /// The file that it was loaded from.
    pub path: PathBuf,
    _builtins: Vec<libloading::Library>,
}

/// No NVRTC library could be loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot load NVRTC; tried:\n  {}", attempts.join("\n  "))]
pub struct LoadError {
    attempts: Vec<String>,
}

/// Searches for NVRTC and loads it for the life of the process.
///
/// `preferred_major` should be the driver's major version: a driver may refuse the output of a
/// newer compiler. Each call searches again, so keep the result.
pub fn find(preferred_major: Option<u32>) -> Result<&'static Library, LoadError> {
    let mut attempts = Vec::new();
    for path in search::candidates(preferred_major) {
        // SAFETY: whoever set up the machine vouches that these names are NVIDIA's compiler.
        match unsafe { load_from(&path) } {
            Ok(library) => return Ok(library),
            Err(error) => attempts.extend(error.attempts),
        }
    }
    Err(LoadError { attempts })
}

/// Loads NVRTC from `path`, with the builtins library beside it, for the life of the process.
///
/// # Safety
///
/// Loading runs the libraries' code, and the `nvrtc*` symbols must behave as `nvrtc.h` declares.
pub unsafe fn load_from(path: &Path) -> Result<&'static Library, LoadError> {
    let failure = |reason: &dyn Error| LoadError {
        attempts: vec![format!(
            "{}: {}",
            path.display(),
            reason.source().unwrap_or(reason)
        )],
    };
    // SAFETY: the caller vouches for the library.
    let opened = unsafe { libloading::Library::new(path) }.map_err(|error| failure(&error))?;
    // SAFETY: the caller vouches for the symbols' types.
    let functions = unsafe { Functions::from_library(opened) }.map_err(|error| failure(&error))?;
    let version = *functions
        .nvrtcVersion
        .as_ref()
        .map_err(|error| failure(error))?;
    let path = file_holding(version as *const c_void).unwrap_or_else(|| path.to_owned());
    let path = std::path::absolute(&path).unwrap_or(path);

    // NVRTC 13 opens its builtins by bare name, which works only if they are already loaded or on
    // the loader's path. If they fail here too, compiling reports it.
    let builtins = search::builtins_beside(&path)
        .iter()
        // SAFETY: they are part of the installation that the caller vouches for.
        .filter_map(|file| unsafe { libloading::Library::new(file) }.ok())
        .collect();
    Ok(Box::leak(Box::new(Library {
        functions,
        path,
        _builtins: builtins,
    })))
}

/// The file that the system loader mapped at `address`.
#[cfg(unix)]
fn file_holding(address: *const c_void) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: `Dl_info` is all pointers, so zeroes are valid; the name that `dladdr` gives is a C
    // string that lasts while its library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// Elsewhere the search gives full paths.
#[cfg(not(unix))]
fn file_holding(_address: *const c_void) -> Option<PathBuf> {
    None
}
