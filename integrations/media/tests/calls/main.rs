//! The crate as its users call it. `cargo xtask test-ffmpeg` runs what needs FFmpeg.

mod sources;
mod y4m;
