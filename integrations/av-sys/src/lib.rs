#![doc = include_str!("../README.md")]

mod field;
mod generated;
mod loader;

pub use field::{ByMajor, Field, Major, OptionalField};
pub use generated::*;
pub use loader::{FFMPEG_VARIABLE, Library, LoadError, find, load_from};
