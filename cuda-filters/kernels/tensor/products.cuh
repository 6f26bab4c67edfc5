// What the tensor-core resampler's two ways of making a patch share: the roles of the warps, the
// two products, and finishing a cell.
#ifndef CUFRAME_PRODUCTS_CUH
#define CUFRAME_PRODUCTS_CUH

#include "tensor/codes.cuh"
#include "tensor/patch.cuh"
#include "tensor/slab.cuh"
#include "tensor/weights.cuh"

// Each product of a cell waits for the one before it, so a warp interleaves up to this many cells.
constexpr int MAX_TOGETHER = 2;

DEFINE_SHAPE(Shape);

DEVICE int threads() { return SHAPE.warps * WARP; }

// With fewer strips than warps, the warps form teams. A team has a warp for each strip.
DEVICE int team_size(const PartShape& shape) { return min(shape.strips, SHAPE.warps); }
DEVICE int teams(const PartShape& shape) { return SHAPE.warps / team_size(shape); }
DEVICE int own_team(const PartShape& shape) { return teams(shape) == 1 ? 0 : warp() / team_size(shape); }
DEVICE int own_strip_count(const PartShape& shape) { return shape.strips / team_size(shape); }
DEVICE int own_strip(const PartShape& shape, int k) { return warp() % team_size(shape) + k * team_size(shape); }
DEVICE int own_band_count(const PartShape& shape) { return SHAPE.has_ring ? 1 : shape.bands / teams(shape); }

// Calls `apply(i)` for each input. If this were a loop, the compiler would unroll the loops inside it
// before it knew their lengths, and take several times as long.
template <class Apply> DEVICE void for_each_input(const PartShape& shape, Apply apply) {
    static_assert(MAX_INPUTS == 2);
    if (shape.layout.input_count > 0) apply(0);
    if (shape.layout.input_count > 1) apply(1);
}

// What a thread keeps for one input while its block works down the tile.
struct Input {
    Stager stager;
    Weights across[MAX_OWN_STRIPS];
    const u8* slab_row;        // the first row that this thread reads in the first slab
    u8* ring_for_strips;       // where this thread writes its first strip, in the ring's first place
    const u8* ring_for_cells;  // where it reads the strip of its first cell, in that same place
};

DEVICE void add_across(Sums& sums, const Fragment& weights, int pieces, uint4 codes) {
    add_product(sums, weights.high, codes);
    if (pieces == 2) add_product(sums, weights.low, codes);
}

// Filters a staged slice of input `i` across, for one strip. This lane reads two rows of the slice. The upper one
// is row `row` of the slab, and its address is `start`. Bytes that were never staged are read too. That is
// harmless: their weights are zero, and any byte becomes a finite number.
DEVICE void filter_slice(const PartShape& shape, int i, const u8* start, int row, const Weights& weights,
                         Fragment (&values)[MAX_CHANNELS]) {
    const Layout& layout = shape.layout.inputs[i];
    const InputShape& input = shape.inputs[i];
    const int pixel_bytes = layout.pixel_bytes;
    Sums sums[MAX_CHANNELS];
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) sums[c] = all(start_of_sum(layout.channels[c], input.is_centred));
    for_each_slice(weights, input.across, [&](int slice, const Fragment& across) {
        const int column = weights.first + (slice * SIDE + lane() % 4 * RUN) * pixel_bytes;
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) {
            const u8* upper = start + c % layout.plane_count * plane_bytes(input.slabs);
            const Run runs[2] = {load_run(input.slabs, upper, pixel_bytes, row, column),
                                 load_run(input.slabs, upper + 8 * input.slabs.pitch, pixel_bytes, row, column)};
            const Fragment codes = codes_of(runs, pixel_bytes, layout.channels[c], input.is_centred);
            add_across(sums[c], across, input.across.pieces, codes.high);
            if (is_deep(layout.channels[c])) add_across(sums[c], across, input.across.pieces, codes.low);
        }
    });
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) values[c] = to_fragment(sums[c], SHAPE.swaps);
}

// Adds a slice's share to the sums of a cell, for channel `c` of input `i`.
DEVICE void add_down(const PartShape& shape, int i, int c, const Fragment& weights, const Fragment& values,
                     Sums (&sums)[MAX_CHANNELS]) {
    const auto add = [&](uint4 down, uint4 across) {
        add_product(sums[i * shape.layout.inputs[0].channel_count + c], SHAPE.swaps ? across : down,
                    SHAPE.swaps ? down : across);
    };
    add(weights.high, values.high);
    if (shape.inputs[i].down.pieces == 2) add(weights.low, values.high);
    if (shape.inputs[i].between_pieces == 2) add(weights.high, values.low);
}

// How many of its `cells` a warp interleaves. A cell of several channels has independent products already, and is
// made alone.
DEVICE int cells_together(const PartShape& shape, int cells) {
    const int channels = shape.layout.inputs[0].channel_count + shape.layout.inputs[1].channel_count;
    return channels > 1 || SHAPE.is_padded || shape.layout.steps.is_non_linear ? 1 : min(max(cells, 1), MAX_TOGETHER);
}

DEVICE Point in_output(const PartShape& shape, int strip, int band) {
    return corner_of_cell(SHAPE.swaps, strip, band, shape.band_rows);
}

// A cell that this warp makes.
struct OwnCell {
    int strip;  // the strip and the band, counted over the whole output
    int band;
    u8* in_patch;  // where this lane writes the upper of its two runs of the cell
};

// The cell that lies some strips and bands past `cell`.
DEVICE OwnCell cell_past(const PartShape& shape, const OwnCell& cell, int strips, int bands) {
    return {cell.strip + strips, cell.band + bands,
            cell.in_patch + offset_in_patch(shape.patch, shape.layout.output, in_output(shape, strips, bands))};
}

DEVICE bool is_all_padding(const PartShape& shape, const Part& part, const OwnCell& cell) {
    const Picture& picture = part.picture;
    const Point corner = in_output(shape, cell.strip, cell.band), size = in_output(shape, 1, 1);
    const Picture grown = {{picture.first[0] - size.x + 1, picture.first[1] - size.y + 1},
                           {picture.count[0] + size.x - 1, picture.count[1] + size.y - 1}};
    return SHAPE.is_padded && !is_inside(grown, corner.x, corner.y);
}

DEVICE void pad_cell(const PartShape& shape, const Part& part, const OwnCell& cell) {
    write_runs(shape.patch, shape.layout, cell.in_patch, [&](int, int) { return padding(part.color); });
}

// Runs the colour program on a cell's sums, and writes it to the patch.
DEVICE void finish_cell(const PartShape& shape, const Part& part, const OwnCell& cell,
                        const Sums (&sums)[MAX_CHANNELS]) {
    const Point run = own_run(in_output(shape, cell.strip, cell.band));
    write_runs(shape.patch, shape.layout, cell.in_patch, [&](int lower, int pixel) {
        float values[MAX_CHANNELS];
        #pragma unroll
        for (int i = 0; i < MAX_CHANNELS; i++) values[i] = element(sums[i], lower, pixel);
        const int x = run.x + pixel, y = run.y + 8 * lower;
        const bool is_shown = !SHAPE.is_padded || is_inside(part.picture, x, y);
        return shown_or_padding(part.color, is_shown, finish_pixel(shape.layout, part.color, values, x, y));
    });
}

#endif
