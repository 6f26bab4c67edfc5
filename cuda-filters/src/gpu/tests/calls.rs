//! What running asks of the driver: the expected launches, and nothing else.

use std::{iter, panic};

use cuda_core::{DeviceBuffer, Stream};
use fake_driver::FakeDriver;

use super::alone::alone_with_nvrtc;
use crate::KernelKind::{self, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::testing::Job;
use crate::{
    BoxFilter, DeviceFrame, FieldOrder, GpuFilter, Op, PixelFormat as F, Plan, Rect, Result,
    SourceBox, Turn,
};

/// Requires `work` to launch these kernels, make no other driver call, and leave the heap alone.
/// So it neither compiles nor waits.
#[track_caller]
fn assert_only_launches(
    fake: &FakeDriver,
    kernels: &[KernelKind],
    work: impl FnOnce() -> Result<()>,
) {
    fake.take_calls();
    fake.take_launches();
    let heap = allocation_counter::measure(|| work().unwrap());
    assert_eq!(heap.count_total, 0, "allocations on the heap");
    let calls = fake.take_work_calls();
    assert!(
        calls.iter().all(|call| call.starts_with("cuLaunchKernel")),
        "{calls:?}"
    );
    let launched = Vec::from_iter(fake.take_launches().into_iter().map(|launch| launch.kernel));
    assert_eq!(
        launched,
        Vec::from_iter(kernels.iter().map(|kind| kind.entry_point()))
    );
}

/// Requires a batch of `count` frames to take these launches. Frame `n` shows `crop(n)`, if any.
#[track_caller]
fn assert_batch_takes(
    kernels: &[KernelKind],
    new: fn(&cuda_core::Context, &Plan) -> Result<GpuFilter>,
    plan: &Plan,
    count: usize,
    crop: fn(usize) -> Option<Rect>,
) {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context()).unwrap();
    let mut filter = new(stream.context(), plan).unwrap();
    let frame = |desc| DeviceFrame::new(stream, desc).unwrap();
    let mut pairs =
        Vec::from_iter((0..count).map(|_| (frame(plan.source()), frame(plan.output()))));
    filter.prepare(stream).unwrap();
    assert_only_launches(&fake, kernels, || {
        let views = pairs.iter_mut().enumerate().map(|(n, (source, output))| {
            source
                .set_crop(crop(n).unwrap_or(plan.source().crop()))
                .unwrap();
            (
                source.view(stream).unwrap(),
                output.view_mut(stream).unwrap(),
            )
        });
        filter.run_batch(stream, views)
    });
}

#[track_caller]
fn assert_frame_takes(kernels: &[KernelKind], plan: &Plan) {
    assert_batch_takes(kernels, GpuFilter::new, plan, 1, |_| None);
}

fn scale() -> Job {
    Job::new(F::NV12, 640, 360).scale(320, 180)
}

#[test]
fn scale_turn_and_convert_are_one_launch() {
    let job = Job::new(F::P010LE, 640, 360).scale(320, 180);
    assert_frame_takes(&[TensorCore], &job.turn(Turn::Clock).output(F::NV12).plan());
}

#[test]
fn a_turn_is_one_launch() {
    assert_frame_takes(
        &[Mover],
        &Job::new(F::YUV420P, 640, 360).turn(Turn::Clock).plan(),
    );
}

#[test]
fn a_steep_ratio_is_two_launches() {
    let plan = scale().scale(16, 10).plan();
    assert_frame_takes(&[TwoStep; 2], &plan);
    assert_batch_takes(&[TwoStep; 2], GpuFilter::for_batches, &plan, 32, |_| None);
}

#[test]
fn frames_that_need_much_scratch_go_a_few_at_a_time() {
    // Each needs 14.7 MB.
    let plan = Job::new(F::RGBPF16, 2560, 1920).scale(640, 480).plan();
    assert_batch_takes(&[TwoStep; 6], GpuFilter::for_batches, &plan, 5, |_| None);
}

#[test]
fn on_another_stream_a_filter_waits_for_its_scratch() -> Result<()> {
    let waits = |plan: Plan| -> Result<usize> {
        let fake = FakeDriver::new();
        let mut filter = GpuFilter::new(&fake.context(), &plan)?;
        let streams = [Stream::new(&fake.context())?, Stream::new(&fake.context())?];
        filter.prepare(&streams[0])?;
        for stream in &streams {
            let source = DeviceFrame::new(stream, plan.source())?;
            let mut output = DeviceFrame::new(stream, plan.output())?;
            fake.take_calls();
            filter.run(stream, source.view(stream)?, output.view_mut(stream)?)?;
        }
        let calls = fake.take_work_calls();
        let waits = calls.iter().filter(|&call| call == "cuStreamWaitEvent");
        Ok(waits.count())
    };
    assert!(waits(scale().scale(16, 10).plan())? > waits(scale().plan())?);
    Ok(())
}

