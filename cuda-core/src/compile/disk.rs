//! Compiled programs on disk: one file each, a checksum followed by the entry.
//!
//! A file appears by a rename, so readers never see part of one. It names the NVRTC file that made
//! it, so that a hit can be checked against an upgrade without loading the compiler.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::Digest;
use super::compiled::Output;
use crate::Compiled;

/// Only files with this ending are ever removed, abandoned temporary ones included.
const SUFFIX: &str = ".cuframe-kernel";

#[derive(Clone)]
pub(super) struct DiskCache {
    pub(super) folder: PathBuf,
    pub(super) limit_bytes: u64,
}

/// What tells one version of a file from another.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self {
            path: path.to_owned(),
            size: metadata.len(),
            modified: metadata.modified()?,
        })
    }
}

impl DiskCache {
    /// The entry under `key`, if it is whole and its compiler is unchanged.
    pub(super) fn read(&self, key: &Digest) -> Option<Compiled> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let (sum, entry) = bytes.split_first_chunk()?;
        if *sum != checksum(key, entry) {
            return None;
        }
        let (compiler, output): (Stamp, Output) = postcard::from_bytes(entry).ok()?;
        if Stamp::of(&compiler.path).ok()? != compiler {
            return None;
        }
        // The date orders entries for pruning. A read-only cache still serves.
        let _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(Compiled(output))
    }

    pub(super) fn write(
        &self,
        key: &Digest,
        compiled: &Compiled,
        compiler: &Path,
    ) -> io::Result<()> {
        let entry =
            postcard::to_stdvec(&(Stamp::of(compiler)?, &compiled.0)).map_err(io::Error::other)?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .suffix(SUFFIX)
            .tempfile_in(&self.folder)?;
        file.write_all(&checksum(key, &entry))?;
        file.write_all(&entry)?;
        file.persist(self.path(key))?;
        self.prune()
    }

    /// Removes the least recently used entries beyond the limit.
    fn prune(&self) -> io::Result<()> {
        let mut entries: Vec<Stamp> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX))
            .filter_map(|entry| Stamp::of(&entry.path()).ok())
            .collect();
        entries.sort_by_key(|entry| Reverse(entry.modified));
        let mut total = 0;
        for entry in entries {
            total += entry.size;
            if total > self.limit_bytes {
                // Another process may have removed it first.
                let _ = fs::remove_file(entry.path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &Digest) -> PathBuf {
        self.folder.join(hex::encode(key) + SUFFIX)
    }
}

/// Covers the key too, so that an entry under another's name is refused.
fn checksum(key: &Digest, entry: &[u8]) -> Digest {
    Sha256::new()
        .chain_update(key)
        .chain_update(entry)
        .finalize()
        .into()
}
