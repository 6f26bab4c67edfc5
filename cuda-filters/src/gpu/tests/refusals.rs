//! Wrong frames, streams and boxes get a clear message, and launch nothing.

use std::fmt::Debug;

use cuda_core::{Context, DeviceBuffer, Stream};
use fake_driver::FakeDriver;

use crate::testing::Job;
use crate::{
    BoxFilter, DeviceFrame, DeviceFrameRef, FieldOrder, FrameDesc, GpuFilter, Op, PixelFormat as F,
    Plan, Rect, Result, SourceBox,
};

struct Rig {
    stream: Stream,
    plan: Plan,
    fake: FakeDriver,
}

impl Rig {
    fn new() -> Self {
        let fake = FakeDriver::new();
        fake.set_device_count(2);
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
fn frames_of_another_format_or_size_are_refused() -> Result<()> {
    let rig = Rig::new();
    let (stream, plan) = (&rig.stream, &rig.plan);
    let mut filter = GpuFilter::portable(stream.context(), plan)?;
    let (planar, short) = (
        FrameDesc::new(F::YUV420P, 64, 48)?,
        FrameDesc::new(F::RGBPF32, 16, 7)?,
    );
    for (source, output, words) in [
        (
            &planar,
            plan.output(),
            "the source is a 64x48 yuv420p frame, but the plan has 64x48 nv12",
        ),
        (
            plan.source(),
            &short,
            "the output is a 16x7 rgbpf32 frame, but the plan has 16x8 rgbpf32",
        ),
    ] {
        let (source, mut output) = (rig.frame(source), rig.frame(output));
        rig.assert_refused(
            filter.run(stream, source.view(stream)?, output.view_mut(stream)?),
            words,
        );
    }
    Ok(())
}

#[test]
fn views_and_filters_from_elsewhere_are_refused() -> Result<()> {
    let rig = Rig::new();
    let (stream, plan) = (&rig.stream, &rig.plan);
    let (source, mut output) = (rig.frame(plan.source()), rig.frame(plan.output()));
    let other = &Stream::new(stream.context())?;
    let mut filter = GpuFilter::portable(stream.context(), plan)?;
    for (read_on, written_on) in [(other, stream), (stream, other)] {
        let outcome = filter.run(stream, source.view(read_on)?, output.view_mut(written_on)?);
        rig.assert_refused(outcome, "another stream");
    }
    let second_gpu = Context::primary(&rig.fake.driver().device(1)?)?;
    for new in [GpuFilter::portable, GpuFilter::new] {
        let outcome =
            new(&second_gpu, plan)?.run(stream, source.view(stream)?, output.view_mut(stream)?);
        rig.assert_refused(outcome, "different CUDA contexts");
    }
    Ok(())
}

#[test]
fn planes_that_do_not_hold_the_frame_are_refused() -> Result<()> {
    let rig = Rig::new();
    let (stream, desc) = (&rig.stream, rig.plan.source());
    let memory = DeviceBuffer::<u8>::zeroed(stream, 8192)?;
    let memory = memory.view(stream)?;
    rig.assert_refused(
        DeviceFrameRef::from_packed(desc, memory),
        "takes 4608 bytes, but 8192",
    );
    let (luma, chroma) = (memory.address(), memory.address() + 4096);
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

#[test]
fn one_bad_box_stops_them_all() -> Result<()> {
    let rig = Rig::new();
    let (stream, plan) = (&rig.stream, &rig.plan);
    let other = &Stream::new(stream.context())?;
    let (frame, small) = (
        rig.frame(plan.source()),
        rig.frame(&FrameDesc::new(F::NV12, 32, 32)?),
    );
    let sources = [
        frame.view(stream)?,
        frame.view(stream)?.with_crop(Rect::new(8, 8, 40, 30))?,
        small.view(stream)?,
        frame.view(other)?,
    ];
    let mut filter = BoxFilter::new(stream.context(), plan)?;
    let mut tensor = DeviceBuffer::<f32>::zeroed(stream, 100 * 3 * 16 * 8)?;
    let good = SourceBox {
        frame: 0,
        rect: Rect::new(0, 0, 8, 8),
    };
    for (frame, rect, words) in [
        (0, Rect::new(60, 0, 5, 5), "box 99,"),
        (
            0,
            Rect::new(u32::MAX, 0, 2, 2),
            "must be inside the picture",
        ),
        (0, Rect::new(4, 4, 0, 5), "not empty"),
        (1, good.rect, "must be inside the picture"),
        (2, good.rect, "the source is a 32x32 nv12 frame"),
        (3, good.rect, "another stream"),
        (4, good.rect, "box 99 is in frame 4, but there are 4 frames"),
    ] {
        let mut boxes = [good; 100];
        boxes[99] = SourceBox { frame, rect };
        rig.assert_refused(
            filter.run(stream, &sources, &boxes, tensor.view_mut(stream)?),
            words,
        );
    }
    let outcome = filter.run(stream, &sources, &[good; 101], tensor.view_mut(stream)?);
    rig.assert_refused(outcome, "cannot hold 101 slots of 1536 bytes");
    let outcome = filter.run(stream, &sources, &[good], tensor.view_mut(other)?);
    rig.assert_refused(outcome, "another stream");

    let twice = Plan::new(plan.source(), &[Op::scale(32, 32), Op::scale(8, 8)])?;
    rig.assert_refused(
        BoxFilter::new(stream.context(), &twice),
        "one pass, but this one has 2",
    );
    Ok(())
}

#[test]
fn a_box_too_low_for_two_fields_stops_them_all() -> Result<()> {
    let rig = Rig::new();
    let (stream, job) = (&rig.stream, Job::new(F::NV12, 64, 48));
    let plan = job.fields(FieldOrder::TopFirst).scale(16, 8).plan();
    let frame = rig.frame(plan.source());
    let mut filter = BoxFilter::new(stream.context(), &plan)?;
    let mut tensor = DeviceBuffer::<u8>::zeroed(stream, 2 * plan.output().packed_bytes())?;
    let boxes = [8, 2].map(|height| SourceBox::new(0, Rect::new(0, 0, 8, height)));
    let sources = [frame.view(stream)?];
    let outcome = filter.run(stream, &sources, &boxes, tensor.view_mut(stream)?);
    rig.assert_refused(outcome, "interlaced");
    Ok(())
}
