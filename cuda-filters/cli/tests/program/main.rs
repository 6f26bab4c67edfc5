//! Tests of the `cuframe` program, run as a user runs it.

mod animations;
mod calls;
mod colors;
mod deinterlacing;
#[cfg(target_os = "linux")]
mod faults;
mod folders;
mod gpu;
mod hdr_alpha_and_fields;
mod layers;
#[cfg(target_os = "linux")]
mod limits;
mod parts;
mod picture_kinds;
mod picture_properties;
mod picture_streams;
mod picture_variants;
#[cfg(target_os = "linux")]
mod replacing;
mod samples;
mod shapes;
#[cfg(target_os = "linux")]
mod signals;
mod stills;
mod streams;
mod support;
#[cfg(target_os = "linux")]
mod with_ffmpeg;
mod y4m_files;
