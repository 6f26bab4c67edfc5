//! Order, overlap and failure, on the CPU, the fake driver and a GPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::channel;

use cuda_core::{Context, Device};

use super::output::{InFlightFrame, Work};
use super::{Delivery, Feeder, InputFrame, OutputSpec, SourceFrame, Stages, Target};
use crate::{
    Backend, Converter, Error, FrameDesc, HostFrame, Op, Pipeline, PixelFormat, Plan, Turn,
};

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A plan for each turn of a 2x2 frame.
fn plans(turns: &[Turn]) -> Vec<Plan> {
    let source = FrameDesc::new(PixelFormat::GRAY, 2, 2).unwrap();
    let plan = |&turn| Plan::new(&source, &[Op::Turn(turn)]).unwrap();
    turns.iter().map(plan).collect()
}

fn pipeline(backend: &Backend, plans: &[Plan], in_flight: usize) -> crate::Result<Pipeline> {
    let source = FrameDesc::new(PixelFormat::GRAY, 2, 2)?;
    let converter = |plan: &Plan| Converter::new(plan.ops(), backend.clone());
    Pipeline::new(plans.iter().map(converter).collect(), &source, in_flight)
}

fn on_cpu(plans: &[Plan], in_flight: usize) -> crate::Result<Pipeline> {
    pipeline(&Backend::Cpu, plans, in_flight)
}

fn on_gpu(context: &Context, plans: &[Plan], in_flight: usize) -> crate::Result<Pipeline> {
    pipeline(&Backend::Gpu(context.clone()), plans, in_flight)
}

/// Frames that hold their own numbers.
fn numbered(count: u32) -> impl FnMut(&mut [u8]) -> Result<bool, Fault> {
    let mut numbers = 0..count;
    move |frame| {
        let number = numbers.next();
        frame.copy_from_slice(&number.unwrap_or_default().to_le_bytes());
        Ok(number.is_some())
    }
}

fn discard(_: &[u8]) -> Result<(), Fault> {
    Ok(())
}

fn check_order(new: impl Fn(&[Plan], usize) -> crate::Result<Pipeline>) {
    for in_flight in [1, 2, 5] {
        let mut pipeline = new(&plans(&[Turn::Hflip, Turn::Vflip]), in_flight).unwrap();
        for count in [0, 1, 1000] {
            let mut written = [Vec::new(), Vec::new()];
            let writers = written.each_mut().map(|frames| {
                |frame: &[u8]| {
                    frames.extend_from_slice(frame);
                    Ok(())
                }
            });
            assert_eq!(
                pipeline.run(numbered(count), writers).unwrap(),
                u64::from(count)
            );
            let frames = (0..count).map(u32::to_le_bytes);
            let mirrored = frames.clone().flat_map(|[a, b, c, d]| [b, a, d, c]);
            let flipped = frames.flat_map(|[a, b, c, d]| [c, d, a, b]);
            assert_eq!(written, [Vec::from_iter(mirrored), Vec::from_iter(flipped)]);
        }
    }
}

