// The region resampler: output = down * source * transpose(across) on tensor cores, with weights
// that it works out itself. So every job has its own size and ratios, and none needs a table.
//
// A block makes one tile of one job, a few strips wide. It first works out the weights of those
// strips. Then it marches down the tile, and makes a few bands in each round:
//
//   1. weigh_bands    the weights of the round's bands, into shared memory
//   2. filter_down    each band's weights times the source, a panel to a warp, into shared memory
//   3. filter_across  that times each strip's weights, a cell to a warp, and on to the frame
//
// `src/gpu/kernel/regions.rs` makes the shape and cuts the tiles.

#ifndef AT_ONCE_NARROW
#define AT_ONCE_NARROW 3
#endif
#ifndef AT_ONCE_WIDE
#define AT_ONCE_WIDE 2
#endif
#ifndef AHEAD
#define AHEAD 0
#endif
#ifndef LINE_BYTES
#define LINE_BYTES 128
#endif

#include "cell.cuh"
#include "jobs.cuh"
#include "march.cuh"
#include "panel.cuh"

DEFINE_SHAPE(Shape);

struct Params {
    JobList list;
};

// A block's work in part `P`. That is a template's parameter, so that the compiler knows the part's
// shape early enough to unroll the loops over it. Pairs are along the source's x and y.
template <int P> struct Tile {
    DEVICE const PartGrids& grids() { return SHAPE.pass.parts[P]; }
    DEVICE const PartLayout& layout() { return grids().layout; }
    DEVICE const PartRoom& room() { return SHAPE.rooms[P]; }

    const JobPart& part;
    Range picture[2];  // the output samples that are not padding
    Range groups[2];   // the tile's strips and bands that have any of them
};

// The compiler keeps a value once for the whole warp if it knows that all lanes agree on it.
DEVICE int own_warp() { return __shfl_sync(ALL_LANES, warp(), 0); }

// Deals `outer` times `inner` pieces of work to the warps in turn, and calls `work(outer, inner)`
// for this warp's. `turn` starts as the warp's number, and carries on from one deal to the next.
template <class Work> DEVICE void deal(int& turn, int outer, int inner, Work work) {
    #pragma unroll 1
    for (int o = 0; o < outer; o++, turn -= inner) {
        #pragma unroll 1
        for (; turn < inner; turn += SHAPE.warps) work(o, turn);
    }
}

// This lane's place in the matrix that starts `offset` bytes into shared memory.
DEVICE u8* in_shared(int offset) { return shared_memory() + offset + lane() * CHUNK; }

// One matrix of input `i`'s weights. It is not inlined: it has five callers, and is a third of the code.
template <bool IS_DOWN> RARE Sums weigh(int i, int group, int first_sample) {
    const Axis axis = header().reads[i][IS_DOWN].axis;
    return weights_of(axis, SHAPE.pass.curve, lane_of(IS_DOWN, IS_DOWN == (SHAPE.pass.swaps != 0), group, first_sample));
}

template <int P> DEVICE void weigh_strips(const Tile<P>& tile, const March& march, int leg, int& turn) {
    #pragma unroll
    for (int i = 0; i < tile.layout().input_count; i++) {
        const InputRoom& input = march.inputs[i];
        const int pieces = tile.room().pieces[i];
        deal(turn, length(march.strips), input.across_each, [&](int s, int matrix) {
            const int strip = march.strips.first + s;
            const Range slices = overlap(header().reads[i][0].groups[strip], slices_of_leg(input, leg));
            if (matrix >= length(slices)) return;
            const Sums weights = weigh<false>(i, tile.groups[0].first + strip, (slices.first + matrix) * SIDE);
            store_matrix(in_shared(input.across_at + (s * input.across_each + matrix) * pieces * MATRIX_BYTES),
                         to_fragment(weights, SHAPE.pass.swaps), pieces);
        });
    }
}

template <int P> DEVICE Fragment band_weights(const Tile<P>& tile, int i, int band, int slice) {
    const int first_row = header().reads[i][1].groups[band].first + slice * SIDE;
    return to_fragment(weigh<true>(i, tile.groups[1].first + band, first_row), true);
}

template <int P> DEVICE void weigh_bands(const Tile<P>& tile, const March& march, Range bands, int& turn) {
    #pragma unroll
    for (int i = 0; i < tile.layout().input_count; i++) {
        const InputRoom& input = march.inputs[i];
        const int pieces = tile.room().pieces[i];
        deal(turn, length(bands), input.down_each, [&](int b, int slice) {
            if (slice * SIDE >= length(header().reads[i][1].groups[bands.first + b])) return;
            store_matrix(in_shared(input.down_at + (b * input.down_each + slice) * pieces * MATRIX_BYTES),
                         band_weights(tile, i, bands.first + b, slice), pieces);
        });
    }
}

