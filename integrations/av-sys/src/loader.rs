//! Opens FFmpeg's libraries. They are never unloaded, so their function pointers stay valid.

use std::error::Error;
use std::ffi::c_uint;
use std::path::{Path, PathBuf};
use std::{env, mem};

use crate::{
    ByMajor, Functions, LIBAVCODEC_VERSION_MAJOR, LIBAVFORMAT_VERSION_MAJOR,
    LIBAVUTIL_VERSION_MAJOR, LIBSWRESAMPLE_VERSION_MAJOR, LIBSWSCALE_VERSION_MAJOR, Major,
};

/// The environment variable that names the folder of FFmpeg's libraries. No other is then tried.
pub const FFMPEG_VARIABLE: &str = "CUFRAME_FFMPEG";

/// Each library with its own major version, in the order in which they need each other.
const LIBRARIES: [(&str, ByMajor<u32>); 5] = [
    ("avutil", LIBAVUTIL_VERSION_MAJOR),
    ("swscale", LIBSWSCALE_VERSION_MAJOR),
    ("swresample", LIBSWRESAMPLE_VERSION_MAJOR),
    ("avcodec", LIBAVCODEC_VERSION_MAJOR),
    ("avformat", LIBAVFORMAT_VERSION_MAJOR),
];

/// A loaded FFmpeg.
#[non_exhaustive]
pub struct Library {
    /// Its entry points.
    pub functions: Functions,
    /// The version that its structs are laid out for.
    pub major: Major,
    /// The name or path that libavformat was loaded by.
    pub path: PathBuf,
    /// Whether its libavutil was in the process already, so that someone else may be using it.
    pub was_loaded: bool,
}

/// No FFmpeg of a known version could be loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "cannot load FFmpeg's libraries; install FFmpeg 5.1 to 9 as shared libraries (on Debian and \
     Ubuntu, the package ffmpeg), or name their folder in {FFMPEG_VARIABLE}. Tried:\n  {}",
    attempts.join("\n  ")
)]
pub struct LoadError {
    attempts: Vec<String>,
}

/// Searches for FFmpeg and loads it for the life of the process. Each call searches again, so keep
/// the result.
pub fn find() -> Result<&'static Library, LoadError> {
    let folder = env::var_os(FFMPEG_VARIABLE).unwrap_or_default();
    // SAFETY: whoever set up the machine vouches that libraries of these names are FFmpeg's.
    unsafe { load_from(folder.as_ref()) }
}

/// Loads the newest FFmpeg in `folder` for the life of the process. With an empty path, the system's
/// loader searches.
///
/// # Safety
///
/// Loading runs the libraries' code, and they must be FFmpeg's.
pub unsafe fn load_from(folder: &Path) -> Result<&'static Library, LoadError> {
    let mut attempts = Vec::new();
    for major in Major::all().rev() {
        // SAFETY: the caller vouches for the libraries.
        match unsafe { load_major(folder, major) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(reason) => attempts.push(format!("libavformat {}: {reason}", major.number())),
        }
    }
    Err(LoadError { attempts })
}

unsafe fn load_major(folder: &Path, major: Major) -> Result<Library, String> {
    if size_of::<usize>() != 8 {
        return Err("the bindings are for 64-bit processors".to_owned());
    }
    let was_loaded = is_loaded(&file_name("avutil", LIBAVUTIL_VERSION_MAJOR.at(major)));
    let mut libraries = Vec::new();
    let mut path = PathBuf::new();
    for (name, versions) in LIBRARIES {
        let expected = versions.at(major);
        path = path_in(folder, name, expected);
        // SAFETY: the caller vouches for the library.
        let opened = unsafe { libloading::Library::new(&path) };
        libraries.push(opened.map_err(|error| error.source().unwrap_or(&error).to_string())?);
        // SAFETY: every version of each library has this function, which takes nothing.
        let found = unsafe {
            symbol::<unsafe extern "C" fn() -> c_uint>(&libraries, &format!("{name}_version"))?()
        } >> 16;
        if found != expected {
            return Err(format!(
                "{} is version {found}, which is unknown",
                path.display()
            ));
        }
    }
    // SAFETY: the libraries are of a version whose headers gave the functions' types.
    let functions = unsafe { Functions::load(&libraries) }?;
    mem::forget(libraries);
    Ok(Library {
        functions,
        major,
        path,
        was_loaded,
    })
}

/// Whether the process has a library of this name, from whichever folder. It loads none.
#[cfg(unix)]
fn is_loaded(name: &str) -> bool {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: with these flags no library's code runs, and closing the handle unloads nothing.
    unsafe { libloading::os::unix::Library::open(Some(name), flags) }.is_ok()
}

#[cfg(windows)]
fn is_loaded(name: &str) -> bool {
    libloading::os::windows::Library::open_already_loaded(name).is_ok()
}

/// A library's path. A Python wheel adds a hash and more of the version to its name, as in
/// `libavutil-5d3b0f1c.so.59.39.100`.
fn path_in(folder: &Path, name: &str, major: u32) -> PathBuf {
    let usual = folder.join(file_name(name, major));
    let is_wheels = |path: &PathBuf| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && file.contains(&format!(".so.{major}."))
    };
    let files = folder.read_dir().into_iter().flatten().flatten();
    let in_wheel = || files.map(|file| file.path()).find(is_wheels);
    (!usual.exists()).then(in_wheel).flatten().unwrap_or(usual)
}

fn file_name(name: &str, major: u32) -> String {
    if cfg!(windows) {
        format!("{name}-{major}.dll")
    } else if cfg!(target_vendor = "apple") {
        format!("lib{name}.{major}.dylib")
    } else {
        format!("lib{name}.so.{major}")
    }
}

/// A function of any of `libraries`. It must have the type `T`, and not be called once they are dropped.
pub(crate) unsafe fn symbol<T: Copy>(
    libraries: &[libloading::Library],
    name: &str,
) -> Result<T, String> {
    // SAFETY: the caller vouches for the type.
    let found = libraries
        .iter()
        .find_map(|library| unsafe { library.get::<T>(name) }.ok());
    found
        .map(|symbol| *symbol)
        .ok_or_else(|| format!("it lacks {name}"))
}
