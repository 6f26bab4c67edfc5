//! One request for frames, from the moment that it is queued until all of them are delivered.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock};
use std::time::Duration;
use std::{fmt, mem};

use av::{Decoders, OpenRun, Recipient};
use cuda_core::Stream;

use super::Video;
use crate::error::{Error, Result};
use crate::lock;
use crate::source::Frame;

/// Where a frame belongs in a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The clip's index among those of the request.
    pub clip: usize,
    /// The frame's index in that clip.
    pub position: usize,
}

/// A decoded frame, on the thread that decoded it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivery<'a> {
    /// It may be in host memory even if the decoders have a GPU. To stay within the bound on memory,
    /// filter it and let it go.
    pub frame: Frame,
    /// Each place that asked for it. There is at least one.
    pub places: &'a [Place],
    /// If the decoders have a GPU, a stream that only this thread uses.
    pub stream: Option<&'a Stream>,
}

/// A clip that has not had all its frames. It displays as its video's name and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{video}: {error}")]
#[non_exhaustive]
pub struct Failure {
    /// The clip's index among those of the request.
    pub clip: usize,
    /// Its video.
    pub video: Video,
    /// The first thing that went wrong.
    pub error: Arc<Error>,
}

pub(super) type Deliver = Box<dyn Fn(Delivery<'_>) -> Result<()> + Send + Sync>;

pub(super) struct Request {
    /// Each clip's.
    videos: Vec<Video>,
    /// `None` once the request has been given up.
    deliver: RwLock<Option<Deliver>>,
    is_cancelled: AtomicBool,
    is_awaited: AtomicBool,
    state: Mutex<State>,
    is_done: Condvar,
}

#[derive(Default)]
struct State {
    tickets: usize,
    failures: BTreeMap<usize, Arc<Error>>,
}

/// A part of a request that is still to be done: a frame, or the opening of a video. One that is
/// dropped before it is settled makes its clips fail.
pub(super) struct Ticket {
    request: Arc<Request>,
    places: Vec<Place>,
}

/// A request that is being decoded. It may move between threads.
///
/// Dropping it gives the request up. That waits for any delivery that is under way, and no other follows.
#[must_use = "dropping it gives the request up"]
pub struct Pending {
    pub(super) request: Arc<Request>,
    pub(super) open_run: Arc<Mutex<Option<OpenRun>>>,
    pub(super) run_count: usize,
    pub(super) _decoders: Decoders,
}

impl Request {
    pub fn new(videos: Vec<Video>, deliver: Deliver) -> Arc<Self> {
        Arc::new(Self {
            videos,
            deliver: RwLock::new(Some(deliver)),
            is_cancelled: AtomicBool::new(false),
            is_awaited: AtomicBool::new(false),
            state: Mutex::default(),
            is_done: Condvar::new(),
        })
    }

    pub fn ticket(self: &Arc<Self>, places: Vec<Place>) -> Ticket {
        lock(&self.state).tickets += 1;
        Ticket {
            request: self.clone(),
            places,
        }
    }

    pub fn fail(&self, clip: usize, error: Arc<Error>) {
        lock(&self.state).failures.entry(clip).or_insert(error);
    }
}

impl Ticket {
    pub fn settle(mut self, outcome: Result<()>) {
        let places = mem::take(&mut self.places);
        if let Err(error) = outcome.map_err(Arc::new) {
            places
                .iter()
                .for_each(|place| self.request.fail(place.clip, error.clone()));
        }
    }
}

impl Recipient for Ticket {
    fn receive(self: Box<Self>, frame: Result<av::Frame, Arc<av::Error>>, stream: Option<&Stream>) {
        let outcome = frame.map_err(Error::Decode).and_then(|frame| {
            let delivery = Delivery {
                frame: Frame::of_video(frame),
                places: &self.places,
                stream,
            };
            let deliver = self
                .request
                .deliver
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            deliver.as_ref().map_or(Ok(()), |deliver| deliver(delivery))
        });
        self.settle(outcome);
    }

    fn is_wanted(&self) -> bool {
        !self.request.is_cancelled.load(SeqCst)
    }

    fn is_awaited(&self) -> bool {
        self.request.is_awaited.load(SeqCst)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        for place in &self.places {
            self.request
                .fail(place.clip, Arc::new(av::Error::Cancelled.into()));
        }
        let mut state = lock(&self.request.state);
        state.tickets -= 1;
        if state.tickets == 0 {
            self.request.is_done.notify_all();
        }
    }
}

impl Pending {
    /// About how many runs the request has added to the decoders' queue. A caller that streams keeps a
    /// few for each decoder in flight.
    pub fn run_count(&self) -> usize {
        self.run_count
    }

    /// Blocks until every frame has been delivered or has failed. Gives the clips that have failed.
    ///
    /// Filtering on the CPU needs a thread of rayon's pool, so do not wait on all of those.
    pub fn wait(self) -> Vec<Failure> {
        loop {
            if let Some(failures) = self.wait_for(Duration::from_secs(3600)) {
                return failures;
            }
        }
    }

    /// As [`Self::wait`], but gives `None` after `timeout`.
    pub fn wait_for(&self, timeout: Duration) -> Option<Vec<Failure>> {
        let request = &*self.request;
        self.hurry();
        let is_busy = |state: &mut State| state.tickets > 0;
        let waited = request
            .is_done
            .wait_timeout_while(lock(&request.state), timeout, is_busy);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let failures = state.failures.iter().map(|(&clip, error)| Failure {
            clip,
            video: request.videos[clip].clone(),
            error: error.clone(),
        });
        (state.tickets == 0).then(|| failures.collect())
    }

    fn hurry(&self) {
        if !self.request.is_awaited.swap(true, SeqCst) {
            lock(&self.open_run).iter().for_each(OpenRun::hurry);
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.request.is_cancelled.store(true, SeqCst);
        self.hurry();
        let mut deliver = self
            .request
            .deliver
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        *deliver = None;
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending")
            .field("videos", &self.request.videos)
            .finish_non_exhaustive()
    }
}
