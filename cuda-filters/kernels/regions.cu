// The region resampler: output = down * source * transpose(across) on tensor cores, with weights
// that it works out itself. So every job has its own size and ratios, and none needs a table.
//
// A block makes one tile of one job, a few strips wide. It marches down the tile, and makes a few
// bands in each round:
//
//   1. weigh          the weights of the round's bands, and at first those of the strips (regions/matrix.cuh)
//   2. filter_down    each band's weights times the source, a panel to a warp (regions/panel.cuh)
//   3. filter_across  that times each strip's weights, a cell at a time, and on to the frame (regions/strip.cuh)
//
// The first two leave their results in shared memory, which regions/march.cuh lays out.
// `src/gpu/kernel/regions.rs` makes the shape and cuts the tiles.
//
// A first call waits for this file to compile. To shorten that wait, large optional steps test a field
// of SHAPE directly, so that the parser drops them. A test through a reference or a function is folded
// only after the step has been inlined and unrolled.

#include "common/jobs.cuh"
#include "regions/panel.cuh"
#include "regions/strip.cuh"

constexpr int CACHE_LINE_BYTES = 128;

struct Params {
    JobList list;
};

// Asks L2 for the first rows that some of the tile's strips and bands read, so that they arrive
// during other work.
template <int P> DEVICE void prefetch_source(Range strips, Range bands) {
    if (length(bands) <= 0) return;
    #pragma unroll
    for (int i = 0; i < Tile<P>::layout().input_count; i++) {
        const Layout& layout = Tile<P>::layout().inputs[i];
        const Reads &across = header().reads[i][0], &down = header().reads[i][1];
        const Range rows = hull(down.groups[bands.first], down.groups[bands.end - 1]);
        const Range slices = hull(across.groups[strips.first], across.groups[strips.end - 1]);
        const Range columns = overlap({slices.first * SIDE, slices.end * SIDE}, across.axis.window);
        const int bytes = length(columns) * layout.pixel_bytes;
        // The last warps come first, as the first one may be busy laying out the march.
        #pragma unroll 1
        for (int row = SHAPE.warps * WARP - 1 - threadIdx.x;
             row < length(rows) && row * bytes * layout.plane_count < SHAPE.prefetched_bytes;
             row += SHAPE.warps * WARP) {
            #pragma unroll
            for (int p = 0; p < layout.plane_count; p++) {
                const u8* const first =
                    rows_from(header().source, layout, p, columns.first * layout.pixel_bytes, rows.first + row).first;
                #pragma unroll 1
                for (int byte = 0; byte < bytes + CACHE_LINE_BYTES - 1; byte += CACHE_LINE_BYTES) {
                    prefetch_line(first + min(byte, bytes - 1));
                }
            }
        }
    }
}

template <int P> DEVICE void march_down(const Tile<P>& tile) {
    const March& march = header().march;
    const auto round_from = [&](int first) { return Range{first, min(first + march.bands, length(tile.groups[1]))}; };
    #pragma unroll 1
    for (Range bands = round_from(0); length(bands) > 0; bands = round_from(bands.end)) {
        #pragma unroll 1
        for (int leg = 0; leg < march.legs; leg++) {
            // Another warp may still be reading the last leg's weights.
            if (march.legs > 1) __syncthreads();
            weigh(tile, bands.first == 0 || march.legs > 1 ? length(march.strips) : 0, bands, leg);
            __syncthreads();
            wait_for_previous_kernel();
            filter_down<P>(tile.groups[1].first, bands, leg);
            if (march.legs == 1) prefetch_source<P>(march.strips, round_from(bands.end));
            __syncthreads();
            filter_across(tile, bands, leg);
        }
    }
}

