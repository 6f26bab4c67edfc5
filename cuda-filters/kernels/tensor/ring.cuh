// Makes patches through a ring buffer in shared memory, which keeps slices (16 source rows) once they are filtered
// across. No slice of a tile is then filtered twice, and a patch may read more rows than a slab holds.
//
// The warps share the work in two ways. When they fill the ring, team t of T filters slices t, t + T and so on of
// the slab. When they make a patch, each warp works on one band: with 4 warps and 2 bands, warps 0 and 2 make the
// even and the odd cells of band 0, and warps 1 and 3 those of band 1.
#ifndef CUFRAME_RING_CUH
#define CUFRAME_RING_CUH

#include "tensor/products.cuh"

DEVICE int band_with_ring(const PartShape& shape) { return warp() % shape.bands; }
DEVICE int first_strip_with_ring(const PartShape& shape) { return warp() / shape.bands; }
DEVICE int cell_stride(const PartShape& shape) { return SHAPE.warps / shape.bands; }

// A place is the ring's entry for one slice. This is the byte offset, within a place, of one channel of one strip.
DEVICE int in_place(const PartShape& shape, int i, int strip, int channel) {
    return (strip * shape.layout.inputs[i].channel_count + channel) * shape.inputs[i].between_pieces * WARP * CHUNK;
}

// The byte offset of a place in the ring. `place` wraps round, and must be under twice the number of places.
DEVICE u32 in_ring(const PartShape& shape, int i, u32 place) {
    return min(place, place - shape.inputs[i].ring_places) * in_place(shape, i, shape.strips, 0);
}

// Filters the slices in a slab of input `i` across, into the ring.
DEVICE void fill_ring(const PartShape& shape, int i, const Input& input, int slab, const Round& round) {
    const Slabs& slabs = shape.inputs[i].slabs;
    const u8* const first_row = input.slab_row + slab * slab_bytes(slabs, shape.layout.inputs[i]);
    const int slices = round.slices - own_team(shape), first_place = round.place + own_team(shape);
    #pragma unroll 1
    for (int slice = 0; slice < slabs.rows / SIDE; slice += teams(shape)) {
        if (slice >= slices) break;
        // All the strips are filtered before any is stored, as the compiler lets no load pass a store.
        Fragment values[MAX_OWN_STRIPS][MAX_CHANNELS];
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            filter_slice(shape, i, first_row + slice * SIDE * slabs.pitch, lane() / 4, input.across[k], values[k]);
        }
        u8* const place = input.ring_for_strips + in_ring(shape, i, first_place + slice);
        #pragma unroll
        for (int k = 0; k < own_strip_count(shape); k++) {
            #pragma unroll
            for (int c = 0; c < shape.layout.inputs[i].channel_count; c++) {
                u8* const at = place + in_place(shape, i, k * team_size(shape), c);
                store(at, values[k][c].high);
                if (shape.inputs[i].between_pieces == 2) store(at + WARP * CHUNK, values[k][c].low);
            }
        }
    }
}

// Filters the ring down, into the sums of one cell. That cell lies `strips` strips past this warp's first cell.
DEVICE void sum_from_ring(const PartShape& shape, const Input (&inputs)[MAX_INPUTS], const Weights (&down)[MAX_INPUTS],
                          int strips, Sums (&sums)[MAX_CHANNELS]) {
    for_each_input(shape, [&](int i) INLINED {
        for_each_slice(down[i], shape.inputs[i].down, [&](int slice, const Fragment& weights) {
            const u8* const place = inputs[i].ring_for_cells + in_ring(shape, i, down[i].first + slice);
            #pragma unroll
            for (int c = 0; c < shape.layout.inputs[i].channel_count; c++) {
                const u8* const at = place + in_place(shape, i, strips, c);
                Fragment values = {load<uint4>(at), {}};
                if (shape.inputs[i].between_pieces == 2) values.low = load<uint4>(at + WARP * CHUNK);
                add_down(shape, i, c, weights, values, sums);
            }
        });
    });
}

// Makes this warp's cells of a patch, starting with the cell `first`. `down` has the weights of their band.
DEVICE void make_patch_from_ring(const PartShape& shape, const Part& part, const Input (&inputs)[MAX_INPUTS],
                                 const Weights (&down)[MAX_INPUTS], const OwnCell& first) {
    const int stride = cell_stride(shape), together = cells_together(shape, shape.strips / stride);
    if (shape.strips < stride && first_strip_with_ring(shape) >= shape.strips) return;
    const auto make_cells = [&](int strips) INLINED {
        const auto cell = [&](int k) { return cell_past(shape, first, strips + k * stride, 0); };
        if (is_all_padding(shape, part, cell(0))) return pad_cell(shape, part, cell(0));
        Sums sums[MAX_TOGETHER][MAX_CHANNELS] = {};
        #pragma unroll
        for (int k = 0; k < together; k++) sum_from_ring(shape, inputs, down, strips + k * stride, sums[k]);
        #pragma unroll
        for (int k = 0; k < together; k++) finish_cell(shape, part, cell(k), sums[k]);
    };
    if (shape.layout.steps.is_non_linear) {
        // Transfer, gamut and alpha conversion take about 10 KiB of code for a cell. If the loop were unrolled,
        // its copies would not stay in the instruction cache.
        #pragma unroll 1
        for (int strips = 0; strips < shape.strips; strips += stride) make_cells(strips);
    } else {
        #pragma unroll
        for (int strips = 0; strips < shape.strips; strips += stride * together) make_cells(strips);
    }
}

#endif
