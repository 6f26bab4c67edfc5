//! Ends the program well on Ctrl-C, SIGTERM and SIGHUP, at any moment until the outputs are in place.
//!
//! A thread of its own ends the process, as the reader or a pipe's writer may be blocked for good.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::{io, thread};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::output::Output;
use crate::report::say;
use crate::stream::{Shared, lock};

/// The signal that has come, or zero. The handler itself sets it. So when Ctrl-C also ends the
/// program that feeds this one, it is set before the end of the input can be seen.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static JOB: Mutex<Job> = Mutex::new(Job {
    files: Vec::new(),
    bar: None,
    is_settled: false,
});

/// What a signal must clear up.
struct Job {
    /// Pipes are not among them, as a pipe's reader may never take the frame that is being written.
    files: Vec<Weak<Mutex<Output>>>,
    bar: Option<ProgressBar>,
    /// The outputs are as they will stay, so a signal is too late.
    is_settled: bool,
}

/// Catches signals from now on.
pub fn watch() -> Result<()> {
    let signals = ending_signals();
    for &signal in &signals {
        flag::register_usize(signal, CAUGHT.clone(), signal as usize)?;
    }
    // Once this is caught, a write past `ulimit -f` fails as on a full disk, and kills nothing.
    #[cfg(unix)]
    flag::register(
        signal_hook::consts::SIGXFSZ,
        Arc::<std::sync::atomic::AtomicBool>::default(),
    )?;
    let mut wait = waiter(&signals)?;
    let watcher = move || {
        loop {
            end_if_caught();
            wait();
        }
    };
    thread::Builder::new()
        .spawn(watcher)
        .context("cannot start a thread")?;
    Ok(())
}

/// Makes an output that is a regular file. No signal can come between its draft and its place here.
pub fn guard(create: impl FnOnce() -> Result<Shared>) -> Result<Shared> {
    let mut job = job();
    let output = create()?;
    job.files.push(Arc::downgrade(&output));
    Ok(output)
}

pub fn clear_at_end(bar: ProgressBar) {
    job().bar = Some(bar);
}

/// Runs the last step, which puts the outputs in place, unless a signal has come.
pub fn settle<T>(last_step: impl FnOnce() -> T) -> T {
    let mut job = job();
    job.end_if_caught();
    job.is_settled = true;
    last_step()
}

/// Does not return if a signal has come in time.
pub fn end_if_caught() {
    job().end_if_caught();
}

fn job() -> MutexGuard<'static, Job> {
    JOB.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    fn end_if_caught(&self) {
        let signal = CAUGHT.load(Ordering::SeqCst) as c_int;
        if signal == 0 || self.is_settled {
            return;
        }
        let files = Vec::from_iter(self.files.iter().filter_map(Weak::upgrade));
        let mut locked = Vec::from_iter(files.iter().map(lock));
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        let name = low_level::signal_name(signal).unwrap_or("a signal");
        say(format_args!("interrupted by {name}"));
        locked.iter_mut().for_each(|output| output.abandon());
        // The status is what a shell reports for that signal. This exit runs no library's
        // destructors, which could pull memory from under the threads that are still at work.
        low_level::exit(128 + signal);
    }
}

#[cfg(unix)]
fn ending_signals() -> Vec<c_int> {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old.
    let is_under_nohup = unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut old);
        old.sa_sigaction == libc::SIG_IGN
    };
    let hangup = (!is_under_nohup).then_some(libc::SIGHUP);
    [SIGINT, SIGTERM].into_iter().chain(hangup).collect()
}

/// A function that returns when one of `signals` may have come.
#[cfg(unix)]
fn waiter(signals: &[c_int]) -> io::Result<impl FnMut() + use<>> {
    let mut signals = signal_hook::iterator::Signals::new(signals)?;
    Ok(move || signals.wait().for_each(drop))
}

#[cfg(not(unix))]
fn ending_signals() -> Vec<c_int> {
    vec![SIGINT, SIGTERM]
}

/// signal-hook can wake a thread only on Unix.
#[cfg(not(unix))]
fn waiter(_: &[c_int]) -> io::Result<impl FnMut() + use<>> {
    Ok(|| thread::sleep(std::time::Duration::from_millis(50)))
}
