//! Wrong frames and streams get a clear message, and launch nothing.

use std::fmt::Debug;

use cuda_core::{DeviceBuffer, Stream};
use fake_driver::FakeDriver;

use crate::testing::Job;
use crate::{
    Backend, Converter, DeviceFrame, DeviceFrameRef, FrameDesc, HostFrame, PixelFormat as F, Plan,
    Result,
};

struct Rig {
    stream: Stream,
    plan: Plan,
    fake: FakeDriver,
}

impl Rig {
    fn new() -> Self {
        let fake = FakeDriver::new();
        Self {
            stream: Stream::new(&fake.context()).unwrap(),
            plan: Job::new(F::NV12, 64, 48)
                .scale(16, 8)
                .output(F::RGBPF32)
                .plan(),
            fake,
        }
    }

    fn frame(&self, desc: &FrameDesc) -> DeviceFrame {
        DeviceFrame::new(&self.stream, desc).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, outcome: Result<impl Debug>, words: &str) {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
        assert_eq!(self.fake.take_launches(), []);
    }
}

#[test]
fn an_output_of_another_size_is_refused() -> Result<()> {
    let rig = Rig::new();
    let stream = &rig.stream;
    let converter = Converter::new(rig.plan.ops(), Backend::InPlace);
    let source = rig.frame(rig.plan.source());
    let source = source.view(stream)?;
    let mut short = rig.frame(&FrameDesc::new(F::RGBPF32, 16, 7)?);
    let words = "the output is a 16x7 rgbpf32 frame, but the plan has 16x8 rgbpf32";
    rig.assert_refused(converter.run(source, short.view_mut(stream)?), words);
    rig.assert_refused(
        converter.run_batch([(source, short.view_mut(stream)?)]),
        words,
    );
    Ok(())
}

#[test]
fn a_pair_on_two_streams_is_refused() -> Result<()> {
    let rig = Rig::new();
    let other = &Stream::new(rig.stream.context())?;
    let converter = Converter::new(rig.plan.ops(), Backend::InPlace);
    let source = rig.frame(rig.plan.source());
    let source = source.view(&rig.stream)?;
    let mut output = rig.frame(rig.plan.output());
    let words = "another stream";
    rig.assert_refused(converter.run(source, output.view_mut(other)?), words);
    rig.assert_refused(
        converter.run_batch([(source, output.view_mut(other)?)]),
        words,
    );
    Ok(())
}

#[test]
fn in_place_no_frame_is_copied_to_or_from_a_gpu() -> Result<()> {
    let rig = Rig::new();
    let converter = Converter::new(rig.plan.ops(), Backend::InPlace);
    let on_host = HostFrame::new(rig.plan.source())?;
    let on_device = rig.frame(rig.plan.source());
    let mut output = rig.frame(rig.plan.output());
    let words = "must be in the same place";
    rig.assert_refused(
        converter.run(on_host.view(), output.view_mut(&rig.stream)?),
        words,
    );
    rig.assert_refused(converter.convert(on_device.view(&rig.stream)?), words);
    assert_eq!(converter.convert(on_host.view())?.desc(), rig.plan.output());
    assert_eq!(rig.fake.take_launches(), []);
    Ok(())
}

#[test]
fn planes_that_do_not_hold_the_frame_are_refused() -> Result<()> {
    let rig = Rig::new();
    let stream = &rig.stream;
    let desc = rig.plan.source();
    let memory = DeviceBuffer::<u8>::zeroed(stream, 8192)?;
    let memory = memory.view(stream)?;
    rig.assert_refused(
        DeviceFrameRef::from_packed(desc, memory),
        "takes 4608 bytes, but 8192",
    );
    let luma = memory.address();
    let chroma = memory.address() + 4096;
    for (planes, words) in [
        (&[(luma, 64)][..], "nv12 has 2 planes, but 1"),
        (&[(luma, 64), (chroma, 63)], "63"),
    ] {
        // SAFETY: all these rows lie in `memory`, which nothing writes.
        rig.assert_refused(
            unsafe { DeviceFrameRef::from_raw(stream, desc, planes) },
            words,
        );
    }
    let low = rig.frame(&FrameDesc::new(F::NV12, 64, 46)?);
    let outcome = DeviceFrameRef::from_planes(desc, low.view(stream)?.planes());
    rig.assert_refused(
        outcome,
        "plane 0 has a row count of 46, but needs at least 48",
    );
    Ok(())
}
