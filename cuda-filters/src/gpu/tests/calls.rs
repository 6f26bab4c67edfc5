//! What running asks of the driver: the expected launches, and nothing else.

use std::{iter, panic};

use cuda_core::{DeviceBuffer, Overlap, Stream};
use fake_driver::{FakeDriver, Live};

use super::alone::alone_with_nvrtc;
use crate::KernelKind::{self, Basic, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::testing::Job;
use crate::{
    Backend, Converter, DeviceFrame, Error, FieldOrder, FrameDesc, Op, PixelFormat as F, Plan,
    Range, Rect, Region, RegionFilter, Result, Slots, Turn,
};

/// The kernels that have been launched. Requires that the driver was given no other work.
#[track_caller]
pub(crate) fn take_only_launches(fake: &FakeDriver) -> Vec<String> {
    let calls = fake.take_work_calls();
    assert!(
        calls.iter().all(|call| call.starts_with("cuLaunchKernel")),
        "{calls:?}"
    );
    Vec::from_iter(fake.take_launches().into_iter().map(|launch| launch.kernel))
}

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
    assert_eq!(
        take_only_launches(fake),
        Vec::from_iter(kernels.iter().map(|kind| kind.entry_point()))
    );
}

fn converter_for(plan: &Plan) -> Converter {
    Converter::new(plan.ops(), Backend::InPlace)
}

/// Requires the second batch of frames like `sources` to take these launches.
#[track_caller]
fn assert_batch_takes(kernels: &[KernelKind], plan: &Plan, sources: &[FrameDesc]) {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context()).unwrap();
    let converter = converter_for(plan);
    let frame = |desc| DeviceFrame::new(stream, desc).unwrap();
    let mut pairs = Vec::from_iter(
        sources
            .iter()
            .map(|source| (frame(source), frame(plan.output()))),
    );
    let mut run = || {
        converter.run_batch(pairs.iter_mut().map(|(source, output)| {
            (
                source.view(stream).unwrap(),
                output.view_mut(stream).unwrap(),
            )
        }))
    };
    run().unwrap();
    assert_only_launches(&fake, kernels, run);
}

/// Requires the first frame after `prepare` to take these launches.
#[track_caller]
fn assert_frame_takes(kernels: &[KernelKind], plan: &Plan) {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context()).unwrap();
    let converter = converter_for(plan);
    let source = DeviceFrame::new(stream, plan.source()).unwrap();
    let mut output = DeviceFrame::new(stream, plan.output()).unwrap();
    converter.prepare(stream, plan.source()).unwrap();
    assert_only_launches(&fake, kernels, || {
        converter.run(source.view(stream)?, output.view_mut(stream)?)
    });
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
    assert_batch_takes(&[TwoStep; 2], &plan, &[*plan.source(); 32]);
}

