//! Batches of frames in separate allocations, against the reference.

use super::on_gpu::stream;
use super::transfer::{download, upload};
use crate::testing::{Case, Job};
use crate::{
    Backend, Converter, DeviceFrame, FieldOrder, KernelKind, PixelFormat as F, Range, Resampler,
    Standardize, Turn,
};

/// Two full launches and part of a third.
const FRAMES: u64 = 70;

/// Runs one batch, whose frame `n` has noise of its own and the job `job_for(n)`.
/// Returns the first frame's kernels.
fn check_batch(job_for: impl Fn(u64) -> Job) -> Vec<KernelKind> {
    let stream = &stream();
    let plan = job_for(0).plan();
    let cases = Vec::from_iter((0..FRAMES).map(|n| Case::new(job_for(n), n)));
    let sources = Vec::from_iter(cases.iter().map(|case| upload(stream, &case.source())));
    let blank = |_| DeviceFrame::new(stream, plan.output()).unwrap();
    let mut outputs = Vec::from_iter((0..FRAMES).map(blank));

    let converter = Converter::new(plan.ops(), Backend::InPlace);
    let kernels = converter.prepare_batch(stream, plan.source()).unwrap();
    assert!(
        converter.missing_compiler().is_none(),
        "this test needs NVRTC"
    );
    let pairs = sources.iter().zip(&mut outputs).map(|(source, output)| {
        (
            source.view(stream).unwrap(),
            output.view_mut(stream).unwrap(),
        )
    });
    converter.run_batch(pairs).unwrap();
    for (case, output) in cases.iter().zip(&outputs) {
        case.assert_made(&download(stream, output));
    }
    kernels
}

#[test]
#[ignore = "needs a GPU"]
fn scaled_frames_match_the_reference() {
    let job = Job::new(F::NV12, 320, 180).scale(212, 120);
    check_batch(|_| job.resampler(Resampler::LANCZOS).turn(Turn::Clock));
    check_batch(|_| job.output(F::RGBPF16).standardize(Standardize::IMAGENET));
}

#[test]
#[ignore = "needs a GPU"]
fn thumbnails_match_the_reference() {
    let job = Job::new(F::NV12, 320, 180).scale(10, 6);
    assert_eq!(check_batch(|_| job), [KernelKind::TwoStep]);
}

#[test]
#[ignore = "needs a GPU"]
fn moved_frames_match_the_reference() {
    let job = Job::new(F::NV12, 200, 136).turn(Turn::Clock);
    assert_eq!(check_batch(|_| job), [KernelKind::Mover]);
}

#[test]
#[ignore = "needs a GPU"]
fn each_frame_has_its_own_crop_and_tags() {
    let job = Job::new(F::NV12, 192, 128)
        .visible(0, 0, 160, 120)
        .scale(96, 64);
    check_batch(|n| match n as u32 {
        n if n % 3 == 1 => job.visible(n % 31, n % 7, 40 + n, 120 - n),
        n if n % 6 == 2 => job.visible(n % 31, n % 7, 100, 90),
        n if n % 6 == 5 => job.in_range(Range::Full),
        _ => job,
    });
}

#[test]
#[ignore = "needs a GPU"]
fn interlaced_frames_match_the_reference() {
    for order in [FieldOrder::TopFirst, FieldOrder::BottomFirst] {
        let job = Job::new(F::YUV420P, 144, 96).fields(order).scale(96, 64);
        check_batch(|n| {
            if n % 5 == 4 {
                job.visible(8, 4, 120, 80)
            } else {
                job
            }
        });
    }
}
