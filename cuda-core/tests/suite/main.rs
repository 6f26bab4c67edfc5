//! cuda-core's tests, in one executable. Those marked as needing a GPU run with `--ignored`.

mod compile;
mod copies;
mod guest;
mod kernels;
mod ordering;
mod rig;
mod textures;