#[test]
fn frames_that_need_much_scratch_go_a_few_at_a_time() {
    // Each needs 14.7 MB.
    let plan = Job::new(F::RGBPF16, 2560, 1920).scale(640, 480).plan();
    assert_batch_takes(&[TwoStep; 6], &plan, &[*plan.source(); 5]);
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
fn a_batch_is_one_launch_for_each_32_frames() {
    for (frames, launches) in [(0, 0), (1, 1), (32, 1), (33, 2), (70, 3)] {
        let sources = vec![scale().desc(); frames];
        assert_batch_takes(&vec![TensorCore; launches], &scale().plan(), &sources);
    }
}

#[test]
fn frames_of_one_description_share_launches_in_any_order() {
    let descs = [
        scale().desc(),
        scale().in_range(Range::Full).desc(),
        Job::new(F::NV12, 480, 270).desc(),
    ];
    assert_batch_takes(&[TensorCore; 3], &scale().plan(), &descs.repeat(20));
}

#[test]
fn a_batch_of_many_descriptions_loses_no_frame() {
    let sources = Vec::from_iter((0..20).map(|n| Job::new(F::NV12, 640 + 2 * n, 360).desc()));
    assert_batch_takes(&[TensorCore; 20], &scale().plan(), &sources);
}

#[test]
fn the_moved_crops_of_a_batch_share_a_launch() {
    let moved = |n: u32| [scale().desc(), scale().visible(4 * n, 8, 100, 100).desc()];
    let sources = Vec::from_iter((0..10).flat_map(moved));
    assert_batch_takes(&[TensorCore, Regions], &scale().plan(), &sources);
}

#[test]
fn a_prepared_batch_only_launches_and_keeps_each_streams_frames_apart() -> Result<()> {
    let fake = FakeDriver::new();
    let plan = scale().scale(16, 10).plan();
    let converter = converter_for(&plan);
    let streams = [Stream::new(&fake.context())?, Stream::new(&fake.context())?];
    let mut frames = Vec::new();
    for stream in streams.iter().cycle().take(6) {
        assert_eq!(converter.prepare_batch(stream, plan.source())?, [TwoStep]);
        let source = DeviceFrame::new(stream, plan.source())?;
        frames.push((stream, source, DeviceFrame::new(stream, plan.output())?));
    }
    assert_only_launches(&fake, &[TwoStep; 4], || {
        converter.run_batch(frames.iter_mut().map(|(stream, source, output)| {
            (
                source.view(stream).unwrap(),
                output.view_mut(stream).unwrap(),
            )
        }))
    });
    Ok(())
}

#[test]
fn the_pairs_before_a_refused_one_are_queued() -> Result<()> {
    let fake = FakeDriver::new();
    let plan = scale().plan();
    let stream = &Stream::new(&fake.context())?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut outputs =
        [plan.output(), plan.source()].map(|desc| DeviceFrame::new(stream, desc).unwrap());
    let pairs = outputs.iter_mut().map(|output| {
        (
            source.view(stream).unwrap(),
            output.view_mut(stream).unwrap(),
        )
    });
    let outcome = converter_for(&plan).run_batch(pairs);
    assert!(matches!(outcome, Err(Error::WrongFrame { .. })));
    assert_eq!(fake.take_launches().len(), 1);
    Ok(())
}

#[test]
fn frames_from_an_iterator_that_panicked_are_not_launched_later() -> Result<()> {
    let fake = FakeDriver::new();
    let plan = scale().plan();
    let stream = &Stream::new(&fake.context())?;
    let converter = converter_for(&plan);
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut output = DeviceFrame::new(stream, plan.output())?;

    let pairs = iter::once((source.view(stream)?, output.view_mut(stream)?))
        .chain(iter::from_fn(|| panic::resume_unwind(Box::new(()))));
    let run = panic::AssertUnwindSafe(|| converter.run_batch(pairs));
    assert!(panic::catch_unwind(run).is_err());

    let none = iter::once((source.view(stream)?, output.view_mut(stream)?)).take(0);
    assert_only_launches(&fake, &[], || converter.run_batch(none));
    Ok(())
}

#[test]
fn with_overlap_off_every_launch_is_a_plain_one() -> Result<()> {
    let fake = FakeDriver::new();
    let plan = scale().plan();
    let stream = &Stream::new(&fake.context())?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let source = source.view(stream)?;
    let mut output = DeviceFrame::new(stream, plan.output())?;
    let mut tensor = DeviceBuffer::<u8>::zeroed(stream, plan.output().packed_bytes())?;
    let regions = [Region::whole(0, source.desc())];

    let mut converter = converter_for(&plan);
    let mut region_filter = RegionFilter::new(&Slots::new(F::NV12, 320, 180))?;
    for overlaps in [true, false] {
        for source in [source, source.with_crop(Rect::new(3, 5, 301, 200))?] {
            converter.run(source, output.view_mut(stream)?)?;
            converter.run_batch([(source, output.view_mut(stream)?)])?;
        }
        region_filter.run(stream, &[source], &regions, tensor.view_mut(stream)?)?;
        let launches = Vec::from_iter(fake.take_launches().iter().map(|launch| launch.overlaps));
        assert_eq!(launches, [overlaps; 5]);

        converter = converter.with_overlap(Overlap::None);
        region_filter = region_filter.with_overlap(Overlap::None);
    }
    Ok(())
}

#[test]
fn a_converter_outlives_a_borrowed_stream_that_was_destroyed() -> Result<()> {
    let fake = FakeDriver::new();
    // This plan has both tables and scratch memory.
    let plan = scale().scale(16, 10).plan();
    let converter = converter_for(&plan);
    for is_prepared in [false, false, true, true] {
        let owner = Stream::new(&fake.context())?;
        // SAFETY: the wrapper, and the frames whose home it is, are dropped before `owner`.
        let stream = &unsafe { Stream::from_raw(owner.context(), owner.raw(), None) }?;
        let source = DeviceFrame::new(stream, plan.source())?;
        let mut output = DeviceFrame::new(stream, plan.output())?;
        if is_prepared {
            converter.prepare(stream, plan.source())?;
        }
        converter.run(source.view(stream)?, output.view_mut(stream)?)?;
    }
    drop(converter);
    assert_eq!(fake.take_violations(), [""; 0]);
    assert_eq!(fake.live(), Live::default());
    Ok(())
}

#[test]
fn a_converter_outlives_a_stream_that_could_not_be_waited_for() -> Result<()> {
    let fake = FakeDriver::new();
    let plan = scale().scale(16, 10).plan();
    let converter = converter_for(&plan);
    let lost = Stream::new(&fake.context())?;
    converter.prepare(&lost, plan.source())?;
    fake.fail_function("cuStreamSynchronize", 999);
    drop(lost);
    fake.fail_function("cuStreamSynchronize", 0);

    let stream = &Stream::new(&fake.context())?;
    let source = DeviceFrame::new(stream, plan.source())?;
    let mut output = DeviceFrame::new(stream, plan.output())?;
    let mut run = || converter.run(source.view(stream)?, output.view_mut(stream)?);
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
            let converter = converter_for(&plan);
            let kernels = converter.kernels(&fake.context(), plan.source());
            assert_eq!(kernels.unwrap(), [kernel]);
            let reason = converter.missing_compiler().unwrap().to_string();
            assert!(reason.contains("/no/such/libnvrtc.so"), "{reason}");
            assert_frame_takes(&[kernel], &plan);
            assert_batch_takes(&[kernel], &plan, &[*plan.source(); 10]);
        }
    });
}

#[test]
fn with_no_nvrtc_regions_say_why_too() {
    alone_with_nvrtc("/no/such/libnvrtc.so".as_ref(), || {
        let fake = FakeDriver::new();
        let regions = RegionFilter::new(&Slots::new(F::RGBPF32, 16, 16)).unwrap();
        let kernel = regions.prepare(&fake.context(), &scale().desc());
        assert_eq!(kernel.unwrap(), Portable);
        let reason = regions.missing_compiler().unwrap().to_string();
        assert!(reason.contains("/no/such/libnvrtc.so"), "{reason}");
    });
}
