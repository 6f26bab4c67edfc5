// What the blend kernel's two ways of reading share: the taps under a sample of the canvas, and the arithmetic.
#ifndef CUFRAME_OVER_CUH
#define CUFRAME_OVER_CUH

#include "abi/blend.cuh"

#include "common/any_shape.cuh"
#include "common/gather.cuh"

DEVICE Range range_of(const int (&edges)[2]) { return {edges[0], edges[1]}; }

// The taps of one input under a sample of the canvas, along one axis. The curve is a triangle, which is widened
// where the canvas's grid is the coarser.
struct LayerTaps {
    int first;
    int count;
    float past;  // how far the centre lies past the first tap
    float step;  // from one tap to the next, along the curve
};

// `to_layer` is what takes a pixel of the canvas to the layer's along the axis `d`.
DEVICE LayerTaps taps_under(const PartGrids& part, int i, int d, int sample, int to_layer) {
    const Spacing &input = part.inputs[i][d], &output = part.output[d];
    if (input.shift + output.shift == 0) return {sample + to_layer, 1, 0.0f, 1.0f};
    const int widening = 1 << max(output.shift - input.shift, 0);
    const float centre = from_luma(input, to_luma(output, sample) + to_layer);
    // NVRTC folds `floorf` of a constant, and not `__float2int_rd`.
    const int first = static_cast<int>(floorf(centre)) - widening + 1;
    return {first, 2 * widening, centre - first, 1.0f / widening};
}

DEVICE float weight_of(const LayerTaps& taps, int tap) {
    return (1.0f - fabsf(tap - taps.past) * taps.step) * taps.step;
}

// The sample of input `i` that is nearest to `tap` in the layer's picture.
DEVICE int in_picture(const Params& params, const PartGrids& part, int i, int d, int tap) {
    return nearest_in(coarser(range_of(params.picture[d]), part.inputs[i][d].shift), tap);
}

// The share of a sample's visible pixels that the layer covers, along one axis. It is less than one only in
// chroma, at an edge.
DEVICE float coverage_of(const Params& params, const PartGrids& part, int d, int sample) {
    const int shift = part.output[d].shift;
    const Range pixels = overlap({sample << shift, (sample + 1) << shift}, range_of(params.visible[d]));
    const int covered = length(overlap(pixels, range_of(params.covered[d])));
    return shift == 0 || covered == length(pixels) ? 1.0f : covered * reciprocal(length(pixels));
}

// The layer's alpha under a sample, from 0 to 1. `taps.for_each(i, add)` calls `add(weight, tap)` for each
// tap of input `i`, and `taps.read(i, k, tap)` gives its channel `k`. Alpha is always in the first input.
template <class Taps> DEVICE float alpha_under(const Params& params, const Shape& shape, int p, const Taps& taps) {
    if (!shape.has_alpha) return 1.0f;
    const int channel = shape.pass.parts[p].layout.steps.alpha_channel;
    float sum = 0.0f;
    taps.for_each(0, [&](float weight, Point tap) INLINED { sum = fmaf(taps.read(0, channel, tap), weight, sum); });
    return sum * params.colors[p].non_linear.mix[ALPHA][channel];
}

// How the layer's pixel is mixed with the canvas's. The colour program flattens the layer onto black.
DEVICE Blend blend_at(const Params& params, const Shape& shape, int p, const float (&samples)[MAX_CHANNELS],
                      float opacity, float alpha) {
    const PartGrids& part = shape.pass.parts[p];
    const ColorProgram& color = params.colors[p];
    float canvas[MAX_CHANNELS] = {}, canvas_alpha = 1.0f;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= part.layout.output.channel_count) continue;
        canvas[c] = samples[c] * reciprocal(color.scale[c]);
        if (part.components[c] == HOLDS_ALPHA) canvas_alpha = canvas[c];
    }
    const float hidden = opacity * alpha;
    const float blended_alpha = hidden + canvas_alpha * (1.0f - hidden);
    const float kept = (shape.is_canvas_straight ? canvas_alpha : 1.0f) * (1.0f - hidden);
    const float scale = shape.is_canvas_straight ? reciprocal(fmaxf(blended_alpha, LEAST_ALPHA)) : 1.0f;
    Blend blend = {};
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (part.components[c] < HOLDS_ALPHA) {
            const float black = color.offset[c];
            blend.gains[c] = opacity * scale;
            blend.behind[c] = black + ((canvas[c] - black) * kept - black * opacity) * scale;
        } else {
            blend.behind[c] = part.components[c] == HOLDS_ALPHA ? blended_alpha : canvas[c];
        }
    }
    return blend;
}

// The finished pixel at `place`, where the canvas has the sample values `canvas`.
template <class Taps>
DEVICE Pixel blended(const Params& params, const Shape& shape, int p, const Taps& taps, Point place,
                     const float (&canvas)[MAX_CHANNELS], float opacity, float alpha) {
    const PartLayout& layout = shape.pass.parts[p].layout;
    float values[MAX_CHANNELS] = {};
    UNROLL_IF_COMPILED_IN
    for (int i = 0; i < layout.input_count; i++) {
        float sums[MAX_CHANNELS] = {};
        taps.for_each(i, [&](float weight, Point tap) INLINED {
            add_tap(sums, layout, i, weight, [&](int k) INLINED { return taps.read(i, k, tap); });
        });
        put_input(values, layout, i, sums, 1.0f);
    }
    return finish_pixel(layout, params.colors[p], values, place.x, place.y,
                        blend_at(params, shape, p, canvas, opacity, alpha));
}

#endif
