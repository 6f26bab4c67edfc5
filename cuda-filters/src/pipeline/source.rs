//! A source frame on its way to the outputs, which share it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use cuda_core::{Context, Event, Stream};

use super::packed::PackedFrame;
use crate::cache::lock;
use crate::{FrameDesc, FrameRef, HostFrame, Result};

/// A frame in its owner's memory, such as a decoder's, that a pipeline's outputs can share.
pub trait SourceFrame: Send + Sync {
    /// The samples. If they are in device memory and a `stream` is given, the view is bound to that
    /// stream and follows their writing. The frame must stay valid for the work that is queued
    /// through the view, even if it is dropped before that work is done.
    fn view_for<'a>(&'a self, stream: Option<&'a Stream>) -> Result<FrameRef<'a>>;
}

impl SourceFrame for HostFrame {
    fn view_for<'a>(&'a self, _: Option<&'a Stream>) -> Result<FrameRef<'a>> {
        Ok(self.view().into())
    }
}

/// The pipeline's own source frames that are not in use, the longest idle first.
#[derive(Debug)]
pub(super) struct SourcePool {
    context: Option<Context>,
    idle: Mutex<VecDeque<PackedFrame>>,
}

impl SourcePool {
    pub fn new(context: Option<&Context>) -> Self {
        Self {
            context: context.cloned(),
            idle: Mutex::default(),
        }
    }

    pub fn reserve(&self, desc: &FrameDesc, count: usize) -> Result<()> {
        let mut idle = lock(&self.idle);
        while idle.len() < count {
            idle.push_back(self.allocate(desc)?);
        }
        Ok(())
    }

    fn take(&self, desc: &FrameDesc) -> Result<PackedFrame> {
        let idle = lock(&self.idle).pop_front();
        let mut frame = idle.map_or_else(|| self.allocate(desc), Ok)?;
        frame.reshape(desc).map(|()| frame)
    }

    /// Each frame has a stream of its own, so its upload waits only for the last readers of that frame.
    fn allocate(&self, desc: &FrameDesc) -> Result<PackedFrame> {
        PackedFrame::new(desc, self.context.as_ref().map(Stream::new).transpose()?)
    }
}

/// A source frame that a [`Feeder`](super::Feeder) can send to any number of outputs. It is uploaded
/// when it is first sent, so a frame that no output takes never is.
pub struct InputFrame {
    samples: Arc<Samples>,
    is_staged: bool,
}

/// At least one of the two frames is there. The pipeline's own comes first.
pub(super) struct Samples {
    own: Option<PackedFrame>,
    lent: Option<Arc<dyn SourceFrame>>,
    pool: Arc<SourcePool>,
}

impl InputFrame {
    /// A frame of the pool that `fill` writes, unless that gives `None`.
    pub(super) fn filled<T, E: From<crate::Error>>(
        pool: &Arc<SourcePool>,
        desc: &FrameDesc,
        fill: impl FnOnce(&mut [u8]) -> Result<Option<T>, E>,
    ) -> Result<Option<(Self, T)>, E> {
        let mut samples = Samples::empty(pool);
        let outcome = fill(samples.own.insert(pool.take(desc)?).bytes_mut()?)?;
        Ok(outcome.map(|value| (Self::new(samples), value)))
    }

    pub(super) fn lent(pool: &Arc<SourcePool>, frame: Arc<dyn SourceFrame>) -> Self {
        let mut samples = Samples::empty(pool);
        samples.lent = Some(frame);
        Self::new(samples)
    }

    fn new(samples: Samples) -> Self {
        Self {
            samples: Arc::new(samples),
            is_staged: false,
        }
    }

    /// The samples, where the pipeline filters.
    pub(super) fn share(&mut self) -> Result<Arc<Samples>> {
        // Nothing shares the samples until they have been staged.
        if let Some(samples) = Arc::get_mut(&mut self.samples).filter(|_| !self.is_staged) {
            samples.stage()?;
            self.is_staged = true;
        }
        Ok(self.samples.clone())
    }
}

impl fmt::Debug for InputFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputFrame").finish_non_exhaustive()
    }
}

impl Samples {
    fn empty(pool: &Arc<SourcePool>) -> Self {
        Self {
            own: None,
            lent: None,
            pool: pool.clone(),
        }
    }

    /// Copies a lent frame into one of the pool's if it is on the wrong side of the bus, and queues the upload.
    fn stage(&mut self) -> Result<()> {
        if let Some(lent) = &self.lent {
            let view = lent.view_for(None)?;
            if matches!(view, FrameRef::Device(_)) == self.pool.context.is_some() {
                return Ok(());
            }
            self.own
                .insert(self.pool.take(view.desc())?)
                .copy_from(view)?;
            self.lent = None;
        }
        self.own.as_mut().map_or(Ok(()), PackedFrame::upload)
    }

    /// Lends `work` the frame, as [`PackedFrame::read`] does.
    pub fn read<T>(
        &self,
        reader: Option<(&Stream, &Event)>,
        work: impl FnOnce(FrameRef<'_>) -> Result<T>,
    ) -> Result<T> {
        match (&self.own, &self.lent) {
            (Some(own), _) => own.read(reader, work),
            (None, Some(lent)) => work(lent.view_for(reader.map(|(stream, _)| stream))?),
            (None, None) => unreachable!("an input frame is made with one or the other"),
        }
    }
}

impl Drop for Samples {
    fn drop(&mut self) {
        lock(&self.pool.idle).extend(self.own.take());
    }
}
