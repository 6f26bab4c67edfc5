// The basic resampler: whole bytes or words in, f32 sums, weights from tables, on any GPU.
// It reads its shape from its parameters, so it is embedded as PTX and needs no compiler.
//
// Each warp makes a group of four output rows of the tile, along the source's axes:
//
//   1. filter_down  the source's samples, whatever their channel, into shared memory
//   2. make_column  filters across those, a lane to a column, and finishes its pixels in the patch
//
// The block then copies the patch to the frame. A plain turn or crop takes move_pixels in place of
// both steps. `src/gpu/kernel/basic.rs` makes the shape and the tables.

#include "abi/basic.cuh"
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
    const PartShape& shape;
    const Part& part;
    const FramePair& frames;
    Tile tile;
};

// `pair[i]` would make the compiler keep the pair in local memory.
DEVICE int of_input(const int (&pair)[MAX_INPUTS], int i) { return i == 0 ? pair[0] : pair[1]; }

// The taps of an output column, or of a group of rows. A group's weights are float4s.
template <class Weight> struct Taps {
    int first;
    int count;
    const Weight* weights;
    int stride;
};

// The taps of input `i`. `index` is that of an output column if `d` is 0, and of a group of rows if `d` is 1.
template <class Weight> DEVICE Taps<Weight> taps_of(const Work& work, int i, int d, int index) {
    const Setup& setup = work.params.setup;
    const uint2 entry = load_constant(setup.groups + (work.part.inputs[i].first_group[d] + index));
    return {static_cast<int>(entry.x & 0xffff), static_cast<int>(entry.x >> 16),
            reinterpret_cast<const Weight*>(setup.weights) + entry.y, work.shape.counts[d]};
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

// Sums a quad of samples down its rows. `read(row, s)` is sample `s` of the quad that starts at `row`.
template <class Read> DEVICE void sum_rows(float4 (&sums)[QUAD], const Taps<float4>& taps, Rows rows, Read read) {
    #pragma unroll 8
    for (int tap = 0; tap < taps.count; tap++) {
        const float4 weights = load_constant(taps.weights + tap * taps.stride);
        #pragma unroll
        for (int s = 0; s < QUAD; s++) {
            add_scaled(sums[s], weights, read(rows.first + static_cast<u64>(rows.pitch) * static_cast<u32>(tap), s));
        }
    }
}

// Only `count` samples of the quad lie in its rows.
DEVICE void sum_quad(float4 (&sums)[QUAD], const Taps<float4>& taps, Rows rows, const InputShape& input, int count) {
    const Channel channel = {0, input.shift, input.depth};
    if (count < QUAD || !is_aligned(rows, QUAD * input.sample_bytes)) {
        sum_rows(sums, taps, rows, [&](const u8* row, int s) {
            return read_sample(row + min(s, count - 1) * input.sample_bytes, INTEGER, channel);
        });
    } else if (input.sample_bytes == 1) {
        sum_rows(sums, taps, rows, [](const u8* row, int s) { return byte_to_float(load<u32>(row), s); });
    } else {
        sum_rows(sums, taps, rows, [&](const u8* row, int s) {
            const uint2 words = load<uint2>(row);
            return code_to_float((s < 2 ? words.x : words.y) >> (input.shift + s % 2 * 16) & largest_value(channel));
        });
    }
}

DEVICE void filter_down(const Work& work, int i, int group) {
    const Layout& layout = work.shape.layout.inputs[i];
    const InputShape& input = work.shape.inputs[i];
    const Taps<float4> taps = taps_of<float4>(work, i, 1, group);
    const int first = of_input(work.tile.first_sample, i), samples = of_input(work.tile.samples, i);
    #pragma unroll 1
    for (int p = 0; p < layout.plane_count; p++) {
        #pragma unroll 1
        for (int sample = lane() * QUAD; sample < samples; sample += WARP * QUAD) {
            const Rows rows =
                rows_from(work.frames.source, layout, p, (first + sample) * input.sample_bytes, taps.first);
            float4 sums[QUAD] = {};
            sum_quad(sums, taps, rows, input, samples - sample);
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
    const int first = work.shape.channel_starts[c] + taps.first * pixel_samples - of_input(work.tile.first_sample, i);
    float4 sums = {};
    #pragma unroll 2
    for (int tap = 0; tap < taps.count; tap++) {
        add_scaled(sums, load<float4>(filtered_at(work.shape, first + tap * pixel_samples)),
                   load_constant(taps.weights + tap * taps.stride));
    }
    return sums;
}

// A column of the warp's group in the first plane of the patch. Its `pitch` leads to the group's next row.
DEVICE Rows column_in_patch(const Work& work, int column) {
    const u32 pixel_bytes = work.shape.layout.output.pixel_bytes, pitch = work.shape.patch_pitch,
              swaps = work.params.shape.swaps;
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
    // A copy of the layout with constants in it, which let the compiler leave out what the part does not need.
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
        const Point at = work.params.shape.swaps ? Point{along_y, along_x} : Point{along_x, along_y};
        pixels[r] = finish_after_non_linear(known, work.part.color, values[r], at.x, at.y);
        if (work.params.shape.is_padded) {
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
    #pragma unroll 1
    for (int i = 0; i < layout.input_count; i++) filter_down(work, i, group);
    __syncwarp();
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
    const int last_row = work.part.canvas[!work.params.shape.swaps] - 1;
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
    if (!moves_pixels(work)) return resample(work, group);
    if (pixel_bytes == 1) return move_pixels<u8>(work, group);
    if (pixel_bytes == 2) return move_pixels<u16>(work, group);
    move_pixels<u32>(work, group);
}

KERNEL(WARPS * WARP, 4) resample_with_any_shape(Given<Params> params) {
    const Tile tile = load_entry<Tile>(params.setup.tiles, blockIdx.x);
    const PartShape& shape = params.shape.parts[tile.part];
    const Work work = {params, shape, params.setup.parts[tile.part], params.frames[blockIdx.y], tile};
    wait_for_previous_kernel();
    const int group = tile.first[1] / GROUP + warp();
    if (group < shape.counts[1]) make_group(work, group);
    __syncthreads();
    store_tile(work.frames.output, shape.layout.output, tile.output,
               {shared_memory(), static_cast<u32>(shape.patch_pitch)}, shape.patch_width, shape.patch_height,
               WARPS * WARP);
}
