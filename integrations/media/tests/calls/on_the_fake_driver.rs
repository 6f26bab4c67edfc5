//! What a transcoder asks of a GPU.

use fake_driver::FakeDriver;
use media::cuda_filters::{FrameDesc, PixelFormat};
use media::{Fps, Kind, Route, Sink, Source, SourceOptions, Transcoder};

#[test]
fn only_the_frames_that_an_output_takes_are_uploaded_and_each_once_into_memory_that_is_reused() {
    let fake = FakeDriver::new();
    let desc = FrameDesc::new(PixelFormat::GRAY, 16, 16).unwrap();
    let options = SourceOptions::default().with_raw_frames(Some(desc));
    let mut source = Source::open(vec![0; 100 * desc.packed_bytes()], &options).unwrap();
    let routes = ["fps=5,hflip", "fps=5,vflip"].map(|text| {
        let (chain, fps) = Fps::split_chain(text).unwrap();
        Route::new(&source, Kind::Raw, chain, fps).unwrap()
    });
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
