//! The operations, and what each does to a frame's description.

use crate::{
    Color, ColorTags, Convert, Error, FieldOrder, FrameDesc, PixelFormat, Ratio, Rect, Resampler,
    Result, Rounding, Size, Sizing, Turn,
};

/// One operation of a job. Operations apply in order, and a [`Plan`](crate::Plan) folds them into as few
/// passes as it can.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Op {
    /// Keeps this rectangle of the picture. Odd offsets and sizes are exact.
    Crop(Rect),
    /// Keeps this much of the picture's middle. An odd sample left over goes to the right or bottom
    /// margin.
    CropCenter(Size),
    /// Changes the size. The resampler also serves any change of chroma subsampling.
    Scale(Sizing, Resampler),
    /// Rotates or mirrors.
    Turn(Turn),
    /// Changes the pixel format or the colour tags, tone maps, or flattens alpha.
    Convert(Convert),
    /// Says what the picture's tags really are. No sample changes, and `None` changes no tag.
    Assume(ColorTags),
    /// Puts the picture on a larger canvas.
    Pad(Pad),
    /// Standardises the final output, which must hold floats. That includes the padding, whatever
    /// the order of the operations, unless the pad is [of zeros](Pad::with_zeros).
    Standardize(Standardize),
    /// As [`Self::CropCenter`], with the offsets rounded as another library does.
    CropCenterRounded(Size, Rounding),
    /// Makes a progressive frame from the earlier field alone, so half the rows are interpolated.
    /// A progressive frame is left as it is.
    Deinterlace,
    /// Says whether the picture really is interlaced, and in which order. No sample changes.
    AssumeFieldOrder(FieldOrder),
    /// Says what shape the picture's samples really have; `None` is unknown. No sample changes.
    AssumeSampleAspect(Option<Ratio>),
}

/// A canvas to put the picture on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pad {
    /// The canvas's size.
    pub size: Size,
    /// The picture's top left corner, which must be on the chroma grid. `None` centres it.
    pub position: Option<[u32; 2]>,
    /// The canvas's colour.
    pub color: Color,
    /// Whether the canvas holds zeros, in place of its colour.
    pub is_zero: bool,
}

/// What lies round a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    Color(Color),
    Zeros,
    /// The value of each of the format's channels, in memory order.
    Samples([u16; 4]),
}

impl Pad {
    /// A black canvas with the picture in its middle.
    pub fn new(width: u32, height: u32) -> Self {
        Self {
            size: Size::new(width, height),
            position: None,
            color: Color::BLACK,
            is_zero: false,
        }
    }

    /// This canvas with the picture's top left corner at (`x`, `y`).
    #[must_use]
    pub fn at(self, x: u32, y: u32) -> Self {
        Self {
            position: Some([x, y]),
            ..self
        }
    }

    /// This canvas in another colour.
    #[must_use]
    pub fn with_color(self, color: Color) -> Self {
        Self {
            color,
            is_zero: false,
            ..self
        }
    }

    /// This canvas with every sample stored as zero, even after [`Op::Standardize`]. That is the
    /// padding of a model that pads its tensor last.
    #[must_use]
    pub fn with_zeros(self) -> Self {
        Self {
            is_zero: true,
            ..self
        }
    }

    pub(crate) fn fill(&self) -> Fill {
        if self.is_zero {
            Fill::Zeros
        } else {
            Fill::Color(self.color)
        }
    }

    /// Where the picture of `input` goes.
    pub(crate) fn picture(&self, input: &FrameDesc) -> Result<Rect> {
        let format = input.format();
        let Size { width, height } = input.crop().size();
        let [across, down] = format.subsampling();
        let centred = |canvas: u32, picture, footprint| {
            canvas.saturating_sub(picture) / 2 / footprint * footprint
        };
        let [x, y] = self.position.unwrap_or([
            centred(self.size.width, width, across),
            centred(self.size.height, height, down),
        ]);
        let picture = Rect::new(x, y, width, height);
        if !picture.is_inside(self.size) {
            return Err(Error::PadTooSmall {
                picture,
                canvas: self.size,
            });
        }
        if x % across != 0 || y % down != 0 {
            return Err(Error::PadOffGrid { format, x, y });
        }
        Ok(picture)
    }
}

/// `(value - mean) / std` for red, green and blue, whose values run from 0 to 1. The order is that
/// in BGR formats too, and gray takes the first of each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standardize {
    /// What is subtracted.
    pub mean: [f64; 3],
    /// What the rest is divided by. Not zero.
    pub std: [f64; 3],
}

impl Standardize {
    /// The statistics of ImageNet, which most vision models expect.
    pub const IMAGENET: Self = Self {
        mean: [0.485, 0.456, 0.406],
        std: [0.229, 0.224, 0.225],
    };

