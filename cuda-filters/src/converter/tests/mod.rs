//! Streams of changing frames against the reference, on the CPU. The other files ask the same of a
//! GPU, and watch what the driver is asked for.

#[cfg(target_os = "linux")]
mod calls;
mod on_gpu;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{iter, thread};

use super::plans::KEPT_PLANS;
use crate::gpu::tests::alone_without_driver;
use crate::testing::{self, Case, Job, Memory, check};
use crate::{
    Backend, ChromaSiting, Color, Converter, Error, ErrorKind, FieldOrder, FrameDesc, HostFrame,
    Matrix, Op, PixelFormat as F, Range, Result, Turn,
};

/// Gives a source the work to do. The operations are the same for every source.
type Work = fn(Job) -> Job;

const WORKS: [Work; 5] = [
    |job| job.scale(40, 30).output(F::NV12),
    |job| job.scale(50, 36).turn(Turn::Vflip).output(F::RGBPF32),
    |job| job.crop(3, 1, 20, 16).output(F::YUV420P),
    |job| {
        job.scale(6, 4)
            .output(F::P010LE)
            .pad([16, 12], [4, 4], Color::BLACK)
    },
    // The output's size follows the source's.
    |job| job.output(F::NV12),
];

/// A camera whose size, range, format and crop change, and which ends as it began.
fn changing_sources() -> Vec<Job> {
    let first = Job::new(F::NV12, 96, 64);
    vec![
        first,
        first.in_range(Range::Full),
        first
            .in_matrix(Matrix::Bt2020)
            .in_siting(ChromaSiting::Center),
        Job::new(F::NV12, 61, 83),
        Job::new(F::P010LE, 96, 64),
        Job::new(F::BGRA, 70, 40),
        first.visible(0, 0, 90, 60),
        first.visible(30, 8, 44, 52),
        first.fields(FieldOrder::BottomFirst),
        first,
    ]
}

/// A crop of 4:2:0 that leaves the corner, and takes each place among the chroma samples and the
/// fields twice.
fn moving_crops() -> Vec<Job> {
    let orders = [FieldOrder::Progressive, FieldOrder::TopFirst];
    let frames = orders.map(|order| Job::new(F::NV12, 200, 72).fields(order));
    let crops = itertools::iproduct!(frames, 0..16, [0, 20]);
    Vec::from_iter(crops.map(|(frame, n, far)| frame.visible(far + n % 4, far + n / 4, 42, 36)))
}

fn converter_for(work: Work, backend: Backend) -> Converter {
    let job = work(changing_sources()[0]);
    // A job that does not scale still has an operation that scales to its own size.
    let mut ops = job.ops();
    ops.retain(|op| job.scale.is_some() || !matches!(op, Op::Scale(..)));
    Converter::new(&ops, backend)
}

/// Holds what `run` makes of each source against the reference for that source's own description.
fn check_stream(work: Work, sources: &[Job], run: &mut testing::Backend<'_>) {
    for &source in sources {
        check(&work(source), Memory::ODD, run);
    }
}

const LETTERBOX: &str = "scale=32:32:force_original_aspect_ratio=decrease,pad=32:32:-1:-1";

/// What [`LETTERBOX`] comes to for a wide, a tall and a square crop.
fn letterboxes() -> [Job; 3] {
    let frame = Job::new(F::NV12, 96, 80);
    let boxed = |job: Job, corner| job.pad([32, 32], corner, Color::BLACK);
    [
        boxed(frame.visible(5, 9, 80, 40).scale(32, 16), [0, 8]),
        boxed(frame.visible(5, 9, 16, 64).scale(8, 32), [12, 0]),
        boxed(frame.visible(5, 9, 50, 50).scale(32, 32), [0, 0]),
    ]
}

fn check_letterboxes(backend: Backend) {
    let converter = Converter::parse(LETTERBOX, backend).unwrap();
    for case in letterboxes().map(|job| Case::new(job, 1)) {
        case.assert_made(converter.convert(case.source().view()).unwrap().as_bytes());
    }
}

#[test]
fn each_frame_gets_what_its_own_plan_gives() {
    for work in WORKS {
        let converter = converter_for(work, Backend::Cpu);
        for sources in [changing_sources(), moving_crops()] {
            check_stream(work, &sources, &mut |_, source, output| {
                converter.run(source, output)
            });
        }
    }
}

