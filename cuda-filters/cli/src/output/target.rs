//! Where an output's bytes go. A regular file is written under another name and renamed at the
//! end, so that a failure leaves an old file as it was.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use same_file::Handle;
use tempfile::TempPath;

/// Whether `path` is standard output, a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether writing to `path` would change `file`, under any name.
pub fn is_same_file(path: &Path, file: &Handle) -> bool {
    if path.as_os_str() == "-" {
        return Handle::stdout().is_ok_and(|handle| handle == *file);
    }
    path.is_file() && Handle::from_path(path).is_ok_and(|handle| handle == *file)
}

/// `path` with its links followed, whether or not the file exists yet.
pub fn resolved(path: &Path) -> Result<PathBuf> {
    // A loop of links is another error than a missing file, so the recursion ends.
    match path.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        found => return Ok(found?),
    }
    let path = path::absolute(path)?;
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .context("it names no file")?;
    let folder = folder.canonicalize()?;
    match fs::read_link(&path) {
        Ok(target) => resolved(&folder.join(target)),
        Err(_) => Ok(folder.join(name)),
    }
}

/// Opens `path` for writing. A regular file comes with its draft.
pub fn open(path: &Path) -> Result<(File, Option<Draft>)> {
    if path.as_os_str() == "-" {
        return Ok((Handle::stdout()?.as_file().try_clone()?, None));
    }
    // Opening an old file shows that it may be written, which a rename would not check.
    let old = path
        .exists()
        .then(|| File::options().write(true).open(path));
    let old = match old.transpose()? {
        Some(stream) if is_stream(path) => return Ok((stream, None)),
        old => old,
    };
    let path = resolved(path)?;
    let suffix = format!(".{}", path.extension().unwrap_or_default().display());
    let (file, temporary) = tempfile::Builder::new()
        .prefix("cuframe-part-")
        .suffix(&suffix)
        .make_in(path.parent().unwrap_or(&path), |name| {
            File::create_new(name)
        })?
        .into_parts();
    if let Some(old) = old {
        file.set_permissions(old.metadata()?.permissions())?;
    }
    Ok((file, Some(Draft { temporary, path })))
}

/// A file beside the output. Dropping it deletes it.
pub struct Draft {
    temporary: TempPath,
    path: PathBuf,
}

impl Draft {
    /// Makes the draft the output, in place of any old file.
    pub fn publish(self) -> Result<()> {
        Ok(self
            .temporary
            .persist(self.path)
            .map_err(|failure| failure.error)?)
    }

    /// Keeps the draft and any old file, and says where the draft is.
    pub fn set_aside(self) -> Result<PathBuf> {
        match self.temporary.persist_noclobber(&self.path) {
            Ok(()) => Ok(self.path),
            Err(failure) => Ok(failure.path.keep()?),
        }
    }
}
