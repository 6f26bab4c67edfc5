//! Chosen frames of any number of videos, decoded on all of a machine's decoders at once.

mod request;
mod scheduler;
mod selection;

pub use request::{Delivery, Failure, Pending, Place};
pub use scheduler::Scheduler;
pub use selection::Selection;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use av::{IndexedVideo, VideoFile};
use cuda_filters::{Chain, Size};

use crate::error::Result;

/// A video file whose frames can be chosen. Making one reads nothing: it is opened when that is first
/// needed, and keeps no file open. Threads may share it, and clones share its index.
#[derive(Clone)]
pub struct Video(Arc<Inner>);

struct Inner {
    file: VideoFile,
    index: OnceLock<Arc<IndexedVideo>>,
}

/// Some frames of a video, in any order and any number of times.
#[derive(Clone, Debug)]
pub struct Clip {
    /// The file.
    pub video: Video,
    /// Which of its frames.
    pub selection: Selection,
}

impl Video {
    /// The video in a regular file.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self::new(VideoFile::Path(path.into()))
    }

    /// The video in a whole file that is in memory.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::new(VideoFile::Bytes(Arc::new(bytes)))
    }

    fn new(file: VideoFile) -> Self {
        let index = OnceLock::new();
        Self(Arc::new(Inner { file, index }))
    }

    /// Its frames' times and its description. The first call blocks while the file is opened, and
    /// after a failure the next call tries again.
    pub fn open(&self) -> Result<&Arc<IndexedVideo>> {
        self.open_while(|| true)
    }

    /// As [`Self::open`], but it gives up once `goes_on` says no.
    pub fn open_while(&self, goes_on: impl FnMut() -> bool) -> Result<&Arc<IndexedVideo>> {
        if let Some(index) = self.opened() {
            return Ok(index);
        }
        // No lock is held meanwhile, as a fork would leave it locked.
        let index = IndexedVideo::open(self.0.file.clone(), goes_on)?;
        Ok(self.0.index.get_or_init(|| Arc::new(index)))
    }

    /// What [`Self::open`] gives, if that has been done.
    pub fn opened(&self) -> Option<&Arc<IndexedVideo>> {
        self.0.index.get()
    }

    /// The size of its picture as it is shown: upright, and with square samples. It opens the video.
    pub fn size(&self) -> Result<Size> {
        let plan = Self::chain_to_show()?.plan(self.open()?.desc())?;
        Ok(plan.output().size())
    }

    /// The chain that makes of any frame the picture that is shown: upright, progressive, and with
    /// square samples.
    pub fn chain_to_show() -> Result<Chain> {
        Ok("deinterlace".parse::<Chain>()?.with_square_samples())
    }

    /// Some of its frames. Nothing is read.
    pub fn clip(&self, selection: Selection) -> Clip {
        Clip {
            video: self.clone(),
            selection,
        }
    }
}

/// Its path, or for bytes their number.
impl fmt::Display for Video {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.file {
            VideoFile::Path(path) => path.display().fmt(f),
            other => write!(f, "a video of {other:?}"),
        }
    }
}

impl fmt::Debug for Video {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Video").field(&self.0.file).finish()
    }
}