#[test]
fn a_batch_of_host_frames_gets_what_each_plan_gives() -> Result<()> {
    let converter = converter_for(WORKS[0], Backend::Cpu);
    let jobs = changing_sources().into_iter().map(WORKS[0]);
    let cases = Vec::from_iter(jobs.map(|job| Case::new(job, 1)));
    let sources = Vec::from_iter(cases.iter().map(Case::source));
    let mut outputs = vec![HostFrame::new(cases[0].job.plan().output())?; cases.len()];
    converter.run_batch(iter::zip(
        sources.iter().map(HostFrame::view),
        outputs.iter_mut().map(HostFrame::view_mut),
    ))?;
    for (case, output) in iter::zip(&cases, &outputs) {
        case.assert_made(output.as_bytes());
    }
    Ok(())
}

#[test]
fn a_description_is_planned_once() -> Result<()> {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let halve = move |source: &FrameDesc| {
        counted.fetch_add(1, SeqCst);
        Ok(vec![Op::scale(source.size().width / 2, 2)])
    };
    let converter = Converter::from_fn(halve, Backend::Cpu);
    for width in [8, 12, 8, 12] {
        let frame = HostFrame::new(&FrameDesc::new(F::GRAY, width, 2)?)?;
        assert_eq!(
            converter.plan(frame.desc())?.output().size().width,
            width / 2
        );
        assert_eq!(
            converter.convert(frame.view())?.desc().size().width,
            width / 2
        );
    }
    assert_eq!(calls.load(SeqCst), 2);
    Ok(())
}

#[test]
fn a_new_frame_is_described_as_its_own_plan_says() -> Result<()> {
    let work = WORKS[4];
    let converter = converter_for(work, Backend::Cpu);
    for job in changing_sources().into_iter().map(work) {
        let case = Case::new(job, 1);
        let made = converter.convert(case.source().view())?;
        assert_eq!(made.desc(), job.plan().output());
        case.assert_made(made.as_bytes());
    }
    Ok(())
}

#[test]
fn a_letterbox_follows_a_changed_crop() {
    check_letterboxes(Backend::Cpu);
}

#[test]
fn threads_share_a_converter() {
    let converter = &converter_for(WORKS[0], Backend::Cpu);
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                let mut sources = changing_sources();
                sources.rotate_left(first);
                check_stream(WORKS[0], &sources, &mut |_, source, output| {
                    converter.run(source, output)
                });
            });
        }
    });
}

#[test]
fn only_the_latest_descriptions_keep_their_weights() -> Result<()> {
    let converter = Converter::parse("scale=4:4", Backend::Cpu)?;
    let descs = Vec::from_iter((1..=100).map(|width| FrameDesc::new(F::GRAY, width, 2).unwrap()));
    for desc in &descs {
        converter.convert(HostFrame::new(desc)?.view())?;
    }
    let is_kept = |desc: &&FrameDesc| converter.plans.contains(desc);
    let latest = &descs[descs.len() - KEPT_PLANS..];
    assert!(descs.iter().filter(is_kept).eq(latest));
    Ok(())
}

#[test]
fn with_no_driver_auto_takes_the_cpu_and_says_why() {
    alone_without_driver(|| {
        let converter = converter_for(WORKS[0], Backend::Auto);
        assert!(converter.missing_gpu().is_none(), "it has not looked yet");
        check_stream(WORKS[0], &changing_sources(), &mut |_, source, output| {
            converter.run(source, output)
        });
        assert!(converter.context().is_none());
        let reason = Error::from(converter.missing_gpu().unwrap().clone());
        assert!(
            reason.to_string().contains("/no/such/libcuda.so"),
            "{reason}"
        );
        assert_eq!(reason.kind(), ErrorKind::Unavailable);
    });
}

#[test]
fn a_wrong_output_is_refused_and_left_as_it_is() -> Result<()> {
    let converter = converter_for(WORKS[0], Backend::Cpu);
    let source = Case::new(changing_sources()[0], 1).source();
    for (format, height) in [(F::NV12, 32), (F::NV21, 30)] {
        let mut output = HostFrame::new(&FrameDesc::new(format, 40, height)?)?;
        let error = converter.run(source.view(), output.view_mut()).unwrap_err();
        assert!(
            matches!(error, Error::WrongFrame { role: "output", .. }),
            "{error}"
        );
        assert!(output.as_bytes().iter().all(|&byte| byte == 0));
    }
    Ok(())
}

#[test]
fn a_frame_that_the_job_does_not_suit_is_refused_and_the_next_is_not() {
    let work = WORKS[2];
    let converter = converter_for(work, Backend::Cpu);
    let small = Case::new(Job::new(F::NV12, 16, 16), 1).source();
    assert!(matches!(
        converter.convert(small.view()),
        Err(Error::Crop { .. })
    ));
    check_stream(work, &changing_sources()[..1], &mut |_, source, output| {
        converter.run(source, output)
    });
}
