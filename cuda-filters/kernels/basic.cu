// The basic resampler: whole bytes or words in, f32 sums, weights from tables, on any GPU. Only with its
// shape compiled in does it read floats, multiply by alpha, and have a non-linear stage.
//
// Each warp makes a group of four output rows of the tile, along the source's axes:
//
//   1. filter_down  the source's samples, whatever their channel, into shared memory
//   2. make_column  filters across those, a lane to a column, and finishes its pixels in the patch
//
// The block then copies the patch to the frame. A plain turn or crop takes move_pixels in place of
// both steps. `src/gpu/kernel/basic.rs` makes the shape and the tables.

#include "abi/basic.cuh"

#include "common/any_shape.cuh"
#include "common/samples.cuh"
#include "common/tile.cuh"

#ifndef CAPACITY
#define CAPACITY EMBEDDED_FRAMES
#endif

struct Params {
    Shape shape;
    Setup setup;
    FramePair frames[CAPACITY];
};

// What a block works on.
struct Work {
    const Params& params;
    const Shape& pass;
    const PartShape& shape;
    const Part& part;
    const FramePair& frames;
    Tile tile;
};

// `pair[i]` would make the compiler keep the pair in local memory.
DEVICE int of_pair(const int (&pair)[2], int i) { return i == 0 ? pair[0] : pair[1]; }

// The output's columns (`d` 0), or its groups of rows (1).
DEVICE int count_of(const Work& work, int d) {
    const int samples = of_pair(work.part.canvas, d ^ work.pass.swaps);
    return d == 0 ? samples : (samples + GROUP - 1) / GROUP;
}

// The taps of an output column, or of a group of rows. A group's weights are float4s.
template <class Weight> struct Taps {
    int first;
    int count;
    int most;  // that any has. A table has weights of zero up to there
    const Weight* weights;
    int stride;
};

// The taps of input `i`. `index` is that of an output column if `d` is 0, and of a group of rows if `d` is 1.
template <class Weight> DEVICE Taps<Weight> taps_of(const Work& work, int i, int d, int index) {
    const Setup& setup = work.params.setup;
    const uint2 entry = load_constant(setup.groups + (work.part.inputs[i].first_group[d] + index));
    return {static_cast<int>(entry.x & 0xffff), static_cast<int>(entry.x >> 16), work.shape.inputs[i].most_taps[d],
            reinterpret_cast<const Weight*>(setup.weights) + entry.y, d == 0 ? count_of(work, 0) : 1};
}

// A compiled loop over up to so many taps is unrolled whole, so that all its loads are in flight at once.
constexpr int UNROLLED_TAPS = 24;

// Calls `add(weight, tap, index)` for each tap, where `index` counts the source's samples from the first. With the
// shape compiled in, the last sample is repeated, with no weight, up to the most taps.
template <int UNROLLED, class Weight, class Add> DEVICE void for_each_tap(const Taps<Weight>& taps, Add add) {
    const auto weight = [&](int tap) { return load_constant(taps.weights + tap * taps.stride); };
    if (IS_COMPILED_IN && taps.most <= UNROLLED_TAPS) {
        #pragma unroll
        for (int tap = 0; tap < taps.most; tap++) add(weight(tap), tap, min(tap, max(taps.count - 1, 0)));
    } else {
        #pragma unroll UNROLLED
        for (int tap = 0; tap < taps.count; tap++) add(weight(tap), tap, tap);
    }
}

// An infinity or a NaN, such as a hole in a depth map, spoils a sum even with a weight of zero. A sum of floats
// that is not finite is therefore made again, from only the taps that have weight.
DEVICE bool is_spoiled(const Layout& layout, float sum) {
    return IS_COMPILED_IN && layout.encoding != INTEGER && !(fabsf(sum) <= 3.4e38f);
}

DEVICE float total_of(float4 sums) { return sums.x + sums.y + sums.z + sums.w; }

DEVICE float add_if_weighted(float sum, float weight, float sample) {
    return weight == 0.0f ? sum : fmaf(weight, sample, sum);
}

// Where this warp keeps a filtered sample: a value for each row of its group.
DEVICE u8* filtered_at(const PartShape& shape, u32 sample) {
    return shared_memory() + shape.filtered_at + warp() * shape.warp_bytes +
           (sample + sample / UNBROKEN) * sizeof(float4);
}

