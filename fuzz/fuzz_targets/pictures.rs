//! Any bytes are refused, or are pictures whose times follow each other. Their profiles are applied too.

#![no_main]

use media::av::Time;
use media::{Item, Source, SourceOptions, Timing, decode_picture, is_picture};

/// A few bytes can list very many frames.
const MOST_ITEMS: usize = 8;

/// FFmpeg decodes JPEG XL, but its header is parsed here first.
const JXL_STARTS: [&[u8]; 2] = [b"\xff\x0a", b"\0\0\0\x0cJXL "];

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if !is_picture(file) && !JXL_STARTS.iter().any(|start| file.starts_with(start)) {
        return;
    }
    let _ = decode_picture(file);
    let source = Source::open(file.to_vec(), &SourceOptions::default());
    let Some(source) = source.ok().filter(Source::is_pictures) else {
        return;
    };
    let mut end = Time::ZERO;
    for item in source.take(MOST_ITEMS) {
        if let Ok(Item::Frame(frame)) = item {
            let Timing { time, duration } = frame.timing();
            assert!(time == end && duration > Time::ZERO);
            end = time + duration;
            if frame.info().metadata.has_unusual_colors() {
                let _ = frame.to_srgb();
            }
        }
    }
});
