// The portable resampler: any GPU, format, ratio and alignment, in f32, with no tables.
//
// Each warp works alone on up to 32 columns by 8 rows of output, along the source's axes, one input
// channel at a time. It filters down 128 source columns at a time into shared memory, a lane to a
// column, and then each lane filters across them for its own output column.
//
// `src/gpu/kernel/portable.rs` makes the shape and cuts the tiles.

#include "abi/portable.cuh"

#ifndef CAPACITY
#define CAPACITY EMBEDDED_RECORDS
#endif

#include "common/any_shape.cuh"
#include "common/color_matrix.cuh"
#include "common/patches.cuh"
#include "common/samples.cuh"

// The source columns that are filtered down at a time, and the source rows whose weights are kept.
constexpr int COLUMNS = 128;
constexpr int HELD = 64;

// The rows of a column that a lane loads before it uses any, so that it waits for memory once for all of them.
constexpr int LOADED = 12;

struct Params {
    Shape shape;
    JobList list;
};

// A warp's shared memory. The float4s of one place have a value for each of its output rows.
struct Room {
    float4 columns[ROWS / 4][COLUMNS];
    float4 weights[ROWS / 4][HELD];
    Job job;
};

static_assert(sizeof(Room) == ROOM_BYTES);

DEVICE Room& room() { return reinterpret_cast<Room*>(shared_memory())[threadIdx.x / WARP]; }

// Adds `factor` times what the room has at `place` for each row.
template <int PLACES>
DEVICE void add_scaled(float (&sums)[ROWS], const float4 (&values)[ROWS / 4][PLACES], int place, float factor) {
    #pragma unroll
    for (int r = 0; r < ROWS; r += 4) {
        const float4 four = load<float4>(values[r / 4] + place);
        sums[r] = fmaf(four.x, factor, sums[r]);
        sums[r + 1] = fmaf(four.y, factor, sums[r + 1]);
        sums[r + 2] = fmaf(four.z, factor, sums[r + 2]);
        sums[r + 3] = fmaf(four.w, factor, sums[r + 3]);
    }
}

// How one input reaches this warp's outputs. Pairs are across, for this lane's column, and down,
// for row `lane % ROWS`.
struct Filter {
    Curve curve;
    Axis axes[2];
    Taps taps[2];
    Overflow overflows[2];
    Range reads[2];  // the samples that the whole warp reads
};

DEVICE float weight_of(const Filter& filter, int d, int sample) {
    const Taps& taps = filter.taps[d];
    if (!is_inside_window(filter.axes[d], taps.range)) {
        return folded_height(filter.axes[d], filter.curve, taps, filter.overflows[d], sample);
    }
    return contains(taps.range, sample) ? height(filter.axes[d], filter.curve, taps, sample - taps.edge) : 0.0f;
}

// Fills the room with the weights of the source rows from `first` on, and returns
// this lane's share of its output row's weights.
DEVICE float hold_rows(const Filter& filter, int first) {
    const int count = min(filter.reads[1].end - first, HELD);
    float share = 0.0f;
    __syncwarp();
    #pragma unroll 1
    for (int row = lane() / ROWS; row < count; row += WARP / ROWS) {
        const float weight = weight_of(filter, 1, first + row);
        store(&room().weights[lane() % ROWS / 4][row].x + lane() % 4, weight);
        share += weight;
    }
    __syncwarp();
    return share;
}

// The sum of the weights of output row `lane % ROWS`. The last rows stay held.
DEVICE float total_down(const Filter& filter) {
    float total = 0.0f, lost = 0.0f;
    #pragma unroll 1
    for (int first = filter.reads[1].first; first < filter.reads[1].end; first += HELD) {
        add_partial(total, lost, hold_rows(filter, first));
    }
    #pragma unroll
    for (int distance = ROWS; distance < WARP; distance *= 2) total += __shfl_xor_sync(ALL_LANES, total, distance);
    return total;
}

DEVICE void store_column(int place, const float (&values)[ROWS]) {
    #pragma unroll
    for (int r = 0; r < ROWS; r += 4) {
        store(room().columns[r / 4] + place, make_float4(values[r], values[r + 1], values[r + 2], values[r + 3]));
    }
}

// One column of one channel of a source.
struct SourceColumn {
    u64 top;  // the address of its first sample
    u32 pitch;
    int encoding;
    Channel channel;
};

DEVICE SourceColumn column_of(const Frame& source, const Layout& layout, int k, int x) {
    const Channel& channel = layout.channels[k];
    const u8* top = source.planes[channel.plane] + channel.bit / 8 + x * layout.pixel_bytes;
    return {kept(reinterpret_cast<u64>(top)), source.pitches[channel.plane], layout.encoding, channel};
}

