//! `pad_cuda` and `pad`.

use super::ChainError;
use super::color::color;
use super::options::{Computed, EVAL_MODES, Options, Signature, evaluate_pair, number};
use super::variables::{PLACING, Values};
use crate::{Color, FrameDesc, Op};

pub(super) const OPTIONS: Signature = &[
    &["w", "width"],
    &["h", "height"],
    &["x"],
    &["y"],
    &["color"],
    &["eval"],
    &["aspect"],
];

#[derive(Clone, Debug)]
pub(super) struct Pad {
    sides: [Computed; 2],
    corner: [Computed; 2],
    /// `None` for a canvas of zeros.
    color: Option<Color>,
    /// The displayed shape that the canvas grows to.
    aspect: Option<f64>,
}

impl Pad {
    pub fn parse(options: &Options) -> Result<Self, ChainError> {
        options.choice("eval", EVAL_MODES)?;
        let computed = |option, default| options.computed(option, default, PLACING);
        let aspect = options.parsed("aspect", |text| match number(&text.replace(':', "/"))? {
            ..0.0 => Err("it must not be negative".to_owned()),
            aspect => Ok(aspect),
        })?;
        Ok(Self {
            sides: [computed("w", "iw")?, computed("h", "ih")?],
            corner: [computed("x", "0")?, computed("y", "0")?],
            color: options.parsed("color", fill)?.unwrap_or(Some(Color::BLACK)),
            aspect: aspect.filter(|&aspect| aspect != 0.0),
        })
    }

    pub fn op(&self, input: &FrameDesc) -> Result<Op, ChainError> {
        let mut values = Values::of(input);
        evaluate_pair(&self.sides, &mut values, |values, axis, value| {
            let is_zero = value.trunc() == 0.0;
            values.output[axis] = if is_zero { values.input[axis] } else { value };
        });
        if let Some(aspect) = self.aspect {
            let stored_aspect = aspect / values.sample_aspect;
            let [width, height] = values.output.map(f64::trunc);
            let full_height = (width / stored_aspect).round();
            if height < full_height {
                values.output[1] = full_height;
            } else {
                values.output[0] = (height * stored_aspect).round();
            }
        }
        evaluate_pair(&self.corner, &mut values, |values, axis, value| {
            values.position[axis] = value;
        });
        let (width, x) = self.along(0, input, &values)?;
        let (height, y) = self.along(1, input, &values)?;
        let pad = crate::Pad::new(width, height).at(x, y);
        Ok(Op::Pad(
            self.color
                .map_or(pad.with_zeros(), |color| pad.with_color(color)),
        ))
    }

    /// The canvas's length and the picture's offset, both rounded down to the chroma grid. As in
    /// FFmpeg, an offset that would put the picture outside the canvas centres it.
    fn along(
        &self,
        axis: usize,
        input: &FrameDesc,
        values: &Values,
    ) -> Result<(u32, u32), ChainError> {
        let length: u32 = self.sides[axis].whole(values.output[axis].trunc())?;
        let offset: i32 = self.corner[axis].whole(values.position[axis].trunc())?;
        let room = length.saturating_sub(input.size().sides()[axis]);
        let offset = u32::try_from(offset).ok().filter(|&offset| offset <= room);
        let footprint = input.format().subsampling()[axis];
        Ok((
            length / footprint * footprint,
            offset.unwrap_or(room / 2) / footprint * footprint,
        ))
    }
}

fn fill(text: &str) -> Result<Option<Color>, String> {
    if text == "zeros" {
        Ok(None)
    } else {
        color(text).map(Some)
    }
}
