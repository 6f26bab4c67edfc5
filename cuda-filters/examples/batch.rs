//! Turns a frame from each of sixteen cameras into one NCHW tensor, in one launch. It needs a GPU.

use cuda_core::{Context, Device, DeviceBuffer, Stream};
use cuda_filters::{
    Backend, Converter, DeviceFrame, DeviceFrameMut, FrameDesc, HostFrame, PixelFormat,
};

const CAMERAS: usize = 16;
const VALUES_IN_A_FRAME: usize = 3 * 288 * 512;

fn main() -> anyhow::Result<()> {
    let stream = &Stream::new(&Context::primary(&Device::new(0)?)?)?;
    let source = FrameDesc::new(PixelFormat::NV12, 1280, 720)?;
    let converter = Converter::parse("scale=512:288,format=rgbpf32", Backend::Auto)?;
    let plan = converter.plan(&source)?;

    // Each frame is an allocation of its own, as it would be if a decoder had made it.
    let card = HostFrame::test_card(&source)?;
    let mut frames = Vec::new();
    for _ in 0..CAMERAS {
        let mut frame = DeviceFrame::new(stream, &source)?;
        frame.upload(stream, card.view())?;
        frames.push(frame);
    }

    let mut tensor = DeviceBuffer::<f32>::zeroed(stream, CAMERAS * VALUES_IN_A_FRAME)?;
    let mut rest = tensor.view_mut(stream)?;
    let mut pairs = Vec::new();
    for frame in &frames {
        let slot;
        (slot, rest) = rest.split_at(VALUES_IN_A_FRAME)?;
        pairs.push((
            frame.view(stream)?,
            DeviceFrameMut::from_packed(plan.output(), slot)?,
        ));
    }
    converter.run_batch(pairs)?;

    for (camera, values) in tensor.to_vec(stream)?.chunks(VALUES_IN_A_FRAME).enumerate() {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        println!("camera {camera}: mean {mean:.3}");
    }
    Ok(())
}