// The plane of an input that holds its `p`th channel, where `p` need not be a constant.
DEVICE Rows source_plane(const Layout& layout, int p) {
    int plane = layout.channels[0].plane;
    #pragma unroll
    for (int other = 1; other < layout.plane_count; other++) plane = p == other ? layout.channels[other].plane : plane;
    return {header().source.planes[plane], header().source.pitches[plane]};
}

// Asks L2 for the first rows that some bands read, so that they arrive during other work.
template <int P> DEVICE void prefetch_bands(const Tile<P>& tile, const March& march, Range bands) {
    if (length(bands) <= 0 || SHAPE.prefetched_bytes == 0) return;
    #pragma unroll
    for (int i = 0; i < tile.layout().input_count; i++) {
        const Layout& layout = tile.layout().inputs[i];
        const Reads& down = header().reads[i][1];
        const Range rows = hull(down.groups[bands.first], down.groups[bands.end - 1]), slices = slices_of_leg(march.inputs[i], 0);
        const Range columns = overlap({slices.first * SIDE, slices.end * SIDE}, header().reads[i][0].axis.window);
        const int bytes = length(columns) * layout.pixel_bytes;
        #pragma unroll 1
        for (int row = threadIdx.x; row < length(rows) && row * bytes * layout.plane_count < SHAPE.prefetched_bytes; row += SHAPE.warps * WARP) {
            #pragma unroll
            for (int p = 0; p < layout.plane_count; p++) {
                const u8* const first = rows_from(header().source, layout, p, columns.first * layout.pixel_bytes, rows.first + row).first;
                #pragma unroll 1
                for (int byte = 0; byte < bytes + LINE_BYTES - 1; byte += LINE_BYTES) prefetch_line(first + min(byte, bytes - 1));
            }
        }
    }
}

// Where a band's filtered slice lies. Both count from the start of the round and the leg.
template <int P> DEVICE u8* filtered_at(const Tile<P>& tile, const InputRoom& input, int i, int b, int slice) {
    return in_shared(input.filtered_at + (b * 2 * input.panels + slice) * slice_bytes(tile.layout(), tile.room(), i));
}

template <int P> DEVICE void filter_down(const Tile<P>& tile, const March& march, Range bands, int leg) {
    int turn = own_warp();
    #pragma unroll
    for (int i = 0; i < tile.layout().input_count; i++) {
        const Layout& layout = tile.layout().inputs[i];
        const InputRoom& input = march.inputs[i];
        const Range slices = slices_of_leg(input, leg);
        const int pieces = tile.room().pieces[i];
        deal(turn, length(bands) * layout.plane_count, (length(slices) + 1) / 2, [&](u32 band_and_plane, int panel) {
            const int b = band_and_plane / layout.plane_count, p = band_and_plane % layout.plane_count;
            const Range rows = header().reads[i][1].groups[bands.first + b];
            const int row_bytes = coarser({0, header().source_width}, tile.grids().inputs[i][0].shift).end * layout.pixel_bytes;
            const int end_pixel = min(slices.end * SIDE, header().reads[i][0].axis.window.end);
            const Reader reader = reader_of(source_plane(layout, p), layout.pixel_bytes, row_bytes, rows, slices.first * SIDE + panel * PANEL, end_pixel);
            const u8* const table = in_shared(input.down_at + b * input.down_each * pieces * MATRIX_BYTES);
            const PanelSums sums = sum_panel(layout, reader, slices_in(length(rows)), table, tile.room().kept_matrices, pieces,
                                             [&](int slice) { return band_weights(tile, i, bands.first + b, slice); });
            #pragma unroll
            for (int half = 0; half < 2; half++) {
                #pragma unroll
                for (int c = 0; c < channels_in_plane(layout); c++) {
                    store_matrix(filtered_at(tile, input, i, b, 2 * panel + half) + (p + c) * pieces * MATRIX_BYTES,
                                 to_fragment(filtered_slice(sums, layout.channels[c], c, half), !SHAPE.pass.swaps), pieces);
                }
            }
        });
    }
}

// A cell's input channels, and for each input the sums of its weights across.
struct CellSums {
    Sums channels[MAX_CHANNELS];
    Sums totals[MAX_INPUTS];
};

static_assert(sizeof(CellSums) * WARP <= CARRY_BYTES);

// Swapping the operands transposes the result, so a quarter turn costs nothing.
DEVICE void add_across(Sums& sums, uint4 weights, uint4 values) {
    add_product(sums, SHAPE.pass.swaps ? weights : values, SHAPE.pass.swaps ? values : weights);
}

