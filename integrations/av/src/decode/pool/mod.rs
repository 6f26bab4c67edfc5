//! Threads that decode runs of packets, with decoders that are kept from run to run.
//!
//! A `run` is the packets from one entry point on. `queue` chooses which run starts next, and where.
//! The run then holds a `lease` of a decoder until it ends.

mod lease;
mod limits;
mod queue;
mod run;

pub(super) use lease::Lease;
pub use limits::DecoderLimits;
pub(super) use limits::{cores, nvdec_units};
pub(super) use queue::{Capacity, Side};
pub(super) use run::{Run, Work};

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{fmt, io, mem};

use cuda_core::{Context, Stream};

use self::queue::{Queue, Task};
use super::decoder::Setup;
use crate::{Ffmpeg, Result, lock};

/// While one decoder waits for its frame, the other keeps the unit busy.
const DECODERS_FOR_EACH_UNIT: usize = 2;

/// A pool of video decoders and their threads, on a GPU's NVDEC units or on the CPU. It decodes
/// [chosen frames](Self::decode) of any number of files. Threads may share it, and clones are the same pool.
///
/// Threads and decoders are made as they are needed, and are kept until the last clone is dropped.
#[derive(Clone)]
pub struct Decoders {
    pool: Arc<Pool>,
    /// The pool's own threads have none, since its drop waits for them.
    _owner: Option<Arc<Owner>>,
}

struct Owner(Arc<Pool>);

pub(super) struct Pool {
    gpu: Option<Context>,
    capacity: Capacity,
    setup: Setup,
    state: Mutex<State>,
    has_task: Condvar,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct State {
    queue: Queue,
    threads: Vec<JoinHandle<()>>,
    /// The threads that are waiting for a task, or are about to look for their first.
    idle_threads: usize,
}

impl Decoders {
    /// A pool that decodes on `gpu` where it can, or else on the CPU. By default it has two decoders
    /// for each NVDEC unit, or one for each core.
    pub fn new(gpu: Option<&Context>, limits: &DecoderLimits) -> Result<Self> {
        let usual = |gpu| nvdec_units(gpu) * DECODERS_FOR_EACH_UNIT;
        let decoders = (limits.decoders()).unwrap_or_else(|| gpu.map_or_else(cores, usual));
        let capacity = Capacity {
            decoders: match gpu {
                Some(_) => [
                    decoders.max(limits.cpu_helpers(decoders)).min(cores()),
                    decoders,
                ],
                None => [decoders, 0],
            },
            bytes: [limits.memory_bytes(None), limits.memory_bytes(gpu)],
            cpu_helpers: limits.cpu_helpers(decoders),
            errands: cores(),
        };
        let setup = Setup {
            software_threads: 1,
            nvdec_threads: 1,
            is_shared: true,
            stops_at_damage: false,
        };
        Self::with_capacity(gpu, capacity, setup)
    }

    pub(super) fn with_capacity(
        gpu: Option<&Context>,
        capacity: Capacity,
        setup: Setup,
    ) -> Result<Self> {
        Ffmpeg::load()?;
        let pool = Arc::new(Pool {
            gpu: gpu.cloned(),
            capacity,
            setup,
            state: Mutex::default(),
            has_task: Condvar::new(),
            is_closed: AtomicBool::new(false),
        });
        // With one thread all work gets done, so a later failure to start another does no harm.
        pool.add_thread(&mut pool.state())?;
        Ok(Self {
            _owner: Some(Arc::new(Owner(pool.clone()))),
            pool,
        })
    }

    /// The GPU that it decodes on.
    pub fn gpu(&self) -> Option<&Context> {
        self.pool.gpu.as_ref()
    }

    /// How many decoders work at once, apart from any helpers on the CPU.
    pub fn count(&self) -> usize {
        self.pool.capacity.decoders[self.side() as usize]
    }

