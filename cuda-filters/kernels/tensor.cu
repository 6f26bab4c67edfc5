// The tensor-core resampler: output = down * source * transpose(across), two banded products.
//
// Along the source's axes, the output is strips of 16 columns by bands of up to 16 rows. A tile is a
// few strips wide. Its block marches down it in rounds, and makes a patch of one or two bands at a time:
//
//   1. stage_slab    copy the next source rows to shared memory, some rounds ahead
//   2. filter_slice  16 of those rows times a strip's weights, rounded to f16
//   3. add_down      a band's weights times that
//   4. finish_cell   the colour program, into the patch
//   5. store_patch   copy the patch to the frame
//
// Between steps 2 and 3, the values are kept in a ring (`tensor/ring.cuh`) or in registers (`tensor/direct.cuh`).
// Edges, siting, crop and flips are all in the weights. Swapping the operands of the second
// product transposes its result, so a quarter turn costs nothing.
// `src/gpu/kernel/tensor/` makes the shape, the tables and the parameters.

#include "tensor/direct.cuh"
#include "common/params.cuh"
#include "tensor/ring.cuh"

// The strip and the band of this warp's first cell in a patch.
DEVICE int first_own_strip(const PartShape& shape) {
    return SHAPE.has_ring ? first_strip_with_ring(shape) : own_strip(shape, 0);
}
DEVICE int first_own_band(const PartShape& shape) { return SHAPE.has_ring ? band_with_ring(shape) : own_team(shape); }

DEVICE void read_round(Round (&round)[MAX_INPUTS], const Params& params, const PartShape& shape, u32 index) {
    #pragma unroll
    for (int i = 0; i < max(shape.layout.input_count, 1); i++) {
        round[i] = load_entry<Round>(params.rounds, index * MAX_INPUTS + i);
    }
}

// Sets up `input`, except for its weights across, and prefetches the input's first rows into L2.
DEVICE void start_input(Input& input, const Params& params, const PartShape& shape, int i, const InputSetup& setup,
                        const ByteRect& rect) {
    const Slabs& slabs = shape.inputs[i].slabs;
    const Layout& layout = shape.layout.inputs[i];
    const Frame& source = frames_of_block(params).source;
    if (may_start_early(params)) {
        prefetch_rows(slabs, threads(), source, layout, rect, min(rect.rows, setup.prefetched_rows));
    }
    input.stager = stager_of(slabs, threads(), source, layout, rect, setup.row_bytes);
    input.slab_row =
        kept_in_shared(slabs.first + ((SHAPE.has_ring ? own_team(shape) * SIDE : 0) + lane() / 4) * slabs.pitch);
    const int in_first_place = shape.inputs[i].ring_at + lane() * CHUNK;
    input.ring_for_strips = kept_in_shared(in_first_place + in_place(shape, i, own_strip(shape, 0), 0));
    input.ring_for_cells = kept_in_shared(in_first_place + in_place(shape, i, first_own_strip(shape), 0));
}

// Fetches the weights of this warp's bands of a round's patch. `table` is this lane's first fragment.
DEVICE void fetch_bands(Weights (&down)[MAX_BANDS][MAX_INPUTS], const PartShape& shape, const uint4* table,
                        const Round (&round)[MAX_INPUTS], int first_band) {
    for_each_input(shape, [&](int i) INLINED {
        const auto entry = [&](int band) { return make_uint2(round[i].bands[band][0], round[i].bands[band][1]); };
        // `entry(first_band)` would make the compiler keep the round in local memory.
        fetch_weights(down[0][i], shape.inputs[i].down, table, first_band == 1 ? entry(1) : entry(0));
        if (own_band_count(shape) == 2) fetch_weights(down[1][i], shape.inputs[i].down, table, entry(1));
    });
}

