// Moves rectangles between planes and shared memory, 16 bytes a thread where the plane's
// alignment allows. Nothing outside a rectangle is read or written.
#ifndef CUFRAME_TILE_CUH
#define CUFRAME_TILE_CUH

#include "pixels.cuh"

constexpr int CHUNK = 16;

// A rectangle of each plane of a layout. `first_byte` is a multiple of CHUNK.
struct alignas(16) Region {
    int first_byte;
    int bytes;
    int first_row;
    int rows;
};

// Rows of bytes, in global or shared memory.
struct Rows {
    u8* first;
    u32 pitch;
};

// The region's rows in the layout's `p`th plane.
DEVICE Rows rows_of(const Frame& frame, const Layout& layout, int p, const Region& region) {
    const int plane = layout.channels[p].plane;
    const u32 pitch = frame.pitches[plane];
    return {frame.planes[plane] + static_cast<u64>(pitch) * static_cast<u32>(region.first_row) + region.first_byte, pitch};
}

DEVICE bool is_aligned(Rows rows, u32 alignment) {
    return (static_cast<u32>(reinterpret_cast<u64>(rows.first)) | rows.pitch) % alignment == 0;
}

// The slow way, for planes whose address or pitch is not a multiple of CHUNK: a warp to a row.
RARE void copy_unaligned(Rows to, Rows from, int bytes, int rows) {
    const int word_bytes = is_aligned(to, 4) && is_aligned(from, 4) ? bytes / 4 * 4 : 0;
    #pragma unroll 1
    for (int row = threadIdx.x / WARP; row < rows; row += blockDim.x / WARP) {
        u8* out = to.first + static_cast<u64>(row) * to.pitch;
        const u8* in = from.first + static_cast<u64>(row) * from.pitch;
        #pragma unroll 1
        for (int at = 4 * lane(); at < word_bytes; at += 4 * WARP) store(out + at, load<u32>(in + at));
        #pragma unroll 1
        for (int at = word_bytes + lane(); at < bytes; at += WARP) store(out + at, load<u8>(in + at));
    }
}

// Starts to copy a region of each of the layout's planes to `to`, `plane_bytes` apart. Each thread
// keeps one column of chunks and strides down the rows, so a row has at most `threads` of them.
DEVICE void stage(Rows to, int plane_bytes, const Frame& frame, const Layout& layout, const Region& region, int threads) {
    const u32 columns = to.pitch / CHUNK;
    const int row_step = threads / columns, first_row = threadIdx.x / columns, at = threadIdx.x % columns * CHUNK;
    const int bytes = min(region.bytes - at, CHUNK);
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows from = rows_of(frame, layout, p, region);
        u8* const staged = to.first + p * plane_bytes;
        if (!is_aligned(from, CHUNK)) {
            copy_unaligned({staged, to.pitch}, from, region.bytes, region.rows);
        } else if (bytes > 0 && first_row < row_step) {
            u8* out = staged + first_row * to.pitch + at;
            const u8* in = from.first + static_cast<u64>(from.pitch) * static_cast<u32>(first_row) + at;
            #pragma unroll 1
            for (int row = first_row; row < region.rows; row += row_step) {
                start_copy(out, in, bytes);
                out += row_step * to.pitch;
                in += static_cast<u64>(from.pitch) * static_cast<u32>(row_step);
            }
        }
    }
}

// Brings a region into L2, so that it crosses the memory bus while the previous kernel ends.
DEVICE void prefetch_region(const Frame& frame, const Layout& layout, const Region& region) {
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows from = rows_of(frame, layout, p, region);
        if (!is_aligned(from, CHUNK) || region.bytes < CHUNK) continue;
        #pragma unroll 1
        for (int row = threadIdx.x; row < region.rows; row += blockDim.x) {
            prefetch(from.first + static_cast<u64>(row) * from.pitch, region.bytes / CHUNK * CHUNK);
        }
    }
}

// Copies the first `bytes`, under CHUNK, of an aligned chunk.
DEVICE void copy_part_of_chunk(u8* to, const u8* from, int bytes) {
    if (bytes & 8) store(to, load<u64>(from));
    if (bytes & 4) store(to + (bytes & 8), load<u32>(from + (bytes & 8)));
    if (bytes & 2) store(to + (bytes & 12), load<u16>(from + (bytes & 12)));
    if (bytes & 1) store(to + (bytes & 14), load<u8>(from + (bytes & 14)));
}

// In packed 4:2:2, luma and chroma are two parts that each have every other byte.
DEVICE bool has_every_other_byte(const Layout& layout) {
    return layout.channels[0].depth == 8 && layout.channel_count < layout.pixel_bytes;
}

// Copies such a part's bytes, and leaves the other's: a warp to a row.
DEVICE void copy_every_other_byte(Rows to, Rows from, const Layout& layout, const Region& region, int threads) {
    const int first = layout.channels[0].bit / 8 % 2;
    #pragma unroll 1
    for (int at = first + 2 * lane(); at < region.bytes; at += 2 * WARP) {
        #pragma unroll 4
        for (int row = warp(); row < region.rows; row += threads / WARP) {
            store(to.first + static_cast<u64>(to.pitch) * row + at, load<u8>(from.first + row * from.pitch + at));
        }
    }
}

// Copies a finished tile of `width` by `height` pixels to the region, which may be smaller.
DEVICE void store_tile(const Frame& frame, const Layout& layout, const Region& region, Rows tile,
                       int width, int height, int threads) {
    const int columns = width * layout.pixel_bytes / CHUNK, row_step = threads / columns;
    const int first_row = threadIdx.x / columns, at = threadIdx.x % columns * CHUNK;
    const int bytes = first_row < row_step ? region.bytes - at : 0, rows = region.rows - first_row;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows to = rows_of(frame, layout, p, region);
        const Rows from = {tile.first + p * height * tile.pitch, tile.pitch};
        u8* const out = to.first + static_cast<u64>(to.pitch) * static_cast<u32>(first_row) + at;
        const u8* const in = from.first + first_row * from.pitch + at;
        if (has_every_other_byte(layout)) {
            copy_every_other_byte(to, from, layout, region, threads);
        } else if (!is_aligned(to, CHUNK)) {
            copy_unaligned(to, from, region.bytes, region.rows);
        } else if (bytes >= CHUNK) {
            #pragma unroll
            for (int row = 0; row < height; row += row_step) {
                if (row < rows) store(out + static_cast<u64>(to.pitch) * row, load<uint4>(in + row * from.pitch));
            }
        } else if (bytes > 0) {
            #pragma unroll 1
            for (int row = 0; row < rows; row += row_step) {
                copy_part_of_chunk(out + static_cast<u64>(to.pitch) * row, in + row * from.pitch, bytes);
            }
        }
    }
}

#endif
