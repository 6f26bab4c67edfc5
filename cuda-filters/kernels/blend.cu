// Blends a layer onto a canvas in place, with no scaling, on any GPU. A sample under clear pixels of the
// layer keeps its value. "Layers" in `docs/pixels.md` defines the result, and `src/cpu/blend.rs` does the same.

#include "blend/words.cuh"

// The taps under any sample of the canvas.
struct SampleTaps {
    const Params& params;
    const PartGrids& part;
    Point place;

    template <class Add> METHOD void for_each(int i, Add add) const {
        const LayerTaps across = taps_under(part, i, 0, place.x, params.to_layer[0]);
        const LayerTaps down = taps_under(part, i, 1, place.y, params.to_layer[1]);
        UNROLL_IF_COMPILED_IN
        for (int tap = 0; tap < across.count * down.count; tap++) {
            const int column = tap % across.count, row = tap / across.count;
            add(weight_of(across, column) * weight_of(down, row),
                Point{in_picture(params, part, i, 0, across.first + column),
                      in_picture(params, part, i, 1, down.first + row)});
        }
    }

    METHOD float read(int i, int k, Point tap) const {
        return sample_at(params.layer, part.layout.inputs[i], k, tap.x, tap.y);
    }
};

DEVICE void blend_sample(const Params& params, const Shape& shape, int p, Point place) {
    const PartGrids& part = shape.pass.parts[p];
    const Layout& output = part.layout.output;
    const SampleTaps taps = {params, part, place};
    const float alpha = alpha_under(params, shape, p, taps);
    if (alpha == 0.0f) return;
    float canvas[MAX_CHANNELS] = {};
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c < output.channel_count) canvas[c] = sample_at(params.canvas, output, c, place.x, place.y);
    }
    const float opacity =
        params.opacity * coverage_of(params, part, 0, place.x) * coverage_of(params, part, 1, place.y);
    write_pixel(output, blended(params, shape, p, taps, place, canvas, opacity, alpha),
                [&](int c) { return pixel_at(params.canvas, output, c, place.x, place.y); });
}

// `row` counts the part's rows of tiles.
DEVICE void blend_tile(const Params& params, const Shape& shape, int p, int row) {
    const PartGrids& part = shape.pass.parts[p];
    const Range columns = coarser(range_of(params.covered[0]), part.output[0].shift);
    const Range rows = coarser(range_of(params.covered[1]), part.output[1].shift);
    const bool takes_words = IS_COMPILED_IN && shape.takes_words;
    const int thread = blockIdx.x * WARP + lane();
    const Point place = {columns.first + thread * (takes_words ? WORD_SAMPLES : 1), rows.first + row * WARPS + warp()};
    if (place.x >= columns.end || place.y >= rows.end) return;
    if (takes_words) {
        blend_words(params, shape, p, place);
    } else {
        blend_sample(params, shape, p, place);
    }
}

KERNEL(WARPS * WARP) blend_layer(Given<Params> params) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    // The second part is chroma, whose samples take longer. It comes first, so that all blocks end at about the same
    // time.
    const int row = blockIdx.y;
    for_part(params.shape, shape_in_use(params.shape).pass.part_count == 2 && row < params.second_part_rows,
             [&](const Shape& shape, int p)
                 INLINED { blend_tile(params, shape, p, p == 1 ? row : row - params.second_part_rows); });
}
