//! A small cache that threads share.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Result;

/// Keeps the values that were used last. No lock is held while a value is made or dropped, since
/// either may wait for a compiler or a GPU.
pub(crate) struct Cache<K, V> {
    /// The latest first.
    entries: Mutex<VecDeque<(K, V)>>,
    capacity: usize,
}

impl<K: PartialEq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: Mutex::new(VecDeque::with_capacity(capacity + 1)),
            capacity,
        }
    }

    /// A cache that drops nothing.
    pub fn unbounded() -> Self {
        Self {
            entries: Mutex::default(),
            capacity: usize::MAX,
        }
    }

    /// A clone of the value under `key`. It does not allocate.
    pub fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        let mut entries = self.lock();
        let index = entries.iter().position(|entry| entry.0 == *key)?;
        let entry = entries.remove(index)?;
        let value = entry.1.clone();
        entries.push_front(entry);
        Some(value)
    }

    /// As [`Self::get`], but a missing value is made and kept. Two threads may both make it,
    /// but both get the same one.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<V>
    where
        K: Clone,
        V: Clone,
    {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let made = make()?;
        let entries = self.lock();
        if let Some((_, value)) = entries.iter().find(|entry| entry.0 == *key) {
            return Ok(value.clone());
        }
        self.put_into(entries, key.clone(), made.clone());
        Ok(made)
    }

    /// Takes a value out, so that the caller has it alone until it [puts](Self::put) it back.
    pub fn take(&self, key: &K) -> Option<V> {
        let mut entries = self.lock();
        let index = entries.iter().position(|entry| entry.0 == *key)?;
        entries.remove(index).map(|entry| entry.1)
    }

    /// Adds a value, beside any others under that key, and drops the oldest if there are too many.
    pub fn put(&self, key: K, value: V) {
        self.put_into(self.lock(), key, value);
    }

    /// The first answer that `find` gives, from the latest value to the oldest.
    pub fn find_map<T>(&self, find: impl Fn(&V) -> Option<T>) -> Option<T> {
        self.lock().iter().find_map(|entry| find(&entry.1))
    }

    fn put_into(&self, mut entries: MutexGuard<'_, VecDeque<(K, V)>>, key: K, value: V) {
        entries.push_front((key, value));
        let oldest = (entries.len() > self.capacity).then(|| entries.pop_back());
        drop(entries);
        drop(oldest);
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(K, V)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_that_was_used_longest_ago_goes() {
        let cache = Cache::new(2);
        cache.put('a', 1);
        cache.put('b', 2);
        assert_eq!(cache.get_or_make(&'a', || Ok(9)).unwrap(), 1);
        assert_eq!(cache.get_or_make(&'c', || Ok(3)).unwrap(), 3);
        assert_eq!(
            ['a', 'b', 'c'].map(|key| cache.take(&key)),
            [Some(1), None, Some(3)]
        );
        assert_eq!(cache.get(&'a'), None);
    }
}
