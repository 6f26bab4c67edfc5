// The portable resampler: any GPU, format, ratio and alignment, in f32, with no tables.
//
// Each warp works alone on up to 32 columns by 8 rows of output, along the source's axes, one input
// channel at a time. It filters down a stretch of source columns into shared memory, a lane to a
// column, and then each lane filters across that for its own output column.
//
// Built as it stands, it reads its shape from its parameters: that is the embedded PTX. With NVRTC
// at hand the shape is compiled in, which is faster.
// `src/gpu/kernel/portable.rs` makes the parameters.

#include "axis.cuh"
#include "samples.cuh"

constexpr int WARPS = 4;
constexpr int ROWS = 8;       // output rows of a warp
constexpr int STRETCH = 128;  // source columns that are filtered down at a time
constexpr int HELD = 64;      // source rows whose weights are kept at a time
constexpr int MAX_FRAMES = 26;
constexpr int MAX_JOBS = 64;

struct PartShape {
    PartLayout layout;
    Spacing inputs[MAX_INPUTS][2];  // all along the source's x and y
    Spacing output[2];
};

struct Shape {
    int swaps;
    int flips[2];
    int is_field;
    int is_padded;
    Curve curve;
    int part_count;
    PartShape parts[MAX_PARTS];
};

#ifdef SHAPE_WORDS
DEFINE_SHAPE(Shape);
#define UNROLL_IF_COMPILED_IN _Pragma("unroll")
#else
#define UNROLL_IF_COMPILED_IN _Pragma("unroll 1")
#endif

// One picture to make: a window of one frame into another.
struct Job {
    Span spans[2];
    u8 source;  // places in `Params::frames`
    u8 output;
    u8 slot;    // how many times `Params::slot_bytes` past that frame the output lies
    u8 only_moves;
};

struct Part {
    ColorStep color;
    int canvas[2];  // the output's samples along the source's x and y
    int first_tile_row;
    int unused;
};

struct Params {
    Shape shape;
    int source_field;  // the first rows of the fields, if `is_field`
    int output_field;
    int share[2];      // the columns and rows that a warp makes
    u64 slot_bytes;
    Part parts[MAX_PARTS];
    Frame frames[MAX_FRAMES];
    Job jobs[MAX_JOBS];
};

// A warp's shared memory. The float4s of one place have a value for each of its output rows.
struct Scratch {
    float4 columns[ROWS / 4][STRETCH];
    float4 weights[ROWS / 4][HELD];
    u32 rows[HELD];
};

DEVICE Scratch& scratch() { return reinterpret_cast<Scratch*>(shared_memory())[threadIdx.x / WARP]; }

// Adds `factor` times what the scratch has at `place` for each row.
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

// How one input reaches this warp's outputs.
struct Filter {
    Curve curve;
    Range windows[2];
    Taps taps[2];    // across, for this lane's column; down, for row `lane % ROWS`
    Range reads[2];  // the taps of the whole warp
};

// Fills the scratch with the weights and places of the source rows from `first` on, and returns
// this lane's share of its output row's weights.
DEVICE float hold_rows(const Filter& filter, int first) {
    const int count = min(filter.reads[1].end - first, HELD);
    float share = 0.0f;
    __syncwarp();
    #pragma unroll 1
    for (int row = lane() / ROWS; row < count; row += WARP / ROWS) {
        const bool is_tap = filter.taps[1].range.first <= first + row && first + row < filter.taps[1].range.end;
        const float weight = is_tap ? weight_of(filter.taps[1], filter.curve, first + row) : 0.0f;
        store(&scratch().weights[lane() % ROWS / 4][row].x + lane() % 4, weight);
        if (lane() % ROWS == 0) store(scratch().rows + row, static_cast<u32>(mirrored(filter.windows[1], first + row)));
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
        store(scratch().columns[r / 4] + place, make_float4(values[r], values[r + 1], values[r + 2], values[r + 3]));
    }
}

// Filters down the source column whose top sample is at `top`, into the scratch's column `place`.
DEVICE void filter_down(const Filter& filter, u64 top, u32 pitch, int encoding, const Channel& channel, int place) {
    const Range rows = filter.reads[1];
    const bool are_held = rows.end - rows.first <= HELD;
    float sums[ROWS] = {}, lost[ROWS] = {};
    #pragma unroll 1
    for (int first = rows.first; first < rows.end; first += HELD) {
        if (!are_held) hold_rows(filter, first);
        float partial[ROWS] = {};
        #pragma unroll 4
        for (int row = 0; row < min(rows.end - first, HELD); row++) {
            const u64 at = top + static_cast<u64>(pitch) * load<u32>(scratch().rows + row);
            add_scaled(partial, scratch().weights, row, read_sample(reinterpret_cast<const u8*>(at), encoding, channel));
        }
        if (are_held) return store_column(place, partial);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) add_partial(sums[r], lost[r], partial[r]);
    }
    store_column(place, sums);
}

