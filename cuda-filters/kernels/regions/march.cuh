// How the region resampler cuts a tile up and lays it out in shared memory. That depends on each
// job's ratios, so the block works it out for itself.
#ifndef CUFRAME_MARCH_CUH
#define CUFRAME_MARCH_CUH

#include "abi/regions.cuh"
#include "common/axis.cuh"
#include "common/pixels.cuh"

DEFINE_SHAPE(Shape);

// A block's work in part `P`. That is a template's parameter, so that the compiler knows the part's
// shape early enough to unroll the loops over it. Pairs are along the source's x and y.
template <int P> struct Tile {
    DEVICE const PartGrids& grids() { return SHAPE.pass.parts[P]; }
    DEVICE const PartLayout& layout() { return grids().layout; }
    DEVICE const PartRoom& room() { return SHAPE.rooms[P]; }

    const JobPart& part;
    Range picture[2];  // the output samples that are not padding
    Range groups[2];   // the tile's strips and bands that have any of them
};

// What the tile's strips, or its bands, read from one input.
struct Reads {
    Axis axis;
    Range groups[MAX_GROUPS];  // a strip's in slices from the plane's left edge, and a band's in rows
    int most_slices;
};

// One input's share of a march. Offsets are into shared memory.
struct InputRoom {
    Range slices;     // of columns: those that the march reads
    int panels;       // that are filtered at a time, for each band
    int across_at;    // the weights of each strip, after a matrix of their totals
    int across_each;  // the matrices from one strip to the next
    int down_at;      // the weights of each band
    int down_each;    // the matrices from one band to the next
    int filtered_at;  // the filtered slices, by band, slice and channel
};

// A march goes down the tile with as many strips as fit, and makes a few bands in each round.
// If even one strip reads too much, it is the only one, and each round has several legs.
struct March {
    Range strips;  // counted from the tile's first that shows the picture
    int bands;     // in a round
    int legs;
    InputRoom inputs[MAX_INPUTS];
};

// The start of shared memory.
struct Header {
    Job job;
    Frame source;
    Frame output;
    int source_width;  // up to the right edge of its picture
    int output_alignment;
    March march;
    Reads reads[MAX_INPUTS][2];
    int canvas[2];  // of the job's part, in a list of PLACES
    const float* color_rows;
};

static_assert(sizeof(Header) <= HEADER_BYTES);

DEVICE Header& header() { return *reinterpret_cast<Header*>(shared_memory()); }

// This lane's place in the matrix that starts `offset` bytes into shared memory.
DEVICE u8* in_shared(int offset) { return shared_memory() + offset + lane() * CHUNK; }

// The compiler keeps a value once for the whole warp if it knows that all lanes agree on it.
DEVICE int own_warp() { return __shfl_sync(ALL_LANES, warp(), 0); }

// `dividend / divisor`, rounded down, for numbers up to a few thousand.
DEVICE int small_quotient(int dividend, int divisor) { return (dividend + 0.5f) * reciprocal(divisor); }

DEVICE int slices_in(int rows) { return static_cast<u32>(rows + SIDE - 1) / SIDE; }

// Fills in what some groups read along one axis. Each lane of the warp takes a group.
DEVICE void find_reads(Reads& reads, const Axis& axis, const Curve& curve, Range groups, bool is_down) {
    const int first = min(groups.first + lane(), groups.end - 1) * SIDE;
    const Range samples =
        samples_for(axis, hull(taps_of(axis, curve, first).range, taps_of(axis, curve, first + SIDE - 1).range));
    const Range own = is_down ? samples : coarser(samples, 4);
    int most = is_down ? slices_in(length(own)) : length(own);
    #pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) most = max(most, __shfl_xor_sync(ALL_LANES, most, distance));
    reads.groups[lane()] = own;
    if (lane() == 0) reads.axis = axis, reads.most_slices = most;
}

// The matrices of one band's filtered slice.
DEVICE int slice_matrices(const PartLayout& layout, const PartRoom& room, int i) {
    return layout.inputs[i].channel_count * room.value_pieces[i];
}

// How many bands fit in a round. It is zero if not even one does.
DEVICE int bands_that_fit(const PartLayout& layout, const PartRoom& room, const March& march) {
    int free = (SHAPE.shared_bytes - HEADER_BYTES) / MATRIX_BYTES, each = 0;
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        const InputRoom& input = march.inputs[i];
        free -= length(march.strips) * input.across_each;
        each += input.down_each + 2 * input.panels * slice_matrices(layout, room, i);
    }
    return small_quotient(max(free, 0), each);
}

// Lays out a march over as many of `strips` as fit, in a tile of `bands` bands.
DEVICE March march_over(const PartLayout& layout, const PartRoom& room, Range strips, int bands) {
    March march = {strips, 0, 1, {}};
    for (;; march.strips.end -= length(march.strips) / 2) {
        #pragma unroll
        for (int i = 0; i < layout.input_count; i++) {
            const Reads &across = header().reads[i][0], &down = header().reads[i][1];
            InputRoom& input = march.inputs[i];
            input.slices = hull(across.groups[march.strips.first], across.groups[march.strips.end - 1]);
            input.panels = (length(input.slices) + 1) / 2;
            input.across_each = 1 + across.most_slices * room.weight_pieces[i];
            input.down_each = min(down.most_slices, room.kept_matrices) * room.weight_pieces[i];
        }
        march.bands = min(bands_that_fit(layout, room, march), bands);
        if (march.bands > 0 || length(march.strips) == 1) break;
    }
    int used = HEADER_BYTES;
    const bool has_legs = march.bands == 0;
    if (has_legs) march.bands = 1, used += CARRY_BYTES;
    // Rounds are made as equal as they can be.
    const int rounds = small_quotient(bands + march.bands - 1, march.bands);
    march.bands = small_quotient(bands + rounds - 1, rounds);
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        InputRoom& input = march.inputs[i];
        if (has_legs) {
            march.legs = max(march.legs, (input.panels + room.leg_panels - 1) / room.leg_panels);
            input.panels = room.leg_panels;
            input.across_each = 1 + 2 * room.leg_panels * room.weight_pieces[i];
        }
        input.across_at = used;
        input.down_at = input.across_at + length(march.strips) * input.across_each * MATRIX_BYTES;
        input.filtered_at = input.down_at + march.bands * input.down_each * MATRIX_BYTES;
        used = input.filtered_at + march.bands * 2 * input.panels * slice_matrices(layout, room, i) * MATRIX_BYTES;
    }
    return march;
}

// The slices of columns that one leg filters. There are none once a narrower input has run out.
DEVICE Range slices_of_leg(const InputRoom& input, int leg) {
    const int first = input.slices.first + 2 * leg * input.panels;
    return {first, max(min(first + 2 * input.panels, input.slices.end), first)};
}

// Those of them that the march's strip `s` reads from input `i`.
DEVICE Range slices_of_strip(int i, int s, int leg) {
    const March& march = header().march;
    return overlap(header().reads[i][0].groups[march.strips.first + s], slices_of_leg(march.inputs[i], leg));
}

#endif
