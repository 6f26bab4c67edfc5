//! The shape and the tiles of `kernels/portable.cu`.

use super::abi::pixels::WARP;
use super::abi::portable::{ROWS, Shape, WARPS};
use super::jobs::Load;
use super::pass_shape::pass_shape;
use crate::plan::{Geometry, Pass};

/// Past this ratio a warp makes fewer outputs, or a whole frame would be left to a handful of warps.
const STEEP_RATIO: f64 = 32.0;

pub(super) fn shape(pass: &Pass, geometry: &Geometry) -> Shape {
    Shape {
        pass: pass_shape(pass, geometry, |part| part.into()),
        is_padded: geometry.is_padded().into(),
    }
}

/// A tile's size. The work of an output grows with the square of the ratio, so a warp makes a
/// quarter as many of them at twice [`STEEP_RATIO`].
pub(super) fn tile_size(load: &Load) -> [u32; 2] {
    let share = |full: u32, ratio: f64| {
        (f64::from(full) * (STEEP_RATIO / ratio).powi(2)).clamp(1.0, full.into()) as u32
    };
    [
        share(WARP, load.steepest[0]),
        WARPS * share(ROWS, load.steepest[1]),
    ]
}
