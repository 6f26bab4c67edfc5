//! Tells one file, pipe or device from another, whatever their names.

use std::fs::File;
use std::io;
use std::path::Path;

/// The device and the inode. They are had without opening anything, which would block on a named pipe.
#[cfg(unix)]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity([u64; 2]);

#[cfg(unix)]
impl Identity {
    pub fn of_path(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::new)
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::new)
    }

    pub fn of_input_path(path: &Path) -> Option<Self> {
        Self::of_input(path.metadata().ok()?)
    }

    pub fn of_input_file(file: &File) -> Option<Self> {
        Self::of_input(file.metadata().ok()?)
    }

    /// `None` for a terminal or a socket, where what is written is not what is read.
    fn of_input(metadata: std::fs::Metadata) -> Option<Self> {
        use std::os::unix::fs::FileTypeExt;
        let kind = metadata.file_type();
        (!kind.is_char_device() && !kind.is_socket()).then(|| Self::new(metadata))
    }

    fn new(metadata: std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self([metadata.dev(), metadata.ino()])
    }
}

#[cfg(not(unix))]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity(std::sync::Arc<same_file::Handle>);

#[cfg(not(unix))]
impl Identity {
    pub fn of_path(path: &Path) -> io::Result<Self> {
        Ok(Self(same_file::Handle::from_path(path)?.into()))
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self(
            same_file::Handle::from_file(file.try_clone()?)?.into(),
        ))
    }

    pub fn of_input_path(path: &Path) -> Option<Self> {
        path.is_file().then(|| Self::of_path(path))?.ok()
    }

    pub fn of_input_file(file: &File) -> Option<Self> {
        let is_regular = file.metadata().ok()?.is_file();
        is_regular.then(|| Self::of_file(file))?.ok()
    }
}
