//! Keeps each input until the GPU has read it.
//!
//! A thread lets the inputs go. Doing that when the next frame comes would hang a decoder that has few
//! surfaces, since it makes no next frame until it has one back.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use cuda_core::{Event, Stream};

/// With more frames than this unfinished, a new one waits for the oldest. Otherwise a source that runs
/// ahead of the GPU would make its pool grow without end.
const MOST_UNFINISHED: usize = 16;

/// Dropping it blocks until every input has been let go.
pub struct Releaser {
    // Fields drop in order, and the thread ends once the sender has gone.
    unfinished: SyncSender<(Event, gst::Buffer)>,
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

impl Releaser {
    pub fn new() -> Result<Self> {
        let (unfinished, queue) = sync_channel::<(Event, gst::Buffer)>(MOST_UNFINISHED);
        let release = move || {
            for (event, _input) in queue {
                // This fails only in a ruined context. That runs nothing more, and the next frame
                // reports it.
                drop(event.synchronize());
            }
        };
        let thread = thread::Builder::new().name("cuframe-release".into());
        let thread = thread.spawn(release).context("cannot start a thread")?;
        Ok(Self {
            unfinished,
            _thread: Joined(Some(thread)),
        })
    }

    /// Keeps `input` until the work that is now queued on `stream` is done.
    pub fn keep(&self, stream: &Stream, input: &gst::Buffer) -> Result<()> {
        let event = Event::new(stream.context())?;
        stream.record(&event)?;
        let sent = self.unfinished.send((event, input.clone()));
        sent.ok().context("the thread that releases inputs is gone")
    }
}
