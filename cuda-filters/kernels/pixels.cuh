// Frames, the places of their channels, and the colour step: what all the kernels share.
// `src/gpu/kernel/abi.rs` mirrors these structs.
#ifndef CUFRAME_PIXELS_CUH
#define CUFRAME_PIXELS_CUH

#include "hardware.cuh"

constexpr int MAX_PLANES = 4;
constexpr int MAX_CHANNELS = 4;
constexpr int MAX_PARTS = 2;
constexpr int MAX_INPUTS = 2;
constexpr int WARP = 32;

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }

struct Frame {
    u8* planes[MAX_PLANES];
    u32 pitches[MAX_PLANES];
};

enum Encoding { INTEGER, HALF, FLOAT };

// A sample is `depth` bits, from bit `bit` of a little-endian pixel of a plane.
struct Channel {
    int plane;
    int bit;
    int depth;
};

// Channels that lie on one grid: interleaved in one plane, or each in a plane of its own.
struct Layout {
    int encoding;
    int pixel_bytes;
    int plane_count;
    int channel_count;
    Channel channels[MAX_CHANNELS];
};

// A part makes the output's channels on one grid, so a pass has one or two. Its input channels
// are numbered through all its inputs.
struct PartLayout {
    int input_count;
    Layout inputs[MAX_INPUTS];
    Layout output;
    int mixes[MAX_CHANNELS];  // for each output channel, a bit for each input channel in it
    int is_dithered;
};

// See `ColorStep` in `src/plan/color_step.rs`.
struct ColorStep {
    float mix[MAX_CHANNELS][MAX_CHANNELS];
    float offset[MAX_CHANNELS];
    float dither[MAX_CHANNELS];
    float fill[MAX_CHANNELS];
    float scale[MAX_CHANNELS];
    float bias[MAX_CHANNELS];
};

// Adding this to a small float leaves the nearest integer in the sum's low bits.
constexpr float ROUNDER = 12582912.0f;

DEVICE u32 largest_code(const Channel& channel) { return 0xffffffffu >> (32 - channel.depth); }

// Exact below 2^23, and cheaper than the conversion instruction.
DEVICE float code_to_float(u32 code) { return __uint_as_float(code | 0x4b000000) - 8388608.0f; }
DEVICE float byte_to_float(u32 word, int byte) { return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + byte)) - 8388608.0f; }

// The 8x8 Bayer pattern, between -0.5 and 0.5.
DEVICE float dither_threshold(int x, int y) {
    int level = 0;
    #pragma unroll
    for (int bit = 0; bit < 3; bit++) level = level << 2 | ((x ^ y) >> bit & 1) << 1 | (y >> bit & 1);
    return (code_to_float(level) + 0.5f) / 64.0f - 0.5f;
}

// The stored form of output channel `c`, from its clamped value. Bits past its depth are junk.
DEVICE u32 encode(const Layout& output, const ColorStep& color, int c, float unit) {
    if (output.encoding == INTEGER) return __float_as_uint(fmaf(unit, color.scale[c], ROUNDER));
    const float value = fmaf(unit, color.scale[c], color.bias[c]);
    return output.encoding == HALF ? to_half(value) : __float_as_uint(value);
}

#endif
