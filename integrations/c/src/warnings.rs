//! Tells the caller's `warn` function of each thing once, however many frames earn it.

use std::sync::{Mutex, Once, PoisonError};

pub(crate) type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Warnings {
    listener: Option<Listener>,
    given: Mutex<Vec<String>>,
    missing_compiler: Once,
}

impl Warnings {
    pub fn new(listener: Option<Listener>) -> Self {
        Self {
            listener,
            given: Mutex::default(),
            missing_compiler: Once::new(),
        }
    }

    pub fn warn(&self, message: String) {
        let Some(listener) = &self.listener else {
            return;
        };
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if !given.contains(&message) {
            given.push(message.clone());
            drop(given);
            listener(&message);
        }
    }

    /// Warns if `missing_compiler` has a reason. After that it is not asked again.
    pub fn check_compiler(&self, missing_compiler: impl FnOnce() -> Option<cuda_core::Error>) {
        if !self.missing_compiler.is_completed()
            && let Some(reason) = missing_compiler()
        {
            self.missing_compiler.call_once(|| ());
            self.warn(format!("a slower kernel is used: {reason}"));
        }
    }
}
