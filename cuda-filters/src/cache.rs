//! A small cache that threads share.

use std::hash::Hash;
use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use crate::Result;

/// How many contexts a filter keeps kernels for.
pub(crate) const KEPT_CONTEXTS: usize = 16;

/// Keeps the values that were used last. No lock is held while a value is made or dropped, since
/// either may wait for a compiler or a GPU.
pub(crate) struct Cache<K, V>(Mutex<LruCache<K, V>>);

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        let capacity = NonZero::new(capacity).unwrap_or(NonZero::<usize>::MIN);
        Self(Mutex::new(LruCache::new(capacity)))
    }

    /// A clone of the value under `key`. It does not allocate.
    pub fn get(&self, key: &K) -> Option<V> {
        get_cloned(&mut lock(&self.0), key)
    }

    /// As [`Self::get`], but a missing value is made and kept. Two threads may both make it,
    /// but both get the same one.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let made = make()?;
        let mut entries = lock(&self.0);
        if let Some(value) = entries.get(key) {
            return Ok(value.clone());
        }
        let oldest = entries.push(key.clone(), made.clone());
        drop(entries);
        drop(oldest);
        Ok(made)
    }

    /// The first answer that `find` gives, from the latest value to the oldest.
    pub fn find_map<T>(&self, find: impl Fn(&V) -> Option<T>) -> Option<T> {
        lock(&self.0).iter().find_map(|(_, value)| find(value))
    }
}

/// Looks `key` up, and marks it as used. A video's frames ask for the same key again and again,
/// and comparing with the latest one is much faster than hashing.
pub(crate) fn get_cloned<K: Eq + Hash, V: Clone>(map: &mut LruCache<K, V>, key: &K) -> Option<V> {
    match map.peek_mru() {
        Some((latest, value)) if latest == key => Some(value.clone()),
        _ => map.get(key).cloned(),
    }
}

/// Locks a collection that a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_that_was_used_longest_ago_goes() {
        let cache = Cache::new(2);
        for (key, made, given) in [('a', 1, 1), ('b', 2, 2), ('a', 9, 1), ('c', 3, 3)] {
            assert_eq!(cache.get_or_make(&key, || Ok(made)).unwrap(), given);
        }
        assert_eq!(
            ['a', 'b', 'c'].map(|key| cache.get(&key)),
            [Some(1), None, Some(3)]
        );
    }
}
