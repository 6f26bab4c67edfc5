// Works out the weights of a strip or a band as 16x16 matrices, for the region resampler.
#ifndef CUFRAME_MATRIX_CUH
#define CUFRAME_MATRIX_CUH

#include "common/fragment.cuh"
#include "regions/march.cuh"

// What the weights of one output sample add up to, roughly. It is this large so that the weights of
// the longest sums keep their precision in f16. The kernel divides by their true sum.
constexpr float WEIGHTS_TOTAL = 16384.0f;

// A pair of f16 ones. A product with a matrix of these gives the sums of the weights.
constexpr u32 ONES = 0x3c003c00;

// What a lane needs to work out its share of a group's matrices: two outputs by four samples of each.
struct Weigher {
    Axis axis;
    Taps taps[2];
    int sample;  // its first, counted from the slice's
    int sample_gap;
    bool mirrors;  // whether any tap of the group has to be mirrored into the window
    Overflow overflows[2];
};

// The outputs that end up along the output's rows are ordered so that a lane's results are a run.
// Across, a lane brings a run of source samples. Down, it brings every fourth row.
// The weigher serves only for `samples`.
DEVICE Weigher weigher_of(int i, bool is_down, int group, Range samples) {
    const Curve& curve = SHAPE.pass.curve;
    const int g = lane() / 4, t = lane() % 4;
    const bool makes_runs = is_down == (SHAPE.pass.swaps != 0);
    Weigher weigher = {header().reads[i][is_down].axis, {}, is_down ? t : t * RUN, is_down ? 4 : 1, false, {}};
    // Each lane finds the taps of one output, and then takes its own two from the lanes that have them.
    const Taps found = taps_of(weigher.axis, curve, group * SIDE + lane() % SIDE);
    weigher.mirrors = !curve.drops_edges && any_lane(!is_inside_window(weigher.axis, found.range));
    const bool has_an_end =
        contains(samples, weigher.axis.window.first) || contains(samples, weigher.axis.window.end - 1);
    const Overflow overflow = weigher.mirrors && has_an_end ? overflow_of(weigher.axis, curve, found) : Overflow{};
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const int output = makes_runs ? g / 2 * RUN + g % 2 + 2 * lower : g + 8 * lower;
        weigher.taps[lower] = {
            __shfl_sync(ALL_LANES, found.edge, output), __shfl_sync(ALL_LANES, found.past, output), {}};
        if (!weigher.mirrors) continue;
        weigher.overflows[lower] = {
            {__shfl_sync(ALL_LANES, overflow.to_ends[0], output), __shfl_sync(ALL_LANES, overflow.to_ends[1], output)}};
    }
    return weigher;
}

// The heights of the curve at the taps `first`, `first + gap` and so on.
DEVICE Sums heights_at(const Weigher& weigher, int first, int gap) {
    Sums heights;
    #pragma unroll
    for (int i = 0; i < 2 * RUN; i++) {
        const Taps& taps = weigher.taps[i / RUN];
        const float offset = fmaf(i % RUN, gap, first - taps.edge);
        element(heights, i / RUN, i % RUN) = height(weigher.axis, SHAPE.pass.curve, taps, offset);
    }
    return heights;
}

// The group's weights on the slice that starts at `first_sample`.
DEVICE Fragment weights_on(const Weigher& weigher, int first_sample, bool is_left) {
    const Axis& axis = weigher.axis;
    const int first = first_sample + weigher.sample, gap = weigher.sample_gap;
    Sums weights = heights_at(weigher, first, gap);
    #pragma unroll 1
    for (int side = 0; weigher.mirrors && side < 2; side++) {
        const Sums images = heights_at(weigher, mirror_image(axis, side, first), -gap);
        const int end_sample = side == 0 ? axis.window.first : axis.window.end - 1;
        #pragma unroll
        for (int i = 0; i < 2 * RUN; i++) {
            const Overflow& overflow = weigher.overflows[i / RUN];
            const float gained = first + i % RUN * gap != end_sample ? 0.0f
                                 : side == 0                         ? overflow.to_ends[0]
                                                                     : overflow.to_ends[1];
            element(weights, i / RUN, i % RUN) += element(images, i / RUN, i % RUN) + gained;
        }
    }
    const float scale = WEIGHTS_TOTAL * reciprocal(axis.widening);
    #pragma unroll
    for (int i = 0; i < 2 * RUN; i++) {
        element(weights, i / RUN, i % RUN) *= contains(axis.window, first + i % RUN * gap) ? scale : 0.0f;
    }
    const Fragment left = to_fragment(weights, true);
    return is_left ? left : Fragment{other_operand(left.high), other_operand(left.low)};
}

