// The two-step resampler: for steep ratios, where a few outputs each sum a great many samples.
//
// It is launched twice. The first launch shrinks a steep axis, from the source into f32 scratch
// memory. A line is a source column or row along that axis, so the scratch is small: a value for
// each output along the axis, channel and line. The second launch sums over the lines, and finishes
// the pixels. In both, threads share out each long sum, so the whole GPU works on any ratio.
//
// Edges, siting, crop and flips are all in the weights.
// `src/gpu/kernel/two_step/` makes the shape, the tables and the parameters.

#include "abi/two_step.cuh"
#include "common/params.cuh"
#include "common/samples.cuh"

DEFINE_SHAPE(Shape);

// What a thread sums in the first step: by channel, output and line.
typedef float Partials[MAX_CHANNELS][GROUP][RUN];

DEVICE float* scratch_of_block(const Params& params) { return params.scratch + blockIdx.y * params.scratch_floats; }

DEVICE float sample_of(const Run& run, const Layout& layout, const Channel& channel, int pixel) {
    const int bit = pixel * layout.pixel_bytes * 8 + channel.bit;
    const u32 word = run.words[bit / 32];
    if (layout.encoding == FLOAT) return __uint_as_float(word);
    if (layout.encoding == HALF) return from_half(word >> bit % 32);
    if (layout.encoding == BFLOAT) return __uint_as_float(word >> bit % 32 << 16);
    if (channel.depth == 8) return byte_to_float(word, bit % 32 / 8);
    return code_to_float(word >> bit % 32 & largest_value(channel));
}

DEVICE const u8* pixel_at(const Frame& frame, const Layout& layout, const Channel& channel, u32 line, u32 tap) {
    const u32 x = SHAPE.first_axis ? line : tap, y = SHAPE.first_axis ? tap : line;
    return frame.planes[channel.plane] + static_cast<u64>(frame.pitches[channel.plane]) * y + x * layout.pixel_bytes;
}

// Whether a run of lines is a run of pixels that wide loads can read.
DEVICE bool has_aligned_runs(const Frame& frame, const Layout& layout) {
    bool are_aligned = SHAPE.first_axis == 1;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        are_aligned &= is_aligned(rows_of(frame, layout, p, {}), 4 * access_words(layout.pixel_bytes));
    }
    return are_aligned;
}

// Sums every `team`th tap from `member` on, and loads AT_ONCE of them together.
// `read(channel, tap, values)` gives the run's samples.
template <int AT_ONCE, class Read>
DEVICE void sum_taps(Partials& sums, const Params& params, const Layout& layout, const Tile& tile, int member, int team,
                     Read read) {
    #pragma unroll AT_ONCE
    for (int tap = member; tap < tile.taps; tap += team) {
        const uint4 bits = load_constant(params.weights + (tile.weights + tap));
        const u32 weights[GROUP] = {bits.x, bits.y, bits.z, bits.w};
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) {
            float values[RUN];
            read(layout.channels[c], tile.first_tap + tap, values);
            #pragma unroll
            for (int i = 0; i < GROUP * RUN; i++) {
                float& sum = sums[c][i / RUN][i % RUN];
                sum = fmaf(values[i % RUN], __uint_as_float(weights[i / RUN]), sum);
            }
        }
    }
}

// A team member's share of the run of lines that starts at `line` of the tile.
DEVICE void sum_run(Partials& sums, const Params& params, const Layout& layout, const Tile& tile, int line, int member,
                    int team) {
    const Frame& source = frames_of_block(params).source;
    if (line + RUN <= tile.lines && has_aligned_runs(source, layout)) {
        sum_taps<4>(sums, params, layout, tile, member, team,
                    [&](const Channel& channel, int tap, float (&values)[RUN]) {
                        const u8* at = pixel_at(source, layout, channel, tile.first_line + line, tap);
                        const int width = access_words(layout.pixel_bytes);
                        Run run = {};
            #pragma unroll
                        for (int i = 0; i < layout.pixel_bytes; i += width) {
                            load_words(run.words + i, at + 4 * i, width);
                        }
            #pragma unroll
                        for (int i = 0; i < RUN; i++) values[i] = sample_of(run, layout, channel, i);
                    });
    } else if (line < tile.lines) {
        sum_taps<2>(sums, params, layout, tile, member, team,
                    [&](const Channel& channel, int tap, float (&values)[RUN]) {
            #pragma unroll
                        for (int i = 0; i < RUN; i++) {
                            const u8* at =
                                pixel_at(source, layout, channel, tile.first_line + min(line + i, tile.lines - 1), tap);
                            values[i] = read_sample(at + channel.bit / 8, layout.encoding, channel);
                        }
                    });
    }
}

