// Filters a panel down: 32 source columns of one plane, onto the 16 rows of a band.
//
// The samples go straight from global memory to the tensor cores. Lane 4g + t reads one run from
// every fourth row, starting at row t. Rows that are four apart are misaligned by the same number
// of bytes, whatever the pitch. So the lane reads aligned words, and shifts them all alike.
//
// A code is used as the bits of an f16 as it stands. That is the subnormal number code * 2^-24,
// which tensor cores multiply exactly.
#ifndef CUFRAME_PANEL_CUH
#define CUFRAME_PANEL_CUH

#include "regions/matrix.cuh"

constexpr int PANEL = 2 * SIDE;

constexpr float SUBNORMALS_IN_ONE = 16777216.0f;

// The source rows that a lane has of each slice.
constexpr int OWN_ROWS = 4;

// The most bytes in a pixel of 8 or 10 bits a sample.
constexpr int MAX_SOURCE_BYTES = 4;

// The aligned words that hold a lane's runs of one slice.
struct Words {
    u32 rows[OWN_ROWS][MAX_SOURCE_BYTES + 1];
};

// Where a lane reads.
struct Reader {
    u64 first;  // the aligned word that holds the start of its first run
    u32 pitch;
    u32 misalignment;
    int last_row;  // its last row, counted from its first
    Range in_row;  // the bytes that lie in the frame's row, counted from `first`
};

// The reader of a panel that starts at `first_pixel`. Lanes that would pass `end_pixel` or the end
// of `rows` read the last run or row again, and those samples have no weight.
DEVICE Reader reader_of(Rows plane, int pixel_bytes, int row_bytes, Range rows, int first_pixel, int end_pixel) {
    const int g = lane() / 4, t = min(lane() % 4, length(rows) - 1);
    // The product leaves lane t with columns 2t and 2t + 1. These become run t of each of two slices.
    const int pixel = min(first_pixel + g % 2 * SIDE + g / 2 * RUN, (end_pixel - 1) & -RUN);
    const u64 at = reinterpret_cast<u64>(plane.first) +
                   static_cast<u64>(plane.pitch) * static_cast<u32>(rows.first + t) + pixel * pixel_bytes;
    const int misalignment = at % 4, row_start = misalignment - pixel * pixel_bytes;
    return {at - misalignment,
            plane.pitch,
            static_cast<u32>(misalignment),
            (length(rows) - 1 - t) & -4,
            {row_start, row_start + row_bytes}};
}

// Whether any of the lane's words reaches outside the row.
DEVICE bool is_at_edge(const Reader& reader, int pixel_bytes) {
    return reader.in_row.first > 0 || reader.in_row.end < 4 * (pixel_bytes + (reader.misalignment != 0));
}

DEVICE const u8* row_of(const Reader& reader, int slice, int k) {
    const u32 row = min(slice * SIDE + 4 * k, reader.last_row);
    return as_global(reinterpret_cast<const u8*>(reader.first + static_cast<u64>(reader.pitch) * row));
}

DEVICE void read_words(Words& words, const Reader& reader, int pixel_bytes, int slice) {
    #pragma unroll
    for (int k = 0; k < OWN_ROWS; k++) {
        const u8* const row = row_of(reader, slice, k);
        #pragma unroll
        for (int i = 0; i < pixel_bytes; i++) words.rows[k][i] = load<u32>(row + 4 * i);
        words.rows[k][pixel_bytes] = reader.misalignment != 0 ? load<u32>(row + 4 * pixel_bytes) : 0;
    }
}

// The same at a row's ends. The words that lie partly outside it are read a byte at a time.
DEVICE void read_at_edge(Words& words, const Reader& reader, int pixel_bytes, int slice) {
    #pragma unroll
    for (int i = 0; i <= MAX_SOURCE_BYTES; i++) {
        const bool is_whole = i <= pixel_bytes && length(overlap(reader.in_row, {4 * i, 4 * i + 4})) == 4;
        #pragma unroll
        for (int k = 0; k < OWN_ROWS; k++) {
            words.rows[k][i] = is_whole ? load<u32>(row_of(reader, slice, k) + 4 * i) : 0;
        }
    }
    #pragma unroll
    for (int i = 0; i <= MAX_SOURCE_BYTES; i++) {
        const Range inside = overlap(reader.in_row, {4 * i, 4 * i + 4});
        #pragma unroll 1
        for (int byte = inside.first; i <= pixel_bytes && length(inside) < 4 && byte < inside.end; byte++) {
            #pragma unroll
            for (int k = 0; k < OWN_ROWS; k++) {
                words.rows[k][i] |= load<u8>(row_of(reader, slice, k) + byte) << 8 * (byte % 4);
            }
        }
    }
}

