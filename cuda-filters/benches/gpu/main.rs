//! Filters on a GPU, timed with CUDA events, each beside a copy or a floor that reads and writes as
//! many bytes. Then start-up, timed on the host.

mod floor;
mod regions;
mod start_up;
mod timing;

use std::time::Duration;
use std::{env, iter};

use criterion::Criterion;
use cuda_core::{Context, Device, Stream};
use cuda_filters::{BoxFilter, Chain, FrameDesc, GpuFilter, PixelFormat, Plan, Rect, SourceBox};

use crate::start_up::{FIRST_FRAME, first_frame};
use crate::timing::{beside_a_copy, buffer_pool, frame_pool, turn};

type Result<T = (), E = anyhow::Error> = anyhow::Result<T, E>;

const BATCH: usize = 32;
const BOXES: usize = 64;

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
        let mut sources = frame_pool(stream, plan.source())?;
        let mut outputs = frame_pool(stream, plan.output())?;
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
            frame_pool(stream, plan.source())?,
            buffer_pool(stream, written)?,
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
    regions::add(criterion, stream)?;
    start_up::add(criterion, stream);
    Ok(())
}