DEVICE float sample_in(const SourceColumn& column, int row) {
    const u64 at = column.top + static_cast<u64>(column.pitch) * static_cast<u32>(row);
    return read_sample(reinterpret_cast<const u8*>(at), column.encoding, column.channel);
}

// Loads the rows from `first` on. The last one before `end` stands in for any past it.
DEVICE void load_rows(float (&samples)[LOADED], const SourceColumn& column, int first, int end) {
    // Each encoding has its own copy of the loads, since a branch between two loads would make the second wait for the
    // first.
    #pragma unroll
    for (int encoding = 0; encoding < ENCODINGS; encoding++) {
        if (encoding != column.encoding) continue;
        #pragma unroll
        for (int i = 0; i < LOADED; i++) {
            samples[i] = sample_in({column.top, column.pitch, encoding, column.channel}, min(first + i, end - 1));
        }
    }
}

// Zero times an infinity or a NaN is NaN, and zero times any other number is zero.
DEVICE bool are_finite(const float (&samples)[LOADED]) {
    float zero = 0.0f;
    #pragma unroll
    for (int i = 0; i < LOADED; i++) zero = fmaf(samples[i], 0.0f, zero);
    return zero == 0.0f;
}

// Adds a sample only to the rows that it is a tap of. An infinity or a NaN, such as a hole in a depth
// map, would spoil the other rows even with a weight of zero.
DEVICE void add_where_weighted(float (&sums)[ROWS], int place, float sample) {
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const float weight = load<float>(&room().weights[r / 4][place].x + r % 4);
        if (weight != 0.0f) sums[r] = fmaf(weight, sample, sums[r]);
    }
}

// Adds to `sums` column `x` of channel `k` in `rows`, which are the rows whose weights are held.
DEVICE void add_rows(float (&sums)[ROWS], const Frame& source, const Layout& layout, const Steps& steps, int k, int x,
                     Range rows) {
    const SourceColumn own = column_of(source, layout, k, x);
    #pragma unroll 1
    for (int first = rows.first; first < rows.end; first += LOADED) {
        float samples[LOADED] = {}, alphas[LOADED] = {};
        load_rows(samples, own, first, rows.end);
        if (layout.encoding != INTEGER && !are_finite(samples)) {
            // No format of floats has alpha, so there is nothing to premultiply.
            #pragma unroll 1
            for (int row = first; row < min(first + LOADED, rows.end); row++) {
                add_where_weighted(sums, row - rows.first, sample_in(own, row));
            }
            continue;
        }
        if (steps.premultiplies && k != steps.alpha_channel) {
            // A source that is premultiplied here has all its channels in one layout.
            load_rows(alphas, column_of(source, layout, steps.alpha_channel, x), first, rows.end);
            #pragma unroll
            for (int i = 0; i < LOADED; i++) samples[i] *= alphas[i];
        }
        #pragma unroll
        for (int i = 0; i < LOADED; i++) {
            if (first + i < rows.end) add_scaled(sums, room().weights, first + i - rows.first, samples[i]);
        }
    }
}

// Filters down column `x` of channel `k` into the room's column `place`.
DEVICE void filter_down(const Filter& filter, const Frame& source, const Layout& layout, const Steps& steps, int k,
                        int x, int place) {
    const Range rows = filter.reads[1];
    const bool are_held = rows.end - rows.first <= HELD;
    float sums[ROWS] = {}, lost[ROWS] = {};
    #pragma unroll 1
    for (int first = rows.first; first < rows.end; first += HELD) {
        if (!are_held) hold_rows(filter, first);
        float partial[ROWS] = {};
        add_rows(partial, source, layout, steps, k, x, {first, min(first + HELD, rows.end)});
        if (are_held) return store_column(place, partial);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) add_partial(sums[r], lost[r], partial[r]);
    }
    store_column(place, sums);
}

// Adds to `sums` this lane's taps among the columns from `first` up to `end` of channel `k`, and
// returns the sum of their weights.
DEVICE float add_columns(float (&sums)[ROWS], const Filter& filter, const Frame& source, const Layout& layout,
                         const Steps& steps, int k, int first, int end) {
    #pragma unroll 1
    for (int left = first; left < end; left += WARP) {
        filter_down(filter, source, layout, steps, k, min(left + lane(), end - 1), left - first + lane());
    }
    __syncwarp();
    float total = 0.0f;
    const Range own = samples_for(filter.axes[0], filter.taps[0].range);
    #pragma unroll 1
    for (int tap = max(own.first, first); tap < min(own.end, end); tap++) {
        const float weight = weight_of(filter, 0, tap);
        if (layout.encoding == INTEGER || weight != 0.0f) add_scaled(sums, room().columns, tap - first, weight);
        total += weight;
    }
    __syncwarp();
    return total;
}

