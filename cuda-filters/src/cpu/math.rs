//! Logarithms and powers that the compiler can turn into vectors, as it cannot the standard library's.

use super::vectors::Vectors;

/// Adding this to a float within ±2²² leaves the nearest integer in the sum's low bits.
pub(super) const ROUNDER: f32 = (3 << 22) as f32;

/// Smaller powers of two are not made, since their products would be subnormal, and very slow.
const LEAST_EXPONENT: f32 = -80.0;

/// `terms` run from the constant one up.
#[inline(always)]
pub(super) fn polynomial<const N: usize>(vectors: impl Vectors, terms: &[f32; N], x: f32) -> f32 {
    let mut sum = terms[N - 1];
    for i in (0..N - 1).rev() {
        sum = vectors.mul_add(sum, x, terms[i]);
    }
    sum
}

/// `value`, or `least` if that is more or the value is NaN.
#[inline(always)]
pub(super) fn at_least(value: f32, least: f32) -> f32 {
    if value > least { value } else { least }
}

#[inline(always)]
pub(super) fn at_most(value: f32, most: f32) -> f32 {
    if value < most { value } else { most }
}

/// Unlike `clamp`, this takes NaN to zero.
#[inline(always)]
pub(super) fn saturate(value: f32) -> f32 {
    at_most(at_least(value, 0.0), 1.0)
}

/// Good to 4e-7 and the result's own rounding. Zero gives -127.
#[inline(always)]
pub(super) fn log2(vectors: impl Vectors, value: f32) -> f32 {
    /// A fit of log2(1 + x) / x, for 1 + x from the root of a half to the root of two.
    const TERMS: [f32; 7] = [
        1.442_699_7,
        -0.721_375_9,
        0.480_465,
        -0.358_961_6,
        0.297_263_1,
        -0.272_700_2,
        0.170_635_57,
    ];
    let bits = value.to_bits().cast_signed();
    let exponent = bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let x = f32::from_bits(bits.wrapping_sub(exponent << 23).cast_unsigned()) - 1.0;
    vectors.mul_add(x, polynomial(vectors, &TERMS, x), exponent as f32)
}

/// Good to 3e-6 of the result, for exponents under 127.
#[inline(always)]
pub(super) fn exp2(vectors: impl Vectors, exponent: f32) -> f32 {
    /// A fit of 2 to the power x, for x from -0.5 to 0.5.
    const TERMS: [f32; 5] = [1.0, 0.693_124_2, 0.240_240_99, 0.055_906_482, 0.009_582_873];
    let exponent = at_least(exponent, LEAST_EXPONENT);
    let rounded = exponent + ROUNDER;
    let fraction = polynomial(vectors, &TERMS, exponent - (rounded - ROUNDER));
    f32::from_bits(fraction.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[inline(always)]
pub(super) fn power(vectors: impl Vectors, base: f32, exponent: f32) -> f32 {
    exp2(vectors, log2(vectors, base) * exponent)
}

#[cfg(test)]
mod tests {
    use super::super::vectors::Baseline;
    use super::*;

    #[test]
    fn logarithms_and_powers_are_as_good_as_they_say() {
        for step in -60_000..8000 {
            let exponent = step as f32 / 1000.0;
            let value = f64::from(exponent).exp2();
            let error = f64::from(exp2(Baseline, exponent)) / value - 1.0;
            assert!(
                error.abs() < 3.1e-6,
                "2 to the {exponent} is off by {error}"
            );
            let error = log2(Baseline, value as f32) - exponent;
            let limit = 4.5e-7 + exponent.abs() * f32::EPSILON;
            assert!(error.abs() < limit, "log2({value}) is off by {error}");
        }
    }
}
