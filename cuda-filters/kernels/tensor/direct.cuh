// Makes patches directly, with no ring, from a single slab that holds all the rows that a patch reads.
// A warp does both products of its cells in registers. Rows that two bands read are filtered across
// twice, but a patch is stored a round sooner, and a block takes far less shared memory.
//
// Each team of warps makes one band of the patch. If there is only one team, it makes every band.
#ifndef CUFRAME_DIRECT_CUH
#define CUFRAME_DIRECT_CUH

#include "tensor/products.cuh"

// Makes `count` cells of the band whose weights are `down`: those in this warp's strips number `k`, `k + 1` and so
// on.
DEVICE void make_cells_directly(const PartShape& shape, const Part& part, const Input (&inputs)[MAX_INPUTS],
                                const Weights (&down)[MAX_INPUTS], const OwnCell& first, int k, int count) {
    const auto cell = [&](int n) { return cell_past(shape, first, (k + n) * team_size(shape), 0); };
    if (is_all_padding(shape, part, cell(0))) return pad_cell(shape, part, cell(0));
    Sums sums[MAX_TOGETHER][MAX_CHANNELS] = {};
    for_each_input(shape, [&](int i) INLINED {
        const Slabs& slabs = shape.inputs[i].slabs;
        const u8* const first_row = inputs[i].slab_row + down[i].first * slabs.pitch;
        for_each_slice(down[i], shape.inputs[i].down, [&](int slice, const Fragment& weights) {
            #pragma unroll
            for (int n = 0; n < count; n++) {
                Fragment values[MAX_CHANNELS];
                filter_slice(shape, i, first_row + slice * SIDE * slabs.pitch, down[i].first + lane() / 4,
                             inputs[i].across[k + n], values);
                #pragma unroll
                for (int c = 0; c < shape.layout.inputs[i].channel_count; c++) {
                    add_down(shape, i, c, weights, values[c], sums[n]);
                }
            }
        });
    });
    #pragma unroll
    for (int n = 0; n < count; n++) finish_cell(shape, part, cell(n), sums[n]);
}

// Makes this warp's cells of a patch, starting with the cell `first`. `down` has the weights of the warp's bands.
DEVICE void make_patch_directly(const PartShape& shape, const Part& part, const Input (&inputs)[MAX_INPUTS],
                                const Weights (&down)[MAX_BANDS][MAX_INPUTS], const OwnCell& first) {
    // Cells are interleaved to hide the latency of the products. A band that reads several slices already has
    // independent products, and needs no interleaving.
    const int together = shape.inputs[0].down.slices > 1 ? 1 : cells_together(shape, own_strip_count(shape));
    #pragma unroll
    for (int b = 0; b < own_band_count(shape); b++) {
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k += together) {
            make_cells_directly(shape, part, inputs, down[b], cell_past(shape, first, 0, b), k, together);
        }
    }
}

#endif
