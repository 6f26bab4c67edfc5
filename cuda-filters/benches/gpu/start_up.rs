//! The time to a converter's first frame.

use std::cell::LazyCell;
use std::env;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use cuda_core::Stream;
use cuda_filters::{Backend, Converter, DeviceFrame, FrameDesc, Op, PixelFormat};

use crate::{Result, require_compiler};

/// Holds the disk cache's folder in a process that only times its first frame.
pub const FIRST_FRAME: &str = "CUFRAME_BENCH_FIRST_FRAME";

/// The time to make a converter and have its first frame, for halving a frame of this size.
pub fn first_frame(stream: &Stream, [width, height]: [u32; 2]) -> Result<Duration> {
    let frame = |width, height| {
        DeviceFrame::new(stream, &FrameDesc::new(PixelFormat::NV12, width, height)?)
    };
    let source = frame(width, height)?;
    let mut output = frame(width / 2, height / 2)?;
    stream.synchronize()?;

    let start = Instant::now();
    let converter = Converter::new(&[Op::scale(width / 2, height / 2)], Backend::InPlace);
    converter.run(source.view(stream)?, output.view_mut(stream)?)?;
    stream.synchronize()?;
    let elapsed = start.elapsed();
    require_compiler(converter.missing_compiler())?;
    Ok(elapsed)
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

pub fn add(criterion: &mut Criterion, stream: &Stream) {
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
