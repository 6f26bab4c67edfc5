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
    /// Each source sample counts by how much of it lies under the output sample, as with OpenCV's
    /// `INTER_AREA` when that shrinks. It always antialiases.
    Area,
}

/// What becomes of the taps that lie beyond the crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Edge {
    /// They are mirrored back into it.
    #[default]
    Mirror,
    /// They are left out, and the rest are scaled to sum to one, as in Pillow and torchvision.
    Drop,
}

/// How samples are made from other samples: a curve, whether it antialiases, and its edges.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resampler {
    /// The curve.
    pub interpolation: Interpolation,
    /// Whether the curve widens by the ratio when shrinking. Without that, fine detail aliases.
    pub antialias: bool,
    /// What becomes of the taps that lie beyond the crop.
    pub edge: Edge,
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
    /// The mean of what lies under each output sample.
    pub const AREA: Self = Self::new(Interpolation::Area);

    /// An antialiasing resampler with this curve.
    pub const fn new(interpolation: Interpolation) -> Self {
        Self {
            interpolation,
            antialias: true,
            edge: Edge::Mirror,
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

    /// This resampler with another rule for the taps beyond the crop.
    #[must_use]
    pub const fn with_edge(self, edge: Edge) -> Self {
        Self { edge, ..self }
    }

    /// How many times wider than usual the curve is, with `ratio` source samples to an output sample.
    pub(crate) fn widening(self, ratio: f64) -> f64 {
        match self.interpolation {
            Interpolation::Area => ratio,
            _ if self.antialias => ratio.max(1.0),
            _ => 1.0,
        }
    }

    /// The distance in source samples from which a sample has no weight.
    pub(crate) fn reach(self, ratio: f64) -> f64 {
        let reach = self.interpolation.radius() * self.widening(ratio);
        match self.interpolation {
            // A sample counts as soon as its edge is under the output sample.
            Interpolation::Area => reach + 0.5,
            _ => reach,
        }
    }

    /// The weight of a source sample whose centre lies `distance` from the output sample's, before
    /// the weights are scaled to sum to one.
    pub(crate) fn weight(self, ratio: f64, distance: f64) -> f64 {
        let x = distance.abs() / self.widening(ratio);
        match self.interpolation {
            Interpolation::Area => (self.reach(ratio) - distance.abs()).clamp(0.0, ratio.min(1.0)),
            Interpolation::Nearest => 1.0,
            curve if x >= curve.radius() => 0.0,
            Interpolation::Bilinear => 1.0 - x,
            Interpolation::Bicubic { c } if x < 1.0 => ((2.0 - c) * x + c - 3.0) * x * x + 1.0,
            Interpolation::Bicubic { c } => -c * (x - 1.0) * (x - 2.0) * (x - 2.0),
            // Exact at whole distances, so that an unscaled axis is a copy.
            Interpolation::Lanczos { .. } if x.fract() == 0.0 => f64::from(x == 0.0),
            Interpolation::Lanczos { radius } => {
                radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * x * PI * x)
            }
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
            Interpolation::Area => write!(f, "area")?,
        }
        if !self.antialias && self.interpolation != Interpolation::Area {
            write!(f, ", not antialiased")?;
        }
        if self.edge == Edge::Drop {
            write!(f, ", edge taps dropped")?;
        }
        Ok(())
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

    /// The distance from which the curve is zero, in samples, before it is widened.
    pub(crate) fn radius(self) -> f64 {
        match self {
            Self::Nearest | Self::Area => 0.5,
            Self::Bilinear => 1.0,
            Self::Bicubic { .. } => 2.0,
            Self::Lanczos { radius } => radius,
        }
    }
}
