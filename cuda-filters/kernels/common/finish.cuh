// Finishes a pixel: runs the colour program on its resampled values. Every kernel ends here.
#ifndef CUFRAME_FINISH_CUH
#define CUFRAME_FINISH_CUH

#include "common/transfer.cuh"
#include "common/pixels.cuh"

// Adding this to a small float leaves the nearest integer in the sum's low bits.
constexpr float ROUNDER = 12582912.0f;

// The index of alpha, after red, green and blue.
constexpr int ALPHA = 3;

// The smallest alpha that colours are divided by, so that a fully transparent pixel comes out black.
constexpr float LEAST_ALPHA = 1e-9f;

constexpr u32 BFLOAT_NAN = 0x7fc0;

// The bits to store for each output channel. Those above a channel's depth are arbitrary.
struct Pixel {
    u32 codes[MAX_CHANNELS];
};

// The 8x8 Bayer pattern, between -0.5 and 0.5.
DEVICE float dither_threshold(int x, int y) {
    int level = 0;
    #pragma unroll
    for (int bit = 0; bit < 3; bit++) level = level << 2 | ((x ^ y) >> bit & 1) << 1 | (y >> bit & 1);
    return (code_to_float(level) + 0.5f) / 64.0f - 0.5f;
}

// The nearest bfloat16 to a float that is not NaN. A tie goes to the even one.
DEVICE u32 to_bfloat(float value) {
    const u32 bits = __float_as_uint(value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Clamps a value of output channel `c`, unless the part is unclipped, and gives the bits that store it.
DEVICE u32 encode(const PartLayout& layout, const ColorProgram& color, int c, float unit) {
    const int encoding = layout.output.encoding;
    if (layout.rounds_late && encoding == INTEGER) return __float_as_uint(unit);
    const bool is_unclipped = encoding != INTEGER && layout.is_unclipped;
    const float value =
        fmaf(is_unclipped ? unit : __saturatef(unit), color.scale[c], encoding == INTEGER ? ROUNDER : color.bias[c]);
    // Rounding the GPU's NaN would carry into the sign, and leave a zero.
    if (is_unclipped && encoding == BFLOAT && value != value) return BFLOAT_NAN;
    return encoding == HALF && !layout.rounds_late ? to_half(value)
           : encoding == BFLOAT                    ? to_bfloat(value)
                                                   : __float_as_uint(value);
}

// `sum`, plus each of the values whose bit is set in `used`, times its gain.
DEVICE float add_mixed(float sum, int used, const float (&gains)[MAX_CHANNELS], const float (&values)[MAX_CHANNELS]) {
    #pragma unroll
    for (int i = 0; i < MAX_CHANNELS; i++) {
        if (used >> i & 1) sum = fmaf(values[i], gains[i], sum);
    }
    return sum;
}

// The non-linear stage: turns a pixel's input channels into red, green, blue and alpha, and then divides by alpha,
// converts the transfer function and gamut, and multiplies by alpha, as `steps` asks.
DEVICE void apply_non_linear(const Steps& steps, const NonLinear& non_linear, float (&values)[MAX_CHANNELS]) {
    const auto mixed = [&](int c) {
        if (!steps.shares_luma || c == ALPHA) {
            return add_mixed(non_linear.offset[c], steps.mixes[c], non_linear.mix[c], values);
        }
        const float luma = fmaf(values[0], non_linear.mix[0][0], non_linear.offset[0]);
        return add_mixed(luma, steps.mixes[c] & ~1, non_linear.mix[c], values);
    };
    float rgb[3] = {mixed(0), mixed(1), mixed(2)};
    const float alpha = mixed(ALPHA);
    if (steps.divides) multiply(rgb, reciprocal(fmaxf(alpha, LEAST_ALPHA)));
    if (steps.converts_light) convert_transfer_gamut(steps, non_linear.transfer_gamut, rgb);
    if (steps.multiplies) multiply(rgb, alpha);
    #pragma unroll
    for (int c = 0; c < 3; c++) values[c] = rgb[c];
    values[ALPHA] = alpha;
}

// Leaves a pixel's mixed values as they are.
struct Unchanged {
    DEVICE void apply(float (&)[MAX_CHANNELS]) {}
};

// The output pixel at (x, y), from values that have been through `apply_non_linear` if the pass needs it.
// `change.apply` gets the output channels, from 0 to 1, before they are dithered and clamped.
template <class Change = Unchanged>
DEVICE Pixel finish_after_non_linear(const PartLayout& layout, const ColorProgram& color,
                                     const float (&values)[MAX_CHANNELS], int x, int y, const Change& change = {}) {
    float units[MAX_CHANNELS] = {};
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= layout.output.channel_count) continue;
        units[c] = add_mixed(color.offset[c], layout.mixes[c], color.mix[c], values);
    }
    change.apply(units);
    Pixel pixel = {};
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= layout.output.channel_count) continue;
        if (layout.is_dithered) units[c] = fmaf(dither_threshold(x, y), color.dither[c], units[c]);
        pixel.codes[c] = encode(layout, color, c, units[c]);
    }
    return pixel;
}

// The output pixel at (x, y), from the values of all its input channels.
template <class Change = Unchanged>
DEVICE Pixel finish_pixel(const PartLayout& layout, const ColorProgram& color, const float (&inputs)[MAX_CHANNELS],
                          int x, int y, const Change& change = {}) {
    float values[MAX_CHANNELS] = {inputs[0], inputs[1], inputs[2], inputs[3]};
    if (layout.steps.is_non_linear) apply_non_linear(layout.steps, color.non_linear, values);
    return finish_after_non_linear(layout, color, values, x, y, change);
}

DEVICE Pixel padding(const ColorProgram& color) {
    return {{color.fill[0], color.fill[1], color.fill[2], color.fill[3]}};
}

// `pixel` if it is in the picture, and padding if not.
DEVICE Pixel shown_or_padding(const ColorProgram& color, bool is_shown, Pixel pixel) {
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) pixel.codes[c] = is_shown ? pixel.codes[c] : color.fill[c];
    return pixel;
}

#endif