    fn check(&self) -> Result<()> {
        let refuse = |name, value, allowed| {
            Err(Error::OutOfRange {
                name,
                value,
                allowed,
            })
        };
        for (mean, std) in self.mean.into_iter().zip(self.std) {
            if !(std as f32).is_normal() {
                return refuse("standardize's std", std, "finite and not zero");
            }
            if !((mean / std) as f32).is_finite() {
                return refuse("standardize's mean", mean, "finite");
            }
        }
        Ok(())
    }
}

impl Op {
    /// An antialiased bicubic scale to just this size.
    pub fn scale(width: u32, height: u32) -> Self {
        Self::Scale(Sizing::exact(width, height), Resampler::default())
    }

    /// A conversion to `format`.
    pub fn format(format: PixelFormat) -> Self {
        Self::Convert(Convert::to(format))
    }

    /// A conversion to the format, range, matrix and chroma siting of `desc`.
    pub fn convert_to(desc: &FrameDesc) -> Self {
        let ColorTags {
            range,
            matrix,
            siting,
            ..
        } = desc.tags();
        Self::Convert(Convert {
            range,
            matrix,
            siting,
            ..Convert::to(desc.format())
        })
    }

    /// What this operation makes of the visible, upright picture of `input`. Tags that it leaves
    /// to their defaults are `None`; a [`Plan`](crate::Plan) fills them in.
    pub fn describe(&self, input: &FrameDesc) -> Result<FrameDesc> {
        if input.turn().is_some() {
            return input.after(&[*self]);
        }
        let input = input.visible()?;
        let format = input.format();
        let size = input.size();
        let order = input.field_order();
        match *self {
            Self::Crop(crop) => {
                crop.check_crop_of(size)?;
                Ok(input
                    .reshaped(format, crop.size())?
                    .with_field_order(order.shifted(crop.y)))
            }
            Self::CropCenter(kept) => {
                Self::CropCenterRounded(kept, Rounding::Nearest).describe(&input)
            }
            Self::CropCenterRounded(kept, rounding) => {
                Self::Crop(size.middle(kept, rounding)).describe(&input)
            }
            Self::Scale(sizing, resampler) => {
                resampler.interpolation.check()?;
                scaled(&input, &sizing)
            }
            Self::Turn(turn) => turned(&input, turn),
            Self::Convert(convert) => {
                let output = input.reshaped(convert.format.unwrap_or(format), size)?;
                let kept = if output.format().family() == format.family() {
                    input.tags()
                } else {
                    input.tags().across_families()
                };
                let is_flattened = convert.background_for(&input).is_some();
                let named = convert.tags_for(&input.tags());
                Ok(output.with_tags(named.converted_from(kept, is_flattened)))
            }
            Self::Assume(tags) => Ok(input.with_tags(tags.or(input.tags()))),
            Self::Deinterlace => Ok(input.with_field_order(FieldOrder::Progressive)),
            Self::AssumeFieldOrder(order) => Ok(input.with_field_order(order)),
            Self::AssumeSampleAspect(aspect) => Ok(input.with_sample_aspect(aspect)),
            Self::Pad(pad) => {
                let output = input.reshaped(format, pad.size)?;
                Ok(output.with_field_order(order.shifted(pad.picture(&input)?.y)))
            }
            Self::Standardize(standardize) => standardize.check().map(|()| input),
        }
    }
}

fn scaled(input: &FrameDesc, sizing: &Sizing) -> Result<FrameDesc> {
    let (old, new) = (
        input.size(),
        sizing.resolve(input.size(), input.sample_aspect())?,
    );
    let aspect = if sizing.square_samples {
        Some(Ratio::ONE)
    } else {
        input.sample_aspect().and_then(|aspect| {
            Ratio::new(
                u64::from(aspect.numerator()) * u64::from(new.height * old.width),
                u64::from(aspect.denominator()) * u64::from(new.width * old.height),
            )
        })
    };
    Ok(input
        .reshaped(input.format(), new)?
        .with_sample_aspect(aspect))
}

fn turned(input: &FrameDesc, turn: Turn) -> Result<FrameDesc> {
    let orientation = turn.orientation();
    let Size { width, height } = input.size();
    if !orientation.swap {
        let top_row_moves = if orientation.flip[1] { height - 1 } else { 0 };
        return Ok(input.with_field_order(input.field_order().shifted(top_row_moves)));
    }
    if input.field_order() != FieldOrder::Progressive {
        return Err(Error::InterlacedQuarterTurn);
    }
    let output = input.reshaped(input.format(), Size::new(height, width))?;
    Ok(output.with_sample_aspect(input.sample_aspect().map(Ratio::inverse)))
}
