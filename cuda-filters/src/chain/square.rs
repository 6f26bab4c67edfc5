//! Gives anamorphic video square samples, for an output whose readers take them to be square.

use super::Chain;
use crate::{Fitting, FrameDesc, Op, Ratio, Resampler, Result, Side, Sizing};

/// Samples that are within this share of square look square.
const NEARLY_SQUARE: f64 = 0.01;

impl FrameDesc {
    /// Whether the samples are visibly not square: by over one per cent.
    pub fn is_anamorphic(&self) -> bool {
        let aspect = self.sample_aspect().map_or(1.0, Ratio::value);
        (aspect - 1.0).abs() > NEARLY_SQUARE
    }
}

impl Chain {
    /// The operations on an upright `picture`, changed as [`Self::with_square_samples`] says.
    pub(super) fn ops_for_square_samples(&self, picture: &FrameDesc) -> Result<Vec<Op>> {
        let mut ops = self.evaluate(picture, |_, op| op)?;
        if !picture.is_anamorphic() || !picture.after(&ops)?.is_anamorphic() {
            return Ok(ops);
        }
        let same_height = Sizing::new(Side::Proportional(1), Side::Same, Fitting::Stretch);
        let to_square = keeping_shown_shape(Op::Scale(same_height, Resampler::default()));
        let ops_if_square = self.evaluate(&to_square.describe(picture)?, |_, op| op);
        let ops_if_square = ops_if_square.unwrap_or_default();

        let mut first_proportional = None;
        let is_scale = |(_, op): &(usize, &Op)| matches!(op, Op::Scale(..));
        for (index, scale) in ops.iter().enumerate().filter(is_scale) {
            let input = picture.after(&ops[..index])?;
            let size = scale.describe(&input)?.size();
            if keeping_shown_shape(*scale).describe(&input)?.size() != size {
                first_proportional.get_or_insert(index);
            } else if size != input.size() || ops_if_square.get(index) == Some(scale) {
                // The scale gives both sides. One that only converts, as `scale=out_range=pc` does,
                // keeps the size and would have another size for a square picture.
                return Ok(ops);
            }
        }
        let Some(changed) = first_proportional else {
            ops.push(to_square);
            return Ok(ops);
        };
        // The filters after that scale work out their numbers from its new size.
        self.evaluate(picture, |index, op| {
            if index == changed {
                keeping_shown_shape(op)
            } else {
                op
            }
        })
    }
}

/// A scale as it is with `reset_sar`.
fn keeping_shown_shape(op: Op) -> Op {
    match op {
        Op::Scale(sizing, resampler) => Op::Scale(sizing.square_samples(), resampler),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PixelFormat, Size, Turn};

    #[test]
    fn anamorphic_video_gets_square_samples_unless_a_scale_gives_both_sides() -> Result<()> {
        let source = FrameDesc::new(PixelFormat::GRAY, 54, 36)?;
        let source = source.with_sample_aspect(Ratio::new(32, 27));
        let fit = "scale=32:32:force_original_aspect_ratio=decrease";
        for (chain, turn, [width, height], is_square) in [
            ("null", None, [64, 36], true),
            ("null", Some(Turn::Clock), [30, 54], true),
            ("scale=out_range=pc", None, [64, 36], true),
            ("scale=32:-2", None, [32, 18], true),
            ("scale=-2:18,crop=iw/2:ih", None, [16, 18], true),
            ("crop=27:36,scale=16:-1", None, [16, 18], true),
            (
                &format!("crop=27:18,{fit},pad=iw:2*ih"),
                None,
                [32, 36],
                true,
            ),
            ("setsar=1", None, [54, 36], true),
            ("scale=20:20", None, [20, 20], false),
            ("scale=54:36", None, [54, 36], false),
        ] {
            let square = chain.parse::<Chain>()?.with_square_samples();
            let output = *square.plan(&source.with_turn(turn))?.output();
            assert_eq!(output.size(), Size::new(width, height), "{chain}");
            assert_eq!(output.is_anamorphic(), !is_square, "{chain}");
        }
        Ok(())
    }
}
