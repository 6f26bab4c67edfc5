// The tensor-core resampler: output = down * source * transpose(across), two banded products.
//
// Along the source's axes, the output is strips of 16 columns by bands of 16 rows, and the source's
// rows come in slices of 16. A tile is a few strips wide. Its block marches down it in
// rounds, and makes a patch of a few bands at a time:
//
//   1. stage_slab     copy the next slices of rows to shared memory, some rounds ahead
//   2. filter_across  each slice times each strip's weights, kept as f16 in a ring
//   3. make_patch     each band's weights times the ring, and then the colour program
//   4. store_patch    copy that to the frame
//
// Edges, siting, crop and flips are all in the weights. Swapping the operands of the second
// product transposes its result, so a quarter turn costs nothing.
// `src/gpu/kernel/tensor/` makes the shape, the tables and the parameters.

#include "codes.cuh"
#include "params.cuh"
#include "patch.cuh"
#include "slab.cuh"
#include "weights.cuh"

constexpr int MAX_OWN_STRIPS = 4;

DEFINE_SHAPE(Shape);

DEVICE int threads() { return SHAPE.warps * WARP; }

// With fewer strips than warps, the warps form teams. A team has a warp for each strip, and the
// teams take turns with the slices.
DEVICE int team_size(const PartShape& shape) { return min(shape.strips, SHAPE.warps); }
DEVICE int own_strip_count(const PartShape& shape) { return shape.strips / team_size(shape); }
DEVICE int own_strip(const PartShape& shape, int k) { return warp() % team_size(shape) + k * team_size(shape); }

// Where this lane keeps its share of a filtered slice. `place` may be past the ring's end.
DEVICE u8* in_ring(const PartShape& shape, int i, u32 place, int strip, int channel) {
    const InputShape& input = shape.inputs[i];
    const int channels = shape.layout.inputs[i].channel_count, bytes = input.ring_pieces * WARP * CHUNK;
    u8* const first = shared_memory() + input.ring_at + lane() * CHUNK + (strip * channels + channel) * bytes;
    return first + min(place, place - input.ring_slices) * (shape.strips * channels * bytes);
}

DEVICE void add_across(Sums& sums, const Fragment& weights, int pieces, uint4 codes) {
    add_product(sums, weights.high, codes);
    if (pieces == 2) add_product(sums, weights.low, codes);
}

// Filters one staged slice of input `i` for one strip. It also reads bytes that were never staged.
// That is harmless: their weights are zero, and any byte becomes a finite number.
DEVICE void filter_slice(const PartShape& shape, int i, const u8* rows, const Weights& weights, int place, int strip) {
    const Layout& layout = shape.layout.inputs[i];
    const InputShape& input = shape.inputs[i];
    const int row = lane() / 4, pixel_bytes = layout.pixel_bytes;
    Sums sums[MAX_CHANNELS];
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) sums[c] = all(start_of_sum(layout.channels[c], input.is_centred));
    for_each_slice(weights, input.across, [&](int slice, const Fragment& across) {
        const int column = weights.first + (slice * SIDE + lane() % 4 * RUN) * pixel_bytes;
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) {
            const u8* upper = rows + c % layout.plane_count * plane_bytes(input.slabs) + row * input.slabs.pitch;
            const Run runs[2] = {load_run(input.slabs, upper, pixel_bytes, row, column),
                                 load_run(input.slabs, upper + 8 * input.slabs.pitch, pixel_bytes, row, column)};
            const Fragment codes = codes_of(runs, pixel_bytes, layout.channels[c], input.is_centred);
            add_across(sums[c], across, input.across.pieces, codes.high);
            if (is_deep(layout.channels[c])) add_across(sums[c], across, input.across.pieces, codes.low);
        }
    });
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) {
        const Fragment result = to_fragment(sums[c], SHAPE.swaps);
        u8* at = in_ring(shape, i, place, strip, c);
        store(at, result.high);
        if (input.ring_pieces == 2) store(at + WARP * CHUNK, result.low);
    }
}

