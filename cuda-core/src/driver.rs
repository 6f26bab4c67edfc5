//! The loaded driver, and the one way to call it.

use std::fmt;
use std::path::Path;

use cuda_sys::{CUresult, Functions};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Status};

/// Calls a driver function on a [`Driver`] or a [`crate::current::Current`], and turns a missing
/// symbol or a failing status into an error that names it.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $driver.functions().$name {
            Ok(function) => $crate::driver::check(stringify!($name), function($($argument),*)),
            Err(_) => Err($crate::Error::Unsupported { symbol: stringify!($name) }),
        }
    };
}
pub(crate) use call;

#[inline]
pub(crate) fn check(call: &'static str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::Driver {
            call,
            status: Status(status),
        }),
    }
}

/// Reads the answer to a query, for which "not ready" is no failure.
pub(crate) fn readiness(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.is(CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}

/// The text before the first NUL of a buffer that a C function filled.
pub(crate) fn text_from(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim_end().to_owned()
}

/// A release of CUDA, such as 12.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The 12 of 12.4.
    pub major: u32,
    /// The 4 of 12.4.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// An initialised CUDA driver. It is never unloaded, and threads may share it.
#[derive(Clone, Copy)]
pub struct Driver {
    functions: &'static Functions,
    version: Version,
}

impl Driver {
    /// Loads and initialises the installed driver. Only the first call is slow.
    pub fn load() -> Result<Self> {
        Self::initialise(cuda_sys::load().map_err(Error::DriverUnavailable)?)
    }

    /// Loads and initialises the driver at `path`.
    ///
    /// # Safety
    ///
    /// Loading runs the library's code, and the library must behave as `cuda.h` declares.
    pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        let loaded = unsafe { cuda_sys::load_from(path.as_ref()) };
        Self::initialise(loaded.map_err(Error::DriverUnavailable)?)
    }

    /// The newest CUDA release that the driver supports.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The raw entry points. Most need [`Context::with_current`](crate::Context::with_current).
    #[inline]
    pub fn functions(&self) -> &'static Functions {
        self.functions
    }

    /// The installed driver's version, without the cost of initialising it.
    pub(crate) fn installed_version() -> Option<Version> {
        Some(Self::uninitialised(cuda_sys::load().ok()?).ok()?.version)
    }

    fn uninitialised(functions: &'static Functions) -> Result<Self> {
        let mut driver = Self {
            functions,
            version: Version { major: 0, minor: 0 },
        };
        let mut number = 0;
        // SAFETY: the pointer is to a local; this call is allowed before `cuInit`.
        unsafe { call!(driver, cuDriverGetVersion(&mut number)) }?;
        let number = number.unsigned_abs();
        driver.version = Version {
            major: number / 1000,
            minor: number % 1000 / 10,
        };
        Ok(driver)
    }

    fn initialise(functions: &'static Functions) -> Result<Self> {
        let driver = Self::uninitialised(functions)?;
        if driver.version.major < 12 {
            return Err(Error::DriverTooOld(driver.version));
        }
        // SAFETY: the call takes no pointer, and may be repeated.
        unsafe { call!(driver, cuInit(0)) }?;
        Ok(driver)
    }
}

impl PartialEq for Driver {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.functions, other.functions)
    }
}

impl Eq for Driver {}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Driver(CUDA {})", self.version)
    }
}

/// An opaque driver handle, which any thread may use.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub(crate) *mut T);

// SAFETY: the pointer is never dereferenced here, and the driver API is thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}
