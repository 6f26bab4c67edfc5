//! Makes three sizes of a clip from one read and one upload of each frame.
//! It uses a GPU if there is one.

use cuda_filters::{
    Backend, Converter, Error, FrameDesc, HostFrame, Op, Pipeline, PixelFormat, Resampler, Sizing,
};

const HEIGHTS: [u32; 3] = [720, 540, 360];

fn main() -> Result<(), Error> {
    let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
    let converters = HEIGHTS.map(|height| {
        let scale = Op::Scale(Sizing::height(height), Resampler::LANCZOS);
        Converter::new(&[scale], Backend::Auto)
    });
    let frames_in_flight = converters.len() + 3;
    let mut pipeline = Pipeline::new(converters.into(), &source, frames_in_flight)?;

    // A decoder would write its frames here.
    let card = HostFrame::test_card(&source)?;
    let mut clip = std::iter::repeat_n(card.as_bytes(), 100);
    let read = |frame: &mut [u8]| {
        let next = clip.next().inspect(|next| frame.copy_from_slice(next));
        Ok(next.is_some())
    };

    // Each writer has a thread of its own, where an encoder would take the frames.
    let mut totals = [0; HEIGHTS.len()];
    let writers = totals.each_mut().map(|total| {
        move |frame: &[u8]| {
            *total += frame.len();
            Ok::<_, Error>(())
        }
    });

    let frames = pipeline.run(read, writers)?;
    for (height, total) in HEIGHTS.iter().zip(totals) {
        println!("{height}p: {frames} frames, {total} bytes");
    }
    Ok(())
}