DEVICE void add_scaled(float4& sums, float4 values, float factor) {
    sums = make_float4(fmaf(values.x, factor, sums.x), fmaf(values.y, factor, sums.y), fmaf(values.z, factor, sums.z),
                       fmaf(values.w, factor, sums.w));
}

// Four neighbouring samples of a row, of any channels.
struct Quad {
    float samples[QUAD];
};

// Reads a quad of BYTES to a sample, at an address that is aligned for all of it.
template <int BYTES> DEVICE Quad whole_quad(const u8* at, int encoding, const Channel& channel) {
    if (BYTES == 4) {
        const float4 four = load<float4>(at);
        return {{four.x, four.y, four.z, four.w}};
    }
    const uint2 words = BYTES == 2 ? load<uint2>(at) : make_uint2(load<u32>(at), 0);
    Quad quad;
    #pragma unroll
    for (int s = 0; s < QUAD; s++) {
        const u32 bits = (s < 2 ? words.x : words.y) >> (channel.bit + s % 2 * 16);
        quad.samples[s] = BYTES == 1            ? byte_to_float(words.x, s)
                          : encoding == INTEGER ? code_to_float(bits & largest_value(channel))
                          : encoding == HALF    ? from_half(bits)
                                                : __uint_as_float(bits << 16);
    }
    return quad;
}

// A quad of one plane, in each row that a group reads.
struct QuadRows {
    Rows own;
    Rows alpha;  // the same quad of the plane that has alpha
    int plane;
};

// The quad in the row of `tap`, with its colours multiplied by alpha if the part asks for that. `read(at)` reads one.
template <class Read> DEVICE Quad quad_at(const PartLayout& part, const QuadRows& rows, int tap, Read read) {
    const auto in_row = [&](Rows plane) { return plane.first + static_cast<u64>(plane.pitch) * static_cast<u32>(tap); };
    Quad quad = read(in_row(rows.own));
    if (!IS_COMPILED_IN || !part.steps.premultiplies) return quad;
    // A source that is multiplied has four channels in one layout, so an interleaved quad is a pixel.
    const int alpha = part.steps.alpha_channel;
    const bool is_planar = part.inputs[0].plane_count > 1;
    const Quad alphas = is_planar ? read(in_row(rows.alpha)) : quad;
    #pragma unroll
    for (int s = 0; s < QUAD; s++) {
        if ((is_planar ? rows.plane : s) != alpha) quad.samples[s] *= alphas.samples[is_planar ? s : alpha];
    }
    return quad;
}

template <class Read>
DEVICE void sum_rows(float4 (&sums)[QUAD], const PartLayout& part, const InputShape& input, const Taps<float4>& taps,
                     const QuadRows& rows, Read read) {
    for_each_tap<8>(taps, [&](float4 weights, int tap, int row) INLINED {
        const Quad quad = quad_at(part, rows, row, read);
        // Each row of a group has weights at only some of the group's taps.
        const auto add = [&](float& sum, int r, float weight, float sample) {
            const bool is_known = IS_COMPILED_IN && taps.most <= UNROLLED_TAPS;
            if (!is_known || (input.row_taps[r][0] <= tap && tap < input.row_taps[r][1]))
                sum = fmaf(weight, sample, sum);
        };
        #pragma unroll
        for (int s = 0; s < QUAD; s++) {
            add(sums[s].x, 0, weights.x, quad.samples[s]);
            add(sums[s].y, 1, weights.y, quad.samples[s]);
            add(sums[s].z, 2, weights.z, quad.samples[s]);
            add(sums[s].w, 3, weights.w, quad.samples[s]);
        }
    });
}

// As `sum_rows`, but slowly, and from only the taps that have weight.
template <class Read>
DEVICE void sum_weighted_rows(float4 (&sums)[QUAD], const PartLayout& part, const Taps<float4>& taps,
                              const QuadRows& rows, Read read) {
    #pragma unroll
    for (int s = 0; s < QUAD; s++) sums[s] = {};
    #pragma unroll 2
    for (int tap = 0; tap < taps.count; tap++) {
        const float4 weights = load_constant(taps.weights + tap * taps.stride);
        const Quad quad = quad_at(part, rows, tap, read);
        #pragma unroll
        for (int s = 0; s < QUAD; s++) {
            const float sample = quad.samples[s];
            sums[s] = make_float4(
                add_if_weighted(sums[s].x, weights.x, sample), add_if_weighted(sums[s].y, weights.y, sample),
                add_if_weighted(sums[s].z, weights.z, sample), add_if_weighted(sums[s].w, weights.w, sample));
        }
    }
}

