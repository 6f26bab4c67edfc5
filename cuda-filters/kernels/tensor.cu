// The tensor-core resampler: output = down * source * transpose(across), two banded products.
//
// A block makes one tile of one part. Along the source's axes the tile is strips of 16 output
// columns by bands of 16 output rows, and its source rows come in blocks of 16.
//
//   1. stage          copy the source rows to shared memory, a slab at a time
//   2. filter_across  each block of rows times each strip's weights, kept as f16
//   3. filter_down    each band's weights times those, then the colour step, into the output tile
//   4. store_tile     copy that to the frame
//
// Edges, siting, crop and flips are all in the weights. Swapping the operands of the second
// product transposes its result, so a quarter turn costs nothing.
// `src/gpu/kernel/tensor/` makes the shape, the tables and the parameters.

#include "fragment.cuh"
#include "params.cuh"

struct PartShape {
    PartLayout layout;
    int groups[2];                // strips and bands in a tile: powers of two, at most `warps`
    int steps[MAX_INPUTS][2];     // 16s of source samples that a strip and a band span
    int output_pitch;
};

struct Shape {
    int warps;
    int swaps;
    int is_padded;
    int is_precise;  // whether weights and intermediate values are each the sum of two f16
    int part_count;
    PartShape parts[MAX_PARTS];
};

DEFINE_SHAPE(Shape);

struct Tile {
    Region inputs[MAX_INPUTS];
    Region output;
    int part;
    int rounds;          // how many slabs the source rows take
    int first_group[2];  // the tile's first strip and band in the frame
};

// So many of a strip's or band's matrices are fetched into registers while the source is on its way.
constexpr int HELD = 4;

// The weights of the strip or band that this warp works on.
struct Weights {
    int first;  // a strip's first byte in a staged row, or a band's first block
    const uint4* all;
    uint4 held[HELD];
};

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }
DEVICE int matrices_each() { return SHAPE.is_precise ? 2 : 1; }

DEVICE Weights fetch_weights(const Params& params, int group, int steps) {
    const uint2 entry = load_constant(params.groups + group);
    Weights weights = {static_cast<int>(entry.x), params.weights + (entry.y + lane()), {}};
    #pragma unroll
    for (int i = 0; i < HELD; i++) {
        if (i < steps * matrices_each()) weights.held[i] = load_constant(weights.all + i * WARP);
    }
    return weights;
}

DEVICE Fragment weights_at(const Weights& weights, int step) {
    uint4 matrices[2] = {};
    #pragma unroll
    for (int m = 0; m < matrices_each(); m++) {
        const int i = step * matrices_each() + m;
        matrices[m] = i < HELD ? weights.held[i] : load_constant(weights.all + i * WARP);
    }
    return {matrices[0], matrices[1]};
}

// Where this lane keeps its share of a filtered block.
DEVICE u8* filtered(const PartShape& shape, const Part& part, int i, int block, int strip, int channel) {
    const int fragment = (block * shape.groups[0] + strip) * shape.layout.inputs[i].channel_count + channel;
    return shared_memory() + part.inputs[i].filtered_at + (fragment * matrices_each() * WARP + lane()) * CHUNK;
}

DEVICE u8* slab(const Input& input, int round) {
    return shared_memory() + (round % 2 == 0 ? input.slab_at[0] : input.slab_at[1]);
}

DEVICE void stage_round(const PartShape& shape, const Part& part, const Tile& tile, const Frame& source, int round) {
    #pragma unroll
    for (int i = 0; i < shape.layout.input_count; i++) {
        const Input& input = part.inputs[i];
        const int slab_rows = input.slab_blocks * SIDE;
        Region region = tile.inputs[i];
        region.first_row += round * slab_rows;
        region.rows = min(region.rows - round * slab_rows, slab_rows);
        stage({slab(input, round), static_cast<u32>(input.pitch)}, slab_rows * input.pitch, source,
              shape.layout.inputs[i], region, input.sweep);
    }
}

// Filters a round's blocks of input `i` for this warp's strip. Bytes that were never staged only
// ever meet zero weights, and any bytes make finite numbers.
DEVICE void filter_across(const PartShape& shape, const Part& part, const Tile& tile, int i,
                          const Weights& weights, int round) {
    const Layout& layout = shape.layout.inputs[i];
    const Input& input = part.inputs[i];
    const int strips = shape.groups[0], strip = warp() % strips;
    const int tile_blocks = max((tile.inputs[i].rows + SIDE - 1) / SIDE, shape.steps[i][1]);
    const int first_block = round * input.slab_blocks;
    const int blocks = min(tile_blocks - first_block, input.slab_blocks);
    const u8* const runs = slab(input, round) + lane() / 4 * input.pitch + weights.first +
                           lane() % 4 * RUN * layout.pixel_bytes;
    #pragma unroll 1
    for (int block = warp() / strips; block < blocks; block += SHAPE.warps / strips) {
        // Centred on mid-grey, the result keeps one more bit in an f16.
        Sums sums[MAX_CHANNELS];
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) sums[c] = all(-CODE_BIAS - (1 << (layout.channels[c].depth - 1)));
        #pragma unroll
        for (int step = 0; step < shape.steps[i][0]; step++) {
            const Fragment across = weights_at(weights, step);
            #pragma unroll
            for (int c = 0; c < layout.channel_count; c++) {
                const int plane_block = c % layout.plane_count * input.slab_blocks + block;
                const u8* at = runs + plane_block * SIDE * input.pitch + step * SIDE * layout.pixel_bytes;
                const Run rows[2] = {load_run(at, layout.pixel_bytes), load_run(at + 8 * input.pitch, layout.pixel_bytes)};
                const uint4 codes = biased_codes(rows, layout.pixel_bytes, layout.channels[c]);
                add_product(sums[c], across.high, codes);
                if (SHAPE.is_precise) add_product(sums[c], across.low, codes);
            }
        }
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) {
            const Fragment result = to_fragment(sums[c], SHAPE.swaps);
            u8* at = filtered(shape, part, i, first_block + block, strip, c);
            store(at, result.high);
            if (SHAPE.is_precise) store(at + WARP * CHUNK, result.low);
        }
    }
}

