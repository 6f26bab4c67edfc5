// Converts a pixel's coded RGB to another transfer function and other primaries, and tone maps it.
// `src/plan/light.rs` has the definition, and `src/cpu/light.rs` does the same sums on the CPU.
#ifndef CUFRAME_LIGHT_CUH
#define CUFRAME_LIGHT_CUH

#include "abi/shading.cuh"

// Light is kept above this, so that black has a logarithm and can be divided by.
constexpr float LEAST_LIGHT = 1e-20f;

// A light of 1 is white, which is 203 nits.
constexpr float PQ_CEILING = 10000.0f / 203.0f;
constexpr float HLG_CEILING = 1000.0f / 203.0f;

// The constants of ITU-R BT.2100.
constexpr float PQ_M1 = 2610.0f / 16384.0f, PQ_M2 = 2523.0f / 32.0f;
constexpr float PQ_C1 = 107.0f / 128.0f, PQ_C2 = 2413.0f / 128.0f, PQ_C3 = 2392.0f / 128.0f;
constexpr float HLG_A = 0.17883277f, HLG_B = 0.28466892f, HLG_C = 0.55991073f, HLG_GAMMA = 1.2f;
constexpr float LN_2 = 0.69314718f;

DEVICE float power(float base, float exponent) { return fast_exp2(fast_log2(base) * exponent); }

// `terms` run from the constant one up.
template <int COUNT> DEVICE float polynomial(const float (&terms)[COUNT], float x) {
    float sum = terms[COUNT - 1];
    #pragma unroll
    for (int i = COUNT - 2; i >= 0; i--) sum = fmaf(sum, x, terms[i]);
    return sum;
}

// The standard's formula takes five of the GPU's slow instructions, and this fit takes one. It
// gives the light of a code that is within 0.03 of a 10-bit code from the true one.
DEVICE float from_pq(float code) {
    const float terms[] = {0.79835606f, 1.2106599f, 1.9743835f, 2.3163362f, 3.2350137f, -1.3542991f,
                           11.419888f, 43.998505f, -52.75984f, -134.88197f, 256.08188f};
    const float root = fast_sqrt(code), fourth_root = root * polynomial(terms, root - 0.5f);
    return (fourth_root * fourth_root) * (fourth_root * fourth_root);
}

DEVICE float to_pq(float light) {
    const float raised = power(light * (1.0f / PQ_CEILING), PQ_M1);
    return power(fmaf(raised, PQ_C2, PQ_C1) * reciprocal(fmaf(raised, PQ_C3, 1.0f)), PQ_M2);
}

// HLG codes the light of the scene. A display raises its luminance to the power HLG_GAMMA.
DEVICE float from_hlg(float code) {
    return code <= 0.5f ? code * code * (1.0f / 3.0f) : (fast_exp2((code - HLG_C) * (1.0f / (HLG_A * LN_2))) + HLG_B) * (1.0f / 12.0f);
}

DEVICE float to_hlg(float scene) {
    return scene <= 1.0f / 12.0f ? fast_sqrt(3.0f * scene) : fmaf(fast_log2(fmaf(scene, 12.0f, -HLG_B)), HLG_A * LN_2, HLG_C);
}

DEVICE float hlg_luminance(const float (&rgb)[3]) { return fmaf(0.2627f, rgb[0], fmaf(0.678f, rgb[1], fmaf(0.0593f, rgb[2], LEAST_LIGHT))); }

DEVICE float from_srgb(float code) { return code <= 0.04045f ? code * (1.0f / 12.92f) : power((code + 0.055f) * (1.0f / 1.055f), 2.4f); }
DEVICE float to_srgb(float light) { return light <= 0.0031308f ? light * 12.92f : fmaf(power(light, 1.0f / 2.4f), 1.055f, -0.055f); }

DEVICE void multiply(float (&rgb)[3], float gain) {
    #pragma unroll
    for (int c = 0; c < 3; c++) rgb[c] *= gain;
}

DEVICE void decode_light(int coding, float exponent, float (&rgb)[3]) {
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        rgb[c] = __saturatef(rgb[c]);
        if (coding == POWER) rgb[c] = power(rgb[c], exponent);
        if (coding == SRGB) rgb[c] = from_srgb(rgb[c]);
        if (coding == PQ) rgb[c] = from_pq(rgb[c]);
        if (coding == HLG) rgb[c] = from_hlg(rgb[c]);
    }
    if (coding == HLG) multiply(rgb, HLG_CEILING * power(hlg_luminance(rgb), HLG_GAMMA - 1.0f));
}

DEVICE void encode_light(int coding, float exponent, float (&rgb)[3]) {
    if (coding == HLG) {
        multiply(rgb, 1.0f / HLG_CEILING);
        multiply(rgb, power(hlg_luminance(rgb), 1.0f / HLG_GAMMA - 1.0f));
    }
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        if (coding == POWER) rgb[c] = power(rgb[c], exponent);
        if (coding == SRGB) rgb[c] = to_srgb(rgb[c]);
        if (coding == PQ) rgb[c] = to_pq(rgb[c]);
        if (coding == HLG) rgb[c] = to_hlg(rgb[c]);
        rgb[c] = __saturatef(rgb[c]);
    }
}

DEVICE float tone_gain(const Tone& tone, float brightest) {
    const float place = __saturatef(fmaf(fast_log2(brightest + tone.lift), tone.slope, tone.start));
    return fast_exp2(polynomial(tone.terms, place)) * __saturatef(tone.peak * reciprocal(brightest));
}

DEVICE void convert_light(const Steps& steps, const Light& light, float (&rgb)[3]) {
    decode_light(steps.source_coding, light.source_exponent, rgb);
    const float red = rgb[0], green = rgb[1], blue = rgb[2];
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        rgb[c] = fmaxf(fmaf(light.gamut[c][0], red, fmaf(light.gamut[c][1], green, light.gamut[c][2] * blue)), LEAST_LIGHT);
    }
    multiply(rgb, tone_gain(light.tone, fmaxf(rgb[0], fmaxf(rgb[1], rgb[2]))));
    encode_light(steps.output_coding, light.output_exponent, rgb);
}

#endif
