//! Where an output's bytes go. A regular file is written under another name and renamed at the
//! end, so that a failure leaves an old file as it was.

use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use same_file::Handle;
use tempfile::TempPath;

use crate::report::warn;

/// Whether `path` is standard output, a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

pub fn stdout() -> Result<File> {
    Ok(Handle::stdout()?.as_file().try_clone()?)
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

/// Opens `path` for writing. A regular file is written under a temporary name.
pub fn open(path: &Path) -> Result<(File, Option<TemporaryFile>)> {
    if path.as_os_str() == "-" {
        return Ok((stdout()?, None));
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
    let folder = path.parent().unwrap_or(&path);
    let (file, temporary) = tempfile::Builder::new()
        .prefix("cuframe-part-")
        .suffix(&suffix)
        .make_in(folder, |name| File::create_new(name))
        .with_context(|| format!("cannot make a file in the folder {}", folder.display()))?
        .into_parts();
    if let Some(old) = old
        && !inherit(&file, &old.metadata()?)?
    {
        warn(format_args!(
            "{} cannot keep its owner and group, as this user may not give files away",
            path.display()
        ));
    }
    Ok((
        file,
        Some(TemporaryFile {
            temporary,
            destination: path,
        }),
    ))
}

/// Gives a temporary file the old file's permissions, and says whether it could have its owner and group too.
#[cfg(unix)]
fn inherit(file: &File, old: &Metadata) -> Result<bool> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    let new = file.metadata()?;
    let has_group = new.gid() == old.gid() || fchown(file, None, Some(old.gid())).is_ok();
    // The set-uid and set-gid bits were given to other contents. And another group than the old
    // one gets no more than everybody had.
    let group_bits = if has_group {
        0o070
    } else {
        (old.mode() & 0o007) << 3
    };
    file.set_permissions(fs::Permissions::from_mode(
        old.mode() & (0o707 | group_bits),
    ))?;
    let has_owner = new.uid() == old.uid() || fchown(file, Some(old.uid()), None).is_ok();
    Ok(has_group && has_owner)
}

#[cfg(not(unix))]
fn inherit(file: &File, old: &Metadata) -> Result<bool> {
    file.set_permissions(old.permissions())?;
    Ok(true)
}

/// A file beside the output. Dropping it deletes it.
pub struct TemporaryFile {
    temporary: TempPath,
    destination: PathBuf,
}

impl TemporaryFile {
    /// Makes the temporary file the output, in place of any old file. If that fails, the temporary file is kept.
    pub fn publish(self) -> Result<()> {
        let Err(failure) = self.temporary.persist(self.destination) else {
            return Ok(());
        };
        let kept = failure.path.keep()?;
        let cause = failure.error;
        let name = kept.display();
        Err(match kept.exists() {
            true => anyhow!("{cause}; the finished file is kept as {name}"),
            false => anyhow!("its temporary file, {name}, has been removed"),
        })
    }

    /// Keeps the temporary file and any old file, and says where the temporary file is.
    pub fn set_aside(self) -> Result<PathBuf> {
        match self.temporary.persist_noclobber(&self.destination) {
            Ok(()) => Ok(self.destination),
            Err(failure) => Ok(failure.path.keep()?),
        }
    }
}
