//! Catches FFmpeg's messages. Its status codes say little, and for some faults a message is all
//! that it gives.
//!
//! A process has one log callback, and FFmpeg cannot say whose it is. So where the process had
//! FFmpeg already, messages are caught only if its owner asks for that. Otherwise every function here finds no message.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once};

use av_sys::{AV_LOG_ERROR, AV_LOG_WARNING, AVCodecContext};

use crate::library::av;
use crate::raw::{Borrowed, Fields, text};
use crate::{Error, Result, lock};

/// The first error message since it was last taken. Later ones are mostly its consequences.
type Message = Option<String>;

/// Playlists skip a segment that they cannot get, and log no more than a warning that starts so.
const LOST_SEGMENT: [&str; 4] = [
    "Failed to open segment",
    "Failed to open fragment",
    "Failed to reload playlist",
    "skipping ",
];

/// Up to FFmpeg 7, the decoder of JPEG 2000 logs this error for files that FFmpeg 5.1 itself wrote,
/// though it decodes them whole.
const FALSE_ERROR: &str = "bpno became invalid";

/// What FFmpeg has logged on one thread.
#[derive(Default)]
struct Caught {
    error: Message,
    /// The last warning before that error.
    warning: Message,
}

thread_local! {
    /// `Some` while this thread is inside [`catching`].
    static CAUGHT: RefCell<Option<Caught>> = const { RefCell::new(None) };
}

/// The messages of each [`Watch`], by its key.
static WATCHED: Mutex<BTreeMap<usize, Message>> = Mutex::new(BTreeMap::new());

static IS_CAPTURED: AtomicBool = AtomicBool::new(false);

pub(crate) fn ask_for_capture() {
    IS_CAPTURED.store(true, Ordering::SeqCst);
}

/// Whether FFmpeg's messages come here. If not, damage must be found by other signs.
pub(crate) fn is_captured() -> bool {
    IS_CAPTURED.load(Ordering::SeqCst)
}

/// Sets the callback, if that has been asked for. FFmpeg must be loaded.
pub(crate) fn install_if_asked() {
    static INSTALLED: Once = Once::new();
    if !is_captured() {
        return;
    }
    // SAFETY: the callback may run on any thread, for the life of the process.
    INSTALLED.call_once(|| unsafe { (av().av_log_set_callback)(Some(on_message)) });
}

/// Runs `work`, and gives the first error that FFmpeg logs on this thread meanwhile. Nothing is printed.
pub(crate) fn catching<R>(work: impl FnOnce() -> R) -> (R, Message) {
    let (outcome, caught) = catching_all(work);
    (outcome, caught.error)
}

fn catching_all<R>(work: impl FnOnce() -> R) -> (R, Caught) {
    let swap = |new| CAUGHT.try_with(|caught| caught.replace(new)).ok().flatten();
    let outer = swap(Some(Caught::default()));
    let outcome = work();
    (outcome, swap(outer).unwrap_or_default())
}

/// Makes a call whose negative status is a failure to do `action`.
pub(crate) fn call(action: &str, work: impl FnOnce() -> c_int) -> Result<c_int> {
    match catching(work) {
        (status @ 0.., _) => Ok(status),
        (status, message) => Err(Error::ffmpeg(
            action,
            message.unwrap_or_else(|| describe(status)),
        )),
    }
}

/// As [`call`], for opening a codec. NVENC logs the real reason, such as a size that it cannot
/// encode, as a warning before a vague error.
pub(crate) fn call_to_open(action: &str, work: impl FnOnce() -> c_int) -> Result<()> {
    let (status, Caught { error, warning }) = catching_all(work);
    if status >= 0 {
        return Ok(());
    }
    let error = error.unwrap_or_else(|| describe(status));
    let warning = warning.map(|warning| format!(" ({warning})"));
    Err(Error::ffmpeg(action, error + &warning.unwrap_or_default()))
}

/// As [`call`], for a copy from or to the GPU. FFmpeg logs a failed one, and returns success.
pub(crate) fn call_to_copy(action: &str, work: impl FnOnce() -> c_int) -> Result<()> {
    match catching(work) {
        (_, Some(message)) => Err(Error::ffmpeg(action, message)),
        (status @ ..0, None) => Err(Error::ffmpeg(action, describe(status))),
        _ => Ok(()),
    }
}

/// FFmpeg's words for a status.
pub(crate) fn describe(status: c_int) -> String {
    let mut words = [0; 256];
    // SAFETY: FFmpeg writes a C string of at most that length, even for a status that it does not know.
    unsafe {
        (av().av_strerror)(status, words.as_mut_ptr(), words.len());
        text(words.as_ptr())
    }
}