// Sums a quad of input `i` down its rows. Only `count` of its samples lie in those.
DEVICE void sum_quad(float4 (&sums)[QUAD], const Work& work, int i, const Taps<float4>& taps, const QuadRows& rows,
                     int count) {
    const PartLayout& part = work.shape.layout;
    const InputShape& input = work.shape.inputs[i];
    const Channel channel = {0, input.shift, input.depth};
    const int encoding = IS_COMPILED_IN ? part.inputs[i].encoding : INTEGER;
    const int quad_bytes = QUAD * input.sample_bytes;
    if (count >= QUAD && is_aligned(rows.own, quad_bytes) && is_aligned(rows.alpha, quad_bytes)) {
        if (input.sample_bytes == 1) {
            sum_rows(sums, part, input, taps, rows, [&](const u8* at) { return whole_quad<1>(at, encoding, channel); });
        } else if (input.sample_bytes == 2 || !IS_COMPILED_IN) {
            sum_rows(sums, part, input, taps, rows, [&](const u8* at) { return whole_quad<2>(at, encoding, channel); });
        } else {
            sum_rows(sums, part, input, taps, rows, [&](const u8* at) { return whole_quad<4>(at, encoding, channel); });
        }
        float total = 0.0f;
        #pragma unroll
        for (int s = 0; s < QUAD; s++) total += total_of(sums[s]);
        if (!is_spoiled(part.inputs[i], total)) return;
    }

    const auto read_bytes = [&](const u8* at) {
        Quad quad;
        #pragma unroll
        for (int s = 0; s < QUAD; s++) {
            quad.samples[s] = read_sample(at + min(s, count - 1) * input.sample_bytes, encoding, channel);
        }
        return quad;
    };
    if (IS_COMPILED_IN) {
        sum_weighted_rows(sums, part, taps, rows, read_bytes);
    } else {
        sum_rows(sums, part, input, taps, rows, read_bytes);
    }
}

DEVICE void filter_down(const Work& work, int i, int group) {
    const Layout& layout = work.shape.layout.inputs[i];
    const InputShape& input = work.shape.inputs[i];
    const Taps<float4> taps = taps_of<float4>(work, i, 1, group);
    const int first = of_pair(work.tile.first_sample, i), samples = of_pair(work.tile.samples, i);
    #pragma unroll 1
    for (int p = 0; p < layout.plane_count; p++) {
        #pragma unroll 1
        for (int sample = lane() * QUAD; sample < samples; sample += WARP * QUAD) {
            const auto rows_in = [&](int plane) {
                return rows_from(work.frames.source, layout, plane, (first + sample) * input.sample_bytes, taps.first);
            };
            const Steps& steps = work.shape.layout.steps;
            const QuadRows rows = {rows_in(p), rows_in(IS_COMPILED_IN && steps.premultiplies ? steps.alpha_channel : p),
                                   p};
            float4 sums[QUAD] = {};
            if (taps.count > 0) sum_quad(sums, work, i, taps, rows, samples - sample);
            u8* const kept = filtered_at(work.shape, input.first_filtered + p * input.plane_filtered + sample);
            #pragma unroll
            for (int s = 0; s < QUAD; s++) store(kept + s * sizeof(float4), sums[s]);
        }
    }
}

