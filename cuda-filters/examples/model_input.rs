//! Makes a detector's letterboxed input, maps its detections back to the frame, and cuts them out
//! as one batch for a classifier. It needs a GPU.

use cuda_core::{Context, Device, DeviceBuffer, Stream};
use cuda_filters::{
    BoxFilter, Color, DeviceFrame, DeviceFrameMut, FrameDesc, GpuFilter, HostFrame, Op, Pad,
    PixelFormat, Plan, Rect, Resampler, Size, Sizing, SourceBox, Standardize,
};

fn main() -> anyhow::Result<()> {
    let stream = &Stream::new(&Context::primary(&Device::new(0)?)?)?;
    let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let mut frame = DeviceFrame::new(stream, &source)?;
    frame.upload(stream, HostFrame::test_card(&source)?.view())?;

    let letterbox = [
        Op::Scale(Sizing::fit(640, 640), Resampler::BILINEAR),
        Op::format(PixelFormat::RGBPF32),
        Op::Pad(Pad::new(640, 640).with_color(Color::rgb(114, 114, 114))),
    ];
    let plan = Plan::new(&source, &letterbox)?;
    let mut input = DeviceBuffer::<f32>::zeroed(stream, 3 * 640 * 640)?;
    let tensor = DeviceFrameMut::from_packed(plan.output(), input.view_mut(stream)?)?;
    GpuFilter::new(stream.context(), &plan)?.run(stream, frame.view(stream)?, tensor)?;

    // A detector would find these in `input`: left, top, right and bottom. One overhangs the picture.
    let detections = [[40.0, 180.0, 200.0, 420.0], [500.5, 120.0, 640.0, 300.0]];
    let rects = detections.map(|found| clipped(plan.mapping().box_to_source(found), source.size()));
    let boxes = rects.map(|rect| SourceBox::new(0, rect));

    let cut_out = [
        Op::Scale(Sizing::exact(224, 224), Resampler::BILINEAR),
        Op::format(PixelFormat::RGBPF32),
        Op::Standardize(Standardize::IMAGENET),
    ];
    let mut filter = BoxFilter::new(stream.context(), &Plan::new(&source, &cut_out)?)?;
    let mut batch = DeviceBuffer::<f32>::zeroed(stream, boxes.len() * 3 * 224 * 224)?;
    filter.run(
        stream,
        &[frame.view(stream)?],
        &boxes,
        batch.view_mut(stream)?,
    )?;

    for (rect, values) in rects
        .iter()
        .zip(batch.to_vec(stream)?.chunks(3 * 224 * 224))
    {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        println!("{rect}: 3x224x224, mean {mean:.3}");
    }
    Ok(())
}

/// The pixels of the frame that a box touches.
fn clipped([left, top, right, bottom]: [f64; 4], frame: Size) -> Rect {
    // A negative float becomes 0.
    let [left, right] = [left, right.ceil()].map(|x| frame.width.min(x as u32));
    let [top, bottom] = [top, bottom.ceil()].map(|y| frame.height.min(y as u32));
    Rect::new(left, top, right - left, bottom - top)
}
