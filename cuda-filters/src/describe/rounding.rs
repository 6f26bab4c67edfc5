//! How other libraries round a scaled size and a centre crop.

/// How a proportional side and the offset of a centre crop become whole pixels. One pixel's
/// difference moves every sample, so a model should get the rounding that it was trained with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// Sides go to the nearest pixel, as in FFmpeg, and offsets round down.
    #[default]
    Nearest,
    /// Sides round down, and half offsets go to the even pixel: torchvision's `Resize` and
    /// `CenterCrop`. 640x480 covers 224x224 as 298x224, where the nearest is 299x224.
    Torchvision,
    /// Sides and offsets both round down, as in the image processors of Transformers.
    Transformers,
}

impl Rounding {
    pub(crate) fn truncates_sides(self) -> bool {
        self != Self::Nearest
    }

    pub(crate) fn has_even_offsets(self) -> bool {
        self == Self::Torchvision
    }

    /// A fraction as a side, which is never zero. Halves round up, unless sides are truncated.
    pub(crate) fn side(self, numerator: u128, denominator: u128) -> u128 {
        let half = if self.truncates_sides() {
            0
        } else {
            denominator / 2
        };
        ((numerator + half) / denominator).max(1)
    }

    /// Where a centre crop starts, if it leaves out `margin` samples in all.
    pub(crate) fn offset(self, margin: u32) -> u32 {
        margin / 2 + u32::from(self.has_even_offsets() && margin % 4 == 3)
    }
}
