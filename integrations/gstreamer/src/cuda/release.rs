//! Keeps an input until the GPU has read it, if its next writer would not wait for that.
//!
//! Each frame lets go of the earlier inputs that are done with. That alone would hang a decoder that has
//! few surfaces, since it makes no next frame until it has one back. So a thread also polls, for as long
//! as any input is kept. Waking it for every frame would take longer than the launch.

use std::mem;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use cuda_core::{InFlight, Stream};

use crate::lock;

/// With more frames than this unfinished, a new one waits for the oldest. Otherwise a source that runs
/// ahead of the GPU would make its pool grow without end.
const MOST_UNFINISHED: usize = 16;

/// How often the thread polls. It is longer than most kernels, and shorter than decoding a 4K frame.
const INTERVAL: Duration = Duration::from_micros(250);

/// Keeps the inputs of one context. Dropping it blocks until every one has been let go.
pub struct Releaser {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    inputs: InFlight<gst::Buffer>,
    watcher: Mutex<Watcher>,
    wake: Condvar,
}

/// What the thread is to do.
#[derive(Clone, Copy, Default, PartialEq)]
enum Watcher {
    #[default]
    Sleep,
    /// Poll until no input is kept.
    Poll,
    Exit,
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
        let inputs = &self.shared.inputs;
        inputs.wait(stream, MOST_UNFINISHED - 1)?;
        drop(inputs.reap());
        inputs.keep(stream, input.clone())?;
        self.shared.tell_watcher(Watcher::Poll);
        Ok(())
    }
}

impl Drop for Releaser {
    fn drop(&mut self) {
        self.shared.tell_watcher(Watcher::Exit);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Shared {
    fn tell_watcher(&self, next: Watcher) {
        let before = mem::replace(&mut *lock(&self.watcher), next);
        if before == Watcher::Sleep {
            self.wake.notify_one();
        }
    }

    fn watch(&self) {
        loop {
            let mut watcher = lock(&self.watcher);
            if *watcher == Watcher::Poll && self.inputs.is_empty() {
                *watcher = Watcher::Sleep;
            }
            let woken = self.wake.wait_while(watcher, |now| *now == Watcher::Sleep);
            if !woken.is_ok_and(|now| *now == Watcher::Poll) {
                return;
            }
            thread::sleep(INTERVAL);
            drop(self.inputs.reap());
        }
    }
}
