// Filters a round across: each strip's weights times each band's filtered slices make a cell, which
// is finished and written.
#ifndef CUFRAME_STRIP_CUH
#define CUFRAME_STRIP_CUH

#include "common/color_matrix.cuh"
#include "regions/cell.cuh"
#include "regions/matrix.cuh"

// What is the same for all the cells of a strip, from one input.
struct StripInput {
    const u8* weights;
    const u8* filtered;  // the first slice that it reads, in the round's first band
    int band_bytes;      // from there to the same in the next band
    int slices;
    float scales[RUN];  // the reciprocals of its weights' totals
};

// A cell's input channels.
struct CellSums {
    Sums channels[MAX_CHANNELS];
};

static_assert(sizeof(CellSums) * WARP <= CARRY_BYTES);

DEVICE StripInput strip_input(const PartLayout& layout, const PartRoom& room, int i, int s, int leg) {
    const InputRoom& input = header().march.inputs[i];
    const Range slices = slices_of_strip(i, s, leg);
    const int slice_bytes = slice_matrices(layout, room, i) * MATRIX_BYTES;
    const u8* const matrices = in_shared(input.across_at + s * input.across_each * MATRIX_BYTES);
    const float4 totals = load<float4>(matrices);
    return {matrices + MATRIX_BYTES,
            in_shared(input.filtered_at + (slices.first - slices_of_leg(input, leg).first) * slice_bytes),
            2 * input.panels * slice_bytes,
            length(slices),
            {reciprocal(totals.x), reciprocal(totals.y), reciprocal(totals.z), reciprocal(totals.w)}};
}

DEVICE CellSums sum_cell(const PartLayout& layout, const PartRoom& room, const StripInput (&inputs)[MAX_INPUTS],
                         int b) {
    CellSums sums = {};
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        const int weight_pieces = room.weight_pieces[i], value_pieces = room.value_pieces[i];
        const u8 *matrices = inputs[i].weights, *filtered = inputs[i].filtered + b * inputs[i].band_bytes;
        #pragma unroll 1
        for (int left = inputs[i].slices; left > 0; left--) {
            const Fragment weights = load_matrix(matrices, weight_pieces);
            #pragma unroll
            for (int c = 0; c < layout.inputs[i].channel_count; c++) {
                Sums& sum = sums.channels[i * layout.inputs[0].channel_count + c];
                const Fragment values = load_matrix(filtered + c * value_pieces * MATRIX_BYTES, value_pieces);
                add_across(sum, weights.high, values.high);
                if (weight_pieces == 2) add_across(sum, weights.low, values.high);
                if (value_pieces == 2) add_across(sum, weights.high, values.low);
            }
            matrices += weight_pieces * MATRIX_BYTES;
            filtered += slice_matrices(layout, room, i) * MATRIX_BYTES;
        }
    }
    return sums;
}

// Adds the sums of the legs before this one, and keeps the result for the next.
DEVICE void carry(CellSums& sums, const PartLayout& layout, int leg) {
    const int channels =
        layout.inputs[0].channel_count + (layout.input_count == 2 ? layout.inputs[1].channel_count : 0);
    #pragma unroll
    for (int k = 0; k < 2 * channels; k++) {
        float (&four)[4] = sums.channels[k / 2].halves[k % 2];
        u8* const at = in_shared(HEADER_BYTES) + k * MATRIX_BYTES;
        const float4 before = leg > 0 ? load<float4>(at) : float4{};
        four[0] += before.x, four[1] += before.y, four[2] += before.z, four[3] += before.w;
        store(at, make_float4(four[0], four[1], four[2], four[3]));
    }
}

// Finishes this lane's pixels of the cell at `corner`.
template <int P>
DEVICE Cell finish_cell(const Tile<P>& tile, const CellSums& sums, const StripInput (&inputs)[MAX_INPUTS],
                        Point corner) {
    const PartLayout& layout = tile.layout();
    const Point own = own_run(corner);
    const ColorMatrix matrix = {SHAPE.pass.list.has_colors != 0, header().color_rows, tile.grids()};
    Cell cell;
    #pragma unroll
    for (int k = 0; k < 2 * RUN; k++) {
        const int lower = k / RUN, pixel = k % RUN;
        float values[MAX_CHANNELS] = {};
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) {
            #pragma unroll
            for (int c = 0; c < layout.inputs[i].channel_count; c++) {
                const int channel = i * layout.inputs[0].channel_count + c;
                values[channel] =
                    element(sums.channels[channel], lower, pixel) * inputs[i].scales[SHAPE.pass.swaps ? lower : pixel];
            }
        }
        if (SHAPE.pass.parts[P].layout.steps.is_non_linear) {
            apply_non_linear(layout.steps, tile.part.color.non_linear, values);
        }
        cell.runs[lower][pixel] =
            finish_after_non_linear(layout, tile.part.color, values, own.x + pixel, own.y + 8 * lower, matrix);
    }
    return cell;
}

