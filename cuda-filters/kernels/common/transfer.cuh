// Converts a pixel's coded RGB to another transfer function and other primaries, and tone maps it.
// `src/plan/transfer.rs` has the definition, and `src/cpu/transfer.rs` does the same on the CPU.
#ifndef CUFRAME_TRANSFER_CUH
#define CUFRAME_TRANSFER_CUH

#include "abi/non_linear.cuh"

// Luminance is kept above this, so that black can be raised to a negative power.
constexpr float LEAST_LIGHT = 1e-20f;

// Linear light is scaled so that 1 is reference white, which is 203 nits.
constexpr float HLG_CEILING = 1000.0f / 203.0f;

// Logarithms here are to the base 2.
constexpr float LOG_PQ_CEILING = 5.6223765f;
constexpr float LOG_HLG_CEILING = 2.3004484f;
constexpr float LOG_3 = 1.5849625f;

// The constants of ITU-R BT.2100.
constexpr float PQ_M1 = 2610.0f / 16384.0f, PQ_M2 = 2523.0f / 32.0f;
constexpr float PQ_C1 = 107.0f / 128.0f, PQ_C2 = 2413.0f / 128.0f, PQ_C3 = 2392.0f / 128.0f;
constexpr float HLG_A = 0.17883277f, HLG_B = 0.28466892f, HLG_C = 0.55991073f, HLG_GAMMA = 1.2f;
constexpr float LN_2 = 0.69314718f;

DEVICE float power(float base, float exponent) { return fast_exp2(fast_log2(base) * exponent); }

// The first COUNT of `terms`, which run from the constant one up.
template <int COUNT> DEVICE float polynomial(const float* terms, float x) {
    float sum = terms[COUNT - 1];
    #pragma unroll
    for (int i = COUNT - 2; i >= 0; i--) sum = fmaf(sum, x, terms[i]);
    return sum;
}

// PQ to linear light. The standard's formula takes five special-function instructions, and this fit takes one. Its
// error is that of moving the input by at most 0.03 of a 10-bit step.
DEVICE float from_pq(float code) {
    const float terms[] = {0.79835606f, 1.2106599f, 1.9743835f, 2.3163362f,  3.2350137f, -1.3542991f,
                           11.419888f,  43.998505f, -52.75984f, -134.88197f, 256.08188f};
    const float root = fast_sqrt(code), fourth_root = root * polynomial<11>(terms, root - 0.5f);
    return (fourth_root * fourth_root) * (fourth_root * fourth_root);
}

// A fit that is half as long as `from_pq`, times a gain. Its error is at most 0.18 of a 10-bit step, or 0.35 for
// the darkest three values.
DEVICE float coarsely_from_pq(float code, float log_gain) {
    const float terms[] = {log_gain - 3.6413650f, 9.8620476f, -2.8682043f, 2.2680503f};
    return code * (code + 0.00292397f) * fast_exp2(polynomial<4>(terms, code));
}

DEVICE float to_pq(float log_light) {
    const float raised = fast_exp2((log_light - LOG_PQ_CEILING) * PQ_M1);
    return power(fmaf(raised, PQ_C2, PQ_C1) * reciprocal(fmaf(raised, PQ_C3, 1.0f)), PQ_M2);
}

// HLG to scene-linear light, times three. With that factor, the lower half of the curve is a plain square.
DEVICE float tripled_from_hlg(float code) {
    const float slope = 1.0f / (HLG_A * LN_2);
    return code <= 0.5f ? code * code : fast_exp2(fmaf(code, slope, -HLG_C * slope - 2.0f)) + HLG_B / 4.0f;
}

DEVICE float to_hlg(float scene) {
    return scene <= 1.0f / 12.0f ? fast_sqrt(3.0f * scene)
                                 : fmaf(fast_log2(fmaf(scene, 12.0f, -HLG_B)), HLG_A * LN_2, HLG_C);
}

DEVICE float hlg_luminance(const float (&rgb)[3]) {
    return fmaf(0.2627f, rgb[0], fmaf(0.678f, rgb[1], fmaf(0.0593f, rgb[2], LEAST_LIGHT)));
}

DEVICE float from_srgb(float code) {
    return code <= 0.04045f ? code * (1.0f / 12.92f) : power((code + 0.055f) * (1.0f / 1.055f), 2.4f);
}
DEVICE float to_srgb(float light, float log_light) {
    return light <= 0.0031308f ? light * 12.92f : fmaf(fast_exp2(log_light * (1.0f / 2.4f)), 1.055f, -0.055f);
}