// Input channel `c` at an output column, for each row of the warp's group.
DEVICE float4 filter_across(const Work& work, int c, int column) {
    const int i = c >= work.shape.layout.inputs[0].channel_count, pixel_samples = work.shape.inputs[i].pixel_samples;
    const Taps<float> taps = taps_of<float>(work, i, 0, column);
    const int start = work.shape.channel_starts[c];
    const int first = taps.count > 0 ? taps.first * pixel_samples - of_pair(work.tile.first_sample, i) : 0;
    const auto filtered = [&](int index) {
        const int pixel = first + index * pixel_samples;
        // Unless an empty place can fall inside a pixel, all the channels share the arithmetic of its address.
        const bool is_unbroken = IS_COMPILED_IN && UNBROKEN % pixel_samples == 0;
        return load<float4>(is_unbroken ? filtered_at(work.shape, pixel) + (start + start / UNBROKEN) * sizeof(float4)
                                        : filtered_at(work.shape, pixel + start));
    };
    float4 sums = {};
    for_each_tap<2>(taps, [&](float weight, int, int index) INLINED { add_scaled(sums, filtered(index), weight); });
    if (!is_spoiled(work.shape.layout.inputs[i], total_of(sums))) return sums;
    sums = {};
    #pragma unroll 1
    for (int tap = 0; tap < taps.count; tap++) {
        const float weight = load_constant(taps.weights + tap * taps.stride);
        if (weight != 0.0f) add_scaled(sums, filtered(tap), weight);
    }
    return sums;
}

// A column of the warp's group in the first plane of the patch. Its `pitch` leads to the group's next row.
DEVICE Rows column_in_patch(const Work& work, int column) {
    const u32 pixel_bytes = work.shape.layout.output.pixel_bytes, pitch = work.shape.patch_pitch,
              swaps = work.pass.swaps;
    const u32 across = swaps ? pitch : pixel_bytes, down = swaps ? pixel_bytes : pitch;
    return {shared_memory() + column * across + warp() * GROUP * down, down};
}

DEVICE int patch_plane_bytes(const PartShape& shape) { return shape.patch_height * shape.patch_pitch; }

template <class Word> DEVICE void store_column(Rows column, const u32 (&values)[GROUP]) {
    #pragma unroll
    for (int r = 0; r < GROUP; r++) store(column.first + r * column.pitch, static_cast<Word>(values[r]));
}

// Stores the low 1, 2 or 4 bytes of each value.
DEVICE void store_column(Rows column, int bytes, const u32 (&values)[GROUP]) {
    if (bytes == 1) return store_column<u8>(column, values);
    if (bytes == 2) return store_column<u16>(column, values);
    store_column<u32>(column, values);
}

// Makes a column of the warp's group. The part reads and writes at most CHANNELS channels, and if
// IS_PLAIN, its output is integers with no dither.
template <int CHANNELS, bool IS_PLAIN> DEVICE void make_column(const Work& work, int column, int group) {
    const Layout& output = work.shape.layout.output;
    // For the embedded PTX, a copy of the layout with constants in it, which let the compiler leave out what the part
    // does not need.
    PartLayout known = {};
    known.output.channel_count = CHANNELS;
    known.output.encoding = IS_PLAIN ? INTEGER : output.encoding;
    known.is_dithered = !IS_PLAIN && work.shape.layout.is_dithered;
    float values[GROUP][MAX_CHANNELS] = {};
    #pragma unroll
    for (int c = 0; c < CHANNELS; c++) {
        known.mixes[c] = (1 << CHANNELS) - 1;
        if (c >= work.shape.input_channels) continue;
        const float4 sums = filter_across(work, c, work.tile.first[0] + column);
        values[0][c] = sums.x, values[1][c] = sums.y, values[2][c] = sums.z, values[3][c] = sums.w;
    }

    Pixel pixels[GROUP];
    #pragma unroll
    for (int r = 0; r < GROUP; r++) {
        const int along_x = work.tile.first[0] + column, along_y = group * GROUP + r;
        const Point at = work.pass.swaps ? Point{along_y, along_x} : Point{along_x, along_y};
        pixels[r] = finish_pixel(IS_COMPILED_IN ? work.shape.layout : known, work.part.color, values[r], at.x, at.y);
        if (work.pass.is_padded) {
            pixels[r] = shown_or_padding(work.part.color, is_inside(work.part.picture, at.x, at.y), pixels[r]);
        }
    }

    const Rows patch = column_in_patch(work, column);
    #pragma unroll
    for (int c = 0; c < CHANNELS; c++) {
        if (c >= output.channel_count) continue;
        const Channel& channel = output.channels[c];
        const int bytes = (channel.depth + 7) / 8, shift = channel.bit & (8 * bytes - 1);
        const int place = (output.plane_count > 1 ? c * patch_plane_bytes(work.shape) : 0) + (channel.bit - shift) / 8;
        u32 codes[GROUP];
        #pragma unroll
        for (int r = 0; r < GROUP; r++) codes[r] = (pixels[r].codes[c] & largest_value(channel)) << shift;
        store_column({patch.first + place, patch.pitch}, bytes, codes);
    }
}

