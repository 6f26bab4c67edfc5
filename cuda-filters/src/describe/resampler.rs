//! The curves that weigh source samples.

use std::f64::consts::PI;
use std::fmt;

use crate::{Error, Result};

/// The curve that gives a source sample its weight, by its distance from the output sample.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The one sample under the output sample's centre. It ignores chroma siting.
    Nearest,
    /// A triangle.
    Bilinear,
    /// A Mitchell-Netravali cubic with B = 0.
    Bicubic {
        /// C, from 0 (soft, and the default of FFmpeg's `scale_cuda`) to 1 (sharp).
        c: f64,
    },
    /// A windowed sinc.
    Lanczos {
        /// The lobes on each side, from 1 to 10.
        radius: f64,
    },
}

/// How samples are made from other samples: a curve, and whether it antialiases.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resampler {
    /// The curve.
    pub interpolation: Interpolation,
    /// Whether the curve widens by the ratio when shrinking. Without that, fine detail aliases.
    pub antialias: bool,
}

impl Resampler {
    /// Nearest neighbour.
    pub const NEAREST: Self = Self::new(Interpolation::Nearest);
    /// Antialiased bilinear.
    pub const BILINEAR: Self = Self::new(Interpolation::Bilinear);
    /// Antialiased Catmull-Rom: the default.
    pub const BICUBIC: Self = Self::new(Interpolation::Bicubic { c: 0.5 });
    /// Antialiased Lanczos with three lobes.
    pub const LANCZOS: Self = Self::new(Interpolation::Lanczos { radius: 3.0 });

    /// An antialiasing resampler with this curve.
    pub const fn new(interpolation: Interpolation) -> Self {
        Self {
            interpolation,
            antialias: true,
        }
    }

    /// This resampler with a curve that never widens: FFmpeg's `use_filters=0`.
    #[must_use]
    pub const fn aliased(self) -> Self {
        Self {
            antialias: false,
            ..self
        }
    }
}

impl Default for Resampler {
    fn default() -> Self {
        Self::BICUBIC
    }
}

impl fmt::Display for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interpolation {
            Interpolation::Nearest => return write!(f, "nearest"),
            Interpolation::Bilinear => write!(f, "bilinear")?,
            Interpolation::Bicubic { c } => write!(f, "bicubic (C = {c})")?,
            Interpolation::Lanczos { radius } => write!(f, "Lanczos (radius {radius})")?,
        }
        write!(
            f,
            "{}",
            if self.antialias {
                ""
            } else {
                ", not antialiased"
            }
        )
    }
}

impl Interpolation {
    pub(crate) fn check(self) -> Result<()> {
        let (name, value, allowed) = match self {
            Self::Bicubic { c } if !(0.0..=1.0).contains(&c) => {
                ("the bicubic param (C)", c, "from 0 to 1")
            }
            Self::Lanczos { radius } if !(1.0..=10.0).contains(&radius) => {
                ("the Lanczos param (radius)", radius, "from 1 to 10")
            }
            _ => return Ok(()),
        };
        Err(Error::OutOfRange {
            name,
            value,
            allowed,
        })
    }

    /// The distance from which the curve is zero, in samples.
    pub(crate) fn radius(self) -> f64 {
        match self {
            Self::Nearest => 0.5,
            Self::Bilinear => 1.0,
            Self::Bicubic { .. } => 2.0,
            Self::Lanczos { radius } => radius,
        }
    }

    /// The curve at distance `x`, which is not negative.
    pub(crate) fn weight(self, x: f64) -> f64 {
        match self {
            Self::Nearest => 1.0,
            _ if x >= self.radius() => 0.0,
            Self::Bilinear => 1.0 - x,
            Self::Bicubic { c } if x < 1.0 => ((2.0 - c) * x + c - 3.0) * x * x + 1.0,
            Self::Bicubic { c } => -c * (x - 1.0) * (x - 2.0) * (x - 2.0),
            // Exact at whole distances, so that an unscaled axis is a copy.
            Self::Lanczos { .. } if x.fract() == 0.0 => f64::from(x == 0.0),
            Self::Lanczos { radius } => {
                radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * x * PI * x)
            }
        }
    }
}
