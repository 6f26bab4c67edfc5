// The portable resampler: any GPU, format, ratio and alignment, in f32, with no tables.
//
// Each warp works alone on 32 columns by 4 rows of output, along the source's axes, one input
// channel at a time. It filters down a stretch of source columns into shared memory, a lane to a
// column, and then each lane filters across that for its own output column.
//
// Built as it stands, it reads its shape from its parameters: that is the embedded PTX. With NVRTC
// at hand the shape is compiled in, which is faster.
// `src/gpu/kernel/portable.rs` makes the parameters.

#include "axis.cuh"
#include "pixels.cuh"

constexpr int WARPS = 4;
constexpr int ROWS = 4;       // output rows of a warp
constexpr int STRETCH = 128;  // source columns that are filtered down at a time
constexpr int HELD = 64;      // source rows whose weights are kept at a time
constexpr int MAX_FRAMES = 26;
constexpr int MAX_JOBS = 64;
constexpr u32 ALL_LANES = 0xffffffff;

struct PartShape {
    PartLayout layout;
    Spacing inputs[MAX_INPUTS][2];  // all along the source's x and y
    Spacing output[2];
};

struct Shape {
    int swaps;
    int flips[2];
    int is_field;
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
    int unused;
    u64 slot_bytes;
    Part parts[MAX_PARTS];
    Frame frames[MAX_FRAMES];
    Job jobs[MAX_JOBS];
};

// A warp's shared memory. Each float4 has a value for each of the warp's output rows.
struct Scratch {
    float4 columns[STRETCH];
    float4 weights[HELD];
    u32 rows[HELD];
};

// A sum of partial sums that keeps what rounding loses (Kahan). At the largest ratios there are
// thousands of them, and 16-bit results would drift.
struct Sum {
    float value;
    float lost;
};

DEVICE void add(Sum& sum, float term) {
    const float corrected = term + sum.lost, value = sum.value + corrected;
    sum = {value, corrected - (value - sum.value)};
}

DEVICE Scratch& scratch() { return reinterpret_cast<Scratch*>(shared_memory())[threadIdx.x / WARP]; }

DEVICE void add_scaled(float (&sums)[ROWS], float4 values, float factor) {
    sums[0] = fmaf(values.x, factor, sums[0]);
    sums[1] = fmaf(values.y, factor, sums[1]);
    sums[2] = fmaf(values.z, factor, sums[2]);
    sums[3] = fmaf(values.w, factor, sums[3]);
}

// Reads byte by byte, as no alignment is promised. `at` is the sample's first byte.
DEVICE float read_sample(const u8* at, int encoding, const Channel& channel) {
    u32 bits = load<u8>(at);
    if (channel.bit % 8 + channel.depth > 8) bits |= load<u8>(at + 1) << 8;
    if (encoding == INTEGER) return static_cast<float>(bits >> channel.bit % 8 & largest_code(channel));
    if (encoding == HALF) return from_half(bits);
    return __uint_as_float(bits | load<u8>(at + 2) << 16 | static_cast<u32>(load<u8>(at + 3)) << 24);
}

// Writes the bytes of `pixel` whose bits in `covered` are set: packed 4:2:2 shares its pixels
// between two parts.
DEVICE void write_pixel(u8* at, u64 pixel, int covered, int bytes) {
    const u32 address = static_cast<u32>(reinterpret_cast<u64>(at));
    if (bytes == 1) return store(at, static_cast<u8>(pixel));
    if (bytes == 2 && covered == 0x3 && address % 2 == 0) return store(at, static_cast<u16>(pixel));
    if (bytes == 4 && covered == 0xf && address % 4 == 0) return store(at, static_cast<u32>(pixel));
    #pragma unroll 1
    for (int i = 0; i < bytes; i++) {
        if (covered >> i & 1) store(at + i, static_cast<u8>(pixel >> 8 * i));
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
        const float weight = weight_of(filter.taps[1], filter.curve, first + row);
        store(&scratch().weights[row].x + lane() % ROWS, weight);
        if (lane() % ROWS == 0) store(scratch().rows + row, static_cast<u32>(mirrored(filter.windows[1], first + row)));
        share += weight;
    }
    __syncwarp();
    return share;
}