// Adds to `sums` this lane's taps among the source columns from `first` up to `end`, and returns
// the sum of their weights.
DEVICE float add_stretch(float (&sums)[ROWS], const Filter& filter, const Frame& source, const Layout& layout,
                         const Channel& channel, int first, int end) {
    const u8* const plane = source.planes[channel.plane] + channel.bit / 8;
    #pragma unroll 1
    for (int group = first; group < end; group += WARP) {
        const u8* top = plane + mirrored(filter.windows[0], group + lane()) * layout.pixel_bytes;
        filter_down(filter, kept(reinterpret_cast<u64>(top)), source.pitches[channel.plane], layout.encoding, channel,
                    group - first + lane());
    }
    __syncwarp();
    float total = 0.0f;
    const Range own = filter.taps[0].range;
    #pragma unroll 1
    for (int tap = max(own.first, first); tap < min(own.end, end); tap++) {
        const float weight = weight_of(filter.taps[0], filter.curve, tap);
        add_scaled(sums, scratch().columns, tap - first, weight);
        total += weight;
    }
    __syncwarp();
    return total;
}

// Sums one channel onto this lane's column of the warp's rows, and returns the sum of the weights across.
DEVICE float resample(float (&sums)[ROWS], const Filter& filter, const Frame& source, const Layout& layout,
                      const Channel& channel) {
    const Range columns = filter.reads[0];
    float lost[ROWS] = {}, total = 0.0f, total_lost = 0.0f;
    #pragma unroll 1
    for (int first = columns.first; first < columns.end; first += STRETCH) {
        float partial[ROWS] = {};
        const float partial_total = add_stretch(partial, filter, source, layout, channel, first, min(first + STRETCH, columns.end));
        if (columns.end - columns.first <= STRETCH) {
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

// The filter from input `i` to the outputs at `at`, which lie in the picture.
DEVICE Filter filter_for(const Params& params, const Shape& shape, const PartShape& part, const Job& job,
                         int i, const int (&at)[2]) {
    Filter filter;
    filter.curve = shape.curve;
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        Axis axis = axis_of(job.spans[d], shape.flips[d], job.only_moves, part.inputs[i][d], part.output[d]);
        if (d == 1 && shape.is_field) axis = between_fields(axis, params.source_field, params.output_field);
        filter.windows[d] = axis.window;
        filter.taps[d] = taps_of(axis, shape.curve, job.only_moves, at[d]);
        // Taps move one way along an axis, so the first and last lanes hold the extremes.
        const int lowest = shape.flips[d] ? WARP - 1 : 0;
        filter.reads[d] = {__shfl_sync(ALL_LANES, filter.taps[d].range.first, lowest),
                           __shfl_sync(ALL_LANES, filter.taps[d].range.end, WARP - 1 - lowest)};
    }
    return filter;
}

// Adds input channel `channel` to each output channel's rows.
DEVICE void mix_in(float (&mixed)[MAX_CHANNELS][ROWS], const PartLayout& layout, const ColorStep& color, int channel,
                   const float (&values)[ROWS]) {
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            if (layout.mixes[c] >> channel & 1) mixed[c][r] = fmaf(values[r], color.mix[c][channel], mixed[c][r]);
        }
    }
}

// Resamples each channel of an input, and mixes it in.
DEVICE void add_input(float (&mixed)[MAX_CHANNELS][ROWS], const Filter& filter, const Frame& source,
                      const PartLayout& layout, const ColorStep& color, int i) {
    const float own_scale = reciprocal(total_down(filter));
    wait_for_previous_kernel();
    UNROLL_IF_COMPILED_IN
    for (int k = 0; k < layout.inputs[i].channel_count; k++) {
        float values[ROWS] = {};
        const float scale = reciprocal(resample(values, filter, source, layout.inputs[i], layout.inputs[i].channels[k]));
        #pragma unroll
        for (int r = 0; r < ROWS; r++) values[r] *= scale * __shfl_sync(ALL_LANES, own_scale, r);
        mix_in(mixed, layout, color, i * layout.inputs[0].channel_count + k, values);
    }
}

// A lane's outputs: a column along the source's axes, so a row of the output after a swap.
struct Column {
    int x;        // the first one's place in the output
    int y;
    int swaps;
    int count;    // how many are on the canvas
    Range shown;  // and which are in the picture
};

template <class Word> DEVICE void write_each(u8* first, u32 stride, int count, const u64 (&pixels)[ROWS], int shift) {
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (r < count) store(first + static_cast<u64>(stride) * r, static_cast<Word>(pixels[r] >> shift));
    }
}