#[test]
fn every_output_gets_every_frame_in_order() {
    check_order(on_cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn every_output_gets_every_frame_in_order_from_a_gpu() {
    let context = Context::primary(&Device::new(0).unwrap()).unwrap();
    check_order(|plans, in_flight| on_gpu(&context, plans, in_flight));
}

#[test]
fn reading_runs_ahead_of_writing_by_just_the_frames_in_flight() {
    let written = &AtomicU64::new(0);
    let (all_read, wait) = channel();
    let mut frames = 0;
    let read = |_: &mut [u8]| {
        frames += 1;
        assert!(frames <= written.load(SeqCst) + 4);
        if frames == 4 {
            all_read.send(())?;
        }
        Ok::<_, Fault>(frames <= 100)
    };
    let write = move |_: &[u8]| {
        if written.load(SeqCst) == 0 {
            wait.recv()?;
        }
        written.fetch_add(1, SeqCst);
        Ok(())
    };
    let mut pipeline = on_cpu(&plans(&[Turn::Clock]), 4).unwrap();
    assert_eq!(pipeline.run(read, [write]).unwrap(), 100);
}

#[test]
fn frames_before_a_failed_read_are_written() {
    let mut next = numbered(7);
    let mut written = 0;
    let read = |frame: &mut [u8]| {
        if next(frame)? {
            Ok(true)
        } else {
            Err(Fault::from("cut off"))
        }
    };
    let write = |_: &[u8]| {
        written += 1;
        Ok(())
    };
    let mut pipeline = on_cpu(&plans(&[Turn::Clock]), 4).unwrap();
    assert_eq!(
        pipeline.run(read, [write]).unwrap_err().to_string(),
        "cut off"
    );
    assert_eq!(written, 7);
}

#[test]
fn a_failed_writer_stops_an_endless_reader() {
    let mut pipeline = on_cpu(&plans(&[Turn::Clock; 3]), 4).unwrap();
    for failing in 0..3 {
        let mut writers = [discard as fn(&[u8]) -> Result<(), Fault>; 3];
        writers[failing] = |_| Err("full".into());
        let error = pipeline.run(|_| Ok(true), writers).unwrap_err();
        assert_eq!(error.to_string(), "full");
    }
}

#[test]
fn wrong_arguments_are_refused() {
    let one = plans(&[Turn::Clock]);
    assert!(matches!(on_cpu(&one, 0), Err(Error::OutOfRange { .. })));
    assert!(matches!(on_cpu(&[], 1), Err(Error::OutOfRange { .. })));
    let error = on_cpu(&one, 1)
        .unwrap()
        .run(numbered(1), [discard; 2])
        .unwrap_err();
    assert!(error.to_string().contains("2 writers"), "{error}");
}

/// A plan that keeps a frame of 1 MB between its passes.
fn two_passes() -> Plan {
    let source = FrameDesc::new(PixelFormat::GRAY, 2, 2).unwrap();
    Plan::new(&source, &[Op::scale(1000, 1000), Op::scale(500, 500)]).unwrap()
}

#[test]
fn on_the_cpu_the_first_frame_allocates_no_more_than_the_second() {
    let mut pipeline = on_cpu(&[two_passes()], 1).unwrap();
    let frame = Arc::new(HostFrame::new(&pipeline.source).unwrap());
    let mut frame = InputFrame::lent(&pipeline.pool, frame);
    let (output, slots) = &mut pipeline.outputs[0];
    let [first, second] = [(); 2].map(|()| {
        let mut frame = InFlightFrame {
            work: frame.share().map(Work::Frame),
            slot: &mut slots[0],
            converter: None,
        };
        let allocations =
            allocation_counter::measure(|| output.filter(&mut frame, &mut Vec::new()));
        assert!(matches!(frame.work, Ok(Work::Packed)));
        allocations
    });
    // Handing work to rayon's threads takes a few kilobytes now and then.
    assert!(first.bytes_total < second.bytes_total + 10_000, "{first:?}");
}

/// A row of gray samples that count up from 1.
fn row(width: u8) -> Arc<HostFrame> {
    let desc = FrameDesc::new(PixelFormat::GRAY, width.into(), 1).unwrap();
    Arc::new(HostFrame::from_packed(&desc, Vec::from_iter(1..=width)).unwrap())
}

/// Sends `frames` to two outputs that mirror them: all to a packed one, and those of 3 samples to a
/// lent one. Gives what each wrote.
fn feed_mirrors(context: Option<&Context>, frames: &[Arc<dyn SourceFrame>]) -> [Vec<Vec<u8>>; 2] {
    let first_frame = *row(3).desc();
    let outputs = [Target::Packed, Target::Lent].map(|target| OutputSpec {
        stages: Stages::default(),
        converter: Converter::new(&[Op::Turn(Turn::Hflip)], Backend::Cpu),
        first_frame,
        target,
        stream: None,
    });
    let mut pipeline = Pipeline::with_outputs(outputs, &first_frame, context, 2).unwrap();
    let read = |feeder: &mut Feeder<'_, ()>| {
        for frame in frames {
            let fits_lent = *frame.view_for(None).unwrap().desc() == first_frame;
            let mut frame = feeder.borrow(frame.clone());
            feeder.send_frame(0, &mut frame, ());
            match fits_lent {
                true => feeder.send_frame(1, &mut frame, ()),
                false => feeder.send(1, ()),
            }
        }
        drop(feeder.borrow(row(9)));
    };
    let mut written = [Vec::new(), Vec::new()];
    let writers = written.each_mut().map(|written| {
        move |(), delivery: Delivery<'_>| {
            written.push(match delivery {
                Delivery::Packed(frame) => frame.to_vec(),
                Delivery::Unfiltered(frame) => {
                    let mut own = HostFrame::new(&first_frame)?;
                    frame.filter_into(own.view_mut().into())?;
                    own.into_bytes()
                }
                Delivery::NoFrame => Vec::new(),
                Delivery::Failed(error) => return Err(error),
            });
            Ok(())
        }
    });
    pipeline.feed(read, writers).unwrap();
    written
}

