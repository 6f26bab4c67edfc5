//! Makes three sizes of a clip from one read and one upload of each frame.
//!
//! `cargo run --release --example ladder` uses GPU 0, and `-- cpu` after it the CPU.

use cuda_core::{Context, Device};
use cuda_filters::{
    Error, FrameDesc, HostFrame, Op, Pipeline, PixelFormat, Plan, Resampler, Sizing,
};

fn main() -> Result<(), Error> {
    let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let mut plans = Vec::new();
    for height in [720, 540, 360] {
        let scale = Op::Scale(Sizing::height(height), Resampler::LANCZOS);
        plans.push(Plan::new(&source, &[scale])?);
    }
    let frames_in_flight = plans.len() + 3;
    let mut pipeline = if std::env::args().any(|argument| argument == "cpu") {
        Pipeline::cpu(&plans, frames_in_flight)?
    } else {
        Pipeline::gpu(
            &Context::primary(&Device::new(0)?)?,
            &plans,
            frames_in_flight,
        )?
    };

    // A decoder would write its frames here.
    let card = HostFrame::test_card(&source)?;
    let mut clip = std::iter::repeat_n(card.as_bytes(), 100);
    let read = |frame: &mut [u8]| {
        let next = clip.next().inspect(|next| frame.copy_from_slice(next));
        Ok(next.is_some())
    };

    // Each writer has a thread of its own, where an encoder would take the frames.
    let mut totals = [0; 3];
    let writers = totals.each_mut().map(|total| {
        move |frame: &[u8]| {
            *total += frame.len();
            Ok::<_, Error>(())
        }
    });

    let frames = pipeline.run(read, writers)?;
    for (plan, total) in plans.iter().zip(totals) {
        println!("{}: {frames} frames, {total} bytes", plan.output());
    }
    Ok(())
}
