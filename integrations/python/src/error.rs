//! The library's errors as Python's exceptions.

use std::fmt::Display;
use std::io;

use cuda_filters::{Error, ErrorKind};
use media::av;
use pyo3::PyErr;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyValueError};

pub fn raised(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    raised_as(error.kind(), error.to_string())
}

fn raised_as(kind: ErrorKind, message: String) -> PyErr {
    match kind {
        ErrorKind::InvalidArgument | ErrorKind::InvalidChain | ErrorKind::Unsupported => {
            PyValueError::new_err(message)
        }
        ErrorKind::OutOfResources => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// The exception for an argument that will not do.
pub fn wrong(argument: impl Display, reason: impl Display) -> PyErr {
    PyValueError::new_err(format!("{argument}: {reason}"))
}

/// The meaning of `given` among the names that an argument takes.
pub fn chosen<T: Copy>(argument: &str, given: &str, choices: &[(&str, T)]) -> Result<T, PyErr> {
    let found = choices.iter().find(|choice| choice.0 == given);
    found.map(|choice| choice.1).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
        wrong(argument, format_args!("'{given}' is not one of {names}"))
    })
}

/// The exception for an error with the file of this name. A fault of the file is an OSError, an IndexError or a
/// ValueError, and any other is the machine's.
pub fn named(name: impl Display, error: &media::Error) -> PyErr {
    let message = format!("{name}: {error}");
    let cause = match error {
        media::Error::Decode(cause) => Some(&**cause),
        media::Error::Ffmpeg(cause) => Some(cause),
        _ => None,
    };
    // ENFILE and EMFILE, on every Unix. They are no fault of the file.
    let lacks_descriptors =
        |cause: &io::Error| cfg!(unix) && matches!(cause.raw_os_error(), Some(23 | 24));
    match (error, cause) {
        (media::Error::Io(cause), _) | (_, Some(av::Error::Io(cause)))
            if lacks_descriptors(cause) =>
        {
            PyRuntimeError::new_err(message)
        }
        (media::Error::Io(cause), _) | (_, Some(av::Error::Io(cause))) => {
            io::Error::new(cause.kind(), message).into()
        }
        (media::Error::Filters(cause), _) | (_, Some(av::Error::Filters(cause))) => {
            raised_as(cause.kind(), message)
        }
        (media::Error::NotAPicture, _) => {
            PyValueError::new_err(message + "; a video is given as a clip of cuframe.Video")
        }
        (media::Error::NoSuchFrame(_), _) => PyIndexError::new_err(message),
        (_, Some(av::Error::Cancelled | av::Error::NoFfmpeg(_))) => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}