    /// The bound on those decoders' memory.
    pub fn memory_bytes(&self) -> usize {
        self.pool.capacity.bytes[self.side() as usize]
    }

    fn side(&self) -> Side {
        self.gpu().map_or(Side::Cpu, |_| Side::Nvdec)
    }

    /// Does `errand` on one of the pool's threads, before any run that waits. It is meant for opening
    /// files, and as many are done at once as there are cores.
    pub fn spawn(&self, errand: impl FnOnce(&Self) + Send + 'static) {
        self.pool.change(|queue| queue.add_errand(Box::new(errand)));
    }

    /// Gives up all work, closes the decoders and waits for the threads. The pool decodes nothing
    /// after that. Dropping the last clone does the same.
    pub fn close(&self) {
        self.pool.close();
    }
}

impl Pool {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the queue, and sets a thread to any task that can then start.
    fn change(self: &Arc<Self>, change: impl FnOnce(&mut Queue)) {
        let mut state = self.state();
        change(&mut state.queue);
        if self.is_closed.load(Relaxed) {
            let abandoned = state.queue.take_all();
            drop(state);
            return abandoned.give_up();
        }
        self.wake_one(&mut state);
    }

    /// Each thread that takes a task calls this again, until no task is left that can start.
    fn wake_one(self: &Arc<Self>, state: &mut State) {
        if !state.queue.has_task(&self.capacity) {
            return;
        }
        if state.idle_threads > 0 {
            self.has_task.notify_one();
        } else {
            let _ = self.add_thread(state);
        }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let decoders = Decoders {
            pool: self.clone(),
            _owner: None,
        };
        let builder = thread::Builder::new().name("cuframe-decode".to_owned());
        state.threads.push(builder.spawn(move || work(&decoders))?);
        state.idle_threads += 1;
        Ok(())
    }

    fn wait_for_task(self: &Arc<Self>) -> Option<Task> {
        let mut state = self.state();
        while !self.is_closed.load(Relaxed) {
            if let Some(task) = state.queue.take_task(self) {
                state.idle_threads -= 1;
                self.wake_one(&mut state);
                return Some(task);
            }
            state = (self.has_task.wait(state)).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn close(self: &Arc<Self>) {
        let threads = {
            let mut state = self.state();
            self.is_closed.store(true, Relaxed);
            mem::take(&mut state.threads)
        };
        self.has_task.notify_all();
        self.change(|_| ());
        // The last clone may be dropped by something that a thread of the pool was given.
        let this_thread = thread::current().id();
        for thread in threads
            .into_iter()
            .filter(|it| it.thread().id() != this_thread)
        {
            let _ = thread.join();
        }
    }
}

/// What each thread does.
fn work(decoders: &Decoders) {
    let pool = &decoders.pool;
    let mut stream = None;
    while let Some(task) = pool.wait_for_task() {
        let side = task.side();
        // After a panic in a caller's code, the recipients that are dropped report the failure.
        let _ = catch_unwind(AssertUnwindSafe(|| match task {
            Task::Errand(errand) => errand(decoders),
            Task::Resume(_, run) => run.advance(None, stream_of(pool, &mut stream)),
            Task::Start {
                run,
                lease,
                evicted,
            } => {
                drop(evicted);
                run.advance(Some(lease), stream_of(pool, &mut stream));
            }
        }));
        let mut state = pool.state();
        state.queue.end_task(side);
        state.idle_threads += 1;
    }
}

/// A thread's own stream, if the pool has a GPU and one can be made.
fn stream_of<'a>(pool: &Pool, stream: &'a mut Option<Stream>) -> Option<&'a Stream> {
    if stream.is_none() {
        *stream = Stream::new(pool.gpu.as_ref()?).ok();
    }
    stream.as_ref()
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl fmt::Debug for Decoders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoders")
            .field("gpu", &self.gpu())
            .field("count", &self.count())
            .finish_non_exhaustive()
    }
}