// One channel of one pixel of a run, from rows `k` and `k + 1`, as a pair of f16.
DEVICE u32 codes_at(const Words& words, u32 misalignment, int pixel_bytes, const Channel& channel, int pixel, int k) {
    // Two bytes of each row are paired first. Neighbouring 8-bit samples share that instruction.
    const int bit = 8 * pixel * pixel_bytes + channel.bit, word = bit / 32;
    const int byte = channel.depth == 8 ? bit % 32 / 16 * 2 : min(bit % 32 / 8, 2), shift = bit % 32 - 8 * byte;
    const auto aligned = [&](int row) {
        return __funnelshift_r(words.rows[row][word], words.rows[row][word + 1], 8 * misalignment);
    };
    const u32 pair = __byte_perm(aligned(k), aligned(k + 1), 0x5410 + byte * 0x1111);
    return channel.depth == 8 && shift == 8 ? __byte_perm(pair, 0, 0x4341)
                                            : pair >> shift & largest_value(channel) * 0x10001;
}

// A band's rows of a panel, by channel and by pixel of a run, and the sums of their weights.
struct PanelSums {
    float channels[MAX_CHANNELS][RUN][4];
    float totals[4];
};

// How many f16 stand for each weight, and for each filtered value.
struct Pieces {
    int weights;
    int values;
};

// sum += weights * samples. Tensor cores cut each sum towards zero, which adds up over thousands of
// rows. So for values in two pieces, a product starts from zero, and is added with ordinary rounding.
DEVICE void add_weighted(float (&sum)[4], const Fragment& weights, Pieces pieces, uint2 samples) {
    if (pieces.values == 1) {
        if (pieces.weights == 2) multiply_add(sum, weights.low, samples);
        return multiply_add(sum, weights.high, samples);
    }
    float product[4] = {};
    multiply_add(product, weights.low, samples);
    multiply_add(product, weights.high, samples);
    #pragma unroll
    for (int i = 0; i < 4; i++) sum[i] += product[i];
}

DEVICE int channels_in_plane(const Layout& layout) { return layout.channel_count / layout.plane_count; }

DEVICE void add_slice(PanelSums& sums, const Layout& layout, const Reader& reader, const Words& words,
                      const Fragment& weights, Pieces pieces) {
    add_weighted(sums.totals, weights, pieces, make_uint2(ONES, ONES));
    #pragma unroll
    for (int pixel = 0; pixel < RUN; pixel++) {
        #pragma unroll
        for (int c = 0; c < channels_in_plane(layout); c++) {
            const auto codes = [&](int k) {
                return codes_at(words, reader.misalignment, layout.pixel_bytes, layout.channels[c], pixel, k);
            };
            add_weighted(sums.channels[c][pixel], weights, pieces, make_uint2(codes(0), codes(2)));
        }
    }
}

// Sums a band's `slices`. The weights of the first `kept` are at `matrices`, and `weigh(slice)` works
// out any others.
template <class Weigh>
DEVICE PanelSums sum_panel(const Layout& layout, const Reader& reader, int slices, const u8* matrices, int kept,
                           Pieces pieces, Weigh weigh) {
    const auto from_shared = [&](int slice) {
        return load_matrix(matrices + slice * pieces.weights * MATRIX_BYTES, pieces.weights);
    };
    const int easy = any_lane(is_at_edge(reader, layout.pixel_bytes)) ? 0 : min(slices, kept);
    PanelSums sums = {};
    // A warp has the registers to read two slices before it filters either. There must be no branch
    // between them, or the compiler waits for the first before it asks for the second.
    Words words[2];
    #pragma unroll 1
    for (int slice = 0; slice + 2 <= easy; slice += 2) {
        #pragma unroll
        for (int i = 0; i < 2; i++) read_words(words[i], reader, layout.pixel_bytes, slice + i);
        #pragma unroll
        for (int i = 0; i < 2; i++) add_slice(sums, layout, reader, words[i], from_shared(slice + i), pieces);
    }
    if (easy & 1) {
        read_words(words[0], reader, layout.pixel_bytes, easy - 1);
        add_slice(sums, layout, reader, words[0], from_shared(easy - 1), pieces);
    }
    #pragma unroll 1
    for (int slice = easy; slice < slices; slice++) {
        const Fragment weights = slice < kept ? from_shared(slice) : weigh(slice);
        read_at_edge(words[0], reader, layout.pixel_bytes, slice);
        add_slice(sums, layout, reader, words[0], weights, pieces);
    }
    return sums;
}

