//! Catches FFmpeg's messages. Its status codes say little, and for some faults a message is all
//! that it gives.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use av_sys::{AV_LOG_ERROR, AVCodecContext};

use crate::library::av;
use crate::raw::{Borrowed, Fields, text};
use crate::{Error, Result};

/// The first error message since it was last taken. Later ones are mostly its consequences.
type Message = Option<String>;

thread_local! {
    /// `Some` while this thread is inside [`catching`].
    static CAUGHT: RefCell<Option<Message>> = const { RefCell::new(None) };
}

/// The messages of each [`Watch`], by its key.
static WATCHED: Mutex<BTreeMap<usize, Message>> = Mutex::new(BTreeMap::new());

pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the callback may run on any thread, for the life of the process.
    INSTALLED.call_once(|| unsafe { (av().av_log_set_callback)(Some(on_message)) });
}

/// Runs `work`, and gives the first error that FFmpeg logs on this thread meanwhile. Nothing is printed.
pub(crate) fn catching<R>(work: impl FnOnce() -> R) -> (R, Message) {
    let swap = |new| CAUGHT.try_with(|caught| caught.replace(new)).ok().flatten();
    let outer = swap(Some(None));
    let outcome = work();
    (outcome, swap(outer).flatten())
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

fn watched() -> MutexGuard<'static, BTreeMap<usize, Message>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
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
    if level & 0xff > AV_LOG_ERROR {
        return;
    }
    let (mut line, mut has_prefix) = ([0; 512], 0);
    // SAFETY: these are FFmpeg's own arguments, and it writes a C string of at most that length.
    let message = unsafe {
        let (start, length) = (line.as_mut_ptr(), line.len() as c_int);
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
    let keep = |first: &mut Message| {
        first.get_or_insert_with(|| message.trim().trim_end_matches(['.', '!']).to_owned());
    };
    watched().get_mut(&key).map(keep);
    let _ = CAUGHT.try_with(|caught| caught.borrow_mut().as_mut().map(keep));
}
