//! Filters on a GPU, timed with CUDA events, each beside a plain copy that reads and writes as many
//! bytes in all. Then start-up, timed on the host.

use std::cell::LazyCell;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, iter};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use cuda_core::{Context, Device, DeviceBuffer, Event, Stream};
use cuda_filters::{
    BoxFilter, Chain, DeviceFrame, FrameDesc, GpuFilter, HostFrame, Op, PixelFormat, Plan, Rect,
    SourceBox,
};

type Result<T = ()> = anyhow::Result<T>;
type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// Sources and outputs each take turns in a ring this large, several times any GPU's L2 cache.
const RING_BYTES: usize = 400 << 20;

const BATCH: usize = 32;
const BOXES: usize = 64;

/// Holds the disk cache's folder in a process that only times its first frame.
const FIRST_FRAME: &str = "CUFRAME_BENCH_FIRST_FRAME";

fn plan(format: PixelFormat, [width, height]: [u32; 2], chain: &str) -> Result<Plan> {
    Ok(chain
        .parse::<Chain>()?
        .plan(&FrameDesc::new(format, width, height)?)?)
}

fn open_stream() -> Result<Stream> {
    Ok(Stream::new(&Context::primary(&Device::new(0)?)?)?)
}

/// Refuses to time the kernel that stands in when NVRTC is missing.
fn tuned(filter: GpuFilter) -> Result<GpuFilter> {
    match filter.missing_compiler() {
        Some(cause) => anyhow::bail!("{cause}"),
        None => Ok(filter),
    }
}

/// Frames of noise that fill a ring, in whole batches.
fn frame_ring(stream: &Stream, desc: &FrameDesc) -> Result<Vec<DeviceFrame>> {
    let mut noise = HostFrame::new(desc)?;
    fastrand::fill(noise.as_bytes_mut());
    let frame = |_| {
        let mut frame = DeviceFrame::new(stream, desc)?;
        frame.upload(stream, noise.view())?;
        Ok(frame)
    };
    let count = RING_BYTES.div_ceil(desc.packed_bytes());
    (0..count.next_multiple_of(BATCH)).map(frame).collect()
}

fn buffer_ring(stream: &Stream, bytes: usize) -> Result<Vec<DeviceBuffer<u8>>> {
    let buffer = |_| Ok(DeviceBuffer::zeroed(stream, bytes)?);
    (0..RING_BYTES.div_ceil(bytes).max(2)).map(buffer).collect()
}

/// The `count` members of a ring whose turn it is. `count` divides its length.
fn turn<T>(ring: &mut [T], number: usize, count: usize) -> &mut [T] {
    let start = number * count % ring.len();
    &mut ring[start..start + count]
}

/// Times the work that a step queues for each number. `setup` makes the step, if it is asked for.
fn measure<S: FnMut(usize) -> Result>(
    group: &mut Group<'_>,
    name: &str,
    stream: &Stream,
    setup: impl Fn() -> Result<S>,
) {
    let (mut step, mut numbers) = (None, 0..);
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
fn beside_a_copy<S: FnMut(usize) -> Result>(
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
            buffer_ring(stream, bytes / 2)?,
            buffer_ring(stream, bytes / 2)?,
        );
        Ok(move |number: usize| {
            let index = number % from.len();
            Ok(stream.copy(from[index].view(stream)?, to[index].view_mut(stream)?)?)
        })
    });
}

/// One step filters `count` frames.
fn frames(criterion: &mut Criterion, name: &str, stream: &Stream, plan: &Plan, count: usize) {
    let bytes = count * (plan.source().packed_bytes() + plan.output().packed_bytes());
    beside_a_copy(criterion, name, stream, bytes, || {
        let new = if count == 1 {
            GpuFilter::new
        } else {
            GpuFilter::for_batches
        };
        let mut filter = tuned(new(stream.context(), plan)?)?;
        let mut sources = frame_ring(stream, plan.source())?;
        let mut outputs = frame_ring(stream, plan.output())?;
        Ok(move |number| {
            let pairs = iter::zip(
                turn(&mut sources, number, count),
                turn(&mut outputs, number, count),
            );
            let views = pairs.map(|(source, output)| {
                (
                    source.view(stream).unwrap(),
                    output.view_mut(stream).unwrap(),
                )
            });
            Ok(filter.run_batch(stream, views)?)
        })
    });
}

