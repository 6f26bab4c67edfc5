//! Ends the program well on Ctrl-C, SIGTERM and SIGHUP, at any moment until the outputs are in place.
//!
//! A thread of its own ends the process, as the reader or a pipe's writer may be blocked for good.
//! That thread can be held up too, so a second signal ends the process from its handler.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::report::say;

/// `timeout` sends its signal to the process and then to its group, and a wrapper may pass on a Ctrl-C
/// that has come here already. So signals this soon after the first count as the same one.
const SAME_SIGNAL_WITHIN: Duration = Duration::from_millis(500);

/// The signal that has come, or zero. The handler itself sets it. So when Ctrl-C also ends the
/// program that feeds this one, it is set before the end of the input can be seen.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static CLEANUP: Mutex<Cleanup> = Mutex::new(Cleanup {
    files: Vec::new(),
    bar: None,
    is_settled: false,
});

/// Each thread that is writing a numbered picture holds this for reading.
static PICTURES_UNDER_WAY: RwLock<()> = RwLock::new(());

/// An output that can be ended early.
pub trait Abandon: Send {
    /// Keeps its whole frames, and any old file too. Gives what the user must be told.
    #[must_use]
    fn abandon(&mut self) -> Option<String>;
}

/// What a signal must clear up.
struct Cleanup {
    /// Pipes are not among them, as a pipe's reader may never take the frame that is being written.
    /// Nor are numbered pictures, as any of them may be a pipe.
    files: Vec<Weak<Mutex<dyn Abandon>>>,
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
    end_at_second(&signals)?;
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

/// Makes a second signal end the process at once, with nothing cleared up.
fn end_at_second(signals: &[c_int]) -> io::Result<()> {
    /// The milliseconds from `start` to the first signal.
    static FIRST: AtomicU64 = AtomicU64::new(u64::MAX);
    let start = Instant::now();
    for &signal in signals {
        let handler = move || {
            let now = start.elapsed().as_millis() as u64;
            let first = FIRST.fetch_min(now, Ordering::SeqCst);
            if Duration::from_millis(now.saturating_sub(first)) > SAME_SIGNAL_WITHIN {
                low_level::exit(128 + signal);
            }
        };
        // SAFETY: the handler reads the clock, changes an atomic and calls `_exit`, all of which a
        // signal handler may do. It neither locks nor allocates.
        unsafe { low_level::register(signal, handler) }?;
    }
    Ok(())
}

/// Makes an output that is a regular file. A signal waits until its temporary file is listed here.
pub fn guard<T: Abandon + 'static>(
    create: impl FnOnce() -> Result<Arc<Mutex<T>>>,
) -> Result<Arc<Mutex<T>>> {
    let mut cleanup = lock(&CLEANUP);
    let output = create()?;
    cleanup.files.push(Arc::<Mutex<T>>::downgrade(&output));
    Ok(output)
}

/// Writes a numbered picture that is a regular file. A signal waits for it, and so finds no temporary file.
pub fn guard_picture<T>(write: impl FnOnce() -> T) -> T {
    let _under_way = PICTURES_UNDER_WAY.read();
    write()
}

pub fn clear_at_end(bar: ProgressBar) {
    lock(&CLEANUP).bar = Some(bar);
}

/// Runs the last step, which puts the outputs in place, unless a signal has come.
pub fn settle<T>(last_step: impl FnOnce() -> T) -> T {
    let mut cleanup = lock(&CLEANUP);
    cleanup.end_if_caught();
    cleanup.is_settled = true;
    last_step()
}

/// Does not return if a signal has come in time.
pub fn end_if_caught() {
    lock(&CLEANUP).end_if_caught();
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cleanup {
    fn end_if_caught(&self) {
        let signal = CAUGHT.load(Ordering::SeqCst) as c_int;
        if signal == 0 || self.is_settled {
            return;
        }
        let files = Vec::from_iter(self.files.iter().filter_map(Weak::upgrade));
        // The locks are held to the end, so that nothing more is written.
        let mut locked = Vec::new();
        let mut messages = Vec::new();
        for mut output in files.iter().map(|file| lock(file)) {
            messages.extend(output.abandon());
            locked.push(output);
        }
        let _no_more_pictures = PICTURES_UNDER_WAY.write();
        // Printing comes last, as standard error may be a pipe that is full.
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        let name = low_level::signal_name(signal).unwrap_or("a signal");
        say(format_args!("interrupted by {name}"));
        messages.iter().for_each(say);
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
    Ok(|| thread::sleep(Duration::from_millis(50)))
}
