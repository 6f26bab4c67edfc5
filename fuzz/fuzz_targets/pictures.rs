//! Any bytes are refused, or are pictures whose times follow each other. Their profiles are applied too.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the readers are called")]

#[path = "../../cuda-filters/cli/src/input"]
mod input {
    pub mod pictures;
}
#[path = "../../cuda-filters/cli/src/metadata.rs"]
mod metadata;

use std::io::Cursor;
use std::time::Duration;

use av::Time;
use cuda_filters::Ratio;
use input::pictures::{Item, Pictures, is_animated_jxl, is_picture, to_srgb};

/// A few bytes can list very many frames.
const MOST_ITEMS: usize = 8;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    is_animated_jxl(file);
    if !is_picture(file) {
        return;
    }
    let bytes = Cursor::new(file.to_vec());
    let Ok(mut pictures) = Pictures::open(bytes, Ratio::ONE, Duration::ZERO, None) else {
        return;
    };
    let mut end = Time::ZERO;
    for item in std::iter::from_fn(|| pictures.next_item().ok()?).take(MOST_ITEMS) {
        if let Item::Picture(picture, [time, duration]) = item {
            assert!(time == end && duration > Time::ZERO);
            end = time + duration;
            if picture.metadata.has_unusual_colors() {
                let _ = to_srgb(picture.frame.view().into(), &picture.metadata);
            }
        }
    }
});
