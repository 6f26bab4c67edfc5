//! The JPEG decoder of each GPU, and the streams and memory of the calls that use it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;

use cuda_core::{Context, Stream};
use cuda_filters::Result;

use crate::fork::lock;

/// How many calls on files `map` keeps in flight, and so how many lanes are kept for each GPU.
pub const CALLS_IN_FLIGHT: usize = 4;

/// By the GPU's number. It is reached only with a GPU's stream, which a fork's child is refused.
static GPUS: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Gpu {
    decoder: Option<Arc<jpeg::Decoder>>,
    idle: Vec<(Stream, jpeg::Batch)>,
}

/// A GPU's decoder, or `None` with no NVRTC. The first call blocks while its kernels are compiled,
/// and runs `meanwhile` on another thread, if one can be started.
pub fn decoder(context: &Context, meanwhile: impl FnOnce() + Send) -> Option<Arc<jpeg::Decoder>> {
    let mut gpus = lock(&GPUS);
    let gpu = gpus.entry(context.device().ordinal()).or_default();
    if gpu.decoder.is_none() {
        gpu.decoder = thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, meanwhile);
            jpeg::Decoder::new(context).ok().map(Arc::new)
        });
    }
    gpu.decoder.clone()
}

/// The stream and the memory with which one call decodes on a GPU.
pub struct Lane {
    pub stream: Stream,
    pub batch: jpeg::Batch,
}

impl Lane {
    pub fn take(context: &Context) -> Result<Self> {
        let mut gpus = lock(&GPUS);
        let gpu = gpus.entry(context.device().ordinal()).or_default();
        let (stream, batch) = match gpu.idle.pop() {
            Some(idle) => idle,
            None => (Stream::new(context)?, jpeg::Batch::new()),
        };
        Ok(Self { stream, batch })
    }

    pub fn give_back(self) {
        let mut gpus = lock(&GPUS);
        let gpu = gpus.get_mut(&self.stream.context().device().ordinal());
        if let Some(gpu) = gpu.filter(|gpu| gpu.idle.len() < CALLS_IN_FLIGHT) {
            gpu.idle.push((self.stream, self.batch));
        }
    }
}

pub fn free_idle_memory() {
    // A fork's child must neither wait for the lock nor touch its parent's GPU.
    if crate::streams::has_used_a_gpu() {
        lock(&GPUS).values_mut().for_each(|gpu| gpu.idle.clear());
    }
}
