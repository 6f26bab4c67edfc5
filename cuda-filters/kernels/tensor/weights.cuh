// The weights of a strip or a band: a 16x16 matrix for each slice of the source that it reads.
#ifndef CUFRAME_WEIGHTS_CUH
#define CUFRAME_WEIGHTS_CUH

#include "abi/tensor.cuh"
#include "common/fragment.cuh"

struct Weights {
    int first;  // a strip's first column in a slab, or a band's first place in the ring or first row in a slab
    const uint4* table;
    uint4 held[MAX_HELD];
};

// `entry.x` is `Weights::first` for the strip or band, and `entry.y` is the offset of its weights in `table`. The
// table is ordered by slice and then by lane, and `table` already has this lane's offset.
DEVICE void fetch_weights(Weights& weights, const WeightsShape& shape, const uint4* table, uint2 entry) {
    weights.first = entry.x;
    weights.table = table + entry.y;
    if (!shape.are_held) return;
    #pragma unroll
    for (int i = 0; i < shape.slices * shape.pieces; i++) weights.held[i] = load_constant(weights.table + i * WARP);
}

// Calls `apply(slice, matrix)` for every slice.
template <class Apply> DEVICE void for_each_slice(const Weights& weights, const WeightsShape& shape, Apply apply) {
    const int low = shape.pieces - 1;
    if (shape.are_held) {
        #pragma unroll
        for (int slice = 0; slice < shape.slices; slice++) {
            const uint4* pieces = weights.held + slice * shape.pieces;
            apply(slice, Fragment{pieces[0], pieces[low]});
        }
    } else {
        #pragma unroll 8
        for (int slice = 0; slice < shape.slices; slice++) {
            const uint4* pieces = weights.table + slice * shape.pieces * WARP;
            apply(slice, Fragment{load_constant(pieces), load_constant(pieces + low * WARP)});
        }
    }
}

#endif