DEVICE void stage_round(const PartShape& shape, const Frame& source, const Input (&inputs)[MAX_INPUTS],
                        const Round (&round)[MAX_INPUTS], int slab) {
    for_each_input(shape, [&](int i) INLINED {
        if (round[i].end_row == 0) return;
        stage_slab(shape.inputs[i].slabs, threads(), source, shape.layout.inputs[i], inputs[i].stager, slab,
                   round[i].first_row, round[i].end_row);
    });
    end_copy_group();
}

DEVICE void wait_for_oldest_slab() {
    if (SHAPE.slabs == 1) {
        wait_for_copies<0>();
    } else {
        wait_for_copies<1>();
    }
    __syncthreads();
}

DEVICE void resample_tile(const Params& params, const PartShape& shape, const Part& part, const Tile& tile) {
    const FramePair& frames = frames_of_block(params);
    // Each table is loaded well before it is needed, so that the loads' latencies overlap.
    Round next[MAX_INPUTS];
    read_round(next, params, shape, tile.first_round);
    uint2 strips[MAX_INPUTS][MAX_OWN_STRIPS];
    for_each_input(shape, [&](int i) INLINED {
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            strips[i][k] =
                load_constant(params.groups + (part.inputs[i].first_group[0] + tile.first_strip + own_strip(shape, k)));
        }
    });
    Input inputs[MAX_INPUTS];
    for_each_input(shape,
                   [&](int i) INLINED { start_input(inputs[i], params, shape, i, part.inputs[i], tile.inputs[i]); });
    const Layout& output = shape.layout.output;
    const Storer storer = storer_of(shape.patch, threads(), frames.output, output);
    u8* const in_patch = kept_in_shared(
        offset_in_patch(shape.patch, output, own_run(in_output(shape, first_own_strip(shape), first_own_band(shape)))));
    const int own_band = shape.bands > own_band_count(shape) ? kept(static_cast<u32>(first_own_band(shape))) : 0;
    const uint4* const table = reinterpret_cast<const uint4*>(kept(reinterpret_cast<u64>(params.weights + lane())));
    for_each_input(shape, [&](int i) INLINED {
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            fetch_weights(inputs[i].across[k], shape.inputs[i].across, table, strips[i][k]);
        }
    });

    const auto first_cell = [&](int first_band) {
        return OwnCell{tile.first_strip + first_own_strip(shape), first_band + own_band, in_patch};
    };
    const auto store_at = [&](int first_band) INLINED {
        store_patch(shape.patch, storer, frames.output, output, in_output(shape, tile.first_strip, first_band),
                    {part.canvas[0], part.canvas[1]}, threads());
    };
    // The first rounds only stage source rows. With a ring, a patch is stored in the round after the one that made
    // it.
    int first_band = -1, slab = 0;
    #pragma unroll 1
    for (int r = 0;; r++) {
        Round now[MAX_INPUTS];
        #pragma unroll
        for (int i = 0; i < max(shape.layout.input_count, 1); i++) now[i] = next[i];
        read_round(next, params, shape, tile.first_round + r + 1);
        Weights down[MAX_BANDS][MAX_INPUTS];
        fetch_bands(down, shape, table, now, own_band);
        if (r == 0) {
            // The wait comes as late as it can, so that all of the set-up above overlaps the previous kernel.
            wait_for_previous_kernel();
        } else if (r >= SHAPE.slabs) {
            wait_for_oldest_slab();
            if (SHAPE.has_ring) {
                if (first_band >= 0) store_at(first_band);
                if (r + 1 == tile.rounds) return;
                for_each_input(shape, [&](int i) INLINED { fill_ring(shape, i, inputs[i], slab, now[i]); });
            } else {
                make_patch_directly(shape, part, inputs, down, first_cell(now[0].first_band));
            }
            __syncthreads();
        }
        stage_round(shape, frames.source, inputs, now, slab);
        slab = SHAPE.slabs == 1 ? 0 : slab ^ 1;
        first_band = now[0].first_band;
        if (first_band < 0) continue;
        if (SHAPE.has_ring) {
            make_patch_from_ring(shape, part, inputs, down[0], first_cell(first_band));
        } else {
            store_at(first_band);
            if (r + 1 == tile.rounds) return;
        }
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
