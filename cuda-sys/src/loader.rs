//! Opens the driver. A library is never unloaded, so its function pointers stay valid.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Functions;

/// The environment variable that names the one driver library to load.
pub const DRIVER_VARIABLE: &str = "CUFRAME_DRIVER";

/// The unversioned name comes last: it is often the toolkit's stub, which only serves the linker.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &[
        "libcuda.so.1",
        "/usr/lib/wsl/lib/libcuda.so.1",
        "libcuda.so",
    ]
};

/// No driver library could be loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot load the NVIDIA driver; tried:\n  {}", attempts.join("\n  "))]
pub struct LoadError {
    attempts: Vec<String>,
}

/// Loads the installed driver. The first outcome is kept for the life of the process.
pub fn load() -> Result<&'static Functions, LoadError> {
    static LOADED: OnceLock<Result<&'static Functions, LoadError>> = OnceLock::new();
    let search = || {
        let paths = match std::env::var_os(DRIVER_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => vec![PathBuf::from(path)],
            None => NAMES.iter().map(PathBuf::from).collect(),
        };
        let mut attempts = Vec::new();
        for path in paths {
            // SAFETY: whoever set up the machine vouches that these names are NVIDIA's driver.
            match unsafe { load_from(&path) } {
                Ok(functions) => return Ok(functions),
                Err(error) => attempts.extend(error.attempts),
            }
        }
        Err(LoadError { attempts })
    };
    LOADED.get_or_init(search).clone()
}

/// Loads the driver from `path`, for the life of the process.
///
/// # Safety
///
/// Loading runs the library's code, and its `cu*` symbols must behave as `cuda.h` declares.
pub unsafe fn load_from(path: &Path) -> Result<&'static Functions, LoadError> {
    let failure = |reason: &dyn Error| LoadError {
        attempts: vec![format!(
            "{}: {}",
            path.display(),
            reason.source().unwrap_or(reason)
        )],
    };
    // SAFETY: the caller vouches for the library.
    let functions =
        unsafe { libloading::Library::new(path).and_then(|l| Functions::from_library(l)) }
            .map_err(|error| failure(&error))?;
    // These two tell a driver from any other library. Other symbols fail where they are called.
    functions.cuInit.as_ref().map_err(|error| failure(error))?;
    functions
        .cuDriverGetVersion
        .as_ref()
        .map_err(|error| failure(error))?;
    Ok(Box::leak(Box::new(functions)))
}
