//! The modules loaded in one context, and when it is safe to unload them.
//!
//! A launch records nothing, so a module with no users may still be running on any stream. It is
//! therefore unloaded in two steps, neither of which waits. First it leaves the cache, and an event
//! is recorded on every stream. A later load then finds those events complete, and unloads it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use cuda_sys::{CUevent_flags, CUevent_st, CUstream};
use lru::LruCache;

use crate::compile::Digest;
use crate::current::{Current, RawContext};
use crate::driver::{Handle, call, readiness};
use crate::module::Loaded;
use crate::stream::is_capturing;
use crate::sync::lock;
use crate::{Context, Result};

/// When this many modules have no users, all but the newest half of this number are retired.
const MAX_UNUSED: usize = 128;

pub(crate) struct ModuleCache {
    modules: Mutex<LruCache<Digest, Arc<Loaded>>>,
    retired: Mutex<Retired>,
    /// A stream went away with work that could not be awaited, and may be running any module.
    never_unload: AtomicBool,
}

/// Modules that have left the cache, and so can gain no user. No more join them until they are
/// unloaded.
#[derive(Default)]
struct Retired {
    modules: Vec<Arc<Loaded>>,
    /// One for each stream, after their last launch. `None` until all could be recorded.
    marks: Option<Vec<Mark>>,
}

impl ModuleCache {
    pub(crate) fn new() -> Self {
        Self {
            modules: Mutex::new(LruCache::unbounded()),
            retired: Mutex::default(),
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
        let loaded = Arc::new(load()?);
        // If another thread was quicker, `loaded` is unloaded, after the lock is released.
        let module = lock(&self.modules)
            .get_or_insert(key, || loaded.clone())
            .clone();
        // The driver may take its time over unloading, so that too happens with no lock held.
        context.clean_up(|current| self.take_idle(context, current).map(drop));
        Ok(module)
    }

    /// Retires the modules in excess, and gives back the retired ones if no stream can still be
    /// running them.
    fn take_idle(&self, context: &Context, current: &Current<'_>) -> Result<Vec<Arc<Loaded>>> {
        let mut retired = lock(&self.retired);
        if retired.modules.is_empty() {
            retired.modules = self.take_excess();
        }
        if retired.modules.is_empty() {
            return Ok(Vec::new());
        }
        // A stream that cannot be awaited sets the flag before it leaves this list. So it is either
        // in the list or seen in the flag, provided that they are read in this order.
        let queues = context.state().queues.open();
        if self.never_unload.load(Ordering::SeqCst) {
            return Ok(Vec::new());
        }
        // Recording an event would add to a capture, and querying one could end it.
        for queue in &queues {
            // SAFETY: the queue keeps its handle valid during the closure.
            let capturing =
                queue.unless_finished(|stream| unsafe { is_capturing(current, stream) });
            if capturing? == Some(true) {
                return Ok(Vec::new());
            }
        }
        // After a failure from here on the marks are gone, and the next load records new ones.
        let marks = match retired.marks.take() {
            Some(marks) => marks,
            None => {
                let mut marks = Vec::new();
                for queue in &queues {
                    // SAFETY: the queue keeps its handle valid during the closure.
                    let record = |stream| unsafe { Mark::record(context, current, stream) };
                    marks.extend(queue.unless_finished(record)?);
                }
                marks
            }
        };
        for mark in &marks {
            if !mark.is_reached(current)? {
                retired.marks = Some(marks);
                return Ok(Vec::new());
            }
        }
        Ok(mem::take(&mut retired.modules))
    }

    fn take_excess(&self) -> Vec<Arc<Loaded>> {
        let mut modules = lock(&self.modules);
        let unused = modules
            .iter()
            .filter(|(_, module)| Arc::strong_count(module) == 1);
        let newest_first: Vec<Digest> = unused.map(|(key, _)| *key).collect();
        if newest_first.len() < MAX_UNUSED {
            return Vec::new();
        }
        newest_first[MAX_UNUSED / 2..]
            .iter()
            .filter_map(|key| modules.pop(key))
            .collect()
    }

    pub(crate) fn never_unload(&self) {
        self.never_unload.store(true, Ordering::SeqCst);
    }
}

/// Every stream keeps its context alive, so by now they have all been dropped and waited for.
impl Drop for ModuleCache {
    fn drop(&mut self) {
        if *self.never_unload.get_mut() {
            mem::forget(mem::take(&mut lock(&self.retired).modules));
            while let Some((_, module)) = lock(&self.modules).pop_lru() {
                mem::forget(module);
            }
        }
    }
}

/// A recorded event. An [`Event`](crate::Event) would keep the context alive, and since the context
/// owns the cache, neither would ever be dropped.
struct Mark {
    event: Handle<CUevent_st>,
    context: Arc<RawContext>,
}

impl Mark {
    /// # Safety
    ///
    /// `stream` must be alive, and of `context`.
    unsafe fn record(context: &Context, current: &Current<'_>, stream: CUstream) -> Result<Self> {
        let mut event = ptr::null_mut();
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING.0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(current, cuEventCreate(&mut event, flags)) }?;
        let mark = Self {
            event: Handle(event),
            context: context.state().raw.clone(),
        };
        // SAFETY: the event is alive, and the caller vouches for the stream.
        unsafe { call!(current, cuEventRecord(event, stream)) }?;
        Ok(mark)
    }

    fn is_reached(&self, current: &Current<'_>) -> Result<bool> {
        // SAFETY: `self` keeps the event alive.
        readiness(unsafe { call!(current, cuEventQuery(self.event.0)) })
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: this is the event's last use.
        self.context
            .clean_up(|current| unsafe { call!(current, cuEventDestroy_v2(self.event.0)) });
    }
}
