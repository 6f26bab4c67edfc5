//! Gives up on a network input that has gone silent.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use av_sys::AVIOInterruptCB;

use crate::raw::Fields;

const MOST_SILENCE: Duration = Duration::from_secs(30);

pub(super) fn timed_out() -> io::Error {
    let message = format!("it has sent nothing for {} s", MOST_SILENCE.as_secs());
    io::Error::new(ErrorKind::TimedOut, message)
}

/// When the wait for a packet ends. Once that has passed, it stays passed. FFmpeg's own time-outs
/// are not enough, since a playlist would go on to wait as long for each of its segments.
#[derive(Default)]
pub(super) struct Patience(Mutex<Option<Instant>>);

impl Patience {
    /// The options that limit a silence while `url` is opened.
    pub fn options(url: &[u8]) -> Vec<(&'static str, String)> {
        // RTSP has its own name for it. To some other protocols, that name means "listen".
        let own = url.starts_with(b"rtsp").then_some("timeout");
        let names = ["rw_timeout"].into_iter().chain(own);
        names
            .map(|name| (name, MOST_SILENCE.as_micros().to_string()))
            .collect()
    }

    /// # Safety
    ///
    /// FFmpeg must not be using `interrupt` yet, and this value must stay where it is for as long as it does.
    pub unsafe fn watch(&self, interrupt: &impl Fields<AVIOInterruptCB>) {
        // SAFETY: the caller vouches for both, and the callback only takes a shared reference.
        unsafe {
            interrupt.set(AVIOInterruptCB::callback, Some(should_interrupt));
            interrupt.set(
                AVIOInterruptCB::opaque,
                (&raw const *self).cast_mut().cast(),
            );
        }
    }

    /// Runs `work`, which FFmpeg interrupts if it takes too long.
    pub fn waiting_for<T>(&self, work: impl FnOnce() -> T) -> T {
        self.deadline()
            .get_or_insert_with(|| Instant::now() + MOST_SILENCE);
        let outcome = work();
        self.deadline()
            .take_if(|deadline| Instant::now() < *deadline);
        outcome
    }

    pub fn has_run_out(&self) -> bool {
        self.deadline()
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn deadline(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

unsafe extern "C" fn should_interrupt(patience: *mut c_void) -> c_int {
    // SAFETY: FFmpeg passes the value that `watch` gave it, which is still alive.
    unsafe { &*patience.cast::<Patience>() }
        .has_run_out()
        .into()
}
