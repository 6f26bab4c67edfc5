//! Keeps each input until the GPU has read it.
//!
//! Each frame lets go of the earlier inputs that are done with. That alone would hang a decoder that has
//! few surfaces, since it makes no next frame until it has one back. So a thread also looks, for as long
//! as any input is kept. Waking it for every frame would take longer than the launch.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use cuda_core::{Event, Stream};

use crate::lock;

/// With more frames than this unfinished, a new one waits for the oldest. Otherwise a source that runs
/// ahead of the GPU would make its pool grow without end.
const MOST_UNFINISHED: usize = 16;

/// How often the thread looks. It is longer than most kernels, and shorter than decoding a 4K frame.
const INTERVAL: Duration = Duration::from_micros(250);

/// Keeps the inputs of one context. Dropping it blocks until every one has been let go.
pub struct Releaser {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    inputs: Mutex<Inputs>,
    wake: Condvar,
}

#[derive(Default)]
struct Inputs {
    /// Each input with an event that comes after its work, the oldest first.
    unfinished: VecDeque<(Event, gst::Buffer)>,
    spare_events: Vec<Event>,
    /// Whether the thread has been woken, and has not yet found `unfinished` empty.
    is_watched: bool,
    is_closed: bool,
}

impl Releaser {
    pub fn new() -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let watched = shared.clone();
        let thread = thread::Builder::new().name("cuframe-release".into());
        let thread = thread.spawn(move || watched.watch());
        Ok(Self {
            shared,
            thread: Some(thread.context("cannot start a thread")?),
        })
    }

    /// Keeps `input` until the work that is now queued on `stream` is done.
    pub fn keep(&self, stream: &Stream, input: &gst::Buffer) -> Result<()> {
        self.shared.release_finished(MOST_UNFINISHED - 1);
        let mut inputs = lock(&self.shared.inputs);
        let spare = inputs.spare_events.pop();
        let event = spare.map_or_else(|| Event::new(stream.context()), Ok)?;
        stream.record(&event)?;
        inputs.unfinished.push_back((event, input.clone()));
        let was_watched = std::mem::replace(&mut inputs.is_watched, true);
        drop(inputs);
        if !was_watched {
            self.shared.wake.notify_one();
        }
        Ok(())
    }
}

impl Drop for Releaser {
    fn drop(&mut self) {
        lock(&self.shared.inputs).is_closed = true;
        self.shared.wake.notify_one();
        drop(self.thread.take().map(JoinHandle::join));
        self.shared.release_finished(0);
    }
}

impl Shared {
    /// Lets go of the inputs that the GPU has read, and waits for more until at most `kept` are left.
    fn release_finished(&self, kept: usize) {
        loop {
            let mut inputs = lock(&self.inputs);
            let must_wait = inputs.unfinished.len() > kept;
            // These calls fail only in a ruined context. It runs nothing more, and the next frame
            // reports it.
            let is_finished = inputs.unfinished.front().is_some_and(|(event, _)| {
                if must_wait {
                    drop(event.synchronize());
                }
                must_wait || event.is_complete().unwrap_or(true)
            });
            let oldest = is_finished.then(|| inputs.unfinished.pop_front());
            let Some((event, input)) = oldest.flatten() else {
                return;
            };
            inputs.spare_events.push(event);
            // Dropping a buffer runs its owner's code, so the lock goes first.
            drop(inputs);
            drop(input);
        }
    }

    fn watch(&self) {
        loop {
            let mut inputs = lock(&self.inputs);
            inputs.is_watched = !inputs.unfinished.is_empty();
            let is_idle = |inputs: &mut Inputs| !inputs.is_watched && !inputs.is_closed;
            let woken = self.wake.wait_while(inputs, is_idle);
            if !woken.is_ok_and(|inputs| !inputs.is_closed) {
                return;
            }
            thread::sleep(INTERVAL);
            self.release_finished(usize::MAX);
        }
    }
}
