//! cuda-core's tests, in one executable. Those marked as needing a GPU run with `--ignored`.

mod compile;
mod copies;
mod disk_cache;
mod faults;
mod guest;
mod in_flight;
mod kernels;
mod leaks;
mod links;
mod loading;
mod ordering;
mod rig;
mod textures;