/// Collects the errors that one context logs, on whichever thread.
pub(crate) struct Watch(usize);

impl Watch {
    /// `key` is the context's address. A codec has a copy of its context for each thread, so there
    /// the key must also be in the field `opaque`.
    pub fn new<T>(key: *mut T) -> Self {
        watched().insert(key.addr(), None);
        Self(key.addr())
    }

    pub fn take(&self) -> Message {
        watched().get_mut(&self.0)?.take()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        watched().remove(&self.0);
    }
}

pub(crate) type Watched = MutexGuard<'static, BTreeMap<usize, Message>>;

pub(crate) fn watched() -> Watched {
    lock(&WATCHED)
}

/// `arguments` is a `va_list`, which every 64-bit platform passes as a pointer. It can be read once.
unsafe extern "C" fn on_message(
    context: *mut c_void,
    level: c_int,
    format: *const c_char,
    arguments: *mut c_void,
) {
    // SAFETY: a context that is not null starts with a pointer to its class, which tells its type.
    let key = unsafe {
        match Borrowed::new(context.cast::<AVCodecContext>()) {
            Some(codec) if *context.cast::<*const c_void>() == (av().avcodec_get_class)() => {
                codec.get(AVCodecContext::opaque).addr()
            }
            _ => context.addr(),
        }
    };
    let is_catching = CAUGHT.try_with(|caught| caught.borrow().is_some()) == Ok(true);
    if !is_catching && !watched().contains_key(&key) {
        // SAFETY: these are FFmpeg's own arguments.
        return unsafe { (av().av_log_default_callback)(context, level, format, arguments) };
    }
    // The bits above the level may hold a colour.
    let is_error = level & 0xff <= AV_LOG_ERROR;
    if level & 0xff > AV_LOG_WARNING {
        return;
    }
    let mut line = [0; 512];
    let mut has_prefix = 0;
    // SAFETY: these are FFmpeg's own arguments, and it writes a C string of at most that length.
    let message = unsafe {
        let start = line.as_mut_ptr();
        let length = line.len() as c_int;
        (av().av_log_format_line2)(
            context,
            level,
            format,
            arguments,
            start,
            length,
            &mut has_prefix,
        );
        text(line.as_ptr())
    };
    let message = message.trim().trim_end_matches(['.', '!']);
    if message == FALSE_ERROR {
        return;
    }
    let is_lost_segment = LOST_SEGMENT.iter().any(|start| message.starts_with(start));
    if let Some(first) = watched()
        .get_mut(&key)
        .filter(|_| is_error || is_lost_segment)
    {
        first.get_or_insert_with(|| message.to_owned());
    }
    let _ = CAUGHT.try_with(|caught| match caught.borrow_mut().as_mut() {
        Some(Caught { error: Some(_), .. }) | None => {}
        Some(caught) if is_error => caught.error = Some(message.to_owned()),
        Some(caught) => caught.warning = Some(message.to_owned()),
    });
}

#[cfg(test)]
mod with_ffmpeg {
    use super::*;

    /// Logs a message with no arguments, as FFmpeg would.
    fn log(level: c_int, message: &std::ffi::CStr) {
        // A `va_list` that is never read, as the format has no conversions.
        let mut arguments = [0_u64; 8];
        // SAFETY: the context may be null, and the format is a C string.
        unsafe {
            on_message(
                std::ptr::null_mut(),
                level,
                message.as_ptr(),
                arguments.as_mut_ptr().cast(),
            )
        }
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn the_warning_before_a_codecs_refusal_is_kept() {
        crate::Ffmpeg::load().unwrap();
        let refusal = call_to_open("encode", || {
            log(AV_LOG_WARNING, c"10 bit encode not supported\n");
            log(AV_LOG_ERROR, c"No capable devices found\n");
            log(AV_LOG_WARNING, c"Later\n");
            -libc::ENOSYS
        });
        assert_eq!(
            refusal.unwrap_err().to_string(),
            "FFmpeg cannot encode: No capable devices found (10 bit encode not supported)"
        );
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_copy_that_logs_an_error_has_failed_whatever_its_status() {
        crate::Ffmpeg::load().unwrap();
        let copy = call_to_copy("download a frame", || {
            log(AV_LOG_ERROR, c"cuMemcpy2DAsync failed\n");
            0
        });
        assert!(copy.unwrap_err().to_string().contains("cuMemcpy2DAsync"));
    }
}
