//! Long runs hold a bounded amount of memory, and running out of it does no harm.
//!
//! A GPU's free memory changes with other processes, so these tests read the context's pool.

use std::ops::Range;

use cuda_core::{Context, DeviceBuffer, PoolUsage, Stream};
use rayon::prelude::*;

use super::alone::alone;
use super::on_gpu::stream;
use super::transfer::{download, upload};
use crate::testing::{Case, Job};
use crate::{Backend, Converter, DeviceFrame, Error, Pipeline, PixelFormat as F, Turn};

const MIB: usize = 1 << 20;

fn resident_bytes() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

fn pool_usage(context: &Context) -> PoolUsage {
    context.memory_pool().unwrap().unwrap().usage().unwrap()
}

/// Filters ten frames of each of these sizes, out of 1,000, and gives `inspect` the last output.
fn filter_sizes(
    context: &Context,
    sizes: Range<u32>,
    inspect: impl Fn(&Stream, &DeviceFrame) + Sync,
) {
    sizes.into_par_iter().for_each(|index| {
        // Every part of the sequence has small and large frames.
        let n = index * 387 % 1000;
        let plan = Job::new(F::NV12, 160 + n, 90 + n / 2)
            .scale(320, 180)
            .plan();
        let stream = &Stream::new(context).unwrap();
        let converter = Converter::new(plan.ops(), Backend::InPlace);
        let mut output = DeviceFrame::new(stream, plan.output()).unwrap();
        for plane in output.view_mut(stream).unwrap().into_planes() {
            stream.fill_plane(plane, 0xff).unwrap();
        }
        for _ in 0..10 {
            let source = DeviceFrame::new(stream, plan.source()).unwrap();
            converter
                .run(
                    source.view(stream).unwrap(),
                    output.view_mut(stream).unwrap(),
                )
                .unwrap();
        }
        assert!(
            converter.missing_compiler().is_none(),
            "this test needs NVRTC"
        );
        inspect(stream, &output);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn ten_thousand_frames_of_a_thousand_sizes_take_bounded_memory() {
    alone(|| {
        let stream = stream();
        let is_zero = |stream: &Stream, output: &DeviceFrame| {
            assert!(download(stream, output).iter().all(|&byte| byte == 0));
        };
        // This much fills the caches, and takes each thread's compiler to its working size.
        filter_sizes(stream.context(), 0..300, is_zero);
        let early = resident_bytes();
        filter_sizes(stream.context(), 300..1000, is_zero);
        let late = resident_bytes();
        let pool = pool_usage(stream.context());
        assert!(late < early + 256 * MIB, "from {early} bytes to {late}");
        assert!(
            pool.used_bytes == 0 && pool.reserved_bytes <= 256 << 20,
            "{pool:?}"
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_pipeline_holds_as_much_after_ten_thousand_frames_as_after_a_thousand() {
    alone(|| {
        let stream = stream();
        let job = Job::new(F::NV12, 640, 360);
        let rungs = [job.scale(426, 240), job.turn(Turn::Clock)]
            .map(|rung| Converter::new(&rung.ops(), Backend::Gpu(stream.context().clone())));
        let mut pipeline = Pipeline::new(rungs.into(), &job.desc(), 5).unwrap();
        let mut frames = 0;
        let mut held = Vec::with_capacity(2);
        let read = |frame: &mut [u8]| {
            if frames == 1000 || frames == 10_000 {
                held.push((resident_bytes(), pool_usage(stream.context())));
            }
            frame.fill(frames as u8);
            frames += 1;
            Ok::<_, Error>(frames <= 10_000)
        };
        assert_eq!(pipeline.run(read, [|_: &[u8]| Ok(()); 2]).unwrap(), 10_000);
        let (early, early_pool) = held[0];
        let (late, late_pool) = held[1];
        assert_eq!(late_pool, early_pool);
        // The resident size moves by a few pages as the allocator and the driver see fit.
        assert!(late < early + MIB, "from {early} bytes to {late}");
    });
}

/// The request is larger than the GPU, so that the tests beside this one keep their memory.
#[test]
#[ignore = "needs a GPU"]
fn a_converter_works_after_an_allocation_fails() {
    let stream = &stream();
    let job = Job::new(F::NV12, 320, 180).scale(212, 120);
    let context = stream.context();
    let plan = job.plan();
    let case = Case::new(job, 1);
    let source = upload(stream, &case.source());

    let too_much = 4 * context.device().total_memory_bytes().unwrap();
    let error = DeviceBuffer::<u8>::zeroed(stream, too_much).unwrap_err();
    assert!(error.is_out_of_memory() && !error.is_fatal(), "{error}");

    let converter = Converter::new(plan.ops(), Backend::InPlace);
    let mut output = DeviceFrame::new(stream, plan.output()).unwrap();
    converter
        .run(
            source.view(stream).unwrap(),
            output.view_mut(stream).unwrap(),
        )
        .unwrap();
    case.assert_made(&download(stream, &output));
}

#[cfg(target_os = "linux")]
mod on_the_fake_driver {
    use fake_driver::{FakeDriver, Live, install_nvrtc};

    use super::super::alone::alone_with_nvrtc;
    use super::*;
    use crate::Op;

    #[test]
    fn a_thousand_sizes_leave_a_bounded_number_of_modules() {
        let folder = tempfile::tempdir().unwrap();
        alone_with_nvrtc(&install_nvrtc(folder.path(), 13), || {
            let fake = FakeDriver::new();
            let context = fake.context();
            filter_sizes(&context, 0..1000, |_, _| ());
            let live = fake.live();
            // The cache unloads modules once 128 are unused; each thread was using two more.
            assert!(
                live.modules <= 128 + 2 * rayon::current_num_threads(),
                "{live:?}"
            );
            assert_eq!(
                (live.device_allocations, live.streams, live.events),
                (0, 0, 0)
            );
            drop(context);
            assert_eq!(fake.live(), Live::default());
        });
    }

    #[test]
    fn running_out_at_any_point_leaks_nothing_and_spares_the_context() {
        let fake = FakeDriver::new();
        let context = fake.context();
        let source = Job::new(F::NV12, 320, 180).desc();
        let ops = [Op::scale(160, 90), Op::scale(200, 100)];
        let fits = |kibibytes: &u64| {
            fake.set_memory(0, kibibytes << 10);
            let converter = Converter::new(&ops, Backend::Gpu(context.clone()));
            let outcome = Pipeline::new(vec![converter], &source, 2).map(drop);
            assert_eq!(fake.live().device_allocations, 0);
            match outcome {
                Err(Error::Cuda(error)) if error.is_out_of_memory() && !error.is_fatal() => false,
                outcome => outcome.map(|()| true).unwrap(),
            }
        };
        let enough = (0..4096).step_by(8).find(fits);
        assert!(
            enough > Some(2 * source.packed_bytes() as u64 / 1024),
            "{enough:?}"
        );
    }
}