#[test]
fn each_pass_and_each_field_is_one_launch() {
    let twice = Plan::new(&scale().desc(), &[Op::scale(320, 180), Op::scale(160, 90)]);
    assert_frame_takes(&[TensorCore; 2], &twice.unwrap());
    assert_frame_takes(
        &[TensorCore; 2],
        &scale().fields(FieldOrder::TopFirst).plan(),
    );
}

#[test]
fn a_changed_crop_is_one_launch_of_the_region_resampler() {
    let crop = |_| Some(Rect::new(3, 5, 301, 200));
    assert_batch_takes(&[Regions], GpuFilter::new, &scale().plan(), 1, crop);
}

#[test]
fn a_batch_is_one_launch_for_each_32_frames() {
    for (frames, launches) in [(0, 0), (1, 1), (32, 1), (33, 2), (70, 3)] {
        let kernels = vec![TensorCore; launches];
        assert_batch_takes(
            &kernels,
            GpuFilter::for_batches,
            &scale().plan(),
            frames,
            |_| None,
        );
    }
}

#[test]
fn the_changed_crops_of_a_batch_share_a_launch() {
    let crop = |n| (n % 2 == 1).then_some(Rect::new(n as u32, 0, 100, 100));
    assert_batch_takes(
        &[TensorCore, Regions],
        GpuFilter::for_batches,
        &scale().plan(),
        10,
        crop,
    );
}

#[test]
fn frames_from_an_iterator_that_panicked_are_not_launched_later() -> Result<()> {
    let (fake, plan) = (FakeDriver::new(), scale().plan());
    let stream = &Stream::new(&fake.context())?;
    let mut filter = GpuFilter::portable(stream.context(), &plan)?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut output = DeviceFrame::new(stream, plan.output())?;

    let pairs = iter::once((source.view(stream)?, output.view_mut(stream)?))
        .chain(iter::from_fn(|| panic::resume_unwind(Box::new(()))));
    let run = panic::AssertUnwindSafe(|| filter.run_batch(stream, pairs));
    assert!(panic::catch_unwind(run).is_err());
    drop((source, output));

    assert_only_launches(&fake, &[], || filter.run_batch(stream, []));
    Ok(())
}

#[test]
fn boxes_are_one_launch_for_each_64() {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context()).unwrap();
    let plan = scale().scale(16, 16).output(F::RGBPF32).plan();
    let mut filter = BoxFilter::new(stream.context(), &plan).unwrap();
    let frames = [(); 2].map(|()| DeviceFrame::new(stream, plan.source()).unwrap());
    let views = frames.each_ref().map(|frame| frame.view(stream).unwrap());
    let mut tensor = DeviceBuffer::<f32>::zeroed(stream, 150 * 3 * 16 * 16).unwrap();
    for (count, launches) in [(0, 0), (1, 1), (64, 1), (65, 2), (150, 3)] {
        let boxes = Vec::from_iter((0..count).map(|n| SourceBox {
            frame: n as usize % 2,
            rect: Rect::new(n, n, 1 + 3 * n, 1 + n),
        }));
        assert_only_launches(&fake, &vec![Portable; launches], || {
            filter.run(stream, &views, &boxes, tensor.view_mut(stream)?)
        });
    }
}

#[test]
fn with_no_nvrtc_the_portable_kernel_stands_in_and_says_why() {
    alone_with_nvrtc("/no/such/libnvrtc.so".as_ref(), || {
        let fake = FakeDriver::new();
        for plan in [
            scale().plan(),
            Job::new(F::NV12, 64, 48).turn(Turn::Clock).plan(),
        ] {
            let filter = GpuFilter::new(&fake.context(), &plan).unwrap();
            assert_eq!(filter.kernels(), [Portable]);
            let reason = filter.missing_compiler().unwrap().to_string();
            assert!(reason.contains("/no/such/libnvrtc.so"), "{reason}");
            assert_frame_takes(&[Portable], &plan);
            assert_batch_takes(&[Portable], GpuFilter::for_batches, &plan, 10, |_| None);
        }
    });
}
