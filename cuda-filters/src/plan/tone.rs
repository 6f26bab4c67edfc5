//! Tone maps, fitted to the one form that the back ends work out. So the peak is a parameter of a
//! launch, and changing it compiles nothing.

use std::f64::consts::PI;

use super::transfer::{PQ_C, PQ_CEILING, PQ_M1, PQ_M2};
use crate::ToneMap;

/// With this many terms, a gain is within 0.02% of the curve's, up to a peak of 10,000 nits.
pub(crate) const TONE_TERMS: usize = 10;
/// With this many, a result is within 0.07 of an 8-bit code.
pub(crate) const COARSE_TONE_TERMS: usize = 7;

/// Where Mobius's straight line ends, as a share of the output's ceiling.
const MOBIUS_KNEE: f64 = 0.3;

/// The gain for a pixel whose brightest channel has the light `brightest`:
///
/// ```text
/// place = clamp(log2(brightest + lift) * slope + start, 0, 1)
/// gain  = exp2(polynomial of `terms` at place) * min(peak / brightest, 1)
/// ```
///
/// The place is 0 at the peak, and 1 at the knee. Below the knee the gain no longer changes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tone {
    pub peak: f32,
    /// It keeps the logarithm finite for a curve that bends all the way down to black.
    pub lift: f32,
    pub slope: f32,
    pub start: f32,
    /// From the constant term up.
    pub terms: [f32; TONE_TERMS],
}

impl ToneMap {
    /// The [`Tone::lift`] that fits this curve best, as a share of the ceiling.
    pub(crate) fn lift(self) -> f64 {
        match self {
            Self::Hable => 0.125,
            Self::Reinhard => 1.0,
            Self::Bt2390 | Self::Mobius | Self::Clip => 0.0,
        }
    }
}

impl Tone {
    /// The tone map that takes the light `peak` to `ceiling`, if the peak is the brighter. It uses
    /// the first `N` terms, and the rest are zero.
    pub(super) fn new<const N: usize>(map: ToneMap, peak: f64, ceiling: f64) -> Self {
        let relative_peak = peak / ceiling;
        let fitted = |knee: f64, gain: &dyn Fn(f64) -> f64| {
            Self::fitted::<N>(peak, knee * ceiling, map.lift() * ceiling, |light| {
                gain(light / ceiling)
            })
        };
        // Each gain takes light as a share of the ceiling.
        match map {
            _ if peak <= ceiling => Self::clipping(ceiling),
            ToneMap::Clip => Self::clipping(ceiling),
            ToneMap::Bt2390 => Self::bt2390::<N>(peak, ceiling),
            ToneMap::Hable => fitted(0.0, &|light| {
                hable_gain(light) / (hable_gain(relative_peak) * relative_peak)
            }),
            ToneMap::Reinhard => fitted(0.0, &|light| {
                (relative_peak + 1.0) / relative_peak / (light + 1.0)
            }),
            ToneMap::Mobius => fitted(MOBIUS_KNEE, &|light| {
                let bend = 1.0 / (1.0 - MOBIUS_KNEE) - 1.0 / (relative_peak - MOBIUS_KNEE);
                let over = light - MOBIUS_KNEE;
                (MOBIUS_KNEE + over / (1.0 + over * bend)) / light
            }),
        }
    }

    /// Whether it bends the light, and does not only clip it.
    pub fn has_curve(&self) -> bool {
        self.slope != 0.0
    }

    fn clipping(ceiling: f64) -> Self {
        Self {
            peak: ceiling as f32,
            ..Self::default()
        }
    }

    /// A cubic in PQ's codes, which leaves the knee with a slope of 1 and is flat at the peak. The
    /// knee lies as far below the ceiling as the peak lies above. BT.2390 puts it half as far,
    /// which flattens faces.
    fn bt2390<const N: usize>(peak: f64, ceiling: f64) -> Self {
        let peak_code = to_pq(peak);
        let ceiling_code = to_pq(ceiling);
        let knee_code = 2.0 * ceiling_code - peak_code;
        Self::fitted::<N>(peak, from_pq(knee_code), 0.0, |light| {
            let along = (to_pq(light) - knee_code) / (peak_code - knee_code);
            let rise = along * (1.0 - along).powi(2) * (peak_code - knee_code)
                + along.powi(2) * (3.0 - 2.0 * along) * (ceiling_code - knee_code);
            from_pq(knee_code + rise) / light
        })
    }

    /// Interpolates `gain` at Chebyshev's points, which include the peak and the knee.
    fn fitted<const N: usize>(peak: f64, knee: f64, lift: f64, gain: impl Fn(f64) -> f64) -> Self {
        let [at_peak, at_knee] = [peak, knee].map(|light| (light + lift).log2());
        let places: [f64; N] =
            std::array::from_fn(|i| 0.5 - 0.5 * (PI * i as f64 / (N - 1) as f64).cos());
        let light_at = |place: f64| (at_peak + place * (at_knee - at_peak)).exp2() - lift;
        let values = places.map(|place| gain(light_at(place)).log2());
        let terms = polynomial_through(places, values);
        Self {
            peak: peak as f32,
            lift: lift as f32,
            slope: (1.0 / (at_knee - at_peak)) as f32,
            start: (at_peak / (at_peak - at_knee)) as f32,
            terms: std::array::from_fn(|i| terms.get(i).map_or(0.0, |&term| term as f32)),
        }
    }
}

/// Hable's curve over its argument, with FFmpeg's constants.
fn hable_gain(light: f64) -> f64 {
    (0.14 * light + 1.0 / 60.0) / (light * (0.15 * light + 0.5) + 0.06)
}

fn to_pq(light: f64) -> f64 {
    let power = (light / PQ_CEILING).powf(PQ_M1);
    ((PQ_C[0] + PQ_C[1] * power) / (1.0 + PQ_C[2] * power)).powf(PQ_M2)
}

fn from_pq(code: f64) -> f64 {
    let root = code.powf(1.0 / PQ_M2);
    PQ_CEILING * ((root - PQ_C[0]) / (PQ_C[1] - PQ_C[2] * root)).powf(1.0 / PQ_M1)
}

/// The terms of the polynomial that has `values` at `places`, from the constant one up.
fn polynomial_through<const N: usize>(places: [f64; N], values: [f64; N]) -> [f64; N] {
    // Newton's divided differences come first, and are then multiplied out.
    let mut terms = values;
    for order in 1..N {
        for i in (order..N).rev() {
            terms[i] = (terms[i] - terms[i - 1]) / (places[i] - places[i - order]);
        }
    }
    for order in (0..N - 1).rev() {
        for i in order..N - 1 {
            terms[i] -= places[order] * terms[i + 1];
        }
    }
    terms
}
