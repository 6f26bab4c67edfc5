//! A picture's file, as Python gives it: a path or bytes.

use std::borrow::Cow;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use cuda_filters::Size;
use media::{Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView, PyString};

/// A longer file is refused unread.
const MOST_BYTES: u64 = 1 << 31;

/// The headers of most JPEGs end within so many bytes.
const HEADER_BYTES: u64 = 1 << 16;

pub enum File {
    Path(PathBuf),
    Bytes(PyBackedBytes),
}

impl File {
    /// `None` if the object is neither a path nor bytes.
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(Some(
            if object.is_instance_of::<PyBytes>() || object.is_instance_of::<PyByteArray>() {
                Self::Bytes(object.extract()?)
            } else if object.is_instance_of::<PyMemoryView>() {
                Self::Bytes(object.call_method0("tobytes")?.extract()?)
            } else if object.is_instance_of::<PyString>() || object.hasattr("__fspath__")? {
                Self::Path(object.extract()?)
            } else {
                return Ok(None);
            },
        ))
    }

    /// What a message calls it. Bytes are known by their place in the argument.
    pub fn name(&self, argument: &str, index: usize) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Bytes(_) => format!("{argument}[{index}]"),
        }
    }

    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Path(path) => read_start(path, MOST_BYTES).map(Cow::Owned),
            Self::Bytes(bytes) => Ok(Cow::Borrowed(bytes)),
        }
    }

    pub fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Path(_) => None,
            Self::Bytes(bytes) => Some(bytes),
        }
    }

    pub fn is_jpeg_in_memory(&self) -> bool {
        self.in_memory()
            .is_some_and(|bytes| jpeg::Header::read(bytes).is_ok())
    }

    /// About how much memory [`Self::read`] takes.
    pub fn bytes_to_read(&self) -> u64 {
        match self {
            Self::Path(path) => fs::metadata(path).map_or(0, |metadata| metadata.len()),
            Self::Bytes(_) => 0,
        }
    }

    /// Its picture's size, upright.
    pub fn size(&self) -> Result<Size> {
        if let Self::Path(path) = self
            && let start = read_start(path, HEADER_BYTES)?
            && jpeg::Header::read(&start).is_ok()
            && let Ok(size) = media::picture_size(&start)
        {
            return Ok(size);
        }
        media::picture_size(&self.read()?)
    }
}

fn read_start(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    // Opening a named pipe would block.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Error::Unsupported("it is not a regular file".to_owned()));
    }
    if metadata.len() > MOST_BYTES {
        return Err(Error::TooLarge(format!(
            "a picture's file has at most {MOST_BYTES} bytes"
        )));
    }
    let mut bytes = Vec::new();
    let length = metadata.len().min(most_bytes) as usize;
    bytes
        .try_reserve_exact(length)
        .map_err(std::io::Error::from)?;
    fs::File::open(path)?
        .take(most_bytes)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
