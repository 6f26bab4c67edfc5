// The mover: crops, turns, repacks and converts sample by sample, with no resampling.
//
// A block stages its tile's source pixels in shared memory, gathers them into runs of the output
// tile, and stores that tile. So global memory sees only whole chunks along rows, whatever the
// turn. `src/gpu/kernel/mover.rs` makes the shape, the tiles and the parameters.

#include "params.cuh"

constexpr int THREADS = 256;

struct PartShape {
    PartLayout layout;  // with at most one input
    int copies_codes;   // whether each output channel is an input channel as it stands, or constant
    int width;          // the output tile, in pixels: powers of two, from 16
    int height;
    int staged_pitch;   // the bytes from one staged row to the next
    int staged_bytes;   // and from one staged plane to the next
    int step[2];        // and from a staged pixel to the one that the output shows right of it, or below
    int output_at;      // where the output tile starts in shared memory
    int output_pitch;
};

struct Shape {
    int swaps;
    int is_padded;
    int part_count;
    PartShape parts[MAX_PARTS];
};

DEFINE_SHAPE(Shape);

// Shared memory has room for a whole tile's source, even where that would lie outside the window.
struct Tile {
    Region input;
    Region output;
    int part;
    int x;          // the output tile's first column
    int staged_at;  // where the input region goes in shared memory
    int corner;     // where the source of the tile's first pixel is
};

DEVICE u64 load_pixel(const u8* at, int bytes) {
    if (bytes == 8) return load<u64>(at);
    if (bytes == 4) return load<u32>(at);
    const int step = bytes % 2 == 0 ? 2 : 1;
    u64 pixel = 0;
    #pragma unroll
    for (int i = 0; i < bytes; i += step) {
        pixel |= static_cast<u64>(step == 2 ? load<u16>(at + i) : load<u8>(at + i)) << 8 * i;
    }
    return pixel;
}

// Makes every output channel of the pixel at (x, y), whose source is staged at `at`.
DEVICE void move_pixel(const PartShape& shape, const Part& part, const u8* at, int x, int y,
                       u32 (&codes)[MAX_CHANNELS][RUN], int pixel) {
    const PartLayout& layout = shape.layout;
    const Layout& input = layout.inputs[0];
    u32 read[MAX_CHANNELS] = {};
    float values[MAX_CHANNELS] = {};
    #pragma unroll
    for (int i = 0; i < input.channel_count; i++) {
        const Channel& channel = input.channels[i];
        const u64 bits = load_pixel(at + i % input.plane_count * shape.staged_bytes, input.pixel_bytes);
        read[i] = static_cast<u32>(bits >> channel.bit) & largest_code(channel);
        values[i] = code_to_float(read[i]);
    }
    #pragma unroll
    for (int c = 0; c < layout.output.channel_count; c++) {
        u32 code = encode(layout.output, part.color, c, __saturatef(mixed(layout, part.color, c, values, x, y)));
        #pragma unroll
        for (int i = 0; i < input.channel_count; i++) {
            if (shape.copies_codes && layout.mixes[c] == 1 << i) code = read[i];
        }
        const bool is_padding = SHAPE.is_padded && !is_inside(part.picture, x, y);
        codes[c][pixel] = is_padding ? encode(layout.output, part.color, c, part.color.fill[c]) : code;
    }
}

// Fills the output tile. A warp takes a patch whose reads spread over the banks: a row of runs,
// or after a swap 16 rows of two runs, which are neighbouring pixels of eight source rows.
DEVICE void gather(const PartShape& shape, const Part& part, const Tile& tile) {
    const Layout& output = shape.layout.output;
    const int runs = shape.width / RUN;
    const int warp_runs = SHAPE.swaps ? 2 : min(runs, WARP), warp_rows = WARP / warp_runs;
    const int warps_across = min(runs / warp_runs, THREADS / WARP);
    const int block_runs = warps_across * warp_runs, block_rows = THREADS / block_runs;
    const int first_x = (warp() % warps_across * warp_runs + lane() % warp_runs) * RUN;
    const int first_y = warp() / warps_across * warp_rows + lane() / warp_runs;
    #pragma unroll
    for (int down = 0; down < shape.height; down += block_rows) {
        #pragma unroll
        for (int across = 0; across < shape.width; across += block_runs * RUN) {
            const int x = first_x + across, y = first_y + down;
            const u8* source = shared_memory() + tile.corner + x * shape.step[0] + y * shape.step[1];
            u32 codes[MAX_CHANNELS][RUN];
            #pragma unroll
            for (int pixel = 0; pixel < RUN; pixel++) {
                move_pixel(shape, part, source + pixel * shape.step[0], tile.x + x + pixel,
                           tile.output.first_row + y, codes, pixel);
            }
            pack(shared_memory() + shape.output_at + y * shape.output_pitch + x * output.pixel_bytes,
                 shape.height * shape.output_pitch, output, codes);
        }
    }
}

DEVICE void move_tile(const Params& params, const PartShape& shape, const Part& part, const Tile& tile) {
    const FramePair& frames = frames_of_block(params);
    const Layout& input = shape.layout.inputs[0];
    if (may_start_early(params)) prefetch_region(frames.source, input, tile.input);
    wait_for_previous_kernel();

    const Rows staged = {shared_memory() + tile.staged_at, static_cast<u32>(shape.staged_pitch)};
    stage(staged, shape.staged_bytes, frames.source, input, tile.input, THREADS);
    end_copy_group();
    wait_for_copies<0>();
    __syncthreads();

    gather(shape, part, tile);
    __syncthreads();

    const Rows made = {shared_memory() + shape.output_at, static_cast<u32>(shape.output_pitch)};
    store_tile(frames.output, shape.layout.output, tile.output, made, shape.width, shape.height, THREADS);
}

KERNEL(THREADS) move_samples(const Params params) {
    let_next_kernel_start();
    const Tile tile = load_entry<Tile>(params.tiles, blockIdx.x);
    if (SHAPE.part_count == 1 || tile.part == 0) {
        move_tile(params, SHAPE.parts[0], params.parts[0], tile);
    } else {
        move_tile(params, SHAPE.parts[1], params.parts[1], tile);
    }
}
