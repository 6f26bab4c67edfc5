//! Runs the plugin in real pipelines, and compares their frames with those of the program `cuframe`.
//!
//! `cargo xtask test-gstreamer` builds both and runs this. To run a copy elsewhere, put the plugin's
//! folder in `GST_PLUGIN_PATH`, and name the program in `CUFRAME_PROGRAM` or put it on the `PATH`.

mod buffers;
mod caps;
mod faults;
mod lifetime;
mod on_gpu;
mod pixels;
mod rig;
mod support;
