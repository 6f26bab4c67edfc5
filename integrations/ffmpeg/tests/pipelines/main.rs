//! Real pipelines in an FFmpeg that has the filters, held against the program `cuframe` and
//! FFmpeg's own filters.
//!
//! `PATCHED_FFMPEG` and `CUFRAME_PROGRAM` name those two, and the `ffmpeg` on the `PATH` makes the
//! clips. `cargo xtask test-filters` sets all that up, and runs the tests that need no GPU.

mod changes;
mod deinterlace;
mod dolby_vision;
#[cfg(target_os = "linux")]
mod fake_device;
mod on_gpu;
mod overlay;
mod pixels;
mod properties;
mod support;
