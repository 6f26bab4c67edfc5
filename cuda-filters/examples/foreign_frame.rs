//! Scales a surface that belongs to another library, on that library's context and stream, with no
//! copy. cudarc plays the decoder. It needs a GPU.

use cuda_core::{Context, Device, Stream};
use cuda_filters::{Backend, Converter, DeviceFrameRef, FrameDesc, HostFrame, Op, PixelFormat};
use cudarc::driver::{CudaContext, DevicePtr};

/// A decoder pads the rows, and puts chroma after the coded height.
const PITCH: usize = 2048;
const CODED_HEIGHT: usize = 1088;

fn main() -> anyhow::Result<()> {
    // cudarc panics if there is no driver, so ask for the GPU here first.
    Device::new(0)?;
    let their_context = CudaContext::new(0)?;
    let their_stream = their_context.new_stream()?;
    let surface = their_stream.clone_htod(&vec![128u8; PITCH * CODED_HEIGHT * 3 / 2])?;

    // Once: borrow the context and the stream, and make the converter.
    // SAFETY: each handle is kept alive by the `Arc` that goes with it.
    let stream = &unsafe {
        let context =
            Context::from_raw(their_context.cu_ctx().cast(), Some(their_context.clone()))?;
        Stream::from_raw(
            &context,
            their_stream.cu_stream().cast(),
            Some(their_stream.clone()),
        )?
    };
    let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let converter = Converter::new(&[Op::scale(1280, 720)], Backend::Auto);

    // For each frame: borrow its planes, and run.
    let (luma, _reading) = surface.device_ptr(&their_stream);
    let planes = [(luma, PITCH), (luma + (PITCH * CODED_HEIGHT) as u64, PITCH)];
    // SAFETY: the rows lie in `surface`, which is written and freed on this same stream.
    let frame = unsafe { DeviceFrameRef::from_raw(stream, &source, &planes) }?;
    let output = converter.convert_on_device(frame)?;

    let mut result = HostFrame::new(output.desc())?;
    output.download(stream, result.view_mut())?;
    anyhow::ensure!(
        result.as_bytes().iter().all(|&code| code == 128),
        "gray should stay gray"
    );
    println!("made {}", output.desc());
    Ok(())
}