// Sums channel `k` onto this lane's column of the warp's rows, and returns the sum of the weights across.
DEVICE float resample(float (&sums)[ROWS], const Filter& filter, const Frame& source, const Layout& layout,
                      const Steps& steps, int k) {
    const Range columns = filter.reads[0];
    float lost[ROWS] = {}, total = 0.0f, total_lost = 0.0f;
    #pragma unroll 1
    for (int first = columns.first; first < columns.end; first += COLUMNS) {
        float partial[ROWS] = {};
        const float partial_total =
            add_columns(partial, filter, source, layout, steps, k, first, min(first + COLUMNS, columns.end));
        if (columns.end - columns.first <= COLUMNS) {
            #pragma unroll
            for (int r = 0; r < ROWS; r++) sums[r] = partial[r];
            return partial_total;
        }
        add_partial(total, total_lost, partial_total);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) add_partial(sums[r], lost[r], partial[r]);
    }
    return total;
}

// The filter from input `i` to the outputs at `at`.
DEVICE Filter filter_for(const JobList& list, const PassShape& pass, const PartGrids& part, const Job& job, int i,
                         const int (&at)[2]) {
    Filter filter;
    filter.curve = pass.curve;
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        filter.axes[d] = axis_of(list, pass, part, job, i, d);
        filter.taps[d] = taps_of(filter.axes[d], pass.curve, at[d]);
        filter.overflows[d] = overflow_of(filter.axes[d], pass.curve, filter.taps[d]);
        // Taps move one way along an axis, so the first and last lanes hold the extremes.
        const Range own = samples_for(filter.axes[d], filter.taps[d].range);
        const auto of_lane = [&](int lane) {
            return Range{__shfl_sync(ALL_LANES, own.first, lane), __shfl_sync(ALL_LANES, own.end, lane)};
        };
        filter.reads[d] = hull(of_lane(0), of_lane(WARP - 1));
    }
    return filter;
}

// Resamples each channel of input `i` into `values`, which has the input channels of each row.
DEVICE void resample_input(float (&values)[ROWS][MAX_CHANNELS], const Filter& filter, const Frame& source,
                           const PartLayout& layout, int i) {
    const float own_scale = reciprocal(total_down(filter));
    wait_for_previous_kernel();
    UNROLL_IF_COMPILED_IN
    for (int k = 0; k < layout.inputs[i].channel_count; k++) {
        float sums[ROWS] = {};
        const float scale = reciprocal(resample(sums, filter, source, layout.inputs[i], layout.steps, k));
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const float value = sums[r] * (scale * __shfl_sync(ALL_LANES, own_scale, r));
            // An index that is not a constant would take `values` out of the registers.
            #pragma unroll
            for (int c = 0; c < MAX_CHANNELS; c++) {
                values[r][c] = c == i * layout.inputs[0].channel_count + k ? value : values[r][c];
            }
        }
    }
}

// Applies the non-linear stage to every row. Eight copies of that would nearly double the embedded PTX, which the
// driver has to compile. So the rows take turns at the first place, which keeps them in registers.
DEVICE void apply_non_linear_to_rows(const Steps& steps, const NonLinear& non_linear,
                                     float (&values)[ROWS][MAX_CHANNELS]) {
    UNROLL_IF_COMPILED_IN
    for (int turn = 0; turn < ROWS; turn++) {
        apply_non_linear(steps, non_linear, values[0]);
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++) {
            const float after_non_linear = values[0][c];
            #pragma unroll
            for (int r = 1; r < ROWS; r++) values[r - 1][c] = values[r][c];
            values[ROWS - 1][c] = after_non_linear;
        }
    }
}

// A lane's outputs: a column along the source's axes, so a row of the output after a swap.
struct Column {
    int x;  // the first one's place in the output
    int y;
    int swaps;
    int count;  // how many are on the canvas
};

template <class Word> DEVICE void write_each(u8* first, u32 stride, int count, const u64 (&units)[ROWS], int shift) {
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (r < count) store(first + static_cast<u64>(stride) * r, static_cast<Word>(units[r] >> shift));
    }
}

// Writes one unit of each pixel, from `first` on. Only the bytes whose bits are set in `covered`
// are written, since packed 4:2:2 shares its pixels between two parts.
DEVICE void write_units(u8* first, u32 stride, int count, int bytes, const u64 (&units)[ROWS], int covered) {
    const bool is_whole = is_whole_unit(bytes, covered, reinterpret_cast<u64>(first) | stride);
    if (bytes == 1) {
        write_each<u8>(first, stride, count, units, 0);
    } else if (bytes == 2 && is_whole) {
        write_each<u16>(first, stride, count, units, 0);
    } else if (bytes == 4 && is_whole) {
        write_each<u32>(first, stride, count, units, 0);
    } else {
        UNROLL_IF_COMPILED_IN
        for (int i = 0; i < bytes; i++) {
            if (covered >> i & 1) write_each<u8>(first + i, stride, count, units, 8 * i);
        }
    }
}

