//! Threads that share a context, each with its own stream and converter.

use std::thread;
use std::time::{Duration, Instant};

use cuda_core::{Context, Stream};

use super::on_gpu::stream;
use super::transfer::{download, upload};
use crate::testing::{Case, Job};
use crate::{
    Backend, Color, Converter, DeviceFrame, FieldOrder, PixelFormat as F, Resampler, Turn,
};

const LENGTH: Duration = Duration::from_secs(60);

/// Frames that are queued before any is looked at.
const IN_FLIGHT: usize = 4;

/// The rounds after which a thread takes a new stream and a new converter.
const ROUNDS: usize = 50;

/// The first output for each source is held against the reference, and every later one against that.
fn keep_filtering(context: &Context, job: Job, end: Instant) {
    let plan = job.plan();
    let home = &Stream::new(context).unwrap();
    let cases = Vec::from_iter((0..IN_FLIGHT as u64).map(|seed| Case::new(job, seed)));
    let sources = Vec::from_iter(cases.iter().map(|case| upload(home, &case.source())));
    let mut outputs = [(); IN_FLIGHT].map(|()| DeviceFrame::new(home, plan.output()).unwrap());
    let mut proven = [const { None }; IN_FLIGHT];
    loop {
        let stream = &Stream::new(context).unwrap();
        let converter = Converter::new(plan.ops(), Backend::InPlace);
        for round in 0..ROUNDS {
            // Each output gets another source than last time, so a lost launch shows.
            outputs.rotate_left(1);
            for (source, output) in sources.iter().zip(&mut outputs) {
                let source = source.view(stream).unwrap();
                let output = output.view_mut(stream).unwrap();
                converter.run(source, output).unwrap();
            }
            for (case, output, proven) in itertools::izip!(&cases, &outputs, &mut proven) {
                let bytes = download(stream, output);
                let proven = proven.get_or_insert_with(|| {
                    case.assert_made(&bytes);
                    bytes.clone()
                });
                assert!(bytes == *proven, "round {round} differs: {job:?}");
            }
        }
        if Instant::now() > end {
            break;
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn eight_threads_get_right_pixels_for_a_minute() {
    let [nv12, p010, bgra] = [F::NV12, F::P010LE, F::BGRA].map(|format| Job::new(format, 640, 360));
    let jobs = [
        nv12.scale(426, 240).turn(Turn::Clock),
        nv12.scale(426, 240).turn(Turn::Clock),
        nv12.turn(Turn::Clock),
        nv12.visible(33, 17, 500, 301).scale(320, 180),
        nv12.fields(FieldOrder::TopFirst).scale(20, 12),
        nv12.scale(224, 126)
            .output(F::RGBPF16)
            .pad([224, 224], [0, 48], Color::BLACK),
        p010.scale(960, 540)
            .resampler(Resampler::LANCZOS)
            .output(F::NV12),
        bgra.scale(301, 199).output(F::YUV420P),
    ];
    let stream = &stream();
    let end = Instant::now() + LENGTH;
    thread::scope(|scope| {
        for job in jobs {
            scope.spawn(move || keep_filtering(stream.context(), job, end));
        }
    });
}
