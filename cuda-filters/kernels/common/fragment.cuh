// 16x16 matrices of f16, spread over a warp as the tensor cores want them.
//
// Lane 4g + t holds rows g and g + 8, and of each the columns 2t, 2t + 1, 2t + 8 and 2t + 9, as
// four pairs. A product's left operand has them in the order
//
//     (g, 2t)  (g + 8, 2t)  (g, 2t + 8)  (g + 8, 2t + 8)
//
// and its right operand, which is used transposed, has the middle two swapped. Sums come out in
// the same places. We are free to choose which sample each row and column stands for. The weights
// are ordered so that a lane's four columns are a run: four neighbouring pixels.
#ifndef CUFRAME_FRAGMENT_CUH
#define CUFRAME_FRAGMENT_CUH

#include "common/run.cuh"

// A cell is 16x16 output pixels. Strips and bands lie along the source's axes, so a swap turns them.
DEVICE Point corner_of_cell(bool swaps, int strip, int band, int band_rows = SIDE) {
    return swaps ? Point{band * band_rows, strip * SIDE} : Point{strip * SIDE, band * band_rows};
}

// Where this lane's upper run starts, in the cell at `corner`.
DEVICE Point own_run(Point corner) { return {corner.x + lane() % 4 * RUN, corner.y + lane() / 4}; }

// A matrix in two pieces: `high` is the nearest f16, and `low` is what that leaves. Only precise
// results use `low`.
struct Fragment {
    uint4 high;
    uint4 low;
};

// A 16x16 matrix of f32: columns 0 to 7, then 8 to 15.
struct Sums {
    float halves[2][4];
};

DEVICE Sums all(float value) { return {{{value, value, value, value}, {value, value, value, value}}}; }

// The `pixel`th of this lane's four columns, in row g (`lower` 0) or g + 8 (1).
DEVICE float element(const Sums& sums, int lower, int pixel) { return sums.halves[pixel / 2][2 * lower + pixel % 2]; }

DEVICE float& element(Sums& sums, int lower, int pixel) { return sums.halves[pixel / 2][2 * lower + pixel % 2]; }

// A left operand in the order of a right one.
DEVICE uint4 other_operand(uint4 pairs) { return make_uint4(pairs.x, pairs.z, pairs.y, pairs.w); }

// sums += left * transpose(right)
DEVICE void add_product(Sums& sums, uint4 left, uint4 right) {
    multiply_add(sums.halves[0], left, make_uint2(right.x, right.y));
    multiply_add(sums.halves[1], left, make_uint2(right.z, right.w));
}

// Rounds sums to f16, as a product's left or right operand.
DEVICE Fragment to_fragment(const Sums& sums, bool is_left) {
    u32 high[4], low[4];
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const int lower = is_left ? i % 2 : i / 2, pixel = 2 * (is_left ? i / 2 : i % 2);
        const float first = element(sums, lower, pixel), second = element(sums, lower, pixel + 1);
        high[i] = to_half_pair(first, second);
        low[i] = to_half_pair(first - from_half(high[i]), second - from_half(high[i] >> 16));
    }
    return {make_uint4(high[0], high[1], high[2], high[3]), make_uint4(low[0], low[1], low[2], low[3])};
}

#endif
