//! Holds this crate's global locks across every fork. A child, such as a worker of PyTorch's
//! DataLoader, would otherwise find one locked by a thread that the child does not have.

use std::cell::RefCell;
use std::sync::{MutexGuard, Once};

use crate::library::LOADING;
use crate::lock;
use crate::log::{Watched, watched};

thread_local! {
    static HELD: RefCell<Option<(MutexGuard<'static, ()>, Watched)>> = const { RefCell::new(None) };
}

extern "C" fn hold() {
    let _ = HELD.try_with(|held| held.replace(Some((lock(&LOADING), watched()))));
}

extern "C" fn release() {
    let _ = HELD.try_with(RefCell::take);
}

/// Call it before either lock is first taken.
pub(crate) fn prepare() {
    static PREPARED: Once = Once::new();
    // SAFETY: the handlers only take and release locks, on the thread that forks.
    PREPARED.call_once(|| unsafe {
        libc::pthread_atfork(Some(hold), Some(release), Some(release));
    });
}