// A lane keeps its share of a matrix in shared memory at `at`, and the low piece one matrix further on.
DEVICE void store_matrix(u8* at, const Fragment& matrix, int pieces) {
    store(at, matrix.high);
    if (pieces == 2) store(at + MATRIX_BYTES, matrix.low);
}

DEVICE Fragment load_matrix(const u8* at, int pieces) {
    return {load<uint4>(at), pieces == 2 ? load<uint4>(at + MATRIX_BYTES) : uint4{}};
}

// Swapping the operands transposes the result, so a quarter turn costs nothing.
DEVICE void add_across(Sums& sums, uint4 weights, uint4 values) {
    add_product(sums, SHAPE.pass.swaps ? weights : values, SHAPE.pass.swaps ? values : weights);
}

// Stores a group's weights on some `samples` of input `i`, from `offset` in shared memory on. Returns
// what a strip's weights add up to, for each of this lane's four columns of a cell, or its two rows
// in a swap. It is not inlined, as a kernel that runs only once is slowed by the length of its code.
NOT_INLINED float4 weigh_group(int i, bool is_down, int group, Range samples, int offset, int pieces) {
    const Weigher weigher = weigher_of(i, is_down, group, samples);
    Sums totals = {};
    u8* at = in_shared(offset);
    #pragma unroll 1
    for (int sample = samples.first; sample < samples.end; sample += SIDE, at += pieces * MATRIX_BYTES) {
        const Fragment weights = weights_on(weigher, sample, is_down || SHAPE.pass.swaps);
        store_matrix(at, weights, pieces);
        add_across(totals, weights.high, make_uint4(ONES, ONES, ONES, ONES));
        if (pieces == 2) add_across(totals, weights.low, make_uint4(ONES, ONES, ONES, ONES));
    }
    if (SHAPE.pass.swaps) return make_float4(element(totals, 0, 0), element(totals, 1, 0), 0.0f, 0.0f);
    return make_float4(element(totals, 0, 0), element(totals, 0, 1), element(totals, 0, 2), element(totals, 0, 3));
}

// One matrix of a band that has more than shared memory keeps.
NOT_INLINED Fragment weigh_slice(int i, int band, int first_row) {
    return weights_on(weigher_of(i, true, band, {first_row, first_row + SIDE}), first_row, true);
}

// Works out the weights of the round's `bands`, and of the march's strips if `strip_count` is not
// zero. Each warp takes whole groups.
template <int P> DEVICE void weigh(const Tile<P>& tile, int strip_count, Range bands, int leg) {
    const March& march = header().march;
    const int groups = strip_count + (leg == 0 ? length(bands) : 0);
    #pragma unroll 1
    for (int task = own_warp(); task < groups * tile.layout().input_count; task += SHAPE.warps) {
        const int i = tile.layout().input_count == 2 && task >= groups, s = task - i * groups, b = s - strip_count;
        const int pieces = i == 0 ? tile.room().weight_pieces[0] : tile.room().weight_pieces[1];
        const InputRoom& input = march.inputs[i];
        if (b >= 0) {
            const Range rows = header().reads[i][1].groups[bands.first + b];
            const Range kept_rows = {rows.first, min(rows.end, rows.first + tile.room().kept_matrices * SIDE)};
            weigh_group(i, true, tile.groups[1].first + bands.first + b, kept_rows,
                        input.down_at + b * input.down_each * MATRIX_BYTES, pieces);
            continue;
        }
        const Range slices = slices_of_strip(i, s, leg);
        const int offset = input.across_at + s * input.across_each * MATRIX_BYTES,
                  strip = tile.groups[0].first + march.strips.first + s;
        float4 totals =
            weigh_group(i, false, strip, {slices.first * SIDE, slices.end * SIDE}, offset + MATRIX_BYTES, pieces);
        if (leg > 0) {
            const float4 before = load<float4>(in_shared(offset));
            totals = make_float4(totals.x + before.x, totals.y + before.y, totals.z + before.z, totals.w + before.w);
        }
        store(in_shared(offset), totals);
    }
}

#endif
