//! The crate as its users call it. `cargo xtask test-ffmpeg` runs what needs FFmpeg.

#[cfg(target_os = "linux")]
mod on_the_fake_driver;
mod picture_converter;
mod pictures;
mod sources;
mod y4m;
