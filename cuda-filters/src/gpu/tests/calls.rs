//! What running asks of the driver: the expected launches, and nothing else.

use std::{iter, panic};

use cuda_core::{Context, DeviceBuffer, Overlap, Stream};
use fake_driver::{FakeDriver, Live};

use super::alone::alone_with_nvrtc;
use crate::KernelKind::{self, Basic, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::testing::Job;
use crate::{
    Backend, BoxFilter, Converter, DeviceFrame, Error, FieldOrder, GpuFilter, Op, PixelFormat as F,
    Plan, Rect, Region, RegionFilter, Result, Slots, SourceBox, Turn,
};

/// Requires `work` to launch these kernels, make no other driver call, and leave the heap alone.
/// So it neither compiles nor waits.
#[track_caller]
pub(crate) fn assert_only_launches(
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
    new: fn(&Context, &Plan) -> Result<GpuFilter>,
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
fn boxes_go_hundreds_to_a_launch() -> Result<()> {
    const MANY: u32 = 2000;
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let plan = scale().scale(16, 16).output(F::RGBPF32).plan();
    let mut filter = BoxFilter::new(stream.context(), &plan)?;
    assert_eq!(filter.kernel(), Regions);
    assert!(filter.missing_compiler().is_none());
    let frames = [(); 2].map(|()| DeviceFrame::new(stream, plan.source()).unwrap());
    let views = frames.each_ref().map(|frame| frame.view(stream).unwrap());
    let mut tensor = DeviceBuffer::<f32>::zeroed(stream, MANY as usize * 3 * 16 * 16)?;
    let boxes = Vec::from_iter((0..MANY).map(|n| n % 150).map(|n| SourceBox {
        frame: n as usize % 2,
        rect: Rect::new(n, n, 1 + 3 * n, 1 + n),
    }));
    let mut run = |boxes| filter.run(stream, &views, boxes, tensor.view_mut(stream)?);
    for (count, launches) in [(0, 0), (1, 1), (200, 1)] {
        assert_only_launches(&fake, &vec![Regions; launches], || run(&boxes[..count]));
    }

    run(&boxes)?;
    let launches = fake.take_launches().len();
    assert!((2..=10).contains(&launches), "{launches} launches");
    assert_only_launches(&fake, &vec![Regions; launches], || run(&boxes));
    Ok(())
}

#[test]
fn a_box_filter_is_ready_for_any_stream_of_its_own_context() -> Result<()> {
    let fake = FakeDriver::new();
    fake.set_device_count(2);
    let mut filter = BoxFilter::new(&fake.context(), &scale().plan())?;
    let own = Stream::new(&fake.context())?;
    assert_only_launches(&fake, &[], || filter.prepare(&own));
    let other = Stream::new(&Context::primary(&fake.driver().device(1)?)?)?;
    let error = filter.prepare(&other).unwrap_err();
    assert!(matches!(error, Error::Cuda(cuda_core::Error::WrongContext)));
    Ok(())
}

#[test]
fn with_overlap_off_every_launch_is_a_plain_one() -> Result<()> {
    let (fake, plan) = (FakeDriver::new(), scale().plan());
    let stream = &Stream::new(&fake.context())?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut output = DeviceFrame::new(stream, plan.output())?;
    let mut tensor = DeviceBuffer::<u8>::zeroed(stream, plan.output().packed_bytes())?;
    let (source, rect) = (source.view(stream)?, Rect::new(3, 5, 301, 200));
    let (boxes, regions) = ([SourceBox::new(0, rect)], [Region::whole(0, source.desc())]);

    let mut filter = GpuFilter::new(stream.context(), &plan)?;
    let mut converter = Converter::new(plan.ops(), Backend::Cpu);
    let mut box_filter = BoxFilter::new(stream.context(), &plan)?;
    let mut region_filter = RegionFilter::new(&Slots::new(F::NV12, 320, 180))?;
    for overlaps in [true, false] {
        for source in [source, source.with_crop(rect)?] {
            filter.run(stream, source, output.view_mut(stream)?)?;
            converter.run(source, output.view_mut(stream)?)?;
        }
        box_filter.run(stream, &[source], &boxes, tensor.view_mut(stream)?)?;
        region_filter.run(stream, &[source], &regions, tensor.view_mut(stream)?)?;
        let launches = Vec::from_iter(fake.take_launches().iter().map(|launch| launch.overlaps));
        assert_eq!(launches, [overlaps; 6]);

        filter = filter.with_overlap(Overlap::None);
        converter = converter.with_overlap(Overlap::None);
        box_filter = box_filter.with_overlap(Overlap::None);
        region_filter = region_filter.with_overlap(Overlap::None);
    }
    Ok(())
}

#[test]
fn filters_outlive_a_borrowed_stream_that_was_destroyed() -> Result<()> {
    // This plan has both tables and scratch memory.
    let (fake, plan) = (FakeDriver::new(), scale().scale(16, 10).plan());
    let mut filter = GpuFilter::new(&fake.context(), &plan)?;
    let converter = Converter::new(plan.ops(), Backend::Cpu);
    for is_prepared in [false, false, true, true] {
        let owner = Stream::new(&fake.context())?;
        // SAFETY: the wrapper, and the frames whose home it is, are dropped before `owner`.
        let stream = &unsafe { Stream::from_raw(owner.context(), owner.raw(), None) }?;
        let source = DeviceFrame::new(stream, plan.source())?;
        let mut output = DeviceFrame::new(stream, plan.output())?;
        if is_prepared {
            filter.prepare(stream)?;
            converter.prepare(stream, plan.source())?;
        }
        filter.run(stream, source.view(stream)?, output.view_mut(stream)?)?;
        converter.run(source.view(stream)?, output.view_mut(stream)?)?;
    }
    drop((filter, converter));
    assert_eq!(fake.take_violations(), [""; 0]);
    assert_eq!(fake.live(), Live::default());
    Ok(())
}

#[test]
fn a_filter_outlives_a_stream_that_could_not_be_waited_for() -> Result<()> {
    let (fake, plan) = (FakeDriver::new(), scale().scale(16, 10).plan());
    let mut filter = GpuFilter::new(&fake.context(), &plan)?;
    let lost = Stream::new(&fake.context())?;
    filter.prepare(&lost)?;
    fake.fail_function("cuStreamSynchronize", 999);
    drop(lost);
    fake.fail_function("cuStreamSynchronize", 0);

    let stream = &Stream::new(&fake.context())?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut output = DeviceFrame::new(stream, plan.output())?;
    let mut run = || filter.run(stream, source.view(stream)?, output.view_mut(stream)?);
    run()?;
    assert_only_launches(&fake, &[TwoStep; 2], run);
    Ok(())
}

#[test]
fn with_no_nvrtc_an_embedded_kernel_stands_in_and_says_why() {
    alone_with_nvrtc("/no/such/libnvrtc.so".as_ref(), || {
        let fake = FakeDriver::new();
        for (plan, kernel) in [
            (scale().plan(), Basic),
            (Job::new(F::NV12, 64, 48).turn(Turn::Clock).plan(), Basic),
            (Job::new(F::RGBPF32, 64, 48).scale(32, 24).plan(), Portable),
        ] {
            let filter = GpuFilter::new(&fake.context(), &plan).unwrap();
            assert_eq!(filter.kernels(), [kernel]);
            let reason = filter.missing_compiler().unwrap().to_string();
            assert!(reason.contains("/no/such/libnvrtc.so"), "{reason}");
            assert_frame_takes(&[kernel], &plan);
            assert_batch_takes(&[kernel], GpuFilter::for_batches, &plan, 10, |_| None);
        }
    });
}

#[test]
fn with_no_nvrtc_converters_boxes_and_regions_say_why_too() {
    alone_with_nvrtc("/no/such/libnvrtc.so".as_ref(), || {
        let (fake, plan) = (FakeDriver::new(), scale().plan());
        let stream = &Stream::new(&fake.context()).unwrap();
        let converter = Converter::new(plan.ops(), Backend::Cpu);
        let boxes = BoxFilter::new(stream.context(), &plan).unwrap();
        let regions = RegionFilter::new(&Slots::new(F::RGBPF32, 16, 16)).unwrap();
        let kernels = [
            converter.prepare(stream, plan.source()).unwrap()[0],
            boxes.kernel(),
            regions.prepare(stream.context(), plan.source()).unwrap(),
        ];
        assert_eq!(kernels, [Basic, Portable, Portable]);
        for reason in [
            converter.missing_compiler(),
            boxes.missing_compiler().cloned(),
            regions.missing_compiler(),
        ] {
            let reason = reason.unwrap().to_string();
            assert!(reason.contains("/no/such/libnvrtc.so"), "{reason}");
        }
    });
}
