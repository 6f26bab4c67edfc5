//! Real pipelines in an FFmpeg that has the filters, held against the program `cuframe`.
//!
//! `PATCHED_FFMPEG` and `CUFRAME_PROGRAM` name those two, and the `ffmpeg` on the `PATH` makes the
//! clips. `cargo xtask test-filters` sets all that up, and runs the tests that need no GPU.

mod changes;
#[cfg(target_os = "linux")]
mod dolby_vision;
mod fake_device;
mod on_gpu;
mod pixels;
mod properties;
mod support;
