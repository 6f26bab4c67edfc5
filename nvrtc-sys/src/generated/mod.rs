//! bindgen's output. Names are those of the C header, so NVIDIA's manual is the reference.

#![allow(
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals
)]
#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]

mod functions;
mod types;

pub use functions::Functions;
pub use types::*;