// Shared memory holds one channel's partial sums, by team member, output and line.
DEVICE float* partial_at(int lines, int member, int output, int line) {
    return reinterpret_cast<float*>(shared_memory()) + (member * GROUP + output) * lines + line;
}

// Adds up the team members' partial sums of channel `c`, into the scratch.
DEVICE void gather_channel(const Params& params, const Layout& layout, const Tile& tile, int c, int team, int lines) {
    #pragma unroll 1
    for (u32 i = threadIdx.x; i < static_cast<u32>(tile.outputs * lines); i += THREADS) {
        const int output = i / lines, line = i % lines;
        float sum = 0.0f, lost = 0.0f;
        #pragma unroll 4
        for (int member = 0; member < team; member++) {
            add_partial(sum, lost, load<float>(partial_at(lines, member, output, line)));
        }
        const u32 place = tile.scratch + (output * layout.channel_count + c) * tile.scratch_pitch + line;
        if (line < tile.lines) store(scratch_of_block(params) + place, sum);
    }
}

DEVICE void shrink_input(const Params& params, const Layout& layout, int team, const Tile& tile) {
    // Neighbouring threads read neighbouring pixels.
    const int runs = THREADS / team;
    const int member = SHAPE.first_axis ? threadIdx.x / runs : threadIdx.x % team;
    const int line = (SHAPE.first_axis ? threadIdx.x % runs : threadIdx.x / team) * RUN;
    wait_for_previous_kernel();
    Partials sums = {};
    sum_run(sums, params, layout, tile, line, member, team);
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) {
        if (c > 0) __syncthreads();
        #pragma unroll
        for (int output = 0; output < GROUP; output++) {
            const float (&run)[RUN] = sums[c][output];
            store(partial_at(runs * RUN, member, output, line), make_float4(run[0], run[1], run[2], run[3]));
        }
        __syncthreads();
        gather_channel(params, layout, tile, c, team, runs * RUN);
    }
}

DEVICE void shrink(const Params& params, const PartShape& shape, const Tile& tile) {
    const PartLayout& layout = shape.layout;
    if (layout.input_count == 2 && tile.input == 1) {
        shrink_input(params, layout.inputs[1], shape.shrinking_team[1], tile);
    } else if (layout.input_count > 0) {
        shrink_input(params, layout.inputs[0], shape.shrinking_team[0], tile);
    }
}

// The entry in `Params::groups` of an output along the first axis: where its lines lie in the scratch.
struct ScratchEntry {
    u32 place;
    u32 pitch;
};

// The entry in `Params::groups` of an output along the second axis. Its weights end where the next entry's begin.
struct LinesEntry {
    u32 first_line;
    u32 first_weight;
};

template <class Entry> DEVICE Entry entry_of(const Params& params, const InputSetup& input, int axis, int output) {
    const uint2 entry = load_constant(params.groups + (input.first_group[axis] + output));
    return {entry.x, entry.y};
}

// Sums one input's lines for the output pixel at `at`, along the source's axes, and leaves the
// results with every member of the team.
DEVICE void sum_lines(float* sums, const Params& params, const Layout& layout, const InputSetup& input,
                      const int (&at)[2], bool is_shown, int team) {
    const int first = SHAPE.first_axis, other = 1 - first;
    const ScratchEntry scratch = entry_of<ScratchEntry>(params, input, first, at[first]);
    const LinesEntry own = entry_of<LinesEntry>(params, input, other, at[other]);
    const int taps =
        is_shown ? entry_of<LinesEntry>(params, input, other, at[other] + 1).first_weight - own.first_weight : 0;
    const float* const weights = reinterpret_cast<const float*>(params.weights) + own.first_weight;
    const float* const lines = scratch_of_block(params) + (scratch.place + own.first_line);
    float lost[MAX_CHANNELS] = {};
    wait_for_previous_kernel();
    #pragma unroll 4
    for (int tap = threadIdx.x % team; tap < taps; tap += team) {
        const float weight = load_constant(weights + tap);
        #pragma unroll
        for (int c = 0; c < layout.channel_count; c++) {
            add_partial(sums[c], lost[c], weight * load<float>(lines + (c * scratch.pitch + tap)));
        }
    }
    #pragma unroll
    for (int c = 0; c < layout.channel_count; c++) {
        #pragma unroll
        for (int distance = 1; distance < team; distance *= 2) sums[c] += __shfl_xor_sync(ALL_LANES, sums[c], distance);
    }
}

