//! Rules that choose an output size from the input's. By default they round as FFmpeg's scalers do.

use crate::{Error, Ratio, Result, Rounding, Size};

/// How one side of the output is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// This many samples.
    Exact(u32),
    /// The input's: FFmpeg's 0.
    Same,
    /// Whatever keeps the proportions, to the nearest multiple of this number: FFmpeg's -n.
    Proportional(u32),
}

/// What becomes of the proportions when both sides are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fitting {
    /// They change.
    #[default]
    Stretch,
    /// They stay, and the picture fits in the size: `force_original_aspect_ratio=decrease`.
    Fit,
    /// They stay, and the picture covers the size: `force_original_aspect_ratio=increase`.
    Fill,
}

/// A rule for the size of a scaled picture.
///
/// ```
/// use cuda_filters::{Size, Sizing};
///
/// let rule = Sizing::fit(1000, 1000).divisible_by(16);
/// assert_eq!(rule.resolve(Size::new(1920, 1080), None)?, Size::new(992, 560));
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sizing {
    width: Side,
    height: Side,
    fitting: Fitting,
    divisor: u32,
    rounding: Rounding,
    pub(super) square_samples: bool,
}

impl Sizing {
    /// A rule from its parts.
    pub const fn new(width: Side, height: Side, fitting: Fitting) -> Self {
        Self {
            width,
            height,
            fitting,
            divisor: 1,
            rounding: Rounding::Nearest,
            square_samples: false,
        }
    }

    /// Just this size.
    pub const fn exact(width: u32, height: u32) -> Self {
        Self::new(Side::Exact(width), Side::Exact(height), Fitting::Stretch)
    }

    /// The largest size of the input's proportions that fits in this one.
    pub const fn fit(width: u32, height: u32) -> Self {
        Self::new(Side::Exact(width), Side::Exact(height), Fitting::Fit)
    }

    /// The smallest size of the input's proportions that covers this one.
    pub const fn fill(width: u32, height: u32) -> Self {
        Self::new(Side::Exact(width), Side::Exact(height), Fitting::Fill)
    }

    /// This width, and the even height that best keeps the proportions.
    pub const fn width(width: u32) -> Self {
        Self::new(Side::Exact(width), Side::Proportional(2), Fitting::Stretch)
    }

    /// This height, and the even width that best keeps the proportions.
    pub const fn height(height: u32) -> Self {
        Self::new(Side::Proportional(2), Side::Exact(height), Fitting::Stretch)
    }

    /// Makes both sides of a fit or a fill multiples of `divisor`: `force_divisible_by`.
    #[must_use]
    pub const fn divisible_by(self, divisor: u32) -> Self {
        Self { divisor, ..self }
    }

    /// Rounds a side that keeps the proportions as another library does.
    #[must_use]
    pub const fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Keeps the displayed proportions rather than the stored ones, and tags the output's samples
    /// as square: `reset_sar`.
    #[must_use]
    pub const fn square_samples(self) -> Self {
        Self {
            square_samples: true,
            ..self
        }
    }

    /// The size that this rule gives a picture of size `input`.
    pub fn resolve(&self, input: Size, sample_aspect: Option<Ratio>) -> Result<Size> {
        let input = Size::checked(input.width.into(), input.height.into())?;
        let aspect = sample_aspect
            .filter(|_| self.square_samples)
            .map_or(1.0, Ratio::value);
        // Wide enough that no product of a side and a 32-bit number overflows.
        let shown_width = ((f64::from(input.width) * aspect) as u128).max(1);
        let shown_height = u128::from(input.height);
        let rounded = |numerator, denominator: u128, multiple: u128| {
            self.rounding.side(numerator, denominator * multiple) * multiple
        };
        let width_for =
            |height: u128, multiple| rounded(height * shown_width, shown_height, multiple);
        let height_for =
            |width: u128, multiple| rounded(width * shown_height, shown_width, multiple);
        let given = |side, same: u32| match side {
            Side::Exact(length) => u128::from(length),
            _ => u128::from(same),
        };
        let (width, height) = (
            given(self.width, input.width),
            given(self.height, input.height),
        );
        let (width, height) = match (self.width, self.height) {
            (Side::Proportional(_), Side::Proportional(_)) => (shown_width, shown_height),
            (Side::Proportional(multiple), _) => (width_for(height, positive(multiple)?), height),
            (_, Side::Proportional(multiple)) => (width, height_for(width, positive(multiple)?)),
            _ => (width, height),
        };
        let multiple = positive(self.divisor)?;
        let true_width = width_for(height, multiple);
        let true_height = height_for(width, multiple);
        let sides = match self.fitting {
            Fitting::Stretch => [width, height],
            Fitting::Fit => {
                [width.min(true_width), height.min(true_height)].map(|n| n / multiple * multiple)
            }
            Fitting::Fill => [width.max(true_width), height.max(true_height)]
                .map(|n| n.next_multiple_of(multiple)),
        };
        let [width, height] = sides.map(|side| u64::try_from(side).unwrap_or(u64::MAX));
        Size::checked(width, height)
    }
}

impl From<Size> for Sizing {
    fn from(size: Size) -> Self {
        Self::exact(size.width, size.height)
    }
}

fn positive(divisor: u32) -> Result<u128> {
    if divisor == 0 {
        return Err(Error::OutOfRange {
            name: "a size's divisor",
            value: 0.0,
            allowed: "1 or more",
        });
    }
    Ok(divisor.into())
}
