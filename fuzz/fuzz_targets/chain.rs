//! Any text is refused with a message, or is a plan that runs.

#![no_main]

use cuda_filters::{
    Backend, Converter, FieldOrder, FrameDesc, HostFrame, PixelFormat, Ratio, Result,
};

/// Larger pictures are planned but not run, which would slow the search.
const MOST_BYTES_RUN: usize = 1 << 14;

fn run(text: &str, source: &FrameDesc) -> Result<()> {
    let converter = Converter::parse(text, Backend::Cpu)?;
    let plan = converter.plan(source)?;
    if plan.pass_count() == 1 && plan.output().packed_bytes() <= MOST_BYTES_RUN {
        converter.convert(HostFrame::new(source)?.view()).unwrap();
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let odd = FrameDesc::new(PixelFormat::NV12, 13, 7).unwrap();
    let interlaced = FrameDesc::new(PixelFormat::YUV422P10LE, 12, 8)
        .unwrap()
        .with_sample_aspect(Ratio::new(32, 27))
        .with_field_order(FieldOrder::TopFirst);
    let with_alpha = FrameDesc::new(PixelFormat::RGBA, 5, 6).unwrap();
    for source in [odd, interlaced, with_alpha] {
        if let Err(error) = run(text, &source) {
            assert!(!error.to_string().is_empty());
        }
    }
});
