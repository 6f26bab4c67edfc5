//! What a transcoder asks of a GPU.

use fake_driver::FakeDriver;
use media::cuda_filters::{FrameDesc, PixelFormat};
use media::{Kind, Route, Sink, Source, SourceOptions, Transcoder};

#[test]
fn only_the_frames_that_an_output_takes_are_uploaded_and_each_once_into_memory_that_is_reused() {
    let fake = FakeDriver::new();
    let desc = FrameDesc::new(PixelFormat::GRAY, 16, 16).unwrap();
    let options = SourceOptions::default().with_raw_frames(Some(desc));
    let mut source = Source::open(vec![0; 100 * desc.packed_bytes()], &options).unwrap();
    let routes = ["fps=5,hflip", "fps=5,vflip"]
        .map(|text| Route::new(&source, Kind::Raw, text.parse().unwrap()).unwrap());
    let mut sinks = routes
        .each_ref()
        .map(|route| Sink::new(tempfile::tempfile().unwrap(), route).unwrap());
    let mut transcoder = Transcoder::new(&source, routes.into(), Some(&fake.context())).unwrap();

    fake.take_calls();
    let summary = transcoder.run(&mut source, &mut sinks, |_| {}).unwrap();
    assert_eq!(
        (summary.frames, sinks.each_ref().map(Sink::frames)),
        (20, [20; 2])
    );
    let calls = fake.take_calls();
    let count = |word| calls.iter().filter(|call| call.contains(word)).count();
    assert_eq!((count("Launch"), count("Memcpy")), (2 * 20, (1 + 2) * 20));
    assert_eq!(count("StreamSynchronize"), 0);
    // A pacer holds one frame beside those in flight.
    assert!(count("HostAlloc") <= 1, "{calls:?}");
}

#[test]
fn between_stages_no_frame_leaves_the_gpu_and_nothing_waits() {
    let fake = FakeDriver::new();
    let folder = tempfile::tempdir().unwrap();
    let logo = folder.path().join("logo.pgm");
    std::fs::write(&logo, b"P5 2 2 255 abcd").unwrap();
    let desc = FrameDesc::new(PixelFormat::GRAY, 16, 16).unwrap();
    let options = SourceOptions::default().with_raw_frames(Some(desc));
    let mut source = Source::open(vec![0; 50 * desc.packed_bytes()], &options).unwrap();
    let overlay = format!("overlay=file='{}'", logo.display());
    let filters = format!("bwdif,{overlay},tile=5x2,{overlay}")
        .parse()
        .unwrap();
    let route = Route::new(&source, Kind::Raw, filters).unwrap();
    let mut sink = Sink::new(tempfile::tempfile().unwrap(), &route).unwrap();
    let mut transcoder = Transcoder::new(&source, vec![route], Some(&fake.context())).unwrap();

    fake.take_calls();
    let summary = transcoder.run(&mut source, [&mut sink], |_| {}).unwrap();
    assert_eq!(summary.frames, 10);
    let calls = fake.take_calls();
    let count = |word| calls.iter().filter(|call| call.contains(word)).count();
    // Each frame goes up once, and each sheet comes down. The logo went up before.
    assert_eq!(count("Memcpy"), 50 + 10);
    assert_eq!((count("StreamSynchronize"), count("ModuleLoad")), (0, 0));
}