template <int P> DEVICE CellSums sum_cell(const Tile<P>& tile, const March& march, int leg, int b, int s) {
    CellSums sums = {};
    #pragma unroll
    for (int i = 0; i < tile.layout().input_count; i++) {
        const InputRoom& input = march.inputs[i];
        const int pieces = tile.room().pieces[i];
        const Range in_leg = slices_of_leg(input, leg), slices = overlap(header().reads[i][0].groups[march.strips.first + s], in_leg);
        const u8* table = in_shared(input.across_at + s * input.across_each * pieces * MATRIX_BYTES);
        const u8* filtered = filtered_at(tile, input, i, b, slices.first - in_leg.first);
        #pragma unroll 1
        for (int left = length(slices); left > 0; left--) {
            const Fragment weights = load_matrix(table, pieces);
            add_across(sums.totals[i], weights.high, make_uint4(ONES, ONES, ONES, ONES));
            if (pieces == 2) add_across(sums.totals[i], weights.low, make_uint4(ONES, ONES, ONES, ONES));
            #pragma unroll
            for (int c = 0; c < tile.layout().inputs[i].channel_count; c++) {
                Sums& sum = sums.channels[i * tile.layout().inputs[0].channel_count + c];
                const Fragment values = load_matrix(filtered + c * pieces * MATRIX_BYTES, pieces);
                add_across(sum, weights.high, values.high);
                if (pieces == 2) add_across(sum, weights.low, values.high), add_across(sum, weights.high, values.low);
            }
            table += pieces * MATRIX_BYTES;
            filtered += slice_bytes(tile.layout(), tile.room(), i);
        }
    }
    return sums;
}

// Adds the sums of the legs before this one, and keeps the result for the next.
DEVICE void carry(CellSums& sums, const PartLayout& layout, int leg) {
    const auto carry_one = [&](Sums& one, int index) {
        #pragma unroll
        for (int i = 0; i < 2 * RUN; i++) {
            float* const at = reinterpret_cast<float*>(shared_memory() + HEADER_BYTES) + (index * 2 * RUN + i) * WARP + lane();
            if (leg > 0) element(one, i / RUN, i % RUN) += load<float>(at);
            store(at, element(one, i / RUN, i % RUN));
        }
    };
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        carry_one(sums.totals[i], MAX_CHANNELS + i);
        #pragma unroll
        for (int c = 0; c < layout.inputs[i].channel_count; c++) {
            const int channel = i * layout.inputs[0].channel_count + c;
            carry_one(sums.channels[channel], channel);
        }
    }
}

DEVICE Point canvas_of(const JobPart& part) { return {part.canvas[SHAPE.pass.swaps], part.canvas[!SHAPE.pass.swaps]}; }

// Finishes the pixels of a cell from its sums, and writes them.
template <int P> DEVICE void make_cell(const Tile<P>& tile, const CellSums& sums, int strip, int band) {
    const PartLayout& layout = tile.layout();
    const bool swaps = SHAPE.pass.swaps;
    const Point corner = corner_of_cell(swaps, strip, band), own = {corner.x + lane() % 4 * RUN, corner.y + lane() / 4};
    Pixel pixels[2][RUN];
    #pragma unroll
    for (int k = 0; k < 2 * RUN; k++) {
        const int lower = k / RUN, pixel = k % RUN;
        float values[MAX_CHANNELS] = {};
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) {
            // The total is the same all along a source column.
            const float scale = reciprocal(element(sums.totals[i], swaps ? lower : 0, swaps ? 0 : pixel));
            #pragma unroll
            for (int c = 0; c < layout.inputs[i].channel_count; c++) {
                const int channel = i * layout.inputs[0].channel_count + c;
                values[channel] = element(sums.channels[channel], lower, pixel) * scale;
            }
        }
        pixels[lower][pixel] = finish_pixel(layout, tile.part.color, values, own.x + pixel, own.y + 8 * lower);
    }
    const Range &columns = tile.picture[swaps], &rows = tile.picture[!swaps];
    if (corner.x < columns.first || corner.x + SIDE > columns.end || corner.y < rows.first || corner.y + SIDE > rows.end) {
        #pragma unroll
        for (int k = 0; k < 2 * RUN; k++) {
            Pixel& pixel = pixels[k / RUN][k % RUN];
            pixel = shown_or_padding(tile.part.color, contains(columns, own.x + k % RUN) && contains(rows, own.y + 8 * (k / RUN)), pixel);
        }
    }
    write_cell(header().output, header().output_alignment, layout, corner, canvas_of(tile.part), pixels);
}

template <int P> DEVICE void filter_across(const Tile<P>& tile, const March& march, Range bands, int leg, int& turn) {
    deal(turn, length(bands), length(march.strips), [&](int b, int s) {
        CellSums sums = sum_cell(tile, march, leg, b, s);
        if (march.legs > 1) carry(sums, tile.layout(), leg);
        if (leg == march.legs - 1) make_cell(tile, sums, tile.groups[0].first + march.strips.first + s, tile.groups[1].first + bands.first + b);
    });
}

