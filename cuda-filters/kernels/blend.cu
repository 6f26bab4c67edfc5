// Blends a layer onto a canvas in place, with no scaling, on any GPU. A sample under clear pixels of the
// layer is neither read nor written. "Layers" in `docs/pixels.md` defines the result, and
// `src/cpu/blend.rs` does the same.

#include "abi/blend.cuh"

#include "common/any_shape.cuh"
#include "common/gather.cuh"

DEVICE Range range_of(const int (&edges)[2]) { return {edges[0], edges[1]}; }

// The taps of one input under a thread's first sample. The curve is a triangle, which is widened where the
// canvas's grid is the coarser. The thread's other samples have the same weights.
struct LayerTaps {
    int first[2];
    int count[2];
    float past[2];  // how far the centre lies past the first tap
    float step[2];  // from one tap to the next, along the curve
    Range window[2];
    int stride;  // from the taps of one of the thread's samples to those of the next
};

DEVICE LayerTaps taps_under(const Params& params, const PartGrids& part, int i, Point place) {
    LayerTaps taps;
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const Spacing &input = part.inputs[i][d], &output = part.output[d];
        const int widening = 1 << max(output.shift - input.shift, 0), sample = d == 0 ? place.x : place.y;
        const bool is_on_grid = input.shift + output.shift == 0;
        const float centre = from_luma(input, to_luma(output, sample) + params.to_layer[d]);
        taps.first[d] = is_on_grid ? sample + params.to_layer[d] : __float2int_rd(centre) - widening + 1;
        taps.count[d] = is_on_grid ? 1 : 2 * widening;
        taps.past[d] = is_on_grid ? 0.0f : centre - taps.first[d];
        taps.step[d] = 1.0f / widening;
        taps.window[d] = coarser(range_of(params.picture[d]), input.shift);
    }
    taps.stride = WARP << part.output[0].shift >> part.inputs[i][0].shift;
    return taps;
}

// Whether all the taps of the thread's samples lie between the picture's left and right edges.
DEVICE bool are_inside(const LayerTaps& taps) {
    const int end = taps.first[0] + (SAMPLES - 1) * taps.stride + taps.count[0];
    return taps.first[0] >= taps.window[0].first && end <= taps.window[0].end;
}

// Calls `add(x, y, weight)` for each tap of the thread's sample `n`.
template <bool IS_INSIDE, class Add> DEVICE void for_each_tap(const LayerTaps& taps, int n, Add add) {
    const auto weight = [&](int d, int tap) {
        return (1.0f - fabsf(tap - taps.past[d]) * taps.step[d]) * taps.step[d];
    };
    UNROLL_IF_COMPILED_IN
    for (int tap = 0; tap < taps.count[0] * taps.count[1]; tap++) {
        const int across = tap % taps.count[0], down = tap / taps.count[0];
        const int x = taps.first[0] + n * taps.stride + across;
        add(IS_INSIDE ? x : nearest_in(taps.window[0], x), nearest_in(taps.window[1], taps.first[1] + down),
            weight(0, across) * weight(1, down));
    }
}

// The layer's alpha under the thread's sample `n`, from 0 to 1. Alpha is always in the first input.
template <bool IS_INSIDE>
DEVICE float alpha_under(const Params& params, const Shape& shape, int p, Point first, int n) {
    if (!shape.has_alpha) return 1.0f;
    const PartGrids& part = shape.pass.parts[p];
    const int channel = part.layout.steps.alpha_channel;
    float sum = 0.0f;
    for_each_tap<IS_INSIDE>(taps_under(params, part, 0, first), n, [&](int x, int y, float weight) INLINED {
        sum = fmaf(sample_at(params.layer, part.layout.inputs[0], channel, x, y), weight, sum);
    });
    return sum * params.colors[p].non_linear.mix[ALPHA][channel];
}

// The share of a sample's visible pixels that the layer covers, along one axis. It is less than one only in
// chroma, at an edge.
DEVICE float coverage_of(const Params& params, const PartGrids& part, int d, int sample) {
    const int shift = part.output[d].shift;
    const Range pixels = overlap({sample << shift, (sample + 1) << shift}, range_of(params.visible[d]));
    const int covered = length(overlap(pixels, range_of(params.covered[d])));
    return shift == 0 || covered == length(pixels) ? 1.0f : covered * reciprocal(length(pixels));
}

// How the layer's pixel is mixed with the canvas's. The colour program flattens the layer onto black.
DEVICE Blend blend_at(const Params& params, const Shape& shape, int p, Point place, float opacity, float alpha) {
    const PartGrids& part = shape.pass.parts[p];
    const ColorProgram& color = params.colors[p];
    float canvas[MAX_CHANNELS] = {}, canvas_alpha = 1.0f;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= part.layout.output.channel_count) continue;
        canvas[c] = sample_at(params.canvas, part.layout.output, c, place.x, place.y) * reciprocal(color.scale[c]);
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