// Writes the cells among `groups` that need no source: those that are all padding, and all of a
// part that has no inputs, such as the chroma of a gray picture.
template <int P> DEVICE void write_plain_cells(const Tile<P>& tile, const Range (&groups)[2]) {
    const bool has_inputs = tile.layout().input_count > 0;
    if (has_inputs && length(tile.groups[0]) == length(groups[0]) && length(tile.groups[1]) == length(groups[1])) {
        return;
    }
    wait_for_previous_kernel();
    #pragma unroll 1
    for (int task = own_warp(); task < length(groups[0]) * length(groups[1]); task += SHAPE.warps) {
        const int b = small_quotient(task, length(groups[0]));
        const int strip = groups[0].first + task - b * length(groups[0]), band = groups[1].first + b;
        if (has_inputs && contains(tile.groups[0], strip) && contains(tile.groups[1], band)) continue;
        const Point corner = corner_of_cell(SHAPE.pass.swaps, strip, band);
        const Cell cell = SHAPE.pass.parts[P].layout.input_count > 0
                              ? cell_of_padding(tile.part.color)
                              : with_padding(tile, corner, finish_cell(tile, {}, {}, corner));
        write_any_cell(tile, corner, cell);
    }
}

// Fills in the header's `reads`. A warp works out each axis of each input.
template <int P> DEVICE void find_all_reads(const JobList& list, const Tile<P>& tile) {
    const int axes = 2 * tile.layout().input_count;
    #pragma unroll 1
    for (int task = own_warp(); task < axes; task += SHAPE.warps) {
        Axis axis = {};
        #pragma unroll
        for (int k = 0; k < axes; k++) {
            if (k == task) axis = axis_of(list, SHAPE.pass, tile.grids(), header().job, k / 2, k % 2);
        }
        const bool is_down = task % 2 == 1;
        const Range groups = {is_down ? tile.groups[1].first : tile.groups[0].first,
                              is_down ? tile.groups[1].end : tile.groups[0].end};
        find_reads(header().reads[task / 2][is_down], axis, SHAPE.pass.curve, groups, is_down);
    }
}

template <int P> DEVICE void make_tile(const JobList& list) {
    const Job& job = header().job;
    Tile<P> tile = {list.parts[P], {}, {}};
    const PartGrids& grids = tile.grids();
    Range groups[2];
    find_tile(list, SHAPE.pass, job, P, groups);
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        tile.picture[d] = picture_of(list, SHAPE.pass, grids, job, d);
        const Range shown = overlap(groups[d], tile.picture[d]);
        tile.groups[d] = length(shown) > 0 ? coarser(shown, 4) : Range{0, 0};
        groups[d] = coarser(groups[d], 4);
    }
    const bool reads_source = grids.layout.input_count > 0 && length(tile.groups[0]) > 0 && length(tile.groups[1]) > 0;

    if (reads_source) find_all_reads(list, tile);
    if (static_cast<int>(threadIdx.x) == SHAPE.warps * WARP - 1) {
        const ListedFrame& source = frame_in(list, job.source);
        const Frame output = output_of(list, job);
        header().source = source.frame;
        header().source_width = source.picture[0][1];
        header().output = output;
        header().output_alignment = alignment_of(output, grids.layout.output);
        if (SHAPE.pass.list.has_colors) header().color_rows = color_rows_of(list, job);
        if (SHAPE.pass.list.listing == PLACES) {
            #pragma unroll
            for (int d = 0; d < 2; d++) header().canvas[d] = canvas_side(list, SHAPE.pass, job, P, d);
        }
    }
    __syncthreads();
    if (reads_source) prefetch_source<P>({0, length(tile.groups[0])}, {0, length(tile.groups[1])});

    #pragma unroll 1
    for (Range strips = {0, reads_source ? length(tile.groups[0]) : 0}; length(strips) > 0;) {
        // Other warps may still be on the last march.
        if (strips.first > 0) __syncthreads();
        if (threadIdx.x == 0) header().march = march_over(grids.layout, tile.room(), strips, length(tile.groups[1]));
        __syncthreads();
        march_down(tile);
        strips.first = header().march.strips.end;
    }
    write_plain_cells(tile, groups);
}

KERNEL(SHAPE.warps * WARP, SHAPE.blocks) resample_regions(Given<Params> params) {
    let_next_kernel_start();
    const JobList& list = params.list;
    if (threadIdx.x == 0) header().job = job_of_block(list, SHAPE.pass);
    __syncthreads();
    if (header().job.source == NO_RECORD) return;
    if (SHAPE.pass.part_count == 2 && makes_second_part(list, SHAPE.pass, header().job)) {
        make_tile<1>(list);
    } else {
        make_tile<0>(list);
    }
}