// Channel `c` of the panel's first slice of columns (`half` 0) or its second, in codes. They are
// centred on zero, which leaves an f16 one more bit for them.
DEVICE Sums filtered_slice(const PanelSums& sums, const Channel& channel, int c, int half) {
    Sums values;
    #pragma unroll
    for (int i = 0; i < 2 * RUN; i++) {
        const int lower = i / RUN, pixel = i % RUN;
        const float scale = SUBNORMALS_IN_ONE * reciprocal(sums.totals[2 * lower]);
        element(values, lower, pixel) =
            fmaf(sums.channels[c][pixel][2 * lower + half], scale, -static_cast<float>(1 << (channel.depth - 1)));
    }
    return values;
}

// The plane of an input that holds its `p`th channel, where `p` need not be a constant.
DEVICE Rows source_plane(const Layout& layout, int p) {
    int plane = layout.channels[0].plane;
    #pragma unroll
    for (int other = 1; other < layout.plane_count; other++) plane = p == other ? layout.channels[other].plane : plane;
    return {header().source.planes[plane], header().source.pitches[plane]};
}

// Filters the leg's panels onto the round's `bands`, into shared memory. The warps take turns.
// `bands` are counted from `first_band`.
template <int P> DEVICE void filter_down(int first_band, Range bands, int leg) {
    const PartGrids& grids = Tile<P>::grids();
    const PartRoom& room = Tile<P>::room();
    int task = own_warp();
    #pragma unroll
    for (int i = 0; i < grids.layout.input_count; i++) {
        const Layout& layout = grids.layout.inputs[i];
        const InputRoom input = header().march.inputs[i];
        const Range slices = slices_of_leg(input, leg);
        const Pieces pieces = {room.weight_pieces[i], room.value_pieces[i]};
        const int slice_bytes = slice_matrices(grids.layout, room, i) * MATRIX_BYTES;
        const int panels = (length(slices) + 1) / 2, tasks = length(bands) * layout.plane_count * panels;
        const int row_bytes = coarser({0, header().source_width}, grids.inputs[i][0].shift).end * layout.pixel_bytes;
        const int end_pixel = min(slices.end * SIDE, header().reads[i][0].axis.window.end);
        #pragma unroll 1
        for (; task < tasks; task += SHAPE.warps) {
            const u32 band_and_plane = small_quotient(task, panels);
            const int b = band_and_plane / layout.plane_count, p = band_and_plane % layout.plane_count,
                      panel = task - band_and_plane * panels;
            const Range rows = header().reads[i][1].groups[bands.first + b];
            const Reader reader = reader_of(source_plane(layout, p), layout.pixel_bytes, row_bytes, rows,
                                            slices.first * SIDE + panel * PANEL, end_pixel);
            const u8* const matrices = in_shared(input.down_at + b * input.down_each * MATRIX_BYTES);
            const PanelSums sums = sum_panel(
                layout, reader, slices_in(length(rows)), matrices, room.kept_matrices, pieces,
                [&](int slice) { return weigh_slice(i, first_band + bands.first + b, rows.first + slice * SIDE); });
            u8* const filtered = in_shared(input.filtered_at + 2 * (b * input.panels + panel) * slice_bytes +
                                           p * pieces.values * MATRIX_BYTES);
            #pragma unroll
            for (int half = 0; half < 2; half++) {
                #pragma unroll
                for (int c = 0; c < channels_in_plane(layout); c++) {
                    store_matrix(filtered + half * slice_bytes + c * pieces.values * MATRIX_BYTES,
                                 to_fragment(filtered_slice(sums, layout.channels[c], c, half), !SHAPE.pass.swaps),
                                 pieces.values);
                }
            }
        }
        task -= tasks;
    }
}

#endif