// The finished pixel of the thread's sample `n`, which lies at `place`.
template <bool IS_INSIDE>
DEVICE Pixel blended(const Params& params, const Shape& shape, int p, Point first, int n, Point place, float alpha) {
    const PartGrids& part = shape.pass.parts[p];
    const PartLayout& layout = part.layout;
    float values[MAX_CHANNELS] = {};
    UNROLL_IF_COMPILED_IN
    for (int i = 0; i < layout.input_count; i++) {
        float sums[MAX_CHANNELS] = {};
        for_each_tap<IS_INSIDE>(taps_under(params, part, i, first), n, [&](int x, int y, float weight) INLINED {
            add_tap(sums, params.layer, layout, i, x, y, weight);
        });
        put_input(values, layout, i, sums, 1.0f);
    }
    const float across = IS_INSIDE ? 1.0f : coverage_of(params, part, 0, place.x);
    const float opacity = params.opacity * across * coverage_of(params, part, 1, place.y);
    return finish_pixel(layout, params.colors[p], values, place.x, place.y,
                        blend_at(params, shape, p, place, opacity, alpha));
}

// Blends COUNT samples of a row, from `first` on and a warp apart, as far as they lie before column `end`. It reads
// all that they need before it writes any, so that it waits for memory only twice. If IS_INSIDE, none is near the
// layer's left or right edge.
template <int COUNT, bool IS_INSIDE>
DEVICE void blend_samples(const Params& params, const Shape& shape, int p, Point first, int end) {
    const auto place = [&](int n) {
        return Point{IS_INSIDE ? first.x + n * WARP : min(first.x + n * WARP, end - 1), first.y};
    };
    float alphas[COUNT], greatest = 0.0f;
    #pragma unroll
    for (int n = 0; n < COUNT; n++) {
        alphas[n] = IS_INSIDE || first.x + n * WARP < end ? alpha_under<IS_INSIDE>(params, shape, p, first, n) : 0.0f;
        greatest = fmaxf(greatest, alphas[n]);
    }
    // Most of a frame of subtitles is clear.
    if (greatest == 0.0f) return;
    Pixel pixels[COUNT];
    #pragma unroll
    for (int n = 0; n < COUNT; n++) pixels[n] = blended<IS_INSIDE>(params, shape, p, first, n, place(n), alphas[n]);
    const Layout& output = shape.pass.parts[p].layout.output;
    #pragma unroll
    for (int n = 0; n < COUNT; n++) {
        if (alphas[n] == 0.0f) continue;
        write_pixel(output, pixels[n], [&](int c) { return pixel_at(params.canvas, output, c, place(n).x, first.y); });
    }
}

DEVICE void blend_tile(const Params& params, const Shape& shape, int p) {
    const PartGrids& part = shape.pass.parts[p];
    const Range columns = coarser(range_of(params.covered[0]), part.output[0].shift);
    const Range rows = coarser(range_of(params.covered[1]), part.output[1].shift);
    const int left = columns.first + blockIdx.x * SAMPLES * WARP;
    const Point first = {left + lane(),
                         rows.first + static_cast<int>(blockIdx.y - p * params.first_part_rows) * WARPS + warp()};
    if (left >= columns.end || first.y >= rows.end) return;
    if (IS_COMPILED_IN) {
        const int shift = part.output[0].shift;
        bool is_inside =
            left << shift >= params.covered[0][0] && (left + SAMPLES * WARP) << shift <= params.covered[0][1];
        #pragma unroll
        for (int i = 0; i < MAX_INPUTS; i++) {
            is_inside &= i >= part.layout.input_count || are_inside(taps_under(params, part, i, first));
        }
        if (any_lane(!is_inside)) {
            blend_samples<SAMPLES, false>(params, shape, p, first, columns.end);
        } else {
            blend_samples<SAMPLES, true>(params, shape, p, first, columns.end);
        }
    } else {
        // One sample at a time keeps the embedded PTX short.
        #pragma unroll 1
        for (int n = 0; n < SAMPLES; n++)
            blend_samples<1, false>(params, shape, p, {first.x + n * WARP, first.y}, columns.end);
    }
}

KERNEL(WARPS * WARP) blend_layer(Given<Params> params) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const bool has_chroma = shape_in_use(params.shape).pass.part_count == 2;
    for_part(params.shape, has_chroma && static_cast<int>(blockIdx.y) >= params.first_part_rows,
             [&](const Shape& shape, int p) INLINED { blend_tile(params, shape, p); });
}