DEVICE void filter_across(const PartShape& shape, int i, int slab, const Round& round,
                          const Weights (&weights)[MAX_OWN_STRIPS]) {
    const Slabs& slabs = shape.inputs[i].slabs;
    #pragma unroll 1
    for (int turn = 0; turn < slabs.rows / SIDE; turn += SHAPE.warps / team_size(shape)) {
        const int slice = turn + (team_size(shape) == SHAPE.warps ? 0 : warp() / team_size(shape));
        if (slice >= round.slices) break;
        const u8* rows = slab_at(slabs, shape.layout.inputs[i], slab) + slice * SIDE * slabs.pitch;
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            filter_slice(shape, i, rows, weights[k], round.place + slice, own_strip(shape, k));
        }
    }
}

DEVICE void add_down(Sums& sums, uint4 weights, uint4 values) {
    add_product(sums, SHAPE.swaps ? values : weights, SHAPE.swaps ? weights : values);
}

// Resamples every input channel onto one strip of this warp's band.
DEVICE void filter_down(const PartShape& shape, const Weights (&weights)[MAX_INPUTS], int strip, Sums (&sums)[MAX_CHANNELS]) {
    #pragma unroll
    for (int i = 0; i < shape.layout.input_count; i++) {
        const InputShape& input = shape.inputs[i];
        for_each_slice(weights[i], input.down, [&](int slice, const Fragment& down) {
            #pragma unroll
            for (int c = 0; c < shape.layout.inputs[i].channel_count; c++) {
                Sums& sum = sums[i * shape.layout.inputs[0].channel_count + c];
                const u8* at = in_ring(shape, i, weights[i].first + slice, strip, c);
                const uint4 values = load<uint4>(at);
                add_down(sum, down.high, values);
                if (input.down.pieces == 2) add_down(sum, down.low, values);
                if (input.ring_pieces == 2) add_down(sum, down.high, load<uint4>(at + WARP * CHUNK));
            }
        });
    }
}

DEVICE Point in_output(int strip, int band) { return corner_of_cell(SHAPE.swaps, strip, band); }

// Whether any of the 16x16 pixels at `corner` are in the picture.
DEVICE bool shows_picture(const Picture& picture, Point corner) {
    const Picture grown = {{picture.first[0] - SIDE + 1, picture.first[1] - SIDE + 1},
                           {picture.count[0] + SIDE - 1, picture.count[1] + SIDE - 1}};
    return is_inside(grown, corner.x, corner.y);
}

// Makes the cell where `strip` meets this warp's band, whose weights it has.
DEVICE void make_cell(const PartShape& shape, const Part& part, Point corner, const Weights (&weights)[MAX_INPUTS], int strip) {
    const Point at = in_output(strip, warp() % shape.bands);
    if (SHAPE.is_padded && !shows_picture(part.picture, {corner.x + at.x, corner.y + at.y})) {
        write_runs(shape.patch, shape.layout, at, [&](int, int, int, int) { return padding(part.color); });
        return;
    }
    Sums sums[MAX_CHANNELS] = {};
    filter_down(shape, weights, strip, sums);
    write_runs(shape.patch, shape.layout, at, [&](int lower, int pixel, int x, int y) {
        float values[MAX_CHANNELS];
        #pragma unroll
        for (int i = 0; i < MAX_CHANNELS; i++) values[i] = element(sums[i], lower, pixel);
        const bool is_shown = !SHAPE.is_padded || is_inside(part.picture, corner.x + x, corner.y + y);
        return shown_or_padding(part.color, is_shown, finish_pixel(shape.layout, part.color, values, corner.x + x, corner.y + y));
    });
}

DEVICE void make_patch(const PartShape& shape, const Part& part, Point corner, const Weights (&weights)[MAX_INPUTS]) {
    const int at_once = SHAPE.warps / shape.bands, own = warp() / shape.bands;
    if (shape.strips < at_once && own >= shape.strips) return;
    if (shape.layout.steps.shades) {
        // Shading a cell takes about 10 KiB of code. Several copies would not stay in the instruction cache.
        #pragma unroll 1
        for (int first = 0; first < shape.strips; first += at_once) make_cell(shape, part, corner, weights, first + own);
    } else {
        #pragma unroll
        for (int first = 0; first < shape.strips; first += at_once) make_cell(shape, part, corner, weights, first + own);
    }
}

