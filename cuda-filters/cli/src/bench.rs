//! `--bench`: times a `Converter` on frames that stay on the GPU.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::Result;
use cuda_core::{Context, Device, DeviceBuffer, Event, Kernel, LaunchConfig, Program, Stream};
use cuda_filters::{Converter, DeviceFrame, FrameDesc, HostFrame, Plan};

use crate::args::{Args, Backend};
use crate::report::{say, wrong_call};

/// This much other traffic between two uses of a frame pushes it out of the GPU's L2 cache.
const EVICTING_BYTES: usize = 400 << 20;
/// The most that the pool's outputs may take, when they are much larger than their sources.
const MAX_OUTPUT_BYTES: usize = 2 << 30;

/// The fewest frames in a timed round, and the most in the pool.
const ROUND_FRAMES: usize = 500;
const ROUNDS: usize = 9;

/// About 20 ms, in which the host queues a whole round.
const HEAD_START_CYCLES: i64 = 40_000_000;

/// A source and its output.
type Pair = (DeviceFrame, DeviceFrame);

/// Frames that take turns, so that none is still in the cache when its turn comes.
struct Pool {
    pairs: Vec<Pair>,
    /// Small frames fit in the cache even when there are enough for a whole round. Then a round
    /// uses each of them once, and this buffer is filled beforehand to push them out.
    evictor: Option<DeviceBuffer<u8>>,
}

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
    let staged = rung.filters.chain();
    let ([chain], None) = (staged.chains(), staged.bwdif()) else {
        return Err(wrong_call(
            "--bench times one converter, so it takes no overlay, tile, bwdif or yadif",
        ));
    };
    let plan = chain.plan(&source).map_err(wrong_call)?;
    let context = Context::primary(&Device::new(args.device)?)?;
    let stream = &Stream::new(&context)?;
    let mut pool = pool_of_noise(stream, &plan)?;

    let converter = Converter::from_chain(chain.clone(), cuda_filters::Backend::InPlace);
    converter.prepare(stream, &source)?;
    converter.prepare_batch(stream, &source)?;
    if let Some(cause) = converter.missing_compiler() {
        say(format_args!("timing a slower kernel: {cause}"));
    }
    let run = |(source, output): &mut Pair| -> Result<()> {
        Ok(converter.run(source.view(stream)?, output.view_mut(stream)?)?)
    };
    let frame = median_microseconds(stream, &mut pool, None, |pairs| {
        pairs.iter_mut().try_for_each(run)
    })?;
    let behind = match Idler::new(&context) {
        Err(error) if error.is_compiler_unavailable() => None,
        idler => Some(time_behind(stream, &mut pool, &idler?, run)?),
    };

    let batch = median_microseconds(stream, &mut pool, None, |pairs| {
        let pairs = pairs
            .iter_mut()
            .map(|(source, output)| Ok((source.view(stream)?, output.view_mut(stream)?)));
        Ok(converter.run_batch(pairs.collect::<Result<Vec<_>>>()?)?)
    })?;
    writeln!(io::stdout(), "frame\t{frame:.3}\nbatch\t{batch:.3}")?;
    if let Some(behind) = behind {
        writeln!(io::stdout(), "behind\t{behind:.3}")?;
    }
    Ok(())
}

/// The kernel of `idle.cu`.
struct Idler(Kernel<i64>);

impl Idler {
    fn new(context: &Context) -> cuda_core::Result<Self> {
        let module = context.load_program(&Program::new("idle.cu", include_str!("idle.cu")))?;
        module.kernel("idle").map(Self)
    }

    fn idle(&self, stream: &Stream, cycles: i64) -> Result<()> {
        // SAFETY: the kernel takes one 64-bit number, and touches no memory.
        Ok(unsafe { stream.launch(&self.0, LaunchConfig::linear(1, 1), &cycles) }?)
    }
}

/// What a frame adds to a stream that has an unrelated small kernel before each frame.
fn time_behind(
    stream: &Stream,
    pool: &mut Pool,
    idler: &Idler,
    mut run: impl FnMut(&mut Pair) -> Result<()>,
) -> Result<f64> {
    let alone = median_microseconds(stream, pool, Some(idler), |pairs| {
        pairs.iter().try_for_each(|_| idler.idle(stream, 0))
    })?;
    let both = median_microseconds(stream, pool, Some(idler), |pairs| {
        pairs.iter_mut().try_for_each(|pair| {
            idler.idle(stream, 0)?;
            run(pair)
        })
    })?;
    Ok(both - alone)
}

fn pool_of_noise(stream: &Stream, plan: &Plan) -> Result<Pool> {
    let noise = noise(plan.source())?;
    let pair = |_| {
        let mut source = DeviceFrame::new(stream, plan.source())?;
        source.upload(stream, noise.view())?;
        Ok((source, DeviceFrame::new(stream, plan.output())?))
    };
    let source_bytes = plan.source().packed_bytes();
    let output_bytes = plan.output().packed_bytes();
    let frames = pool_frames(source_bytes, output_bytes);
    let needs_evictor = frames * (source_bytes + output_bytes) < EVICTING_BYTES;
    Ok(Pool {
        pairs: (0..frames).map(pair).collect::<Result<_>>()?,
        evictor: needs_evictor
            .then(|| DeviceBuffer::zeroed(stream, EVICTING_BYTES))
            .transpose()?,
    })
}