DEVICE void write_column(const Column& column, const Frame& frame, u64 slot_offset, const Layout& output,
                         const Pixel (&pixels)[ROWS]) {
    u64 units[ROWS] = {};
    int covered = 0;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= output.channel_count) continue;
        const Channel& channel = output.channels[c];
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            units[r] = (covered == 0 ? 0 : units[r]) | in_unit(output, channel, pixels[r].codes[c]);
        }
        covered |= bytes_of(output, channel);
        if (!ends_unit(output, c)) continue;
        const Rows rows =
            rows_from(frame, output, c, column.x * output.pixel_bytes + unit_offset(output, channel), column.y);
        write_units(rows.first + slot_offset, column.swaps ? output.pixel_bytes : rows.pitch, column.count,
                    unit_bytes(output), units, covered);
        covered = 0;
    }
}

// As `write_column`, into patches. The pixels take turns at the first place, which keeps them in registers.
DEVICE void write_column_in_patches(const Column& column, const Frame& frame, const Layout& output,
                                    const PatchShape& patches, Pixel (&pixels)[ROWS]) {
    #pragma unroll 1
    for (int r = 0; r < column.count; r++) {
        const Point place = {column.x + column.swaps * r, column.y + !column.swaps * r};
        u32 offset = offset_in_patches(patches, frame, output, place);
        #pragma unroll 1
        for (int copy = 0; copy < patches.copies; copy++, offset += patch_frame_bytes(patches, output)) {
            write_pixel(output, pixels[0], [&](int c) { return frame.planes[output.channels[c].plane] + offset; });
        }
        #pragma unroll
        for (int next = 1; next < ROWS; next++) pixels[next - 1] = pixels[next];
    }
}

DEVICE void make_tile(const JobList& list, const Shape& shape, int p, const Job& job) {
    const PassShape& pass = shape.pass;
    const PartGrids& grids = pass.parts[p];
    const JobPart& part = list.parts[p];
    const PartLayout& layout = grids.layout;
    Range tile[2];
    find_tile(list, pass, job, p, tile);
    const int rows_each = part.tile_size[1] / WARPS, x = tile[0].first + lane(), y = tile[1].first + warp() * rows_each;
    tile[1] = overlap(tile[1], {y, y + rows_each});
    if (length(tile[1]) <= 0) return;

    const Range columns = overlap(tile[0], picture_of(list, pass, grids, job, 0));
    const Range rows = overlap(tile[1], picture_of(list, pass, grids, job, 1));
    float values[ROWS][MAX_CHANNELS] = {};
    if (length(columns) > 0 && length(rows) > 0) {
        // Lanes outside the warp's share of the picture repeat its edge, and their results are dropped.
        const int at[2] = {nearest_in(columns, x), nearest_in(rows, y + lane() % ROWS)};
        UNROLL_IF_COMPILED_IN
        for (int i = 0; i < layout.input_count; i++) {
            resample_input(values, filter_for(list, pass, grids, job, i, at), frame_in(list, job.source).frame, layout,
                           i);
        }
    }

    if (x >= tile[0].end) return;
    const Column column = {pass.swaps ? y : x, pass.swaps ? x : y, pass.swaps, length(tile[1])};
    if (layout.steps.is_non_linear) apply_non_linear_to_rows(layout.steps, part.color.non_linear, values);
    const bool has_colors = pass.list.has_colors;
    if (has_colors) wait_for_previous_kernel();
    const ColorMatrix matrix = {has_colors, has_colors ? color_rows_of(list, job) : nullptr, grids};
    Pixel pixels[ROWS];
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const Pixel pixel = finish_after_non_linear(layout, part.color, values[r], column.x + column.swaps * r,
                                                    column.y + !column.swaps * r, matrix);
        pixels[r] =
            shown_or_padding(part.color, !shape.is_padded || (contains(columns, x) && contains(rows, y + r)), pixel);
    }
    wait_for_previous_kernel();
    const Frame& output = frame_in(list, job.output).frame;
    if (has_patches(pass)) {
        write_column_in_patches(column, output, layout.output, pass.list.patches, pixels);
    } else {
        write_column(column, output, job.slot * list.slot_bytes, layout.output, pixels);
    }
}

// With more than four blocks on a multiprocessor, registers spill.
KERNEL(WARPS * WARP, 4) resample_portably(Given<Params> params) {
    let_next_kernel_start();
    const JobList& list = params.list;
    const Shape& shape = shape_in_use(params.shape);
    Job& job = room().job;
    if (lane() == 0) job = job_of_block(list, shape.pass);
    __syncwarp();
    if (job.source == NO_RECORD) return;
    for_part(shape, makes_second_part(list, shape.pass, job),
             [&](const Shape& own, int p) INLINED { make_tile(list, own, p, job); });
}