DEVICE uint2 group_entry(const Params& params, const InputSetup& input, int axis, u32 group) {
    return load_constant(params.groups + (input.first_group[axis] + group));
}

// Tables are read a round ahead, so that nothing waits for them.
struct Lookahead {
    Round rounds[MAX_INPUTS];
    uint2 bands[MAX_INPUTS];  // the entries of this warp's band
};

DEVICE void read_rounds(Lookahead& ahead, const Params& params, u32 round) {
    #pragma unroll
    for (int i = 0; i < MAX_INPUTS; i++) ahead.rounds[i] = load_entry<Round>(params.rounds, round * MAX_INPUTS + i);
}

DEVICE void read_bands(Lookahead& ahead, const Params& params, const PartShape& shape, const Part& part) {
    #pragma unroll
    for (int i = 0; i < shape.layout.input_count; i++) {
        ahead.bands[i] = group_entry(params, part.inputs[i], 1, max(ahead.rounds[0].first_band, 0) + warp() % shape.bands);
    }
}

DEVICE void wait_for_oldest_slab() {
    if (SHAPE.slabs == 1) wait_for_copies<0>(); else wait_for_copies<1>();
    __syncthreads();
}

DEVICE void resample_tile(const Params& params, const PartShape& shape, const Part& part, const Tile& tile) {
    const PartLayout& layout = shape.layout;
    const FramePair& frames = frames_of_block(params);
    Lookahead next = {};
    read_rounds(next, params, tile.first_round);
    Weights across[MAX_INPUTS][MAX_OWN_STRIPS];
    Stager stagers[MAX_INPUTS];
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        const InputSetup& input = part.inputs[i];
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            const uint2 strip = group_entry(params, input, 0, tile.first_strip + own_strip(shape, k));
            fetch_weights(across[i][k], shape.inputs[i].across, params.weights, strip);
        }
        ByteRect start = tile.inputs[i];
        start.rows = min(start.rows, input.prefetched_rows);
        if (may_start_early(params)) prefetch_rect(frames.source, layout.inputs[i], start);
        stagers[i] = stager_of(shape.inputs[i].slabs, threads(), frames.source, layout.inputs[i], tile.inputs[i], input.row_bytes);
    }
    wait_for_previous_kernel();

    // The first rounds only stage, and one after the last only stores.
    int first_band = -1;
    #pragma unroll 1
    for (int r = 0;; r++) {
        const Lookahead now = next;
        Weights down[MAX_INPUTS];
        const int slab = static_cast<u32>(r) % SHAPE.slabs;
        read_rounds(next, params, tile.first_round + r + 1);
        if (r >= SHAPE.slabs) {
            wait_for_oldest_slab();
            if (first_band >= 0) {
                store_patch(shape.patch, frames.output, layout.output, in_output(tile.first_strip, first_band),
                            {part.canvas[0], part.canvas[1]}, threads());
            }
            if (r == tile.rounds) return;
            #pragma unroll
            for (int i = 0; i < layout.input_count; i++) {
                fetch_weights(down[i], shape.inputs[i].down, params.weights, now.bands[i]);
                filter_across(shape, i, slab, now.rounds[i], across[i]);
            }
            __syncthreads();
        }
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) {
            const Slabs& slabs = shape.inputs[i].slabs;
            const Round& round = now.rounds[i];
            if (round.end_row == 0) continue;
            stage_slab(slabs, threads(), frames.source, layout.inputs[i], stagers[i], slab_at(slabs, layout.inputs[i], slab),
                       round.first_row, round.end_row);
        }
        end_copy_group();
        read_bands(next, params, shape, part);
        first_band = now.rounds[0].first_band;
        if (r >= SHAPE.slabs && first_band >= 0) make_patch(shape, part, in_output(tile.first_strip, first_band), down);
    }
}

KERNEL(SHAPE.warps * WARP, SHAPE.blocks) resample_on_tensor_cores(Given<Params> params) {
    let_next_kernel_start();
    const Tile tile = load_entry<Tile>(params.tiles, blockIdx.x);
    if (SHAPE.part_count == 1 || tile.part == 0) {
        resample_tile(params, SHAPE.parts[0], params.parts[0], tile);
    } else {
        resample_tile(params, SHAPE.parts[1], params.parts[1], tile);
    }
}
