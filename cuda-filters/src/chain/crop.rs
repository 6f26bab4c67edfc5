//! `crop`.

use super::ChainError;
use super::options::{Computed, Options, Signature, evaluate_pair};
use super::variables::{PLACING, Values};
use crate::{FrameDesc, Op, Rect, Result};

pub(super) const OPTIONS: Signature = &[
    &["w", "out_w"],
    &["h", "out_h"],
    &["x"],
    &["y"],
    &["keep_aspect"],
    &["exact"],
];

#[derive(Clone, Debug)]
pub(super) struct Crop {
    sides: [Computed; 2],
    corner: [Computed; 2],
    is_exact: bool,
}

impl Crop {
    pub fn parse(options: &Options) -> Result<Self, ChainError> {
        if options.is_set("keep_aspect")? {
            let reason = "a crop keeps the shape of the samples here, so it must be 0";
            return Err(options.required("keep_aspect")?.refused(reason));
        }
        let computed = |option, default| options.computed(option, default, PLACING);
        Ok(Self {
            sides: [computed("w", "iw")?, computed("h", "ih")?],
            corner: [computed("x", "(iw-ow)/2")?, computed("y", "(ih-oh)/2")?],
            is_exact: options.is_set("exact")?,
        })
    }

    /// As in FFmpeg, expressions see each other's values unrounded. Each result goes to the
    /// nearest whole number, and then down to the chroma grid.
    pub fn op(&self, input: &FrameDesc) -> Result<Op> {
        let mut values = Values::of(input);
        evaluate_pair(&self.sides, &mut values, |values, axis, value| {
            values.output[axis] = value;
        });
        evaluate_pair(&self.corner, &mut values, |values, axis, value| {
            values.position[axis] = value;
        });
        let grid = if self.is_exact {
            [1, 1]
        } else {
            input.format().subsampling()
        };
        let rounded = |pair: &[Computed; 2], exact: [f64; 2], axis: usize| {
            let whole: u32 = pair[axis].whole(exact[axis].round_ties_even())?;
            Ok::<_, ChainError>(whole / grid[axis] * grid[axis])
        };
        let width = rounded(&self.sides, values.output, 0)?;
        let height = rounded(&self.sides, values.output, 1)?;
        // A centred crop that is too large starts before the picture: its size is the fault to name.
        Rect::new(0, 0, width, height).check_crop_of(input.size())?;
        // Rounding can push a rectangle out that was inside, such as the right half of an odd width.
        let start = |axis: usize, length: u32| {
            let start = rounded(&self.corner, values.position, axis)?;
            let overhang = values.position[axis] + values.output[axis] - values.input[axis];
            let last = (input.size().sides()[axis] - length) / grid[axis] * grid[axis];
            Ok::<_, ChainError>(if overhang < 0.5 {
                start.min(last)
            } else {
                start
            })
        };
        let (x, y) = (start(0, width)?, start(1, height)?);
        Ok(Op::Crop(Rect::new(x, y, width, height)))
    }
}