DEVICE void add_down(Sums& sums, uint4 weights, uint4 values) {
    add_product(sums, SHAPE.swaps ? values : weights, SHAPE.swaps ? weights : values);
}

// Resamples every input channel onto one strip of this warp's band.
DEVICE void filter_down(const PartShape& shape, const Part& part, const Weights (&weights)[MAX_INPUTS],
                        int strip, Sums (&sums)[MAX_CHANNELS]) {
    #pragma unroll
    for (int i = 0; i < shape.layout.input_count; i++) {
        const int first_channel = i * shape.layout.inputs[0].channel_count;
        #pragma unroll
        for (int step = 0; step < shape.steps[i][1]; step++) {
            const Fragment down = weights_at(weights[i], step);
            #pragma unroll
            for (int c = 0; c < shape.layout.inputs[i].channel_count; c++) {
                Sums& sum = sums[first_channel + c];
                const u8* at = filtered(shape, part, i, weights[i].first + step, strip, c);
                const uint4 values = load<uint4>(at);
                add_down(sum, down.high, values);
                if (SHAPE.is_precise) {
                    add_down(sum, down.low, values);
                    add_down(sum, down.high, load<uint4>(at + WARP * CHUNK));
                }
            }
        }
    }
}

// Converts this lane's two runs of a strip and a band, and packs them into the output tile.
DEVICE void write_runs(const PartShape& shape, const Part& part, const Tile& tile, int strip, int band,
                       const Sums (&sums)[MAX_CHANNELS]) {
    const PartLayout& layout = shape.layout;
    const int height = shape.groups[SHAPE.swaps ? 0 : 1] * SIDE;
    const int x = (SHAPE.swaps ? band : strip) * SIDE + lane() % 4 * RUN;
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const int y = (SHAPE.swaps ? strip : band) * SIDE + lower * 8 + lane() / 4;
        u32 codes[MAX_CHANNELS][RUN];
        #pragma unroll
        for (int pixel = 0; pixel < RUN; pixel++) {
            const int frame_x = tile.first_group[SHAPE.swaps] * SIDE + x + pixel, frame_y = tile.output.first_row + y;
            const bool is_padding = SHAPE.is_padded && !is_inside(part.picture, frame_x, frame_y);
            float values[MAX_CHANNELS];
            #pragma unroll
            for (int i = 0; i < MAX_CHANNELS; i++) values[i] = element(sums[i], lower, pixel);
            #pragma unroll
            for (int c = 0; c < layout.output.channel_count; c++) {
                const u32 code = convert(layout, part.color, c, values, frame_x, frame_y);
                codes[c][pixel] = is_padding ? fill_code(layout, part.color, c) : code;
            }
        }
        pack(shared_memory() + y * shape.output_pitch + x * layout.output.pixel_bytes,
             height * shape.output_pitch, layout.output, codes);
    }
}

DEVICE void resample_tile(const Params& params, const PartShape& shape, const Part& part, const Tile& tile) {
    const PartLayout& layout = shape.layout;
    const FramePair& frames = frames_of_block(params);
    if (may_start_early(params)) {
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) prefetch_region(frames.source, layout.inputs[i], tile.inputs[i]);
    }
    Weights weights[2][MAX_INPUTS];
    #pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) {
            const int group = part.inputs[i].first_group[axis] + tile.first_group[axis] + warp() % shape.groups[axis];
            weights[axis][i] = fetch_weights(params, group, shape.steps[i][axis]);
        }
    }
    wait_for_previous_kernel();

    // While one slab is filtered, the next is on its way.
    stage_round(shape, part, tile, frames.source, 0);
    end_copy_group();
    #pragma unroll 1
    for (int round = 0; round < tile.rounds; round++) {
        if (round + 1 < tile.rounds) stage_round(shape, part, tile, frames.source, round + 1);
        end_copy_group();
        wait_for_copies<1>();
        __syncthreads();
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) filter_across(shape, part, tile, i, weights[0][i], round);
        __syncthreads();
    }

    // The output tile takes the slabs' place.
    const int strips = shape.groups[0], bands = shape.groups[1];
    #pragma unroll
    for (int first_strip = 0; first_strip < strips; first_strip += SHAPE.warps / bands) {
        const int strip = first_strip + warp() / bands;
        if (strips * bands < SHAPE.warps && strip >= strips) break;
        Sums sums[MAX_CHANNELS] = {};
        filter_down(shape, part, weights[1], strip, sums);
        write_runs(shape, part, tile, strip, warp() % bands, sums);
    }
    __syncthreads();

    store_tile(frames.output, layout.output, tile.output, {shared_memory(), static_cast<u32>(shape.output_pitch)},
               shape.groups[SHAPE.swaps] * SIDE, shape.groups[!SHAPE.swaps] * SIDE, SHAPE.warps * WARP);
}

KERNEL(SHAPE.warps * WARP) resample_on_tensor_cores(const Params params) {
    let_next_kernel_start();
    const Tile tile = tile_of_block<Tile>(params);
    if (SHAPE.part_count == 1 || tile.part == 0) {
        resample_tile(params, SHAPE.parts[0], params.parts[0], tile);
    } else {
        resample_tile(params, SHAPE.parts[1], params.parts[1], tile);
    }
}