// The cell at `corner`, with padding in place of the pixels that lie outside the picture.
template <int P> DEVICE Cell with_padding(const Tile<P>& tile, Point corner, Cell cell) {
    const bool swaps = SHAPE.pass.swaps;
    const Point own = own_run(corner);
    #pragma unroll
    for (int k = 0; k < 2 * RUN; k++) {
        const bool is_shown =
            contains(tile.picture[swaps], own.x + k % RUN) && contains(tile.picture[!swaps], own.y + 8 * (k / RUN));
        cell.runs[k / RUN][k % RUN] = shown_or_padding(tile.part.color, is_shown, cell.runs[k / RUN][k % RUN]);
    }
    return cell;
}

DEVICE Cell cell_of_padding(const ColorProgram& color) {
    const Pixel pixel = padding(color);
    return {{{pixel, pixel, pixel, pixel}, {pixel, pixel, pixel, pixel}}};
}

// Writes any cell: one that passes the canvas's edge, is not aligned, or goes into patches.
template <int P> DEVICE void write_any_cell(const Tile<P>& tile, Point corner, const Cell& cell) {
    const bool swaps = SHAPE.pass.swaps;
    const int* const canvas = SHAPE.pass.list.listing == PLACES ? header().canvas : tile.part.canvas;
    const Point size = {canvas[swaps], canvas[!swaps]};
    if (SHAPE.pass.list.patches.merge > 0) {
        write_cell_in_patches(header().output, header().output_alignment, tile.layout(), SHAPE.pass.list.patches,
                              corner, size, cell);
    } else {
        write_cell(header().output, header().output_alignment, tile.layout(), corner, size, cell);
    }
}

// The groups that lie whole in the picture.
DEVICE Range whole_groups(Range picture) { return {(picture.first + SIDE - 1) >> 4, picture.end >> 4}; }

// Makes the cells of the march's strip `s` in some of the round's bands, which start at `first_band`.
template <int P> DEVICE void make_strip(const Tile<P>& tile, int s, int first_band, Range bands, int leg) {
    const PartLayout& layout = tile.layout();
    const int strip = tile.groups[0].first + header().march.strips.first + s, legs = header().march.legs;
    StripInput inputs[MAX_INPUTS];
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) inputs[i] = strip_input(layout, tile.room(), i, s, leg);
    const bool is_easy = !has_patches(SHAPE.pass) && is_aligned_for_runs(layout.output, header().output_alignment) &&
                         contains(whole_groups(tile.picture[0]), strip);
    const Range easy_bands = is_easy ? whole_groups(tile.picture[1]) : Range{};
    const Runs runs = runs_at(header().output, layout.output, own_run(corner_of_cell(SHAPE.pass.swaps, strip, 0)));
    #pragma unroll 1
    for (int b = bands.first; b < bands.end; b++) {
        CellSums sums = sum_cell(layout, tile.room(), inputs, b);
        if (legs > 1) {
            carry(sums, layout, leg);
            if (leg < legs - 1) return;
        }
        const int band = first_band + b;
        const Point corner = corner_of_cell(SHAPE.pass.swaps, strip, band);
        const Cell cell = finish_cell(tile, sums, inputs, corner);
        if (contains(easy_bands, band)) {
            const Point shift = corner_of_cell(SHAPE.pass.swaps, 0, band);
            write_whole_runs(packed_cell(runs, layout, shift, cell), layout.output, 2);
        } else {
            write_any_cell(tile, corner, with_padding(tile, corner, cell));
        }
    }
}

// Each warp takes an equal share of the round's cells, counted down one strip after another.
template <int P> DEVICE void filter_across(const Tile<P>& tile, Range bands, int leg) {
    const u32 cells = length(header().march.strips) * length(bands), warp = own_warp();
    const int first = cells * warp / SHAPE.warps, end = cells * (warp + 1) / SHAPE.warps;
    #pragma unroll 1
    for (int s = small_quotient(first, length(bands)); first < end && s * length(bands) < end; s++) {
        const Range own = overlap({first - s * length(bands), end - s * length(bands)}, {0, length(bands)});
        make_strip(tile, s, tile.groups[1].first + bands.first, own, leg);
    }
}

#endif