DEVICE void multiply(float (&rgb)[3], float gain) {
    #pragma unroll
    for (int c = 0; c < 3; c++) rgb[c] *= gain;
}

DEVICE float greatest(const float (&rgb)[3]) { return fmaxf(rgb[0], fmaxf(rgb[1], rgb[2])); }

// Decodes the source's transfer function, and applies the conversion's `gains`.
DEVICE void to_linear_light(const Steps& steps, const TransferGamut& conversion, float (&rgb)[3]) {
    const int curve = steps.source_curve;
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        rgb[c] = __saturatef(rgb[c]);
        const float gain = conversion.gains[c], log_gain = conversion.log_gains[c];
        if (curve == LINEAR) rgb[c] *= gain;
        if (curve == POWER) rgb[c] = fast_exp2(fmaf(fast_log2(rgb[c]), conversion.source_exponent, log_gain));
        if (curve == SRGB) rgb[c] = from_srgb(rgb[c]) * gain;
        if (curve == PQ) rgb[c] = steps.is_coarse ? coarsely_from_pq(rgb[c], log_gain) : from_pq(rgb[c]) * gain;
        if (curve == HLG) rgb[c] = tripled_from_hlg(rgb[c]);
    }
    // A display raises the scene's luminance to the power HLG_GAMMA.
    if (curve == HLG) {
        multiply(rgb,
                 fast_exp2(fmaf(fast_log2(hlg_luminance(rgb)), HLG_GAMMA - 1.0f, LOG_HLG_CEILING - HLG_GAMMA * LOG_3)));
        #pragma unroll
        for (int c = 0; c < 3; c++) rgb[c] *= conversion.gains[c];
    }
}

// Applies the output's transfer function to `rgb` times a gain. Most transfer functions raise light to a power,
// which needs its logarithm anyway, and the gain then costs one addition. The gain is applied both to `rgb` and to
// `logs`, and the compiler drops the one that is not used.
DEVICE void from_linear_light(int curve, float exponent, const float (&logs)[3], float log_gain, float (&rgb)[3]) {
    multiply(rgb, fast_exp2(log_gain));
    if (curve == HLG) {
        multiply(rgb, 1.0f / HLG_CEILING);
        multiply(rgb, power(hlg_luminance(rgb), 1.0f / HLG_GAMMA - 1.0f));
    }
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        if (curve == POWER) rgb[c] = fast_exp2(fmaf(logs[c], exponent, log_gain * exponent));
        if (curve == SRGB) rgb[c] = to_srgb(rgb[c], logs[c] + log_gain);
        if (curve == PQ) rgb[c] = to_pq(logs[c] + log_gain);
        if (curve == HLG) rgb[c] = __saturatef(to_hlg(rgb[c]));
    }
}

// The logarithm of the tone map's gain, which keeps every channel under the output's peak. For black,
// `log_brightest` is minus infinity, and the gain is still finite: `__saturatef` maps anything into 0..1, and
// `fminf` then picks the polynomial's value.
DEVICE float log_tone_gain(const Steps& steps, const Tone& tone, float brightest, float log_brightest) {
    const float level = steps.is_lifted ? fast_log2(brightest + tone.lift) : log_brightest;
    const float place = __saturatef(fmaf(level, tone.slope, tone.start));
    const float curved =
        steps.is_coarse ? polynomial<COARSE_TONE_TERMS>(tone.terms, place) : polynomial<TONE_TERMS>(tone.terms, place);
    return fminf(curved, tone.log_ceiling - log_brightest);
}

DEVICE void convert_transfer_gamut(const Steps& steps, const TransferGamut& conversion, float (&rgb)[3]) {
    to_linear_light(steps, conversion, rgb);
    const float own[] = {rgb[0], rgb[1], rgb[2]};
    float logs[3];
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        const float* const shares = conversion.crosstalk[c];
        rgb[c] = __saturatef(fmaf(shares[0], own[(c + 1) % 3], fmaf(shares[1], own[(c + 2) % 3], own[c])));
        logs[c] = fast_log2(rgb[c]);
    }
    const float log_gain = log_tone_gain(steps, conversion.tone, greatest(rgb), greatest(logs));
    from_linear_light(steps.output_curve, conversion.output_exponent, logs, log_gain, rgb);
}

#endif