// The sum of the weights of output row `lane % ROWS`. The last rows stay held.
DEVICE float total_down(const Filter& filter) {
    Sum share = {};
    #pragma unroll 1
    for (int first = filter.reads[1].first; first < filter.reads[1].end; first += HELD) {
        add(share, hold_rows(filter, first));
    }
    float total = share.value;
    #pragma unroll
    for (int distance = ROWS; distance < WARP; distance *= 2) total += __shfl_xor_sync(ALL_LANES, total, distance);
    return total;
}

// Filters down the source column whose top sample is at `top`.
DEVICE float4 filter_down(const Filter& filter, const u8* top, u32 pitch, int encoding, const Channel& channel) {
    const Range rows = filter.reads[1];
    const bool is_held = rows.end - rows.first <= HELD;
    Sum sums[ROWS] = {};
    #pragma unroll 1
    for (int first = rows.first; first < rows.end; first += HELD) {
        if (!is_held) hold_rows(filter, first);
        float partial[ROWS] = {};
        #pragma unroll 4
        for (int row = 0; row < min(rows.end - first, HELD); row++) {
            const float sample = read_sample(top + static_cast<u64>(pitch) * load<u32>(scratch().rows + row), encoding, channel);
            add_scaled(partial, load<float4>(scratch().weights + row), sample);
        }
        if (is_held) return make_float4(partial[0], partial[1], partial[2], partial[3]);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) add(sums[r], partial[r]);
    }
    return make_float4(sums[0].value, sums[1].value, sums[2].value, sums[3].value);
}

// Resamples one channel onto this lane's column of the warp's rows, whose weights down sum to `totals`.
DEVICE void resample(const Filter& filter, const Frame& source, const Layout& layout, const Channel& channel,
                     const float (&totals)[ROWS], float (&values)[ROWS]) {
    const u8* const plane = source.planes[channel.plane] + channel.bit / 8;
    const u32 pitch = source.pitches[channel.plane];
    Sum sums[ROWS] = {}, total = {};
    #pragma unroll 1
    for (int first = filter.reads[0].first; first < filter.reads[0].end; first += STRETCH) {
        const int end = min(first + STRETCH, filter.reads[0].end);
        #pragma unroll 1
        for (int group = first; group < end; group += WARP) {
            const u8* top = plane + mirrored(filter.windows[0], group + lane()) * layout.pixel_bytes;
            store(scratch().columns + (group - first + lane()), filter_down(filter, top, pitch, layout.encoding, channel));
        }
        __syncwarp();
        float partial[ROWS] = {}, partial_total = 0.0f;
        const Range own = filter.taps[0].range;
        #pragma unroll 1
        for (int tap = max(own.first, first); tap < min(own.end, end); tap++) {
            const float weight = weight_of(filter.taps[0], filter.curve, tap);
            add_scaled(partial, load<float4>(scratch().columns + (tap - first)), weight);
            partial_total += weight;
        }
        __syncwarp();
        if (filter.reads[0].end - filter.reads[0].first <= STRETCH) {
            #pragma unroll
            for (int r = 0; r < ROWS; r++) values[r] = partial[r] * reciprocal(partial_total * totals[r]);
            return;
        }
        add(total, partial_total);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) add(sums[r], partial[r]);
    }
    #pragma unroll
    for (int r = 0; r < ROWS; r++) values[r] = sums[r].value * reciprocal(total.value * totals[r]);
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

