// Blends a layer onto a canvas in place, with no scaling, on any GPU. A sample under clear pixels of the
// layer is neither read nor written. "Layers" in `docs/pixels.md` defines the result, and
// `src/cpu/blend.rs` does the same.

#include "abi/blend.cuh"

#include "common/any_shape.cuh"
#include "common/gather.cuh"

DEVICE Range range_of(const int (&edges)[2]) { return {edges[0], edges[1]}; }

// Calls `add(x, y, weight)` for each tap of input `i` under the canvas's sample at `place`. The curve is a
// triangle, which is widened where the canvas's grid is the coarser.
template <class Add>
DEVICE void for_each_tap(const Params& params, const PartGrids& part, int i, Point place, Add add) {
    int widening[2], count[2], first[2];
    float centre[2];
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const Spacing &input = part.inputs[i][d], &output = part.output[d];
        widening[d] = 1 << max(output.shift - input.shift, 0);
        count[d] = input.shift + output.shift == 0 ? 1 : 2 * widening[d];
        centre[d] = from_luma(input, to_luma(output, d == 0 ? place.x : place.y) + params.to_layer[d]);
        first[d] = __float2int_rd(centre[d]) - widening[d] + 1;
    }
    const auto weight = [&](int d, int n) {
        const float step = 1.0f / widening[d];
        return count[d] == 1 ? 1.0f : (1.0f - fabsf(first[d] + n - centre[d]) * step) * step;
    };
    const auto sample = [&](int d, int n) {
        return nearest_in(coarser(range_of(params.picture[d]), part.inputs[i][d].shift), first[d] + n);
    };
    UNROLL_IF_COMPILED_IN
    for (int n = 0; n < count[0] * count[1]; n++) {
        const int across = n % count[0], down = n / count[0];
        add(sample(0, across), sample(1, down), weight(0, across) * weight(1, down));
    }
}

// The layer's alpha under a sample of the canvas, from 0 to 1. Alpha is always in the first input.
DEVICE float alpha_under(const Params& params, const Shape& shape, int p, Point place) {
    if (!shape.has_alpha) return 1.0f;
    const PartGrids& part = shape.pass.parts[p];
    const int channel = part.layout.steps.alpha_channel;
    float sum = 0.0f;
    for_each_tap(params, part, 0, place, [&](int x, int y, float weight) INLINED {
        sum = fmaf(sample_at(params.layer, part.layout.inputs[0], channel, x, y), weight, sum);
    });
    return sum * params.parts[p].color.non_linear.mix[ALPHA][channel];
}

// The share of a sample's visible pixels that the layer covers. It is less than one only in chroma, at an edge.
DEVICE float coverage_of(const Params& params, const PartGrids& part, Point place) {
    float coverage = 1.0f;
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const int shift = part.output[d].shift, sample = d == 0 ? place.x : place.y;
        if (shift == 0) continue;
        const Range pixels = overlap({sample << shift, (sample + 1) << shift}, range_of(params.visible[d]));
        coverage *= static_cast<float>(length(overlap(pixels, range_of(params.covered[d])))) / length(pixels);
    }
    return coverage;
}

// How the layer's pixel is mixed with the canvas's. The colour program flattens the layer onto black.
DEVICE Blend blend_at(const Params& params, const Shape& shape, int p, Point place, float alpha) {
    const PartGrids& part = shape.pass.parts[p];
    const ColorProgram& color = params.parts[p].color;
    float canvas[MAX_CHANNELS] = {}, canvas_alpha = 1.0f;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= part.layout.output.channel_count) continue;
        canvas[c] = sample_at(params.canvas, part.layout.output, c, place.x, place.y) * reciprocal(color.scale[c]);
        if (part.components[c] == HOLDS_ALPHA) canvas_alpha = canvas[c];
    }
    const float opacity = params.opacity * coverage_of(params, part, place), hidden = opacity * alpha;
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

DEVICE void blend_sample(const Params& params, const Shape& shape, int p, Point place, float alpha) {
    const PartGrids& part = shape.pass.parts[p];
    const PartLayout& layout = part.layout;
    const Blend blend = blend_at(params, shape, p, place, alpha);
    float values[MAX_CHANNELS] = {};
    UNROLL_IF_COMPILED_IN
    for (int i = 0; i < layout.input_count; i++) {
        float sums[MAX_CHANNELS] = {};
        for_each_tap(params, part, i, place,
                     [&](int x, int y, float weight) INLINED { add_tap(sums, params.layer, layout, i, x, y, weight); });
        put_input(values, layout, i, sums, 1.0f);
    }
    write_pixel(layout.output, finish_pixel(layout, params.parts[p].color, values, place.x, place.y, blend),
                [&](int c) { return pixel_at(params.canvas, layout.output, c, place.x, place.y); });
}

DEVICE void blend_tile(const Params& params, const Shape& shape, int p) {
    const PartGrids& part = shape.pass.parts[p];
    const Range columns = coarser(range_of(params.covered[0]), part.output[0].shift);
    const Range rows = coarser(range_of(params.covered[1]), part.output[1].shift);
    const u32 tile = blockIdx.x - p * params.parts[0].tiles, tiles_across = params.parts[p].tiles_across;
    const int x = columns.first + tile % tiles_across * WARP + lane();
    const int top = rows.first + (tile / tiles_across * WARPS + warp()) * ROWS;
    if (x >= columns.end) return;

    // Most of a frame of subtitles is clear, so a thread first waits once for the alpha of all its rows.
    float alphas[ROWS];
    #pragma unroll
    for (int r = 0; r < ROWS; r++) alphas[r] = alpha_under(params, shape, p, {x, top + r});
    #pragma unroll 1
    for (int y = top; y < min(top + ROWS, rows.end); y++) {
        if (alphas[0] > 0.0f) blend_sample(params, shape, p, {x, y}, alphas[0]);
        // The rows take turns at the first place, which keeps them in registers.
        #pragma unroll
        for (int r = 1; r < ROWS; r++) alphas[r - 1] = alphas[r];
    }
}

KERNEL(WARPS * WARP) blend_layer(Given<Params> params) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const bool has_chroma = shape_in_use(params.shape).pass.part_count == 2;
    for_part(params.shape, has_chroma && static_cast<int>(blockIdx.x) >= params.parts[0].tiles,
             [&](const Shape& shape, int p) INLINED { blend_tile(params, shape, p); });
}
