// For the kernels in which each thread gathers the taps of its own pixels: the warp and the blend.
// Positions here have the centres of samples on whole numbers.
#ifndef CUFRAME_GATHER_CUH
#define CUFRAME_GATHER_CUH

#include "common/axis.cuh"
#include "common/samples.cuh"

// Where the first sample of a grid lies among the luma samples.
DEVICE float first_centre(const Spacing& grid) { return 0.5f * ((1 << grid.shift) - 1 + grid.site); }

DEVICE float to_luma(const Spacing& grid, int sample) { return (sample << grid.shift) + first_centre(grid); }
DEVICE float from_luma(const Spacing& grid, float position) {
    return (position - first_centre(grid)) * (1.0f / (1 << grid.shift));
}

// The address of a pixel, in the plane of channel `k`.
DEVICE u8* pixel_at(const Frame& frame, const Layout& layout, int k, int x, int y) {
    // In 64 bits, the compiler can see that the pixels of a row lie at constant offsets from each other.
    return as_global(rows_from(frame, layout, k, 0, y).first + static_cast<i64>(x) * layout.pixel_bytes);
}

DEVICE float sample_at(const Frame& frame, const Layout& layout, int k, int x, int y) {
    const Channel& channel = layout.channels[k];
    return read_sample(pixel_at(frame, layout, k, x, y) + channel.bit / 8, layout.encoding, channel);
}

// Adds `weight` times each channel of one pixel of input `i`. `read(k)` gives channel `k`.
template <class Read>
DEVICE void add_tap(float (&sums)[MAX_CHANNELS], const PartLayout& part, int i, float weight, Read read) {
    const Layout& layout = part.inputs[i];
    // An infinity or a NaN would spoil the sum even with a weight of zero.
    if (layout.encoding != INTEGER && weight == 0.0f) return;
    const Steps& steps = part.steps;
    const float by_alpha = steps.premultiplies ? weight * read(steps.alpha_channel) : weight;
    #pragma unroll
    for (int k = 0; k < MAX_CHANNELS; k++) {
        if (k < layout.channel_count) sums[k] = fmaf(read(k), k == steps.alpha_channel ? weight : by_alpha, sums[k]);
    }
}

// Puts the sums of input `i`, times `scale`, in their places among all the input channels.
DEVICE void put_input(float (&values)[MAX_CHANNELS], const PartLayout& part, int i, const float (&sums)[MAX_CHANNELS],
                      float scale) {
    const int first = i * part.inputs[0].channel_count;
    // An index that is not a constant would take the arrays out of the registers.
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        #pragma unroll
        for (int k = 0; k <= c; k++) values[c] = c == first + k ? sums[k] * scale : values[c];
    }
}

// A change for `finish_pixel`, which mixes the pixel with what lies behind it.
struct Blend {
    float gains[MAX_CHANNELS];
    float behind[MAX_CHANNELS];

    METHOD void apply(float (&units)[MAX_CHANNELS]) const {
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++) units[c] = fmaf(units[c], gains[c], behind[c]);
    }
};

#endif