fn check_borrowed_frames(context: Option<&Context>) {
    let [packed, lent] = feed_mirrors(context, &[row(3), row(5), row(2), row(3)]);
    assert_eq!(
        packed,
        [&[3, 2, 1][..], &[5, 4, 3, 2, 1], &[2, 1], &[3, 2, 1]]
    );
    assert_eq!(lent, [&[3, 2, 1][..], &[], &[], &[3, 2, 1]]);
}

#[test]
fn borrowed_frames_of_any_size_reach_the_outputs_that_they_are_sent_to() {
    check_borrowed_frames(None);
}

#[test]
#[ignore = "needs a GPU"]
fn borrowed_frames_of_any_size_reach_their_outputs_from_a_gpu() {
    check_borrowed_frames(Some(&Context::primary(&Device::new(0).unwrap()).unwrap()));
}

#[cfg(target_os = "linux")]
mod on_the_fake_driver {
    use fake_driver::{FakeDriver, Live};

    use super::*;

    #[test]
    fn a_ladder_uploads_once_and_allocates_nothing() {
        let fake = FakeDriver::new();
        let mut pipeline = on_gpu(&fake.context(), &plans(&[Turn::Clock; 3]), 4).unwrap();
        let live = fake.live();
        fake.take_calls();
        pipeline.run(numbered(50), [discard; 3]).unwrap();
        let calls = fake.take_calls();
        let count = |word| calls.iter().filter(|call| call.contains(word)).count();
        assert_eq!((count("Launch"), count("Memcpy")), (3 * 50, (1 + 3) * 50));
        assert_eq!(
            count("Alloc") + count("Create") + count("StreamSynchronize"),
            0
        );
        assert_eq!(fake.live(), live);
        drop(pipeline);
        assert_eq!(fake.live(), Live::default());
    }

    /// A decoder's frame.
    struct OnDevice(crate::DeviceFrame, cuda_core::Stream);

