//! `--bench`: times a plan on frames that stay on the GPU, through the public API.

use std::io::{self, Write};

use anyhow::Result;
use cuda_core::{Context, Device, Event, Stream};
use cuda_filters::{DeviceFrame, GpuFilter, HostFrame, Plan};

use crate::args::{Args, Backend};
use crate::report::{say, wrong_call};

/// Frames take turns in a ring this large, so that none is still in the GPU's cache.
const RING_BYTES: usize = 400 << 20;
const MAX_RING_FRAMES: usize = 256;

/// The fewest frames in a timed round.
const ROUND_FRAMES: usize = 500;
const ROUNDS: usize = 9;

/// Sources, each with its output.
type Ring = Vec<(DeviceFrame, DeviceFrame)>;

pub fn run(args: &Args) -> Result<()> {
    let (Some(source), [rung], false) = (
        args.raw_frames()?,
        &args.rungs[..],
        args.backend == Backend::Cpu,
    ) else {
        return Err(wrong_call(
            "--bench runs on a GPU, and takes --in-format, --in-size and one --vf",
        ));
    };
    let plan = rung.chain.plan(&source).map_err(wrong_call)?;
    let context = Context::primary(&Device::new(args.device)?)?;
    let stream = &Stream::new(&context)?;
    let mut ring = ring_of_noise(stream, &plan)?;

    let mut filter = GpuFilter::new(&context, &plan)?;
    if let Some(cause) = filter.missing_compiler() {
        say(format_args!("timing the slower, portable kernel: {cause}"));
    }
    let frame = median_microseconds(stream, &mut ring, |ring| {
        for (source, output) in ring {
            filter.run(stream, source.view(stream)?, output.view_mut(stream)?)?;
        }
        Ok(())
    })?;

    let mut filter = GpuFilter::for_batches(&context, &plan)?;
    let batch = median_microseconds(stream, &mut ring, |ring| {
        let pairs = ring
            .iter_mut()
            .map(|(source, output)| Ok((source.view(stream)?, output.view_mut(stream)?)));
        Ok(filter.run_batch(stream, pairs.collect::<Result<Vec<_>>>()?)?)
    })?;
    Ok(writeln!(
        io::stdout(),
        "frame\t{frame:.3}\nbatch\t{batch:.3}"
    )?)
}

fn ring_of_noise(stream: &Stream, plan: &Plan) -> Result<Ring> {
    let mut noise = HostFrame::new(plan.source())?;
    fastrand::fill(noise.as_bytes_mut());
    let pair = |_| {
        let mut source = DeviceFrame::new(stream, plan.source())?;
        source.upload(stream, noise.view())?;
        Ok((source, DeviceFrame::new(stream, plan.output())?))
    };
    let frames = RING_BYTES
        .div_ceil(plan.source().packed_bytes())
        .min(MAX_RING_FRAMES);
    (0..frames).map(pair).collect()
}

/// The time for one frame, when `lap` queues the whole ring.
fn median_microseconds(
    stream: &Stream,
    ring: &mut Ring,
    mut lap: impl FnMut(&mut Ring) -> Result<()>,
) -> Result<f64> {
    let (start, end) = (
        Event::timed(stream.context())?,
        Event::timed(stream.context())?,
    );
    let laps = ROUND_FRAMES.div_ceil(ring.len());
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        // An untimed lap first, so that the GPU is busy when the clock starts.
        lap(ring)?;
        stream.record(&start)?;
        (0..laps).try_for_each(|_| lap(ring))?;
        stream.record(&end)?;
        end.synchronize()?;
        times.push(end.elapsed_since(&start)?.as_secs_f64() * 1e6 / (laps * ring.len()) as f64);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}
