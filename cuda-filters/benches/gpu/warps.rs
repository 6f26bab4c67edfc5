//! Aligned crops from video frames.

use criterion::{Criterion, SamplingMode};
use cuda_core::Stream;
use cuda_filters::{FrameDesc, PixelFormat, RegionFilter, Resampler, Slots, Warp};

use crate::timing::{buffer_pool, frame_pool, measure, turn};

/// 512 faces of 56 to 336 pixels, tilted by up to half a radian, in 16 frames of 1080p.
pub fn add(criterion: &mut Criterion, stream: &Stream) {
    let mut random = fastrand::Rng::with_seed(1);
    let face = |index: usize| {
        let scale = 1.0 / (0.5 + 2.5 * random.f64());
        let (sine, cosine) = (random.f64() - 0.5).sin_cos();
        let centre = [200.0 + 1520.0 * random.f64(), 200.0 + 680.0 * random.f64()];
        let row = |x: f64, y: f64| {
            [
                scale * x,
                scale * y,
                55.5 - scale * (x * centre[0] + y * centre[1]),
            ]
        };
        Warp::affine(index / 32, [row(cosine, sine), row(-sine, cosine)])
    };
    let warps = &Vec::from_iter((0..512).map(face));
    let mut group = criterion.benchmark_group("warps, 512 of 112x112");
    group.sampling_mode(SamplingMode::Flat);
    for format in [PixelFormat::RGB24, PixelFormat::NV12] {
        for (name, resampler) in [
            ("plain", Resampler::BILINEAR.aliased()),
            ("antialiased", Resampler::BILINEAR),
        ] {
            measure(&mut group, &format!("{format}, {name}"), stream, || {
                let filter = RegionFilter::new(
                    &Slots::new(PixelFormat::RGBPF16, 112, 112).with_resampler(resampler),
                )?;
                let mut frames = frame_pool(stream, &FrameDesc::new(format, 1920, 1080)?)?;
                let mut batches = buffer_pool(stream, warps.len() * filter.slot().packed_bytes())?;
                Ok(move |number| {
                    let sources = turn(&mut frames, number, 16)
                        .iter()
                        .map(|frame| frame.view(stream));
                    let sources = sources.collect::<Result<Vec<_>, _>>()?;
                    let batch = turn(&mut batches, number, 1)[0].view_mut(stream)?;
                    Ok(filter.warp(stream, &sources, warps, batch)?)
                })
            });
        }
    }
}