template <int CHANNELS, bool IS_PLAIN> DEVICE void make_columns(const Work& work, int group) {
    #pragma unroll 1
    for (int column = lane(); column < work.tile.columns; column += WARP) {
        make_column<CHANNELS, IS_PLAIN>(work, column, group);
    }
}

DEVICE void resample(const Work& work, int group) {
    const PartLayout& layout = work.shape.layout;
    UNROLL_IF_COMPILED_IN
    for (int i = 0; i < layout.input_count; i++) filter_down(work, i, group);
    __syncwarp();
    if (IS_COMPILED_IN) return make_columns<MAX_CHANNELS, false>(work, group);
    const int channels = max(work.shape.input_channels, layout.output.channel_count);
    if (layout.output.encoding != INTEGER || layout.is_dithered) return make_columns<MAX_CHANNELS, false>(work, group);
    if (channels == 1) return make_columns<1, true>(work, group);
    if (channels == 2) return make_columns<2, true>(work, group);
    make_columns<MAX_CHANNELS, true>(work, group);
}

// Whether the part only moves pixels, and each of them can be read at once.
DEVICE bool moves_pixels(const Work& work) {
    const Layout& layout = work.shape.layout.inputs[0];
    bool moves = work.shape.moves.mask != 0;
    #pragma unroll 1
    for (int p = 0; moves && p < layout.plane_count; p++) {
        moves = is_aligned(rows_from(work.frames.source, layout, p, 0, 0), layout.pixel_bytes);
    }
    return moves;
}

template <class Word> DEVICE void move_pixels(const Work& work, int group) {
    const Layout& layout = work.shape.layout.inputs[0];
    const Moves& moves = work.shape.moves;
    // Rows past the canvas repeat its last one, and are not stored.
    const int last_row = work.part.canvas[!work.pass.swaps] - 1;
    #pragma unroll 1
    for (int p = 0; p < layout.plane_count; p++) {
        #pragma unroll 2
        for (int column = lane(); column < work.tile.columns; column += WARP) {
            const int x = moves.first[0] + (work.tile.first[0] + column) * moves.strides[0];
            u32 pixels[GROUP];
            #pragma unroll
            for (int r = 0; r < GROUP; r++) {
                const int y = moves.first[1] + min(group * GROUP + r, last_row) * moves.strides[1];
                pixels[r] =
                    load<Word>(rows_from(work.frames.source, layout, p, x * sizeof(Word), y).first) & moves.mask;
            }
            const Rows patch = column_in_patch(work, column);
            store_column<Word>({patch.first + p * patch_plane_bytes(work.shape), patch.pitch}, pixels);
        }
    }
}

DEVICE void make_group(const Work& work, int group) {
    const int pixel_bytes = work.shape.layout.output.pixel_bytes;
    if (IS_COMPILED_IN || !moves_pixels(work)) return resample(work, group);
    if (pixel_bytes == 1) return move_pixels<u8>(work, group);
    if (pixel_bytes == 2) return move_pixels<u16>(work, group);
    move_pixels<u32>(work, group);
}

DEVICE void make_tile(const Params& params, const Shape& pass, int p, const Tile& tile) {
    const PartShape& shape = pass.parts[p];
    const Work work = {params, pass, shape, params.setup.parts[p], params.frames[blockIdx.y], tile};
    wait_for_previous_kernel();
    const int group = tile.first[1] / GROUP + warp();
    if (group < count_of(work, 1)) make_group(work, group);
    __syncthreads();
    store_tile(work.frames.output, shape.layout.output, tile.output,
               {shared_memory(), static_cast<u32>(shape.patch_pitch)}, shape.patch_width, shape.patch_height,
               WARPS * WARP);
}

KERNEL(WARPS * WARP, MOST_BLOCKS) resample_with_any_shape(Given<Params> params) {
    let_next_kernel_start();
    const Tile tile = load_entry<Tile>(params.setup.tiles, blockIdx.x);
    for_part(params.shape, shape_in_use(params.shape).part_count == 2 && tile.part == 1,
             [&](const Shape& pass, int p) INLINED { make_tile(params, pass, p, tile); });
}
