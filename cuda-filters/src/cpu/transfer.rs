//! Converts a segment of coded RGB to another transfer function and other primaries, and tone maps
//! it. `kernels/common/transfer.cuh` does the same on a GPU.

use std::f32::consts::LN_2;

use super::math::{at_least, exp2, log2, polynomial, power, saturate};
use super::tile::{SEGMENT, Segment};
use super::vectors::Vectors;
use crate::plan::{
    HLG_CEILING, PQ_C, PQ_CEILING, PQ_M1, PQ_M2, Tone, TransferCurve, TransferGamut,
};

/// Light is kept above this, so that black has a logarithm and can be divided by.
const LEAST_LIGHT: f32 = 1e-20;

/// Smaller codes are taken as this one, so that no light is subnormal.
const LEAST_CODE: f32 = 1e-9;

/// The constants of HLG (ITU-R BT.2100).
const HLG_A: f32 = 0.178_832_77;
const HLG_B: f32 = 0.284_668_92;
const HLG_C: f32 = 0.559_910_7;
const HLG_GAMMA: f32 = 1.2;
const HLG_LUMINANCE: [f32; 3] = [0.2627, 0.678, 0.0593];

pub(super) type Rgb = [Segment; 3];

#[inline(always)]
pub(super) fn convert(vectors: impl Vectors, conversion: &TransferGamut, rgb: &mut Rgb) {
    decode(vectors, conversion.source, rgb);
    for i in 0..SEGMENT {
        let pixel = [rgb[0][i], rgb[1][i], rgb[2][i]];
        for (channel, shares) in rgb.iter_mut().zip(&conversion.gamut) {
            channel[i] = at_least(dot(vectors, shares, pixel), LEAST_LIGHT);
        }
    }
    multiply(
        rgb,
        #[inline(always)]
        |[red, green, blue]| {
            tone_gain(
                vectors,
                &conversion.tone,
                at_least(red, at_least(green, blue)),
            )
        },
    );
    encode(vectors, conversion.output, rgb);
}

#[inline(always)]
fn decode(vectors: impl Vectors, curve: TransferCurve, rgb: &mut Rgb) {
    let codes = rgb.as_flattened_mut();
    for code in &mut *codes {
        *code = at_least(saturate(*code), LEAST_CODE);
    }
    match curve {
        TransferCurve::Linear => {}
        TransferCurve::Power(exponent) => {
            for code in codes {
                *code = power(vectors, *code, exponent);
            }
        }
        TransferCurve::Srgb => {
            for code in codes {
                *code = from_srgb(vectors, *code);
            }
        }
        TransferCurve::Pq => {
            for code in codes {
                *code = from_pq(vectors, *code);
            }
        }
        TransferCurve::Hlg => {
            for code in codes {
                *code = from_hlg(vectors, *code);
            }
            // HLG codes the light of the scene. A display raises its luminance to a power.
            multiply(
                rgb,
                #[inline(always)]
                |scene| {
                    let luminance = dot(vectors, &HLG_LUMINANCE, scene);
                    HLG_CEILING as f32 * power(vectors, luminance, HLG_GAMMA - 1.0)
                },
            );
        }
    }
}

#[inline(always)]
fn encode(vectors: impl Vectors, curve: TransferCurve, rgb: &mut Rgb) {
    match curve {
        TransferCurve::Linear => {}
        TransferCurve::Power(exponent) => {
            let exponent = exponent.recip();
            for light in rgb.as_flattened_mut() {
                *light = power(vectors, *light, exponent);
            }
        }
        TransferCurve::Srgb => {
            for light in rgb.as_flattened_mut() {
                *light = to_srgb(vectors, *light);
            }
        }
        TransferCurve::Pq => {
            for light in rgb.as_flattened_mut() {
                *light = to_pq(vectors, *light);
            }
        }
        TransferCurve::Hlg => {
            multiply(
                rgb,
                #[inline(always)]
                |light| {
                    let share = HLG_CEILING.recip() as f32;
                    let luminance = share * dot(vectors, &HLG_LUMINANCE, light);
                    share * power(vectors, luminance, 1.0 / HLG_GAMMA - 1.0)
                },
            );
            for scene in rgb.as_flattened_mut() {
                *scene = to_hlg(vectors, *scene);
            }
        }
    }
    for code in rgb.as_flattened_mut() {
        *code = saturate(*code);
    }
}

