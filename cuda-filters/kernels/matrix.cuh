// Works out the weights of a strip or a band as 16x16 matrices, for the region resampler.
#ifndef CUFRAME_MATRIX_CUH
#define CUFRAME_MATRIX_CUH

#include "abi/regions.cuh"
#include "axis.cuh"
#include "fragment.cuh"

// What the weights of one output sample add up to, roughly. At this scale the smallest weights of
// the longest sums are still normal numbers in f16. The kernel divides by their true sum.
constexpr float WEIGHTS_TOTAL = 16384.0f;

// A pair of f16 ones. A product with a matrix of these gives the sums of the weights.
constexpr u32 ONES = 0x3c003c00;

// Which samples a lane's two rows and four columns of a matrix stand for.
struct Lane {
    int output;
    int output_gap;
    int sample;
    int sample_gap;
};

// This lane's weights for `group`, on the 16 source samples from `first_sample` on.
//
// The outputs that end up along the output's rows are ordered so that a lane's results are a run.
// Across, a lane brings a run of source samples. Down, it brings every fourth row.
DEVICE Lane lane_of(bool is_down, bool makes_runs, int group, int first_sample) {
    const int g = lane() / 4, t = lane() % 4;
    return {group * SIDE + (makes_runs ? g / 2 * RUN + g % 2 : g), makes_runs ? 2 : 8,
            first_sample + (is_down ? t : t * RUN), is_down ? 4 : 1};
}

DEVICE Sums weights_of(const Axis& axis, const Curve& curve, const Lane& own) {
    const float scale = WEIGHTS_TOTAL * reciprocal(axis.widening);
    const Taps taps[2] = {taps_of(axis, curve, own.output), taps_of(axis, curve, own.output + own.output_gap)};
    Sums weights;
    if (!any_lane(!is_inside_window(axis, hull(taps[0].range, taps[1].range)))) {
        #pragma unroll
        for (int i = 0; i < 2 * RUN; i++) {
            const int lower = i / RUN, k = i % RUN;
            const float offset = static_cast<float>(own.sample - taps[lower].edge) + k * own.sample_gap;
            element(weights, lower, k) = scale * height(axis, curve, taps[lower], offset);
        }
        return weights;
    }
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const Overflow overflow = overflow_of(axis, curve, taps[lower]);
        #pragma unroll
        for (int k = 0; k < RUN; k++) {
            element(weights, lower, k) = scale * folded_height(axis, curve, taps[lower], overflow, own.sample + k * own.sample_gap);
        }
    }
    return weights;
}

// A lane keeps its share of a matrix in shared memory at `at`, and the low piece one matrix further on.
DEVICE void store_matrix(u8* at, const Fragment& matrix, int pieces) {
    store(at, matrix.high);
    if (pieces == 2) store(at + MATRIX_BYTES, matrix.low);
}

DEVICE Fragment load_matrix(const u8* at, int pieces) {
    return {load<uint4>(at), pieces == 2 ? load<uint4>(at + MATRIX_BYTES) : uint4{}};
}

#endif
