//! Failures as numbers with messages, and the guard that keeps panics from the caller.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use cuda_filters::ErrorKind;

/// CUFRAME_OK, or the kind of a failure. More kinds may be added.
pub type Status = i32;

/// The call worked.
pub const CUFRAME_OK: Status = 0;
/// A pointer, an option or a frame is wrong.
pub const CUFRAME_ERROR_INVALID_ARGUMENT: Status = 1;
/// The text of the chain is wrong, or does not work out for the frame.
pub const CUFRAME_ERROR_INVALID_CHAIN: Status = 2;
/// The request cannot be done as it is put, or needs a later version of the library.
pub const CUFRAME_ERROR_UNSUPPORTED: Status = 3;
/// The machine lacks a driver or a GPU.
pub const CUFRAME_ERROR_UNAVAILABLE: Status = 4;
/// Memory or threads ran out. The same call may work later.
pub const CUFRAME_ERROR_OUT_OF_RESOURCES: Status = 5;
/// The driver or the compiler failed. The context still works.
pub const CUFRAME_ERROR_DEVICE: Status = 6;
/// The GPU faulted, and its context is ruined.
pub const CUFRAME_ERROR_DEVICE_LOST: Status = 7;
/// The library has a bug. Free the object that the call was given.
pub const CUFRAME_ERROR_INTERNAL: Status = -1;

const _: () = assert!(
    CUFRAME_ERROR_INVALID_ARGUMENT == ErrorKind::InvalidArgument as Status
        && CUFRAME_ERROR_INVALID_CHAIN == ErrorKind::InvalidChain as Status
        && CUFRAME_ERROR_UNSUPPORTED == ErrorKind::Unsupported as Status
        && CUFRAME_ERROR_UNAVAILABLE == ErrorKind::Unavailable as Status
        && CUFRAME_ERROR_OUT_OF_RESOURCES == ErrorKind::OutOfResources as Status
        && CUFRAME_ERROR_DEVICE == ErrorKind::Device as Status
        && CUFRAME_ERROR_DEVICE_LOST == ErrorKind::DeviceLost as Status
);

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn invalid(message: String) -> Self {
        Self {
            status: CUFRAME_ERROR_INVALID_ARGUMENT,
            message,
        }
    }
}

impl<E: Into<cuda_filters::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self {
            status: error.kind() as Status,
            message: error.to_string(),
        }
    }
}

pub(crate) fn not_null<T>(pointer: *mut T, role: &str) -> Result<NonNull<T>> {
    NonNull::new(pointer).ok_or_else(|| Failure::invalid(format!("{role} is NULL")))
}

/// Does a call's work, and keeps the message of a failure or a panic.
pub(crate) fn guard(work: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let reason = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Failure {
            status: CUFRAME_ERROR_INTERNAL,
            message: format!("cuframe has a bug: {}", reason.unwrap_or("it panicked")),
        })
    });
    let Err(Failure { status, message }) = outcome else {
        return CUFRAME_OK;
    };
    // A thread that is ending may have dropped its message already.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(c_string(&message)));
    status
}

pub(crate) fn last_message() -> *const c_char {
    let message = LAST_MESSAGE.try_with(|last| last.borrow().as_ptr());
    message.unwrap_or(c"".as_ptr())
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
