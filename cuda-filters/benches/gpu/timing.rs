//! Times work on a stream, on memory that is not in the cache.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use cuda_core::{DeviceBuffer, Event, Stream};
use cuda_filters::{DeviceFrame, FrameDesc, HostFrame};

use crate::{BATCH, Result};

pub type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// Sources and outputs each take turns in a pool this large, several times any GPU's L2 cache.
pub const POOL_BYTES: usize = 400 << 20;

/// Frames of noise that fill a pool, in whole batches.
pub fn frame_pool(stream: &Stream, desc: &FrameDesc) -> Result<Vec<DeviceFrame>> {
    let mut noise = HostFrame::new(desc)?;
    fastrand::fill(noise.as_bytes_mut());
    let frame = |_| {
        let mut frame = DeviceFrame::new(stream, desc)?;
        frame.upload(stream, noise.view())?;
        Ok(frame)
    };
    let count = POOL_BYTES.div_ceil(desc.packed_bytes());
    (0..count.next_multiple_of(BATCH)).map(frame).collect()
}

pub fn buffer_pool(stream: &Stream, bytes: usize) -> Result<Vec<DeviceBuffer<u8>>> {
    let buffer = |_| Ok(DeviceBuffer::zeroed(stream, bytes)?);
    (0..POOL_BYTES.div_ceil(bytes).max(2)).map(buffer).collect()
}

/// The `count` members of a pool whose turn it is. `count` divides its length.
pub fn turn<T>(pool: &mut [T], number: usize, count: usize) -> &mut [T] {
    let start = number * count % pool.len();
    &mut pool[start..start + count]
}

/// Times the work that a step queues for each number. `setup` makes the step, if it is asked for.
pub fn measure<S: FnMut(usize) -> Result>(
    group: &mut Group<'_>,
    name: &str,
    stream: &Stream,
    setup: impl Fn() -> Result<S>,
) {
    let mut step = None;
    let mut numbers = 0..;
    let mut time = |count: u64| -> Result<Duration> {
        let step = match &mut step {
            Some(step) => step,
            None => step.insert(setup()?),
        };
        let (start, end) = (
            Event::timed(stream.context())?,
            Event::timed(stream.context())?,
        );
        // A few untimed steps, so that the GPU is busy when the clock starts.
        numbers.by_ref().take(4).try_for_each(&mut *step)?;
        stream.record(&start)?;
        numbers.by_ref().take(count as usize).try_for_each(step)?;
        stream.record(&end)?;
        end.synchronize()?;
        Ok(end.elapsed_since(&start)?)
    };
    let mut is_ready = false;
    group.bench_function(name, |bencher| {
        // Criterion sizes its samples by the first ones, which must not include the setup.
        if !std::mem::replace(&mut is_ready, true) {
            time(1).unwrap();
        }
        bencher.iter_custom(|count| time(count).unwrap());
    });
}

/// Times a job, and a copy that moves the `bytes` that one step of it reads and writes.
pub fn beside_a_copy<S: FnMut(usize) -> Result>(
    criterion: &mut Criterion,
    name: &str,
    stream: &Stream,
    bytes: usize,
    setup: impl Fn() -> Result<S>,
) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, "filter", stream, setup);
    measure(&mut group, "copy", stream, || {
        let (from, mut to) = (
            buffer_pool(stream, bytes / 2)?,
            buffer_pool(stream, bytes / 2)?,
        );
        Ok(move |number: usize| {
            let index = number % from.len();
            Ok(stream.copy(from[index].view(stream)?, to[index].view_mut(stream)?)?)
        })
    });
}
