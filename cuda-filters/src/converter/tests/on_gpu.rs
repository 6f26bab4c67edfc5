//! Streams of changing frames against the reference, on a real GPU.

use std::thread;

use cuda_core::Stream;

use super::{
    WORKS, changing_sources, check_letterboxes, check_stream, converter_for, moving_crops,
};
use crate::gpu::tests::{download, on_twins, stream, upload};
use crate::testing::{Case, Job, in_parallel};
use crate::{
    Backend, Converter, DeviceFrame, HostFrameMut, HostFrameRef, Op, PixelFormat as F, Result,
};

/// Whether the source is in device memory, and whether the output is.
pub(super) const MIXES: [[bool; 2]; 4] =
    [[false, false], [false, true], [true, false], [true, true]];

/// Runs `converter` with a copy on the device in the place of each frame that `mix` puts there.
pub(super) fn run_mixed(
    converter: &Converter,
    stream: &Stream,
    mix: [bool; 2],
    source: HostFrameRef<'_>,
    output: HostFrameMut<'_>,
) -> Result<()> {
    match mix {
        [false, false] => converter.run(source, output),
        [false, true] => on_twins(stream, source, output, |_, twin| {
            converter.run(source, twin)
        }),
        [true, false] => {
            let mut frame = DeviceFrame::new(stream, source.desc())?;
            frame.upload(stream, source)?;
            converter.run(frame.view(stream)?, output)
        }
        [true, true] => on_twins(stream, source, output, |source, output| {
            converter.run(source, output)
        }),
    }
}

/// Gives all the sources to one converter for each job, in each mix of host and device frames.
fn check_each_mix(sources: &[Job], adjust: fn(Converter) -> Converter) {
    in_parallel(&WORKS, |work| {
        let stream = &stream();
        let converter = adjust(converter_for(work, Backend::Gpu(stream.context().clone())));
        for mix in MIXES {
            check_stream(work, sources, &mut |_, source, output| {
                run_mixed(&converter, stream, mix, source, output)
            });
        }
        assert!(
            converter.missing_compiler().is_none(),
            "this test needs NVRTC"
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn each_frame_gets_what_its_own_plan_gives() {
    check_each_mix(&changing_sources(), |converter| converter);
}

#[test]
#[ignore = "needs a GPU"]
fn varied_sizes_get_what_their_own_plans_give() {
    check_each_mix(&changing_sources(), Converter::with_varied_sizes);
}

#[test]
#[ignore = "needs a GPU"]
fn moving_crops_get_what_their_own_plans_give() {
    check_each_mix(&moving_crops(), |converter| converter);
}

#[test]
#[ignore = "needs a GPU"]
fn a_letterbox_follows_a_changed_crop() {
    check_letterboxes(Backend::Gpu(stream().context().clone()));
}

#[test]
#[ignore = "needs a GPU"]
fn auto_takes_the_gpu() -> Result<()> {
    let case = Case::new(WORKS[0](changing_sources()[0]), 1);
    let converter = converter_for(WORKS[0], Backend::Auto);
    case.assert_made(converter.convert(case.source().view())?.as_bytes());
    assert_eq!(converter.context(), Some(stream().context()));
    assert!(converter.missing_gpu().is_none());
    Ok(())
}

/// Two passes need scratch memory, which frames that run at the same time must not share.
#[test]
#[ignore = "needs a GPU"]
fn threads_and_streams_share_a_converter() {
    let ops = [Op::scale(400, 300), Op::scale(200, 150)];
    let shared = &stream();
    let converter = &Converter::new(&ops, Backend::Gpu(shared.context().clone()));
    let keep_converting = |seed: u64| {
        // Each thread uses the shared stream and one of its own, which every second thread prepares.
        let own = &stream();
        let frame = Job::new(F::NV12, 640, 360);
        let sources =
            [frame, frame.visible(33, 17, 500, 301)].map(|job| Case::new(job, seed).source());
        if seed % 2 == 1 {
            converter.prepare(own, sources[0].desc()).unwrap();
        }
        let alone = Converter::new(&ops, Backend::Gpu(own.context().clone()));
        for (source, stream) in itertools::iproduct!(&sources, [own, shared]) {
            let expected = alone.convert(source.view()).unwrap().into_bytes();
            let frame = upload(stream, source);
            let convert = |_| {
                converter
                    .convert_on_device(frame.view(stream).unwrap())
                    .unwrap()
            };
            for output in Vec::from_iter((0..50).map(convert)) {
                assert!(download(stream, &output) == expected, "thread {seed}");
            }
            assert!(converter.convert(source.view()).unwrap().as_bytes() == expected);
        }
    };
    thread::scope(|scope| {
        for seed in 0..6 {
            scope.spawn(move || keep_converting(seed));
        }
    });
}
