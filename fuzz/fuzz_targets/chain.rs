//! Any text is refused with a message, or is a plan that runs.

#![no_main]

use cuda_filters::pipeline::StagedChain;
use cuda_filters::{
    Backend, Converter, Error, FieldOrder, FrameDesc, HostFrame, PixelFormat, Ratio, Result,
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

/// Every overlay gets the same picture, so no file is opened.
fn outline(text: &str, source: &FrameDesc) -> Result<()> {
    let chain =
        StagedChain::parse_with::<Error>(text, |_, _, _| false, |_| HostFrame::new(source))?;
    chain.outline(source).map(drop)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let odd = FrameDesc::new(PixelFormat::NV12, 13, 7).unwrap();
    let interlaced = FrameDesc::new(PixelFormat::YUV422P10LE, 12, 8)
        .unwrap()
        .with_sample_aspect(Ratio::new(32, 27))
        .with_field_order(FieldOrder::TopFirst);
    let with_alpha = FrameDesc::new(PixelFormat::RGBA, 5, 6).unwrap();
    for source in [odd, interlaced, with_alpha] {
        if let Err(error) = run(text, &source).and(outline(text, &source)) {
            assert!(!error.to_string().is_empty());
        }
    }
});