/// One step takes 64 new boxes from one frame. `benches/peers/boxes.py` does the same in PyTorch.
fn boxes(criterion: &mut Criterion, stream: &Stream) -> Result {
    let chain = "scale=224:224:interp_algo=bilinear:format=rgbpf16,\
                 standardize=mean=0.485|0.456|0.406:std=0.229|0.224|0.225";
    let plan = plan(PixelFormat::NV12, [1920, 1080], chain)?;
    let mut random = fastrand::Rng::with_seed(1);
    let draw = || {
        let (width, height) = (random.u32(32..=512), random.u32(32..=512));
        let rect = Rect::new(
            random.u32(..=1920 - width),
            random.u32(..=1080 - height),
            width,
            height,
        );
        SourceBox::new(0, rect)
    };
    let sets = 1000;
    let drawn = &Vec::from_iter(iter::repeat_with(draw).take(sets * BOXES));
    let pixels = drawn
        .iter()
        .map(|each| (each.rect.width * each.rect.height) as usize);
    let (read, written) = (
        pixels.sum::<usize>() * 3 / 2 / sets,
        BOXES * plan.output().packed_bytes(),
    );

    beside_a_copy(criterion, "boxes", stream, read + written, || {
        let mut filter = BoxFilter::new(stream.context(), &plan)?;
        let (mut sources, mut tensors) = (
            frame_ring(stream, plan.source())?,
            buffer_ring(stream, written)?,
        );
        Ok(move |number| {
            let source = turn(&mut sources, number, 1)[0].view(stream)?;
            let tensor = turn(&mut tensors, number, 1)[0].view_mut(stream)?;
            Ok(filter.run(
                stream,
                &[source],
                &drawn[number % sets * BOXES..][..BOXES],
                tensor,
            )?)
        })
    });
    Ok(())
}

/// The time to plan, make a filter and have its first frame, for halving a frame of this size.
fn first_frame(stream: &Stream, [width, height]: [u32; 2]) -> Result<Duration> {
    let frame = |width, height| {
        DeviceFrame::new(stream, &FrameDesc::new(PixelFormat::NV12, width, height)?)
    };
    let (source, mut output) = (frame(width, height)?, frame(width / 2, height / 2)?);
    stream.synchronize()?;

    let start = Instant::now();
    let plan = Plan::new(source.desc(), &[Op::scale(width / 2, height / 2)])?;
    let mut filter = tuned(GpuFilter::new(stream.context(), &plan)?)?;
    filter.run(stream, source.view(stream)?, output.view_mut(stream)?)?;
    stream.synchronize()?;
    Ok(start.elapsed())
}

/// [`first_frame`] in a new process, which keeps its own disk cache and the driver's in `folder`.
fn first_frame_of_a_process(folder: &Path) -> Result<Duration> {
    let output = Command::new(env::current_exe()?)
        .env(FIRST_FRAME, folder.join("cuframe"))
        .env("CUDA_CACHE_PATH", folder.join("driver"))
        .output()?;
    if !output.status.success() {
        anyhow::bail!("{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(Duration::from_nanos(
        String::from_utf8(output.stdout)?.trim().parse()?,
    ))
}

fn start_up(criterion: &mut Criterion, stream: &Stream) {
    let mut group = criterion.benchmark_group("start-up");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    let mut add = |name, prepare: &dyn Fn(), time: &dyn Fn(usize) -> Result<Duration>| {
        group.bench_function(name, |bencher| {
            prepare();
            bencher.iter_custom(|count| (0..count as usize).map(|n| time(n).unwrap()).sum());
        });
    };
    add("cold cache", &|| (), &|_| {
        first_frame_of_a_process(tempfile::tempdir()?.path())
    });

    let warm = LazyCell::new(|| {
        let folder = tempfile::tempdir().unwrap();
        first_frame_of_a_process(folder.path()).unwrap();
        folder
    });
    add("warm cache", &|| _ = LazyCell::force(&warm), &|_| {
        first_frame_of_a_process(warm.path())
    });

    // Only kernels are cached, so once those are compiled, each size is as good as new.
    let sizes = [[3840, 2160], [3808, 2144], [3776, 2128], [3744, 2112]];
    let compiled = LazyCell::new(|| sizes.map(|size| first_frame(stream, size).unwrap()));
    add("new size", &|| _ = LazyCell::force(&compiled), &|n| {
        first_frame(stream, sizes[n % sizes.len()])
    });
}

fn main() -> Result {
    let stream = &open_stream()?;
    if let Some(folder) = env::var_os(FIRST_FRAME) {
        cuda_core::set_disk_cache(Some(folder.into()));
        println!("{}", first_frame(stream, [3840, 2160])?.as_nanos());
        return Ok(());
    }
    let criterion = &mut Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300))
        .sample_size(20)
        .nresamples(2000)
        .configure_from_args();
    let (nv12, uhd, hd) = (PixelFormat::NV12, [3840, 2160], [1920, 1080]);
    let letterbox = "scale=640:360:interp_algo=bilinear:format=rgbpf16,pad=640:640:0:140";
    for (name, format, size, chain, count) in [
        (
            "4K to 1080p",
            nv12,
            uhd,
            "scale=1920:1080:interp_algo=lanczos",
            1,
        ),
        ("4K turned", nv12, uhd, "transpose=clock", 1),
        (
            "4K p010le to 1080p nv12, turned",
            PixelFormat::P010LE,
            uhd,
            "scale=1920:1080:format=nv12,transpose=clock",
            1,
        ),
        ("1080p to a letterbox", nv12, hd, letterbox, 1),
        (
            "batch of 32, 1080p to 360p",
            nv12,
            hd,
            "scale=640:360",
            BATCH,
        ),
    ] {
        frames(criterion, name, stream, &plan(format, size, chain)?, count);
    }
    boxes(criterion, stream)?;
    start_up(criterion, stream);
    Ok(())
}