template <int P> DEVICE void march_down(const Tile<P>& tile, const March& march) {
    const int band_count = length(tile.groups[1]);
    const auto round_from = [&](int first) { return Range{first, min(first + march.bands, band_count)}; };
    prefetch_bands(tile, march, round_from(0));
    int turn = own_warp();
    #pragma unroll 1
    for (Range bands = round_from(0); length(bands) > 0; bands = round_from(bands.end)) {
        #pragma unroll 1
        for (int leg = 0; leg < march.legs; leg++) {
            if (bands.first == 0 || march.legs > 1) {
                // Other warps may still be reading the last march's or the last leg's weights.
                __syncthreads();
                weigh_strips(tile, march, leg, turn);
            }
            if (leg == 0) weigh_bands(tile, march, bands, turn);
            __syncthreads();
            wait_for_previous_kernel();
            filter_down(tile, march, bands, leg);
            if (leg == march.legs - 1) prefetch_bands(tile, march, round_from(bands.end));
            __syncthreads();
            filter_across(tile, march, bands, leg, turn);
        }
    }
}

// Writes the cells among `groups` that need no source: those that are all padding, and all of a
// part that has no inputs, such as the chroma of a gray picture.
template <int P> DEVICE void write_plain_cells(const Tile<P>& tile, const Range (&groups)[2]) {
    const bool has_inputs = tile.layout().input_count > 0;
    if (has_inputs && length(tile.groups[0]) == length(groups[0]) && length(tile.groups[1]) == length(groups[1])) return;
    wait_for_previous_kernel();
    int turn = own_warp();
    deal(turn, length(groups[1]), length(groups[0]), [&](int b, int s) {
        const int strip = groups[0].first + s, band = groups[1].first + b;
        if (!has_inputs) return make_cell(tile, {}, strip, band);
        if (contains(tile.groups[0], strip) && contains(tile.groups[1], band)) return;
        const Pixel pad = padding(tile.part.color), pixels[2][RUN] = {{pad, pad, pad, pad}, {pad, pad, pad, pad}};
        write_cell(header().output, header().output_alignment, tile.layout(), corner_of_cell(SHAPE.pass.swaps, strip, band), canvas_of(tile.part), pixels);
    });
}

template <int P> DEVICE void make_tile(const JobList& list) {
    const Job& job = header().job;
    Tile<P> tile = {list.parts[P], {}, {}};
    const PartGrids& grids = tile.grids();
    Range groups[2];
    find_tile(tile.part, groups);
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        tile.picture[d] = picture_of(list, SHAPE.pass, grids, job, d);
        const Range shown = overlap(groups[d], tile.picture[d]);
        tile.groups[d] = length(shown) > 0 ? coarser(shown, 4) : Range{0, 0};
        groups[d] = coarser(groups[d], 4);
    }
    const bool reads_source = grids.layout.input_count > 0 && length(tile.groups[0]) > 0 && length(tile.groups[1]) > 0;

    // A warp works out each axis.
    #pragma unroll
    for (int k = 0; k < 2 * grids.layout.input_count; k++) {
        const int i = k / 2, d = k % 2;
        if (reads_source && own_warp() == k) {
            find_reads(header().reads[i][d], axis_of(list, SHAPE.pass, grids, job, i, d), SHAPE.pass.curve, tile.groups[d], d == 1);
        }
    }
    if (static_cast<int>(threadIdx.x) == SHAPE.warps * WARP - 1) {
        const ListedFrame& source = frame_in(list, job.source);
        const Frame output = output_of(list, job);
        header().source = source.frame;
        header().source_width = source.picture[0][1];
        header().output = output;
        header().output_alignment = alignment_of(output, grids.layout.output);
    }
    __syncthreads();

    #pragma unroll 1
    for (Range strips = {0, reads_source ? length(tile.groups[0]) : 0}; length(strips) > 0;) {
        const March march = march_over(grids.layout, tile.room(), SHAPE.shared_bytes, strips, length(tile.groups[1]));
        march_down(tile, march);
        strips.first = march.strips.end;
    }
    write_plain_cells(tile, groups);
}

KERNEL(SHAPE.warps * WARP, SHAPE.blocks) resample_regions(Given<Params> params) {
    let_next_kernel_start();
    const JobList& list = params.list;
    if (threadIdx.x == 0) header().job = job_of_block(list);
    __syncthreads();
    if (header().job.source == NO_RECORD) return;
    if (makes_second_part(list, SHAPE.pass)) {
        make_tile<1>(list);
    } else {
        make_tile<0>(list);
    }
}
