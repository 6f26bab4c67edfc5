//! Compiling through the process's two caches: memory first, then disk.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use lru::LruCache;

use super::disk::DiskCache;
use super::{Digest, digest};
use crate::sync::lock;
use crate::{Compiled, ComputeCapability, Driver, Nvrtc, Program, Result};

const MEMORY_ENTRIES: NonZeroUsize = NonZeroUsize::new(64).unwrap();
const DISK_BYTES: u64 = 256 << 20;

/// It is locked while its program compiles, and empty until that has succeeded.
type Entry = Arc<Mutex<Option<Arc<Compiled>>>>;

static MEMORY: LazyLock<Mutex<LruCache<Digest, Entry>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MEMORY_ENTRIES)));
static DISK: Mutex<Option<DiskCache>> = Mutex::new(None);

/// Keeps compiled programs in `folder` from now on, for the whole process. `None`, the default,
/// turns that off.
///
/// The folder is made when first needed, and held to 256 MiB. Processes may share it. A damaged
/// entry is compiled again, and a folder that cannot be written is no error.
///
/// The folder is trusted, as the program's own executable is. The driver loads what it holds
/// unchecked, and the checksum finds only accidents. Let no other user write to it.
pub fn set_disk_cache(folder: Option<PathBuf>) {
    *lock(&DISK) = folder.map(|folder| DiskCache {
        folder,
        limit_bytes: DISK_BYTES,
    });
}

/// Keeps compiled programs where cuframe's own programs and plugins do: in `cuframe`, in the user's
/// cache folder. See [`set_disk_cache`].
#[cfg(feature = "user-cache")]
pub fn set_user_disk_cache() {
    set_disk_cache(dirs::cache_dir().map(|folder| folder.join("cuframe")));
}

impl Program {
    /// Compiles for a GPU, as [`Nvrtc::target_for`] chooses, unless the result is among the last 64
    /// in memory or in the [disk cache](set_disk_cache). A hit does not load NVRTC. Blocks.
    ///
    /// Threads compile different programs side by side, and wait for each other to compile the same one.
    pub fn compile_for(&self, gpu: ComputeCapability) -> Result<Arc<Compiled>> {
        // These two choose the compiler. Each disk entry also names the file that they led to.
        let driver = Driver::installed_version();
        let driver_major = driver.map(|version| version.major);
        let chosen = std::env::var_os(nvrtc_sys::NVRTC_VARIABLE);
        let key = digest(&(
            env!("CARGO_PKG_VERSION"),
            self.digest()?,
            gpu,
            driver_major,
            chosen,
        ))?;
        let entry = lock(&MEMORY).get_or_insert(key, Entry::default).clone();
        let mut entry = lock(&entry);
        if let Some(compiled) = &*entry {
            return Ok(compiled.clone());
        }
        let disk = lock(&DISK).clone();
        let compiled = Arc::new(match disk.as_ref().and_then(|disk| disk.read(&key)) {
            Some(compiled) => compiled,
            None => {
                let nvrtc = Nvrtc::load()?;
                let compiled = nvrtc.compile(self, nvrtc.target_for(gpu)?)?;
                // An entry that the driver refuses would outlive the cure: installing another NVRTC.
                let is_usable = driver.is_none_or(|driver| compiled.suits(driver));
                if let Some(disk) = disk.filter(|_| is_usable) {
                    // A cache that cannot be written only costs time.
                    let _ = disk.write(&key, &compiled, nvrtc.path());
                }
                compiled
            }
        });
        *entry = Some(compiled.clone());
        Ok(compiled)
    }
}
