//! Filters on a GPU, timed with CUDA events, each beside a copy or a floor that reads and writes as
//! many bytes. Then start-up, timed on the host.

mod floor;
mod layers;
mod regions;
mod start_up;
mod timing;
mod warps;

use std::time::Duration;
use std::{env, iter};

use criterion::Criterion;
use cuda_core::{Context, Device, Stream};
use cuda_filters::{
    Backend, Converter, FrameDesc, PixelFormat, Region, RegionFilter, Resampler, Slots, Standardize,
};

use crate::start_up::{FIRST_FRAME, first_frame};
use crate::timing::{beside_a_copy, buffer_pool, frame_pool, turn};

type Result<T = (), E = anyhow::Error> = anyhow::Result<T, E>;

const BATCH: usize = 32;
const BOXES: usize = 64;

fn open_stream() -> Result<Stream> {
    Ok(Stream::new(&Context::primary(&Device::new(0)?)?)?)
}

/// Refuses to time the kernel that stands in when NVRTC is missing.
fn require_compiler(missing: Option<cuda_core::Error>) -> Result {
    missing.map_or(Ok(()), |cause| Err(cause.into()))
}

/// One step filters `count` frames like `source`.
fn frames(
    criterion: &mut Criterion,
    name: &str,
    stream: &Stream,
    source: &FrameDesc,
    chain: &str,
    count: usize,
) -> Result {
    let converter = &Converter::parse(chain, Backend::InPlace)?;
    let output = *converter.plan(source)?.output();
    let bytes = count * (source.packed_bytes() + output.packed_bytes());
    beside_a_copy(criterion, name, stream, bytes, || {
        match count {
            1 => converter.prepare(stream, source)?,
            _ => converter.prepare_batch(stream, source)?,
        };
        require_compiler(converter.missing_compiler())?;
        let mut sources = frame_pool(stream, source)?;
        let mut outputs = frame_pool(stream, &output)?;
        Ok(move |number| {
            let pairs = iter::zip(
                turn(&mut sources, number, count),
                turn(&mut outputs, number, count),
            );
            let mut views = pairs.map(|(source, output)| {
                (
                    source.view(stream).unwrap(),
                    output.view_mut(stream).unwrap(),
                )
            });
            Ok(match count {
                1 => views.try_for_each(|(source, output)| converter.run(source, output)),
                _ => converter.run_batch(views),
            }?)
        })
    });
    Ok(())
}

/// One step takes 64 new boxes from one frame. `benches/peers/boxes.py` does the same in PyTorch.
fn boxes(criterion: &mut Criterion, stream: &Stream) -> Result {
    let source = &FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let slots = Slots::new(PixelFormat::RGBPF16, 224, 224)
        .with_resampler(Resampler::BILINEAR)
        .with_standardize(Standardize::IMAGENET);
    let filter = &RegionFilter::new(&slots)?;
    let mut random = fastrand::Rng::with_seed(1);
    let draw = || {
        let width = random.u32(32..=512);
        let height = random.u32(32..=512);
        let left = random.u32(..=1920 - width);
        let top = random.u32(..=1080 - height);
        let edges = [left, top, left + width, top + height];
        Region::new(0, edges.map(|edge| edge as f32))
    };
    let sets = 1000;
    let drawn = &Vec::from_iter(iter::repeat_with(draw).take(sets * BOXES));
    let pixels = drawn.iter().map(|region| {
        let [left, top, right, bottom] = region.edges;
        ((right - left) * (bottom - top)) as usize
    });
    let read = pixels.sum::<usize>() * 3 / 2 / sets;
    let written = BOXES * filter.slot().packed_bytes();

    beside_a_copy(criterion, "boxes", stream, read + written, || {
        filter.prepare(stream.context(), source)?;
        require_compiler(filter.missing_compiler())?;
        let mut sources = frame_pool(stream, source)?;
        let mut tensors = buffer_pool(stream, written)?;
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
    let nv12 = PixelFormat::NV12;
    let uhd = [3840, 2160];
    let hd = [1920, 1080];
    let letterbox = "scale=640:360:interp_algo=bilinear:format=rgbpf16,pad=640:640:0:140";
    for (name, format, [width, height], chain, count) in [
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
        let source = FrameDesc::new(format, width, height)?;
        frames(criterion, name, stream, &source, chain, count)?;
    }
    boxes(criterion, stream)?;
    regions::add(criterion, stream)?;
    layers::add(criterion, stream)?;
    warps::add(criterion, stream);
    start_up::add(criterion, stream);
    Ok(())
}