// Finishes the colour step for the pixel at (x, y) of the output, and writes it.
DEVICE void write_channels(const Frame& output, u64 slot_offset, const PartLayout& layout, const ColorStep& color,
                           const float (&mixed)[MAX_CHANNELS], bool is_inside, int x, int y) {
    const float threshold = layout.is_dithered ? dither_threshold(x, y) : 0.0f;
    u64 pixel = 0;
    int covered = 0;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= layout.output.channel_count) break;
        const Channel& channel = layout.output.channels[c];
        const float dithered = layout.is_dithered ? fmaf(threshold, color.dither[c], mixed[c]) : mixed[c];
        const u32 code = encode(layout.output, color, c, is_inside ? __saturatef(dithered) : color.fill[c]);
        pixel |= static_cast<u64>(code & largest_code(channel)) << channel.bit;
        covered |= (2 << (channel.bit + channel.depth - 1) / 8) - (1 << channel.bit / 8);
        if (layout.output.plane_count > 1 || c + 1 == layout.output.channel_count) {
            u8* row = output.planes[channel.plane] + slot_offset + static_cast<u64>(output.pitches[channel.plane]) * static_cast<u32>(y);
            write_pixel(row + x * layout.output.pixel_bytes, pixel, covered, layout.output.pixel_bytes);
            pixel = covered = 0;
        }
    }
}

DEVICE void make_tile(const Params& params, const Shape& shape, const PartShape& part_shape, const Part& part) {
    const Job& job = params.jobs[blockIdx.z];
    const PartLayout& layout = part_shape.layout;
    const int first_x = blockIdx.x * WARP, x = first_x + lane();
    const int first_y = ((blockIdx.y - part.first_tile_row) * WARPS + threadIdx.x / WARP) * ROWS;
    if (first_x >= part.canvas[0] || first_y >= part.canvas[1]) return;

    const Range columns = picture_of(job.spans[0], part_shape.output[0]);
    Range rows = picture_of(job.spans[1], part_shape.output[1]);
    if (shape.is_field) rows = in_field(rows, params.output_field);
    const bool shows_picture = max(first_x, columns.first) < min(first_x + WARP, columns.end) &&
                               max(first_y, rows.first) < min(first_y + ROWS, rows.end);

    float mixed[ROWS][MAX_CHANNELS];
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++) mixed[r][c] = part.color.offset[c];
    }
    if (shows_picture) {
        // Lanes outside the picture repeat its edge, and their results are dropped.
        const int at[2] = {min(max(x, columns.first), columns.end - 1),
                           min(max(first_y + lane() % ROWS, rows.first), rows.end - 1)};
        UNROLL_IF_COMPILED_IN
        for (int i = 0; i < layout.input_count; i++) {
            const Filter filter = filter_for(params, shape, part_shape, job, i, at);
            const Layout& input = layout.inputs[i];
            const float own_total = total_down(filter);
            float totals[ROWS];
            #pragma unroll
            for (int r = 0; r < ROWS; r++) totals[r] = __shfl_sync(ALL_LANES, own_total, r);
            if (i == 0) wait_for_previous_kernel();
            UNROLL_IF_COMPILED_IN
            for (int k = 0; k < input.channel_count; k++) {
                float values[ROWS];
                resample(filter, params.frames[job.source], input, input.channels[k], totals, values);
                #pragma unroll
                for (int c = 0; c < MAX_CHANNELS; c++) {
                    const int channel = i * layout.inputs[0].channel_count + k;
                    if (!(layout.mixes[c] >> channel & 1)) continue;
                    const float share = part.color.mix[c][channel];
                    #pragma unroll
                    for (int r = 0; r < ROWS; r++) mixed[r][c] = fmaf(values[r], share, mixed[r][c]);
                }
            }
        }
    }

    wait_for_previous_kernel();
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int y = first_y + r;
        if (x >= part.canvas[0] || y >= part.canvas[1]) break;
        const bool is_inside = columns.first <= x && x < columns.end && rows.first <= y && y < rows.end;
        write_channels(params.frames[job.output], job.slot * params.slot_bytes, layout, part.color, mixed[r],
                       is_inside, shape.swaps ? y : x, shape.swaps ? x : y);
    }
}

// One block for each tile (x and y, with the second part's below the first's) of each job (z).
KERNEL(WARPS * WARP) resample_portably(const Params params) {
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
