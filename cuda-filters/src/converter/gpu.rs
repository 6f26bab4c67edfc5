//! What a converter keeps on GPUs: kernels for each context, placements, and scratch memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cuda_core::{Context, Stream};

use super::plans::Entry;
use crate::Result;
use crate::cache::{Cache, KEPT_CONTEXTS, lock};
use crate::gpu::{Choice, Gpu, Placement, Workspace};
use crate::pool::Pool;

/// How many threads or streams scratch memory is kept for.
pub(super) const KEPT_WORKSPACES: usize = 16;

/// What all of a converter's descriptions share.
pub(super) struct Gpus {
    contexts: Cache<Context, Arc<Gpu>>,
    workspaces: Pool<StreamWorkspace>,
}

/// A description's placements, the latest first.
#[derive(Default)]
pub(super) struct GpuPlacements(Mutex<Vec<Arc<OnGpu>>>);

/// A plan made ready in one context.
pub(super) struct OnGpu {
    gpu: Arc<Gpu>,
    choice: Choice,
    pub placement: Placement<Gpu>,
    /// Whether it is kept for good, since a captured graph may hold the addresses of its tables.
    is_prepared: AtomicBool,
    /// For the same reason, it has a workspace of its own on each stream that it was prepared for.
    prepared_workspaces: Pool<StreamWorkspace>,
}

/// A workspace, and the stream that uses it. It holds the stream's handle and no `Stream`, since the
/// owner of a borrowed stream may destroy that.
struct StreamWorkspace {
    context: Context,
    handle: usize,
    workspace: Workspace,
}

impl Gpus {
    pub fn new() -> Self {
        Self {
            contexts: Cache::new(KEPT_CONTEXTS),
            workspaces: Pool::new(KEPT_WORKSPACES),
        }
    }

    /// Makes `context` seem to be on a machine with no NVRTC.
    #[cfg(test)]
    pub fn hide_compiler(&self, context: &Context) -> Result<()> {
        let gpu = || Ok(Arc::new(Gpu::new(context)?.without_compiler()));
        self.contexts.get_or_make(context, gpu).map(drop)
    }

    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.contexts
            .find_map(|gpu| gpu.missing_compiler().cloned())
    }

    /// The placement of an entry in `context`. The first call may compile, and upload tables.
    pub fn place(&self, entry: &Entry, context: &Context, choice: Choice) -> Result<Arc<OnGpu>> {
        let find = |placements: &[Arc<OnGpu>]| {
            let is_it = |kept: &&Arc<OnGpu>| kept.choice == choice && kept.context() == context;
            placements.iter().find(is_it).cloned()
        };
        if let Some(kept) = find(&lock(&entry.on_gpus.0)) {
            return Ok(kept);
        }
        let new_gpu = || Gpu::new(context).map(Arc::new);
        let gpu = self.contexts.get_or_make(context, new_gpu)?;
        let made = Arc::new(OnGpu {
            placement: Placement::new(&*gpu, &entry.plan, choice)?,
            gpu,
            choice,
            is_prepared: AtomicBool::new(false),
            prepared_workspaces: Pool::new(usize::MAX),
        });

        let mut placements = lock(&entry.on_gpus.0);
        if let Some(from_another_thread) = find(&placements) {
            return Ok(from_another_thread);
        }
        placements.insert(0, made.clone());
        let mut unprepared = (0..placements.len()).filter(|&i| !placements[i].is_prepared());
        let oldest = unprepared.nth(KEPT_CONTEXTS);
        let oldest = oldest.map(|index| placements.remove(index));
        // Dropping a placement may wait for a GPU.
        drop(placements);
        drop(oldest);
        Ok(made)
    }

    /// As [`Self::place`], but the placement is ready for `stream`, and stays as long as `entry`.
    pub fn prepare(&self, entry: &Entry, stream: &Stream, choice: Choice) -> Result<Arc<OnGpu>> {
        let on_gpu = loop {
            let on_gpu = self.place(entry, stream.context(), choice)?;
            // Other threads may have pushed it out since.
            let placements = lock(&entry.on_gpus.0);
            if placements.iter().any(|kept| Arc::ptr_eq(kept, &on_gpu)) {
                on_gpu.is_prepared.store(true, Relaxed);
                break on_gpu;
            }
        };
        let pool = &on_gpu.prepared_workspaces;
        let mut lent = take(pool, stream).unwrap_or_else(|| StreamWorkspace::new(stream));
        lent.workspace.make_room(&on_gpu.gpu, &on_gpu.placement)?;
        let outcome = lent.workspace.prepare(stream, &on_gpu.placement);
        if on_gpu.placement.workspace_bytes() > 0 {
            pool.put(lent);
        }
        outcome.map(|()| on_gpu)
    }

    /// Lends `work` a workspace that has room for the placement, and that no other stream is using.
    pub fn with_workspace(
        &self,
        on_gpu: &OnGpu,
        stream: &Stream,
        work: impl FnOnce(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        if on_gpu.placement.workspace_bytes() == 0 {
            return work(&mut Workspace::default());
        }
        let (pool, lent) = match take(&on_gpu.prepared_workspaces, stream) {
            Some(prepared) => (&on_gpu.prepared_workspaces, Some(prepared)),
            None => (&self.workspaces, take(&self.workspaces, stream)),
        };
        let mut lent = lent.unwrap_or_else(|| StreamWorkspace::new(stream));
        let room = lent.workspace.make_room(&on_gpu.gpu, &on_gpu.placement);
        let outcome = room.and_then(|()| work(&mut lent.workspace));
        pool.put(lent);
        outcome
    }
}

impl GpuPlacements {
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }
}

impl OnGpu {
    fn context(&self) -> &Context {
        self.gpu.home().context()
    }

    fn is_prepared(&self) -> bool {
        self.is_prepared.load(Relaxed)
    }
}

impl StreamWorkspace {
    fn new(stream: &Stream) -> Self {
        Self {
            context: stream.context().clone(),
            handle: stream.raw().addr(),
            workspace: Workspace::default(),
        }
    }
}

/// The default streams of all contexts have the same handle, so the context counts too.
fn take(pool: &Pool<StreamWorkspace>, stream: &Stream) -> Option<StreamWorkspace> {
    pool.take(|idle| idle.handle == stream.raw().addr() && idle.context == *stream.context())
}