/// Multiplies each pixel by the gain that `gain_of` gives for it.
#[inline(always)]
fn multiply([red, green, blue]: &mut Rgb, gain_of: impl Fn([f32; 3]) -> f32) {
    for i in 0..SEGMENT {
        let gain = gain_of([red[i], green[i], blue[i]]);
        (red[i], green[i], blue[i]) = (red[i] * gain, green[i] * gain, blue[i] * gain);
    }
}

#[inline(always)]
fn dot(vectors: impl Vectors, shares: &[f32; 3], [red, green, blue]: [f32; 3]) -> f32 {
    let rest = vectors.mul_add(shares[1], green, shares[2] * blue);
    vectors.mul_add(shares[0], red, rest)
}

#[inline(always)]
fn tone_gain(vectors: impl Vectors, tone: &Tone, brightest: f32) -> f32 {
    let level = log2(vectors, brightest + tone.lift);
    let place = saturate(vectors.mul_add(level, tone.slope, tone.start));
    exp2(vectors, polynomial(vectors, &tone.terms, place)) * saturate(tone.peak / brightest)
}

/// A fit that takes a quarter of the time of the standard's formula. It gives the light of a code
/// that is within 0.03 of a 10-bit code from the true one.
#[inline(always)]
fn from_pq(vectors: impl Vectors, code: f32) -> f32 {
    const TERMS: [f32; 11] = [
        0.798_356_06,
        1.210_659_9,
        1.974_383_5,
        2.316_336_2,
        3.235_013_7,
        -1.354_299_1,
        11.419_888,
        43.998_505,
        -52.759_84,
        -134.881_97,
        256.081_88,
    ];
    let root = code.sqrt();
    let fourth_root = root * polynomial(vectors, &TERMS, root - 0.5);
    (fourth_root * fourth_root) * (fourth_root * fourth_root)
}

#[inline(always)]
fn to_pq(vectors: impl Vectors, light: f32) -> f32 {
    let raised = power(vectors, light * PQ_CEILING.recip() as f32, PQ_M1 as f32);
    let ratio = vectors.mul_add(raised, PQ_C[1] as f32, PQ_C[0] as f32)
        / vectors.mul_add(raised, PQ_C[2] as f32, 1.0);
    power(vectors, ratio, PQ_M2 as f32)
}

#[inline(always)]
fn from_hlg(vectors: impl Vectors, code: f32) -> f32 {
    let bright = (exp2(vectors, (code - HLG_C) * (HLG_A * LN_2).recip()) + HLG_B) * (1.0 / 12.0);
    if code <= 0.5 {
        code * code * (1.0 / 3.0)
    } else {
        bright
    }
}

#[inline(always)]
fn to_hlg(vectors: impl Vectors, scene: f32) -> f32 {
    let bright = log2(vectors, 12.0 * scene - HLG_B) * (HLG_A * LN_2) + HLG_C;
    if scene <= 1.0 / 12.0 {
        (3.0 * scene).sqrt()
    } else {
        bright
    }
}

#[inline(always)]
fn from_srgb(vectors: impl Vectors, code: f32) -> f32 {
    let bright = power(vectors, (code + 0.055) * (1.0 / 1.055), 2.4);
    if code <= 0.040_45 {
        code * (1.0 / 12.92)
    } else {
        bright
    }
}

#[inline(always)]
fn to_srgb(vectors: impl Vectors, light: f32) -> f32 {
    let bright = 1.055 * power(vectors, light, 1.0 / 2.4) - 0.055;
    if light <= 0.003_130_8 {
        light * 12.92
    } else {
        bright
    }
}
