//! Run-time compilation with NVRTC, and its caches. Nothing here needs a GPU or a driver.

mod cache;
mod compiled;
mod disk;
mod nvrtc;
mod program;
mod target;

pub use cache::set_disk_cache;
#[cfg(feature = "user-cache")]
pub use cache::set_user_disk_cache;
pub use compiled::Compiled;
pub use nvrtc::Nvrtc;
pub use program::Program;
pub use target::Target;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use crate::{Error, Result};

/// A SHA-256 hash, which stands for its input as a cache key.
pub(crate) type Digest = [u8; 32];

pub(crate) fn digest(value: &impl Serialize) -> Result<Digest> {
    let bytes = postcard::to_stdvec(value)
        .map_err(|error| Error::InvalidArgument(format!("cannot make a cache key: {error}")))?;
    Ok(Sha256::digest(bytes).into())
}
