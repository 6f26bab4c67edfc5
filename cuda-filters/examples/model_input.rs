//! Makes a detector's letterboxed input, maps its detections back to the frame, and cuts them out
//! as one batch for a classifier. It needs a GPU.

use cuda_core::{Context, Device, DeviceBuffer, Stream};
use cuda_filters::{
    Backend, Color, Converter, DeviceFrame, DeviceFrameMut, FrameDesc, HostFrame, Op, Pad,
    PixelFormat, Region, RegionFilter, Resampler, Sizing, Slots, Standardize,
};

const VALUES_IN_A_SLOT: usize = 3 * 224 * 224;

fn main() -> anyhow::Result<()> {
    let stream = &Stream::new(&Context::primary(&Device::new(0)?)?)?;
    let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let mut frame = DeviceFrame::new(stream, &source)?;
    frame.upload(stream, HostFrame::test_card(&source)?.view())?;
    let frame = frame.view(stream)?;

    let letterbox = [
        Op::Scale(Sizing::fit(640, 640), Resampler::BILINEAR),
        Op::format(PixelFormat::RGBPF32),
        Op::Pad(Pad::new(640, 640).with_color(Color::rgb(114, 114, 114))),
    ];
    let converter = Converter::new(&letterbox, Backend::Auto);
    let plan = converter.plan(&source)?;
    let mut input = DeviceBuffer::<f32>::zeroed(stream, 3 * 640 * 640)?;
    let tensor = DeviceFrameMut::from_packed(plan.output(), input.view_mut(stream)?)?;
    converter.run(frame, tensor)?;

    // A detector would find these in `input`: left, top, right and bottom. The second overhangs the
    // picture, so the top of its slot is padding.
    let detections = [[40.0, 180.0, 200.0, 420.0], [500.5, 120.0, 640.0, 300.0]];
    let regions = detections.map(|found| {
        let edges = plan.mapping().box_to_source(found);
        Region::new(0, edges.map(|edge| edge as f32))
    });

    let slots = Slots::new(PixelFormat::RGBPF32, 224, 224)
        .with_resampler(Resampler::BILINEAR)
        .with_standardize(Standardize::IMAGENET);
    let mut batch = DeviceBuffer::<f32>::zeroed(stream, regions.len() * VALUES_IN_A_SLOT)?;
    RegionFilter::new(&slots)?.run(stream, &[frame], &regions, batch.view_mut(stream)?)?;

    let values = batch.to_vec(stream)?;
    for (region, slot) in regions.iter().zip(values.chunks(VALUES_IN_A_SLOT)) {
        let mean = slot.iter().sum::<f32>() / slot.len() as f32;
        println!("{region}: 3x224x224, mean {mean:.3}");
    }
    Ok(())
}