// Writes the bytes of each pixel whose bits in `covered` are set: packed 4:2:2 shares its pixels
// between two parts.
DEVICE void write_pixels(const Column& column, u8* plane, u32 pitch, int bytes, const u64 (&pixels)[ROWS], int covered) {
    u8* const first = plane + static_cast<u64>(pitch) * static_cast<u32>(column.y) + column.x * bytes;
    const u32 stride = column.swaps ? bytes : pitch;
    const bool is_whole = covered + 1 == 1 << bytes && ((reinterpret_cast<u64>(first) | stride) & (bytes - 1)) == 0;
    if (bytes == 1) {
        write_each<u8>(first, stride, column.count, pixels, 0);
    } else if (bytes == 2 && is_whole) {
        write_each<u16>(first, stride, column.count, pixels, 0);
    } else if (bytes == 4 && is_whole) {
        write_each<u32>(first, stride, column.count, pixels, 0);
    } else {
        UNROLL_IF_COMPILED_IN
        for (int i = 0; i < bytes; i++) {
            if (covered >> i & 1) write_each<u8>(first + i, stride, column.count, pixels, 8 * i);
        }
    }
}

// Finishes the colour step, and writes each plane once its pixels are whole.
DEVICE void write_column(const Column& column, const Frame& output, u64 slot_offset, const PartLayout& layout,
                         const ColorStep& color, const float (&mixed)[MAX_CHANNELS][ROWS]) {
    u64 pixels[ROWS] = {};
    int covered = 0;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= layout.output.channel_count) continue;
        const Channel& channel = layout.output.channels[c];
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            float unit = mixed[c][r];
            if (layout.is_dithered) {
                unit = fmaf(dither_threshold(column.x + column.swaps * r, column.y + !column.swaps * r), color.dither[c], unit);
            }
            unit = column.shown.first <= r && r < column.shown.end ? __saturatef(unit) : color.fill[c];
            const u64 sample = static_cast<u64>(encode(layout.output, color, c, unit) & largest_code(channel)) << channel.bit;
            pixels[r] = covered == 0 ? sample : pixels[r] | sample;
        }
        covered |= bytes_of(channel);
        if (layout.output.plane_count > 1 || c + 1 == layout.output.channel_count) {
            write_pixels(column, output.planes[channel.plane] + slot_offset, output.pitches[channel.plane],
                         layout.output.pixel_bytes, pixels, covered);
            covered = 0;
        }
    }
}

DEVICE void make_tile(const Params& params, const Shape& shape, const PartShape& part_shape, const Part& part) {
    const Job& job = params.jobs[blockIdx.z];
    const PartLayout& layout = part_shape.layout;
    const int first_x = blockIdx.x * params.share[0], x = first_x + lane();
    const int first_y = ((blockIdx.y - part.first_tile_row) * WARPS + warp()) * params.share[1];
    const int end_x = min(first_x + params.share[0], part.canvas[0]), end_y = min(first_y + params.share[1], part.canvas[1]);
    if (first_x >= end_x || first_y >= end_y) return;

    // The warp's share of the picture.
    Range columns = picture_of(job.spans[0], part_shape.output[0]), rows = picture_of(job.spans[1], part_shape.output[1]);
    if (shape.is_field) rows = in_field(rows, params.output_field);
    columns = {max(columns.first, first_x), min(columns.end, end_x)};
    rows = {max(rows.first, first_y), min(rows.end, end_y)};

    float mixed[MAX_CHANNELS][ROWS];
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        #pragma unroll
        for (int r = 0; r < ROWS; r++) mixed[c][r] = part.color.offset[c];
    }
    if (columns.first < columns.end && rows.first < rows.end) {
        // Lanes outside it repeat its edge, and their results are dropped.
        const int at[2] = {min(max(x, columns.first), columns.end - 1),
                           min(max(first_y + lane() % ROWS, rows.first), rows.end - 1)};
        UNROLL_IF_COMPILED_IN
        for (int i = 0; i < layout.input_count; i++) {
            add_input(mixed, filter_for(params, shape, part_shape, job, i, at), params.frames[job.source], layout, part.color, i);
        }
    }

    if (x >= end_x) return;
    const bool is_shown = columns.first <= x && x < columns.end;
    const Range shown = shape.is_padded ? Range{rows.first - first_y, is_shown ? rows.end - first_y : 0} : Range{0, ROWS};
    const Column column = {shape.swaps ? first_y : x, shape.swaps ? x : first_y, shape.swaps, end_y - first_y, shown};
    wait_for_previous_kernel();
    write_column(column, params.frames[job.output], job.slot * params.slot_bytes, layout, part.color, mixed);
}

// One block for each tile (x and y, with the second part's below the first's) of each job (z).
// With more than four on a multiprocessor, registers spill.
KERNEL(WARPS * WARP, 4) resample_portably(const Params params) {
    let_next_kernel_start();
    const int is_second = static_cast<int>(blockIdx.y) >= params.parts[1].first_tile_row;
#ifdef SHAPE_WORDS
    if (SHAPE.part_count == 2 && is_second) {
        make_tile(params, SHAPE, SHAPE.parts[1], params.parts[1]);
    } else {
        make_tile(params, SHAPE, SHAPE.parts[0], params.parts[0]);
    }
#else
    const int part = params.shape.part_count == 2 && is_second;
    make_tile(params, params.shape, params.shape.parts[part], params.parts[part]);
#endif
}
