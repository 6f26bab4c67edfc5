//! Decides how much smaller a JPEG may be decoded. A smaller inverse DCT is a box filter, which
//! hardly shows if a scale then shrinks the picture several times more.

use cuda_filters::{Interpolation, Op, Resampler};

use crate::route::{Kind, Route};
use crate::source::FrameInfo;

/// The scale must still have this many samples, across and down, for each one that it makes.
const LEAST_RATIO: u32 = 3;

/// What the sides of `picture` may be divided by before it takes `route`: 1, 2, 4 or 8.
pub fn divisor(route: &Route, picture: &FrameInfo) -> u32 {
    // Only an output that is lossy anyway may differ from that of a whole decode.
    if route.kind() != Kind::Jpeg || route.applies_profile(picture) {
        return 1;
    }
    let mut ops = (route.only_ops().unwrap_or_default())
        .iter()
        .skip_while(|op| matches!(op, Op::Assume(_)));
    let Some(&scale @ Op::Scale(_, resampler)) = ops.next() else {
        return 1;
    };
    // A plan may merge two scales into one that shrinks less.
    if !is_smooth(resampler) || ops.any(|op| matches!(op, Op::Scale(..))) {
        return 1;
    }
    let (Ok(upright), Ok(scaled)) = (picture.desc.after(&[]), picture.desc.after(&[scale])) else {
        return 1;
    };
    let sides = [
        (upright.size().width, scaled.size().width),
        (upright.size().height, scaled.size().height),
    ];
    // A side that left a remainder would be rounded up, which would shift the picture.
    let fits = |divisor: &u32| {
        sides.iter().all(|&(whole, scaled)| {
            whole.is_multiple_of(*divisor) && whole / divisor >= LEAST_RATIO * scaled
        })
    };
    [8, 4, 2].into_iter().find(fits).unwrap_or(1)
}

fn is_smooth(resampler: Resampler) -> bool {
    use Interpolation::{Bicubic, Bilinear, Lanczos};
    resampler.antialias
        && matches!(
            resampler.interpolation,
            Bilinear | Bicubic { .. } | Lanczos { .. }
        )
}
