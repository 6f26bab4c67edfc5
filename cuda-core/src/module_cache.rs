//! The modules loaded in one context, and when it is safe to unload them.
//!
//! A launch records nothing, so a module is known to be idle only once it has no users and every
//! stream has been waited for. Streams wait when they are dropped; the live ones are listed here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cuda_sys::{CUstream, CUstream_st};
use lru::LruCache;

use crate::compile::Digest;
use crate::current::Current;
use crate::driver::Handle;
use crate::module::Loaded;
use crate::stream::drain;
use crate::sync::lock;
use crate::{Context, Result};

/// When this many modules have no users, the older half is unloaded.
const MAX_UNUSED: usize = 128;

pub(crate) struct ModuleCache {
    modules: Mutex<LruCache<Digest, Arc<Loaded>>>,
    streams: Mutex<Vec<Handle<CUstream_st>>>,
    /// A stream went away with work that could not be awaited, and may be running any module.
    never_unload: AtomicBool,
}

impl ModuleCache {
    pub(crate) fn new() -> Self {
        Self {
            modules: Mutex::new(LruCache::unbounded()),
            streams: Mutex::default(),
            never_unload: AtomicBool::new(false),
        }
    }

    /// The module under `key`. `load` runs unlocked, so threads compile side by side.
    pub(crate) fn get_or_load(
        &self,
        context: &Context,
        key: Digest,
        load: impl FnOnce() -> Result<Loaded>,
    ) -> Result<Arc<Loaded>> {
        if let Some(module) = lock(&self.modules).get(&key) {
            return Ok(module.clone());
        }
        let loaded = load()?;
        let module = lock(&self.modules)
            .get_or_insert(key, || Arc::new(loaded))
            .clone();
        context.clean_up(|current| self.evict(current));
        Ok(module)
    }

    fn evict(&self, current: &Current<'_>) -> Result<()> {
        // Held throughout, so that no module gains a user between the wait and its unloading.
        let mut modules = lock(&self.modules);
        let unused = modules
            .iter()
            .filter(|(_, module)| Arc::strong_count(module) == 1);
        let newest_first: Vec<Digest> = unused.map(|(key, _)| *key).collect();
        if newest_first.len() < MAX_UNUSED {
            return Ok(());
        }
        for stream in lock(&self.streams).iter() {
            // SAFETY: a stream leaves the list, under this lock, before it is destroyed.
            unsafe { drain(current, stream.0) }?;
        }
        if !self.never_unload.load(Ordering::SeqCst) {
            for key in &newest_first[MAX_UNUSED / 2..] {
                modules.pop(key);
            }
        }
        Ok(())
    }

    pub(crate) fn add_stream(&self, stream: CUstream) {
        lock(&self.streams).push(Handle(stream));
    }

    /// Removes one entry: a borrowed stream is listed once for each time that it was wrapped.
    pub(crate) fn remove_stream(&self, stream: CUstream) {
        let mut streams = lock(&self.streams);
        if let Some(index) = streams.iter().position(|listed| listed.0 == stream) {
            streams.swap_remove(index);
        }
    }

    pub(crate) fn never_unload(&self) {
        self.never_unload.store(true, Ordering::SeqCst);
    }
}

impl Drop for ModuleCache {
    fn drop(&mut self) {
        if *self.never_unload.get_mut() {
            while let Some((_, module)) = lock(&self.modules).pop_lru() {
                std::mem::forget(module);
            }
        }
    }
}
