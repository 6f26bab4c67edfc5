// Finishes a pixel: runs the colour program on its resampled values. Every kernel ends here.
#ifndef CUFRAME_FINISH_CUH
#define CUFRAME_FINISH_CUH

#include "pixels.cuh"

// Adding this to a small float leaves the nearest integer in the sum's low bits.
constexpr float ROUNDER = 12582912.0f;

// What a pixel stores, by output channel. Bits past a channel's depth are junk.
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

// The nearest bfloat16 to a finite float. A tie goes to the even one.
DEVICE u32 to_bfloat(float value) {
    const u32 bits = __float_as_uint(value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Clamps a value of output channel `c`, and gives the bits that store it.
DEVICE u32 encode(const PartLayout& layout, const ColorProgram& color, int c, float unit) {
    const int encoding = layout.output.encoding;
    if (layout.rounds_late && encoding == INTEGER) return __float_as_uint(unit);
    const float value = fmaf(__saturatef(unit), color.scale[c], encoding == INTEGER ? ROUNDER : color.bias[c]);
    return encoding == HALF && !layout.rounds_late ? to_half(value) : encoding == BFLOAT ? to_bfloat(value) : __float_as_uint(value);
}

// The output pixel at (x, y), from the values of all its input channels.
DEVICE Pixel finish_pixel(const PartLayout& layout, const ColorProgram& color, const float (&inputs)[MAX_CHANNELS], int x, int y) {
    Pixel pixel = {};
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= layout.output.channel_count) continue;
        float unit = color.offset[c];
        if (layout.is_dithered) unit = fmaf(dither_threshold(x, y), color.dither[c], unit);
        #pragma unroll
        for (int i = 0; i < MAX_CHANNELS; i++) {
            if (layout.mixes[c] >> i & 1) unit = fmaf(inputs[i], color.mix[c][i], unit);
        }
        pixel.codes[c] = encode(layout, color, c, unit);
    }
    return pixel;
}

DEVICE Pixel padding(const ColorProgram& color) { return {{color.fill[0], color.fill[1], color.fill[2], color.fill[3]}}; }

// `pixel` if it is in the picture, and padding if not.
DEVICE Pixel shown_or_padding(const ColorProgram& color, bool is_shown, Pixel pixel) {
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) pixel.codes[c] = is_shown ? pixel.codes[c] : color.fill[c];
    return pixel;
}

#endif