/// How many pairs the pool has: enough for the sources alone to empty the cache, within the limits.
fn pool_frames(source_bytes: usize, output_bytes: usize) -> usize {
    EVICTING_BYTES
        .div_ceil(source_bytes)
        .min(MAX_OUTPUT_BYTES / output_bytes)
        .clamp(1, ROUND_FRAMES)
}

/// A frame of random samples. Floats lie between 0 and 1, since random bits would include NaNs and
/// infinities, which no real frame has.
fn noise(desc: &FrameDesc) -> Result<HostFrame> {
    /// These bits are numbers between 0 and 1, both as f16 and as bf16.
    const HALVES: Range<u16> = 0x2000..0x3C00;

    let mut frame = HostFrame::new(desc)?;
    let bytes = frame.as_bytes_mut();
    match (desc.format().is_float(), desc.format().depth()) {
        (false, _) => fastrand::fill(bytes),
        (true, 16) => bytes
            .as_chunks_mut()
            .0
            .fill_with(|| fastrand::u16(HALVES).to_le_bytes()),
        (true, _) => bytes
            .as_chunks_mut()
            .0
            .fill_with(|| fastrand::f32().to_le_bytes()),
    }
    Ok(frame)
}

/// The time for one frame, when `lap` queues the whole pool. With `head_start`, the GPU idles while
/// the host queues each round, so that the host's pace is left out.
fn median_microseconds(
    stream: &Stream,
    pool: &mut Pool,
    head_start: Option<&Idler>,
    mut lap: impl FnMut(&mut [Pair]) -> Result<()>,
) -> Result<f64> {
    let (start, end) = (
        Event::timed(stream.context())?,
        Event::timed(stream.context())?,
    );
    let Pool { pairs, evictor } = pool;
    let laps = ROUND_FRAMES.div_ceil(pairs.len());
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        // An untimed lap first, so that the GPU is busy when the clock starts.
        lap(pairs)?;
        if let Some(evictor) = evictor {
            stream.fill(evictor.view_mut(stream)?, 0)?;
        }
        if let Some(idler) = head_start {
            idler.idle(stream, HEAD_START_CYCLES)?;
        }
        stream.record(&start)?;
        (0..laps).try_for_each(|_| lap(pairs))?;
        stream.record(&end)?;
        end.synchronize()?;
        times.push(end.elapsed_since(&start)?.as_secs_f64() * 1e6 / (laps * pairs.len()) as f64);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use cuda_filters::{Chain, PixelFormat};
    use fake_driver::FakeDriver;

    use super::*;

    const fn nv12_bytes(width: usize, height: usize) -> usize {
        width * height * 3 / 2
    }

    #[test]
    fn the_pool_holds_400_mib_of_sources_unless_its_outputs_would_pass_2_gib() {
        let small = nv12_bytes(320, 180);
        let hd = nv12_bytes(1920, 1080);
        let uhd = nv12_bytes(3840, 2160);
        let huge = nv12_bytes(7680, 4320);
        assert_eq!(pool_frames(hd, small), 135);
        assert_eq!(pool_frames(hd, uhd), 135);
        assert_eq!(pool_frames(uhd, hd), 34);
        assert_eq!(pool_frames(small, huge), 43);
        assert_eq!(pool_frames(small, 3 << 30), 1);
    }

    #[test]
    fn small_frames_are_pushed_out_of_the_cache_and_then_timed_once() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let source = FrameDesc::new(PixelFormat::NV12, 64, 64)?;
        let plan = "scale=32:32".parse::<Chain>()?.plan(&source)?;
        let mut pool = pool_of_noise(stream, &plan)?;
        assert_eq!(
            pool.evictor.as_ref().map(DeviceBuffer::len),
            Some(400 << 20)
        );

        // A small buffer shows the order of the calls as well, and is quicker to fill.
        pool.evictor = Some(DeviceBuffer::zeroed(stream, 1)?);
        let mut calls_before_laps = Vec::new();
        median_microseconds(stream, &mut pool, None, |_| {
            calls_before_laps.push(fake.take_work_calls());
            Ok(())
        })?;
        assert_eq!(calls_before_laps.len(), 2 * ROUNDS);
        for round in calls_before_laps.chunks(2) {
            assert_eq!(round[1], ["cuMemsetD8Async", "cuEventRecord"]);
        }
        Ok(())
    }

    #[test]
    fn float_noise_lies_between_0_and_1() -> Result<()> {
        let halves = noise(&FrameDesc::new(PixelFormat::RGBPF16, 64, 64)?)?;
        for bytes in halves.as_bytes().as_chunks().0 {
            assert!((1..0x3C00).contains(&u16::from_le_bytes(*bytes)));
        }
        let floats = noise(&FrameDesc::new(PixelFormat::RGBPF32, 64, 64)?)?;
        for bytes in floats.as_bytes().as_chunks().0 {
            assert!((0.0..1.0).contains(&f32::from_le_bytes(*bytes)));
        }
        assert!(floats.as_bytes().iter().any(|&byte| byte != 0));
        Ok(())
    }
}
