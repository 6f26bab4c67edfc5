// Blends a large layer of integers whose columns line up with the canvas's. A thread makes WORD_SAMPLES neighbouring
// samples of a row. Where their taps lie is then known at compile time, so it reads and writes whole words.
#ifndef CUFRAME_WORDS_CUH
#define CUFRAME_WORDS_CUH

#include "blend/over.cuh"
#include "common/run.cuh"

// Along one axis. The host sends no canvas here whose chroma is more than halved.
constexpr int MOST_TAPS = 4;

// The code of channel `k`, in the pixel that lies `offset` past one whose address is a multiple of four. The compiler
// loads a word once for all the samples in it.
DEVICE u32 code_near(const u8* pixel, const Layout& layout, int k, int offset) {
    const Channel& channel = layout.channels[k];
    const int bit = 8 * offset * layout.pixel_bytes + channel.bit;
    return load<u32>(pixel + bit / 32 * 4) >> bit % 32 & largest_value(channel);
}

// The taps under sample `n` of a thread whose first sample is at `first`. A tap's x counts from the thread's first.
struct WordTaps {
    const Params& params;
    const PartGrids& part;
    Point first;
    int n;

    template <class Add> METHOD void for_each(int i, Add add) const {
        const LayerTaps across = taps_under(part, i, 0, n, 0),
                        down = taps_under(part, i, 1, first.y, params.to_layer[1]);
        // NVRTC learns the counts too late to unroll a loop that ends at them.
        #pragma unroll
        for (int tap = 0; tap < MOST_TAPS * MOST_TAPS; tap++) {
            const int column = tap % MOST_TAPS, row = tap / MOST_TAPS;
            if (column >= across.count || row >= down.count || weight_of(across, column) == 0.0f) continue;
            add(weight_of(across, column) * weight_of(down, row),
                Point{across.first + column, in_picture(params, part, i, 1, down.first + row)});
        }
    }

    METHOD float read(int i, int k, Point tap) const {
        const Layout& layout = part.layout.inputs[i];
        const int from = part.inputs[i][0].shift, to = part.output[0].shift;
        const int x = ((first.x << to) + params.to_layer[0]) >> from;
        // A tap among a neighbouring thread's samples may lie outside the picture.
        if (tap.x < 0 || tap.x >= WORD_SAMPLES << to >> from) {
            return sample_at(params.layer, layout, k, in_picture(params, part, i, 0, x + tap.x), tap.y);
        }
        return code_near(pixel_at(params.layer, layout, k, x, tap.y), layout, k, tap.x);
    }
};

DEVICE void blend_words(const Params& params, const Shape& shape, int p, Point first) {
    const PartGrids& part = shape.pass.parts[p];
    const Layout& output = part.layout.output;
    float alphas[WORD_SAMPLES], greatest = 0.0f;
    #pragma unroll
    for (int n = 0; n < WORD_SAMPLES; n++) {
        alphas[n] = alpha_under(params, shape, p, WordTaps{params, part, first, n});
        greatest = fmaxf(greatest, alphas[n]);
    }
    if (greatest == 0.0f) return;

    const float opacity = params.opacity * coverage_of(params, part, 1, first.y);
    Pixel runs[WORD_SAMPLES / RUN][RUN];
    #pragma unroll
    for (int n = 0; n < WORD_SAMPLES; n++) {
        Pixel before = {};
        float canvas[MAX_CHANNELS] = {};
        #pragma unroll
        for (int c = 0; c < output.channel_count; c++) {
            before.codes[c] = code_near(pixel_at(params.canvas, output, c, first.x, first.y), output, c, n);
            canvas[c] = before.codes[c];
        }
        const Pixel after = blended(params, shape, p, WordTaps{params, part, first, n}, {first.x + n, first.y}, canvas,
                                    opacity, alphas[n]);
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++)
            runs[n / RUN][n % RUN].codes[c] = alphas[n] == 0.0f ? before.codes[c] : after.codes[c];
    }
    #pragma unroll
    for (int plane = 0; plane < output.plane_count; plane++) {
        #pragma unroll
        for (int r = 0; r < WORD_SAMPLES / RUN; r++) {
            store_run(pixel_at(params.canvas, output, plane, first.x, first.y) + r * RUN * output.pixel_bytes,
                      packed_run(part.layout, plane, runs[r]), output.pixel_bytes);
        }
    }
}

#endif
