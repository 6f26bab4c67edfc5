//! Sizes, rectangles and ratios.

use std::fmt;

use crate::{Error, Result, Rounding};

/// The most samples that a frame may have on one side.
pub const MAX_SIDE: u32 = 32_768;

/// A width and a height, in luma samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    /// Samples in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl Size {
    /// A size of `width` by `height`.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// A size whose sides are known to lie in 1 to [`MAX_SIDE`].
    pub fn checked(width: u64, height: u64) -> Result<Self> {
        let side = |side, value| match u32::try_from(value) {
            Ok(length @ 1..=MAX_SIDE) => Ok(length),
            _ => Err(Error::Side { side, value }),
        };
        Ok(Self::new(side("width", width)?, side("height", height)?))
    }

    /// The rectangle of size `kept` in the middle of a picture of this size. It may overhang.
    pub(crate) fn middle(self, kept: Self, rounding: Rounding) -> Rect {
        let x = rounding.offset(self.width.saturating_sub(kept.width));
        let y = rounding.offset(self.height.saturating_sub(kept.height));
        Rect::new(x, y, kept.width, kept.height)
    }

    pub(crate) fn sides(self) -> [u32; 2] {
        [self.width, self.height]
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A rectangle in a picture, in luma samples from its top left corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The first column.
    pub x: u32,
    /// The first row.
    pub y: u32,
    /// Columns.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl Rect {
    /// The rectangle of `width` by `height` whose top left corner is at (`x`, `y`).
    pub const fn new(x: u32, y: u32, width: u32, height: u32) -> Self {
        Self {
            x,
            y,
            width,
            height,
        }
    }

    /// The rectangle's width and height.
    pub const fn size(self) -> Size {
        Size::new(self.width, self.height)
    }

    /// Whether `other` is not empty and lies wholly inside this rectangle.
    pub fn contains(self, other: Self) -> bool {
        let (Some(x), Some(y)) = (other.x.checked_sub(self.x), other.y.checked_sub(self.y)) else {
            return false;
        };
        Self { x, y, ..other }.check_crop_of(self.size()).is_ok()
    }

    /// Whether two rectangles inside one frame share a pixel.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        let shares_columns = self.x < other.x + other.width && other.x < self.x + self.width;
        shares_columns && self.y < other.y + other.height && other.y < self.y + self.height
    }

    pub(crate) fn corner(self) -> [u32; 2] {
        [self.x, self.y]
    }

    /// Whether the rectangle has samples, all of them in `picture`.
    pub(crate) fn is_inside(self, picture: Size) -> bool {
        let fits = |start: u32, length: u32, limit| {
            length > 0 && start.checked_add(length).is_some_and(|end| end <= limit)
        };
        fits(self.x, self.width, picture.width) && fits(self.y, self.height, picture.height)
    }

    pub(crate) fn check_crop_of(self, picture: Size) -> Result<()> {
        if self.is_inside(picture) {
            Ok(())
        } else {
            Err(Error::Crop {
                crop: self,
                picture,
            })
        }
    }
}

impl From<Size> for Rect {
    fn from(size: Size) -> Self {
        Self::new(0, 0, size.width, size.height)
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at ({}, {})", self.size(), self.x, self.y)
    }
}

/// A positive fraction in lowest terms, such as the shape of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ratio {
    numerator: u32,
    denominator: u32,
}

impl Ratio {
    /// One to one: square samples.
    pub const ONE: Self = Self {
        numerator: 1,
        denominator: 1,
    };

    /// The fraction in lowest terms, or `None` if either term is zero, which files use for
    /// "unknown". Terms that stay past `i32::MAX`, the most that other tools read, are scaled down.
    pub fn new(numerator: u64, denominator: u64) -> Option<Self> {
        if numerator == 0 || denominator == 0 {
            return None;
        }
        let common = greatest_common_divisor(numerator, denominator);
        let (numerator, denominator) = (numerator / common, denominator / common);
        let excess = numerator.max(denominator).div_ceil(i32::MAX as u64);
        if excess > 1 {
            return Self::new((numerator / excess).max(1), (denominator / excess).max(1));
        }
        Some(Self {
            numerator: numerator as u32,
            denominator: denominator as u32,
        })
    }

    /// The upper term.
    pub const fn numerator(self) -> u32 {
        self.numerator
    }

    /// The lower term.
    pub const fn denominator(self) -> u32 {
        self.denominator
    }

    /// The quotient.
    pub fn value(self) -> f64 {
        f64::from(self.numerator) / f64::from(self.denominator)
    }

    /// The fraction upside down.
    #[must_use]
    pub fn inverse(self) -> Self {
        Self {
            numerator: self.denominator,
            denominator: self.numerator,
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.numerator, self.denominator)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}
