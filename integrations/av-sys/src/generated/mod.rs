//! Written by `cargo xtask codegen`, apart from this file.

#![allow(missing_docs, non_snake_case, non_upper_case_globals)]
#![allow(clippy::type_complexity, clippy::undocumented_unsafe_blocks)]

mod constants;
mod functions;
mod structs;

pub use constants::*;
pub use functions::*;
pub use structs::*;
