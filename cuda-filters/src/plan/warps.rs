//! Plans warps. They take the pass of a region for their colours, and a matrix for their geometry.

use super::{Pass, SourcePicture};
use crate::describe::Orientation;
use crate::{Error, Family, Interpolation, MAX_WARP_SHRINK, Resampler, Result, Slots, Warp};

/// What takes a position in a source's upright picture to its stored frame: x and y change places
/// if `swaps` is set, each is negated if it `flips`, and `origin` is added.
#[derive(Clone, Copy)]
pub(crate) struct ToStored {
    pub swaps: bool,
    pub flips: [bool; 2],
    pub origin: [u32; 2],
}

impl SourcePicture {
    #[inline]
    pub fn to_stored(self) -> ToStored {
        let turn = Orientation::of(self.turn);
        let flips = |d: usize| turn.flip[d ^ usize::from(turn.swap)];
        let origin = |d: usize| match self.turn {
            None => 0,
            Some(_) if flips(d) => self.crop.corner()[d] + self.crop.size().sides()[d] - 1,
            Some(_) => self.crop.corner()[d],
        };
        ToStored {
            swaps: turn.swap,
            flips: [flips(0), flips(1)],
            origin: [origin(0), origin(1)],
        }
    }
}

impl Warp {
    /// The matrix from the slot to the stored frame, for the warp at `index` of its list.
    #[inline]
    pub(crate) fn to_source(self, index: usize, stored: ToStored) -> Result<[[f64; 3]; 3]> {
        let upright = self.inverse().ok_or(Error::SingularWarp(index))?;
        let mut matrix = upright;
        for (d, row) in matrix[..2].iter_mut().enumerate() {
            let sign = if stored.flips[d] { -1.0 } else { 1.0 };
            for (c, entry) in row.iter_mut().enumerate() {
                *entry = sign * upright[d ^ usize::from(stored.swaps)][c]
                    + f64::from(stored.origin[d]) * upright[2][c];
            }
        }
        Ok(matrix)
    }
}

impl Slots {
    /// Refuses slots that no warp can fill, and a list with a warp that has no source among
    /// `sources`, has no inverse, or shrinks too much everywhere. A run does this too.
    pub fn check_warps(&self, warps: &[Warp], sources: usize) -> Result<()> {
        if self.format.family() == Family::Yuv {
            return Err(Error::WarpFormat(self.format));
        }
        let resampler = for_warps(self.resampler);
        let widens = resampler.antialias && resampler.interpolation != Interpolation::Nearest;
        for (index, warp) in warps.iter().enumerate() {
            if warp.source >= sources {
                return Err(Error::WarpSource {
                    index,
                    frame: warp.source,
                    frames: sources,
                });
            }
            let [x, y, depth] = warp.inverse().ok_or(Error::SingularWarp(index))?;
            let shrink = x[0].abs().max(x[1].abs()).max(y[0].abs()).max(y[1].abs());
            if widens && depth[..2] == [0.0; 2] && shrink > MAX_WARP_SHRINK.into() {
                return Err(Error::WarpShrinks { index, shrink });
            }
        }
        Ok(())
    }
}

impl Pass {
    pub fn warp_resampler(&self) -> Resampler {
        for_warps(self.geometries[0].resampler)
    }
}

/// A warp has no area to average over, so it takes the curve that is most like that.
fn for_warps(resampler: Resampler) -> Resampler {
    match resampler.interpolation {
        Interpolation::Area => Resampler::BILINEAR,
        _ => resampler,
    }
}
