//! A video's file, which any number of threads can read from any place.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use positioned_io::ReadAt;

use crate::{Error, Reader, Result};

/// Where a video is. No file stays open between uses.
#[derive(Clone)]
#[non_exhaustive]
pub enum VideoFile {
    /// A regular file.
    Path(PathBuf),
    /// A whole file in memory.
    Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

/// Tells a file from one that has replaced it.
pub(super) type Stamp = (u64, Option<SystemTime>);

/// An open file or bytes in memory.
pub(super) enum Bytes {
    File(File),
    Memory(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

struct Shared(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl VideoFile {
    pub(super) fn stamp(&self) -> Result<Stamp> {
        match self {
            Self::Path(path) => {
                let metadata = fs::metadata(path)?;
                if !metadata.is_file() {
                    let reason = "it is not a regular file, so its frames cannot be chosen";
                    return Err(io::Error::new(ErrorKind::InvalidInput, reason).into());
                }
                Ok((metadata.len(), metadata.modified().ok()))
            }
            Self::Bytes(bytes) => Ok(((**bytes).as_ref().len() as u64, None)),
        }
    }

    pub(super) fn check_unchanged(&self, stamp: Stamp) -> Result<()> {
        (self.stamp()? == stamp).then_some(()).ok_or(Error::Changed)
    }

    pub(super) fn reader(&self) -> Result<Reader> {
        let mut reader = match self {
            Self::Path(path) => Reader::open(path),
            Self::Bytes(bytes) => Reader::from_bytes(Shared(bytes.clone())),
        }?;
        // A held frame leaves a gap too, and a warning would make its GOP fail.
        reader.source.demuxer.warns_of_gaps = false;
        Ok(reader)
    }

    pub(super) fn bytes(&self) -> Result<Bytes> {
        Ok(match self {
            Self::Path(path) => Bytes::File(File::open(path)?),
            Self::Bytes(bytes) => Bytes::Memory(bytes.clone()),
        })
    }
}

impl Bytes {
    /// So many bytes from `place` on. The caller has checked that the file is that long.
    pub fn read(&self, place: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (bytes.try_reserve_exact(length)).map_err(|_| Error::out_of_memory())?;
        bytes.resize(length, 0);
        match self {
            Self::File(file) => file.read_exact_at(place, &mut bytes)?,
            Self::Memory(memory) => (**memory).as_ref().read_exact_at(place, &mut bytes)?,
        }
        Ok(bytes)
    }
}

impl fmt::Debug for VideoFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Bytes(bytes) => write!(f, "{} bytes", (**bytes).as_ref().len()),
        }
    }
}
