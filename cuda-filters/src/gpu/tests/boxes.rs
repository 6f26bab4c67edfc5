//! Boxes from several frames into one tensor, against the reference: on a GPU, and on the CPU.

use cuda_core::DeviceBuffer;

use super::on_gpu::stream;
use super::transfer::upload;
use crate::testing::{Case, Job};
use crate::{
    BoxFilter, CpuFilter, HostFrame, PixelFormat as F, Plan, Rect, Resampler, SourceBox,
    Standardize, Turn,
};

const FRAMES: usize = 3;

const BOXES: usize = 150;

const UNTOUCHED: u8 = 0x5a;

/// Any size at any place, after the extremes: the whole frame, and its last pixel.
fn boxes_in(job: &Job, seed: u64) -> Vec<SourceBox> {
    let (size, mut random) = (job.size, fastrand::Rng::with_seed(seed));
    let mut rects = vec![
        size.into(),
        Rect::new(size.width - 1, size.height - 1, 1, 1),
    ];
    rects.resize_with(BOXES, || {
        let (width, height) = (random.u32(1..=size.width), random.u32(1..=size.height));
        let (x, y) = (
            random.u32(..=size.width - width),
            random.u32(..=size.height - height),
        );
        Rect::new(x, y, width, height)
    });
    let in_any_frame = |rect| SourceBox {
        frame: random.usize(..FRAMES),
        rect,
    };
    rects.into_iter().map(in_any_frame).collect()
}

/// Fills the first slots of a tensor from boxes of some frames.
type BoxBackend = Box<dyn FnMut(&[SourceBox], &mut [u8])>;

fn on_gpu(plan: &Plan, frames: Vec<HostFrame>) -> BoxBackend {
    let stream = stream();
    let frames = Vec::from_iter(frames.iter().map(|frame| upload(&stream, frame)));
    let mut filter = BoxFilter::new(stream.context(), plan).unwrap();
    Box::new(move |boxes, bytes| {
        let views = Vec::from_iter(frames.iter().map(|frame| frame.view(&stream).unwrap()));
        let mut tensor = DeviceBuffer::from_slice(&stream, bytes).unwrap();
        filter
            .run(&stream, &views, boxes, tensor.view_mut(&stream).unwrap())
            .unwrap();
        bytes.copy_from_slice(&tensor.to_vec(&stream).unwrap());
    })
}

fn on_cpu(plan: &Plan, frames: Vec<HostFrame>) -> BoxBackend {
    let filter = CpuFilter::new(plan).unwrap();
    Box::new(move |boxes, bytes| {
        let views = Vec::from_iter(frames.iter().map(HostFrame::view));
        filter.run_boxes(&views, boxes, bytes).unwrap();
    })
}

/// Runs one filter on two sets of boxes, into a tensor with a slot to spare.
fn check_boxes(job: Job, new: fn(&Plan, Vec<HostFrame>) -> BoxBackend) {
    let plan = job.plan();
    let frames = (0..FRAMES).map(|index| Case::new(job, index as u64).source());
    let (mut run, slot_bytes) = (new(&plan, frames.collect()), plan.output().packed_bytes());
    let mut bytes = vec![UNTOUCHED; (BOXES + 1) * slot_bytes];
    for seed in 0..2 {
        let boxes = boxes_in(&job, seed);
        run(&boxes, &mut bytes);
        for (SourceBox { frame, rect }, slot) in boxes.into_iter().zip(bytes.chunks(slot_bytes)) {
            let job = job.shown(rect.x, rect.y, rect.width, rect.height);
            Case::new(job, frame as u64).assert_made(slot);
        }
        assert!(
            bytes[BOXES * slot_bytes..]
                .iter()
                .all(|&byte| byte == UNTOUCHED)
        );
    }
}

#[test]
fn boxes_on_the_cpu_match_the_reference() {
    let job = Job::new(F::NV12, 64, 48).scale(15, 9);
    check_boxes(
        job.output(F::RGBPF16).standardize(Standardize::IMAGENET),
        on_cpu,
    );
    check_boxes(job.turn(Turn::Clock).output(F::RGB24), on_cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn standardized_halves_match_the_reference() {
    let job = Job::new(F::NV12, 320, 180)
        .scale(56, 56)
        .resampler(Resampler::BILINEAR);
    check_boxes(
        job.output(F::RGBPF16).standardize(Standardize::IMAGENET),
        on_gpu,
    );
}

#[test]
#[ignore = "needs a GPU"]
fn floats_match_the_reference() {
    for source in [F::P010LE, F::RGB24] {
        check_boxes(
            Job::new(source, 200, 150).scale(33, 47).output(F::RGBPF32),
            on_gpu,
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn bytes_in_slots_of_an_odd_length_match_the_reference() {
    let job = Job::new(F::NV12, 160, 120).scale(31, 17);
    check_boxes(job.resampler(Resampler::LANCZOS).output(F::RGB24), on_gpu);
}
