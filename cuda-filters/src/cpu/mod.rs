//! The CPU back end. Each thread takes a share of the output's rows, and makes it tile by tile:
//! it resamples down the columns, then along the rows, then finishes the pixels and stores them.
//! Pixels that only change places are copied instead.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod blend;
mod deinterlace;
mod finish;
mod gather;
mod integer;
mod math;
mod memory;
mod mover;
mod narrow;
mod part;
mod placement;
mod premultiply;
mod resample;
mod rows;
mod slots;
mod store;
mod sums;
mod taps;
#[cfg(test)]
mod tests;
mod tile;
mod transfer;
mod vectors;
mod warp;
mod word;

pub(crate) use blend::blend;
pub(crate) use deinterlace::deinterlace;
pub(crate) use placement::{Placement, Workspace};
pub(crate) use slots::{fill_patches, fill_place, fill_slots};
pub(crate) use warp::warp;
