#![doc = include_str!("../README.md")]

mod generated;
mod loader;
mod search;

pub use generated::*;
pub use loader::{Library, LoadError, find, load_from};
pub use search::NVRTC_VARIABLE;
