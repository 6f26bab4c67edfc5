//! Things that are worth reusing, and that one caller has at a time.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::cache::lock;

/// Holds values between their uses. Threads may share it.
pub(crate) struct Pool<T> {
    /// The latest first.
    idle: Mutex<VecDeque<T>>,
    capacity: usize,
}

impl<T> Pool<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            idle: Mutex::default(),
            capacity,
        }
    }

    /// Takes out the latest value that `fits`, until the caller [puts](Self::put) it back.
    pub fn take(&self, fits: impl Fn(&T) -> bool) -> Option<T> {
        let mut idle = lock(&self.idle);
        let index = idle.iter().position(fits)?;
        idle.remove(index)
    }

    /// Adds a value, and drops the oldest if there are too many.
    pub fn put(&self, value: T) {
        let mut idle = lock(&self.idle);
        idle.push_front(value);
        let oldest = (idle.len() > self.capacity).then(|| idle.pop_back());
        // Dropping a value may wait for a GPU.
        drop(idle);
        drop(oldest);
    }
}
