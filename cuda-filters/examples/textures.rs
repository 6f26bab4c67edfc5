//! Runs a kernel of your own on a frame, through a texture for each plane. It needs a GPU and NVRTC.

use cuda_core::{
    Context, Device, DeviceBuffer, FilterMode, LaunchConfig, Program, Sampler, Stream,
};
use cuda_filters::{DeviceFrame, FrameDesc, HostFrame, PixelFormat};

/// The kernel's parameter. It matches the struct in textures.cu.
#[repr(C)]
struct Probe {
    luma: u64,
    chroma: u64,
    points: u64,
    colors: u64,
    count: u32,
}

fn main() -> anyhow::Result<()> {
    let stream = &Stream::new(&Context::primary(&Device::new(0)?)?)?;
    let program = Program::new("textures.cu", include_str!("textures.cu"));
    let kernel = stream
        .context()
        .load_program(&program)?
        .kernel::<Probe>("probe")?;

    let desc = FrameDesc::new(PixelFormat::NV12, 1280, 720)?;
    let mut frame = DeviceFrame::new(stream, &desc)?;
    frame.upload(stream, HostFrame::test_card(&desc)?.view())?;

    // Along the test card's colour bars.
    let places = Vec::from_iter((0..8u8).map(|bar| [80.0 + 160.0 * f32::from(bar), 20.0]));
    let points = DeviceBuffer::from_slice(stream, &places)?;
    let mut colors = DeviceBuffer::<[f32; 3]>::zeroed(stream, places.len())?;

    let sampler = Sampler::new(FilterMode::Linear);
    let textures = frame.view(stream)?.textures(sampler)?;
    let read = points.view(stream)?;
    let written = colors.view_mut(stream)?;
    let probe = Probe {
        luma: textures[0].handle(),
        chroma: textures[1].handle(),
        points: read.address(),
        colors: written.address(),
        count: places.len() as u32,
    };
    // SAFETY: the layouts match, the textures and views are of this stream, and each thread writes
    // one element of `written`.
    unsafe { stream.launch(&kernel, LaunchConfig::linear(probe.count, 32), &probe) }?;

    for ([x, y], [luma, u, v]) in places.iter().zip(colors.to_vec(stream)?) {
        println!("({x}, {y}): Y {luma:.1}, U {u:.1}, V {v:.1}");
    }
    Ok(())
}
