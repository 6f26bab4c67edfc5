// The mover: crops, turns, repacks and converts sample by sample, with no resampling.
//
// A block stages its tile's source pixels in shared memory, gathers them into runs of the output
// tile, and stores that tile. So global memory sees only whole chunks along rows, whatever the
// turn. `src/gpu/kernel/mover.rs` makes the shape, the tiles and the parameters.

#include "abi/mover.cuh"
#include "common/params.cuh"

DEFINE_SHAPE(Shape);

DEVICE u64 load_pixel(const u8* at, int bytes) {
    if (bytes == 8) return load<u64>(at);
    if (bytes == 4) return load<u32>(at);
    const int load_bytes = bytes % 2 == 0 ? 2 : 1;
    u64 pixel = 0;
    #pragma unroll
    for (int i = 0; i < bytes; i += load_bytes) {
        pixel |= static_cast<u64>(load_bytes == 2 ? load<u16>(at + i) : load<u8>(at + i)) << 8 * i;
    }
    return pixel;
}

// The output pixel at (x, y), whose source is staged at `at`.
DEVICE Pixel moved_pixel(const PartShape& shape, const Part& part, const u8* at, int x, int y) {
    const PartLayout& layout = shape.layout;
    const Layout& input = layout.inputs[0];
    u32 read[MAX_CHANNELS] = {};
    float values[MAX_CHANNELS] = {};
    #pragma unroll
    for (int i = 0; i < input.channel_count; i++) {
        const Channel& channel = input.channels[i];
        const u64 bits = load_pixel(at + i % input.plane_count * shape.staged_bytes, input.pixel_bytes);
        read[i] = static_cast<u32>(bits >> channel.bit) & largest_value(channel);
        values[i] = code_to_float(read[i]);
    }
    Pixel pixel = finish_pixel(layout, part.color, values, x, y);
    // A sample that is copied unchanged skips the arithmetic, which the compiler then leaves out.
    #pragma unroll
    for (int c = 0; c < layout.output.channel_count; c++) {
        #pragma unroll
        for (int i = 0; i < input.channel_count; i++) {
            if (shape.copies_codes && layout.mixes[c] == 1 << i) pixel.codes[c] = read[i];
        }
    }
    return shown_or_padding(part.color, !SHAPE.is_padded || is_inside(part.picture, x, y), pixel);
}

// Fills the output tile. A warp's reads should fall in different banks, so a warp takes one row of runs. In a
// quarter turn it takes two runs from each of 16 rows, which is 16 pixels from each of 8 source rows.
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
            const u8* source = shared_memory() + tile.corner + x * shape.strides[0] + y * shape.strides[1];
            Pixel pixels[RUN];
            #pragma unroll
            for (int pixel = 0; pixel < RUN; pixel++) {
                pixels[pixel] = moved_pixel(shape, part, source + pixel * shape.strides[0], tile.x + x + pixel,
                                            tile.output.first_row + y);
            }
            pack(shared_memory() + shape.output_at + y * shape.output_pitch + x * output.pixel_bytes,
                 shape.height * shape.output_pitch, shape.layout, pixels);
        }
    }
}

DEVICE void move_tile(const Params& params, const PartShape& shape, const Part& part, const Tile& tile) {
    const FramePair& frames = frames_of_block(params);
    const Layout& input = shape.layout.inputs[0];
    if (may_start_early(params)) prefetch_rect(frames.source, input, tile.input);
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

KERNEL(THREADS) move_samples(Given<Params> params) {
    let_next_kernel_start();
    const Tile tile = load_entry<Tile>(params.tiles, blockIdx.x);
    if (SHAPE.part_count == 1 || tile.part == 0) {
        move_tile(params, SHAPE.parts[0], params.parts[0], tile);
    } else {
        move_tile(params, SHAPE.parts[1], params.parts[1], tile);
    }
}