// Writes only the part's own bytes, since packed 4:2:2 shares its pixels between two parts.
DEVICE void write_pixel(const Frame& frame, const Layout& output, const Pixel& pixel, int x, int y) {
    u64 unit = 0;
    int covered = 0;
    #pragma unroll
    for (int c = 0; c < output.channel_count; c++) {
        const Channel& channel = output.channels[c];
        unit |= in_unit(output, channel, pixel.codes[c]);
        covered |= bytes_of(output, channel);
        if (!ends_unit(output, c)) continue;
        u8* const at = rows_from(frame, output, c, x * output.pixel_bytes + unit_offset(output, channel), y).first;
        #pragma unroll
        for (int i = 0; i < unit_bytes(output); i++) {
            if (covered >> i & 1) store(at + i, static_cast<u8>(unit >> 8 * i));
        }
        unit = covered = 0;
    }
}

DEVICE u32 pixels_of(const Part& part) { return part.canvas[0] * part.canvas[1]; }
DEVICE u32 pixels_in_block(const PartShape& shape) { return THREADS / shape.finishing_team; }

DEVICE u32 blocks_of(const PartShape& shape, const Part& part) {
    return (pixels_of(part) + pixels_in_block(shape) - 1) / pixels_in_block(shape);
}

// A team makes one output pixel. Neighbouring teams sum neighbouring lines.
DEVICE void make_pixels(const Params& params, const PartShape& shape, const Part& part, u32 block) {
    const PartLayout& layout = shape.layout;
    const u32 own = block * pixels_in_block(shape) + threadIdx.x / shape.finishing_team,
              pixel = min(own, pixels_of(part) - 1);
    // Pixels are counted along the other axis first. The canvas is in the output's axes.
    const int other_axis = 1 - SHAPE.first_axis;
    const u32 length = part.canvas[SHAPE.swaps ? SHAPE.first_axis : other_axis];
    const int first = pixel / length, other = pixel % length;
    const int at[2] = {SHAPE.first_axis ? other : first, SHAPE.first_axis ? first : other};
    const int x = at[SHAPE.swaps], y = at[!SHAPE.swaps];
    float sums[MAX_CHANNELS] = {};
    #pragma unroll
    for (int i = 0; i < layout.input_count; i++) {
        sum_lines(sums + i * layout.inputs[0].channel_count, params, layout.inputs[i], part.inputs[i], at,
                  is_inside(part.picture, x, y), shape.finishing_team);
    }
    wait_for_previous_kernel();
    if (own != pixel || threadIdx.x % shape.finishing_team != 0) return;
    const Pixel made =
        shown_or_padding(part.color, is_inside(part.picture, x, y), finish_pixel(layout, part.color, sums, x, y));
    write_pixel(frames_of_block(params).output, layout.output, made, x, y);
}

KERNEL(THREADS, SHAPE.blocks) resample_in_two_steps(Given<Params> params) {
    let_next_kernel_start();
    if (params.step == 0) {
        const Tile tile = load_entry<Tile>(params.tiles, blockIdx.x);
        if (SHAPE.part_count == 1 || tile.part == 0) {
            shrink(params, SHAPE.parts[0], tile);
        } else {
            shrink(params, SHAPE.parts[1], tile);
        }
    } else {
        // The second part's blocks follow the first's.
        const u32 first_blocks = blocks_of(SHAPE.parts[0], params.parts[0]);
        if (SHAPE.part_count == 1 || blockIdx.x < first_blocks) {
            make_pixels(params, SHAPE.parts[0], params.parts[0], blockIdx.x);
        } else {
            make_pixels(params, SHAPE.parts[1], params.parts[1], blockIdx.x - first_blocks);
        }
    }
}
