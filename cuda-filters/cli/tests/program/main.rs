//! Tests of the `cuframe` program, run as a user runs it.

mod calls;
#[cfg(target_os = "linux")]
mod faults;
mod gpu;
mod parts;
mod stills;
mod streams;
mod support;
#[cfg(target_os = "linux")]
mod with_ffmpeg;
#[path = "../../src/y4m.rs"]
#[allow(dead_code, reason = "only the parser is called directly")]
mod y4m;
mod y4m_files;
mod y4m_properties;