    impl SourceFrame for OnDevice {
        fn view_for<'a>(
            &'a self,
            stream: Option<&'a cuda_core::Stream>,
        ) -> crate::Result<crate::FrameRef<'a>> {
            Ok(self.0.view(stream.unwrap_or(&self.1))?.into())
        }
    }

    fn on_device(context: &Context, frame: &HostFrame) -> Arc<OnDevice> {
        let stream = cuda_core::Stream::new(context).unwrap();
        let mut copy = crate::DeviceFrame::new(&stream, frame.desc()).unwrap();
        copy.upload(&stream, frame.view()).unwrap();
        Arc::new(OnDevice(copy, stream))
    }

    #[test]
    fn a_borrowed_frame_is_uploaded_once_if_it_is_on_the_host_and_is_sent() {
        let fake = FakeDriver::new();
        let context = fake.context();
        let calls_to_copy = |frames: &[Arc<dyn SourceFrame>]| {
            fake.take_calls();
            feed_mirrors(Some(&context), frames);
            let calls = fake.take_calls();
            calls.iter().filter(|call| call.contains("Memcpy")).count()
        };
        // The set-up has copies of its own.
        let copies =
            |frame: Arc<dyn SourceFrame>| calls_to_copy(&vec![frame; 10]) - calls_to_copy(&[]);
        assert_eq!(copies(row(3)), 10 * (1 + 2));
        assert_eq!(copies(on_device(&context, &row(3))), 10 * 2);
    }

    #[test]
    fn a_pipeline_on_the_cpu_downloads_a_decoders_frames() {
        let fake = FakeDriver::new();
        let written = feed_mirrors(None, &[on_device(&fake.context(), &row(3))]);
        assert_eq!(written, [[[3, 2, 1]]; 2]);
        assert_eq!(fake.take_launches(), []);
    }

    /// The fake driver runs only what a wait depends on, so a missing event gives stale bytes.
    #[test]
    fn a_reader_follows_the_upload_and_the_next_upload_follows_the_reader() {
        let fake = FakeDriver::new();
        let context = fake.context();
        let desc = *row(3).desc();
        let [own, reader] = [(); 2].map(|()| cuda_core::Stream::new(&context).unwrap());
        let has_read = cuda_core::Event::new(&context).unwrap();
        let mut frame = super::super::packed::PackedFrame::new(&desc, Some(own)).unwrap();
        let mut copies =
            [(); 3].map(|()| cuda_core::PinnedBuffer::<u8>::zeroed(&context, 3).unwrap());
        for (value, copy) in (1..).zip(&mut copies) {
            frame.bytes_mut().unwrap().fill(value);
            frame.upload().unwrap();
            let read = frame.read(Some((&reader, &has_read)), |view| match view {
                crate::FrameRef::Device(view) => view.download_async(copy),
                crate::FrameRef::Host(_) => panic!("it is not on the GPU"),
            });
            read.unwrap();
        }
        assert_eq!(
            copies.each_ref().map(|copy| copy.as_slice().unwrap()),
            [[1; 3], [2; 3], [3; 3]]
        );
    }

    #[test]
    fn forty_frames_in_flight_each_keep_their_scratch_memory() {
        let fake = FakeDriver::new();
        let mut pipeline = on_gpu(&fake.context(), &[two_passes()], 40).unwrap();
        fake.take_calls();
        assert_eq!(pipeline.run(numbered(100), [discard]).unwrap(), 100);
        let calls = fake.take_calls();
        let count = |word| calls.iter().filter(|call| call.contains(word)).count();
        assert_eq!(count("Launch"), 2 * 100);
        assert_eq!(count("Alloc") + count("Free") + count("Create"), 0);
    }

    #[test]
    fn every_rung_runs_on_the_first_converters_back_end() {
        let fake = FakeDriver::new();
        let ladder = |backends: [Backend; 2], plans: &[Plan], in_flight| {
            let rungs = plans.iter().zip(backends);
            let converters = rungs.map(|(plan, backend)| Converter::new(plan.ops(), backend));
            Pipeline::new(converters.collect(), plans[0].source(), in_flight)
        };
        let gpu = || Backend::Gpu(fake.context());
        check_order(|plans, in_flight| ladder([Backend::Cpu, gpu()], plans, in_flight));
        assert_eq!(fake.take_launches(), []);

        let mut pipeline = ladder([gpu(), Backend::Cpu], &plans(&[Turn::Clock; 2]), 2).unwrap();
        pipeline.run(numbered(5), [discard; 2]).unwrap();
        assert_eq!(fake.take_launches().len(), 2 * 5);
    }

    #[test]
    fn a_failed_launch_ends_the_run() {
        const OUT_OF_RESOURCES: u32 = 701;
        let fake = FakeDriver::new();
        let mut pipeline = on_gpu(&fake.context(), &plans(&[Turn::Clock]), 4).unwrap();
        fake.fail_function("cuLaunchKernel", OUT_OF_RESOURCES);
        fake.fail_function("cuLaunchKernelEx", OUT_OF_RESOURCES);
        let error = pipeline.run(|_| Ok(true), [discard]).unwrap_err();
        assert!(error.to_string().contains("cuLaunchKernel"), "{error}");
    }
}
