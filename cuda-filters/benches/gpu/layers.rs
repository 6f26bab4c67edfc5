//! Mosaics, overlays and deinterlacing.

use criterion::{Criterion, SamplingMode};
use cuda_core::Stream;
use cuda_filters::{
    Compositor, Deinterlacer, DeviceFrame, Field, FrameDesc, HostFrame, Layer, PixelFormat, Size,
};

use crate::timing::{frame_pool, measure, turn};
use crate::{Result, floor};

pub fn add(criterion: &mut Criterion, stream: &Stream) -> Result {
    let hd = &FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    mosaic(criterion, stream, hd)?;
    overlays(criterion, stream, hd);
    fields(criterion, stream, hd);
    Ok(())
}

fn mosaic(criterion: &mut Criterion, stream: &Stream, camera: &FrameDesc) -> Result {
    let screen = FrameDesc::new(PixelFormat::NV12, 3840, 2160)?;
    let mut group = criterion.benchmark_group("layers, 16 1080p cameras to a 4K mosaic");
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, "filter", stream, || {
        let mut cameras = frame_pool(stream, camera)?;
        let mut screens = frame_pool(stream, &screen)?;
        let compositor = Compositor::new();
        Ok(move |number| {
            let mut layers = Vec::with_capacity(16);
            for (camera, cell) in turn(&mut cameras, number, 16).iter().zip(0..) {
                let layer = Layer::new(camera.view(stream)?).with_size(Size::new(960, 540));
                layers.push(layer.at(cell % 4 * 960, cell / 4 * 540));
            }
            let screen = turn(&mut screens, number, 1)[0].view_mut(stream)?;
            Ok(compositor.run(screen, &layers)?)
        })
    });
    floor::add(
        &mut group,
        stream,
        16 * camera.packed_bytes(),
        screen.packed_bytes(),
    );
    Ok(())
}

/// Each layer is noise, and is clear above a row.
fn overlays(criterion: &mut Criterion, stream: &Stream, video: &FrameDesc) {
    let mut group = criterion.benchmark_group("layers, onto 1080p");
    group.sampling_mode(SamplingMode::Flat);
    for (name, format, [width, height], clear_rows) in [
        ("a 300x100 logo", PixelFormat::RGBA, [300, 100], 0),
        (
            "subtitles in 120 rows",
            PixelFormat::YUVA420P,
            [1920, 1080],
            960,
        ),
        ("a whole frame", PixelFormat::YUVA420P, [1920, 1080], 0),
    ] {
        measure(&mut group, name, stream, || {
            let desc = FrameDesc::new(format, width, height)?;
            let mut noise = HostFrame::new(&desc)?;
            fastrand::fill(noise.as_bytes_mut());
            if let Some(alpha) = noise.view_mut().planes_mut().nth(3) {
                alpha.bytes[..clear_rows * alpha.pitch_bytes].fill(0);
            }
            let mut layer = DeviceFrame::new(stream, &desc)?;
            layer.upload(stream, noise.view())?;
            let mut frames = frame_pool(stream, video)?;
            let compositor = Compositor::new();
            Ok(move |number| {
                let frame = turn(&mut frames, number, 1)[0].view_mut(stream)?;
                Ok(compositor.run(frame, &[Layer::new(layer.view(stream)?)])?)
            })
        });
    }
}

fn fields(criterion: &mut Criterion, stream: &Stream, video: &FrameDesc) {
    let mut group = criterion.benchmark_group("layers, a field of 1080i");
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, "filter", stream, || {
        let frames = frame_pool(stream, video)?;
        let mut outputs = frame_pool(stream, video)?;
        let deinterlacer = Deinterlacer::new();
        Ok(move |number: usize| {
            let frame = |later: usize| {
                frames[(number / 2 + later) % frames.len()]
                    .view(stream)
                    .map(Into::into)
            };
            let field = [Field::First, Field::Second][number % 2];
            let output = turn(&mut outputs, number, 1)[0].view_mut(stream)?;
            Ok(deinterlacer.run(Some(frame(0)?), frame(1)?, Some(frame(2)?), field, output)?)
        })
    });
}
