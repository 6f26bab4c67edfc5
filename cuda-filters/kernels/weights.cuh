// The weights of a strip or a band: a 16x16 matrix for each step along the source.
#ifndef CUFRAME_WEIGHTS_CUH
#define CUFRAME_WEIGHTS_CUH

#include "fragment.cuh"

constexpr int MAX_HELD = 32;

struct WeightsShape {
    int steps;
    int pieces;    // 2 if each weight is the sum of two f16, else 1
    int are_held;  // whether they are kept in registers, or read from the table as they are used
};

struct Weights {
    int first;  // a strip's first column in a slab, or a band's first slot in the ring
    const uint4* table;
    uint4 held[MAX_HELD];
};

// `entry` is the strip's or band's `first`, and where its weights start in `table`. They are
// fragments by step, and then by lane.
DEVICE void fetch_weights(Weights& weights, const WeightsShape& shape, const uint4* table, uint2 entry) {
    weights.first = entry.x;
    weights.table = table + (entry.y + lane());
    if (!shape.are_held) return;
    #pragma unroll
    for (int i = 0; i < shape.steps * shape.pieces; i++) weights.held[i] = load_constant(weights.table + i * WARP);
}

// Calls `apply(step, matrix)` for every step.
template <class Apply> DEVICE void for_each_step(const Weights& weights, const WeightsShape& shape, Apply apply) {
    const int low = shape.pieces - 1;
    if (shape.are_held) {
        #pragma unroll
        for (int step = 0; step < shape.steps; step++) {
            const uint4* pieces = weights.held + step * shape.pieces;
            apply(step, Fragment{pieces[0], pieces[low]});
        }
    } else {
        #pragma unroll 8
        for (int step = 0; step < shape.steps; step++) {
            const uint4* pieces = weights.table + step * shape.pieces * WARP;
            apply(step, Fragment{load_constant(pieces), load_constant(pieces + low * WARP)});
        }
    }
}

#endif
