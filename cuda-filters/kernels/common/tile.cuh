// What the tiled kernels share. They move rectangles between planes and shared memory, 16 bytes a
// thread where the plane's alignment allows. Nothing outside a rectangle is read or written.
#ifndef CUFRAME_TILE_CUH
#define CUFRAME_TILE_CUH

#include "abi/tiled.cuh"
#include "common/pixels.cuh"

DEVICE bool is_inside(const Picture& picture, int x, int y) {
    return static_cast<u32>(x - picture.first[0]) < static_cast<u32>(picture.count[0]) &&
           static_cast<u32>(y - picture.first[1]) < static_cast<u32>(picture.count[1]);
}

// An entry of a table of structs that are made of whole chunks.
template <class Entry> DEVICE Entry load_entry(const uint4* table, u32 index) {
    constexpr int CHUNKS = sizeof(Entry) / CHUNK;
    uint4 chunks[CHUNKS];
    #pragma unroll
    for (int i = 0; i < CHUNKS; i++) chunks[i] = load_constant(table + index * CHUNKS + i);
    Entry entry;
    memcpy(&entry, chunks, sizeof(Entry));
    return entry;
}

// The rectangle's rows in the layout's `p`th plane.
DEVICE Rows rows_of(const Frame& frame, const Layout& layout, int p, const ByteRect& rect) {
    return rows_from(frame, layout, p, rect.first_byte, rect.first_row);
}

// The slow path, for planes whose address or pitch is not a multiple of CHUNK. Each warp takes a row.
NOT_INLINED void copy_unaligned(Rows to, Rows from, int bytes, int rows) {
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

// Copies the first `bytes` of an aligned chunk. `bytes` must be under CHUNK.
DEVICE void copy_part_of_chunk(u8* to, const u8* from, int bytes) {
    if (bytes & 8) store(to, load<u64>(from));
    if (bytes & 4) store(to + (bytes & 8), load<u32>(from + (bytes & 8)));
    if (bytes & 2) store(to + (bytes & 12), load<u16>(from + (bytes & 12)));
    if (bytes & 1) store(to + (bytes & 14), load<u8>(from + (bytes & 14)));
}

// Starts to copy a rectangle of each of the layout's planes to `to`, where the planes lie `plane_bytes` apart.
// Each thread copies one column of chunks, striding down the rows, so a row may have at most `threads` chunks.
DEVICE void stage(Rows to, int plane_bytes, const Frame& frame, const Layout& layout, const ByteRect& rect,
                  int threads) {
    const u32 columns = to.pitch / CHUNK;
    const int row_stride = threads / columns, first_row = threadIdx.x / columns, at = threadIdx.x % columns * CHUNK;
    const int bytes = min(rect.bytes - at, CHUNK);
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows from = rows_of(frame, layout, p, rect);
        u8* const staged = to.first + p * plane_bytes;
        if (!is_aligned(from, CHUNK)) {
            copy_unaligned({staged, to.pitch}, from, rect.bytes, rect.rows);
        } else if (bytes > 0 && first_row < row_stride) {
            u8* out = staged + first_row * to.pitch + at;
            const u8* in = from.first + static_cast<u64>(from.pitch) * static_cast<u32>(first_row) + at;
            // An asynchronous copy counts as a read of its whole chunk. In the last row a partial chunk could then
            // pass the plane's end, so that one is copied with plain loads.
            const int safe_rows = bytes == CHUNK ? rect.rows : rect.rows - 1;
            int row = first_row;
            #pragma unroll 1
            for (; row < safe_rows; row += row_stride) {
                start_copy(out, in, bytes);
                out += row_stride * to.pitch;
                in += static_cast<u64>(from.pitch) * static_cast<u32>(row_stride);
            }
            if (row < rect.rows) copy_part_of_chunk(out, in, bytes);
        }
    }
}

// Brings a rectangle into L2, so that it crosses the memory bus while the previous kernel ends.
DEVICE void prefetch_rect(const Frame& frame, const Layout& layout, const ByteRect& rect) {
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows from = rows_of(frame, layout, p, rect);
        if (!is_aligned(from, CHUNK) || rect.bytes < CHUNK) continue;
        #pragma unroll 1
        for (int row = threadIdx.x; row < rect.rows; row += blockDim.x) {
            prefetch(from.first + static_cast<u64>(row) * from.pitch, rect.bytes / CHUNK * CHUNK);
        }
    }
}

// Copies either the luma or the chroma bytes of packed 4:2:2, and leaves the others. Each warp takes a row at a
// time.
DEVICE void copy_every_other_byte(Rows to, Rows from, const Layout& layout, const ByteRect& rect, int threads) {
    const int first = layout.channels[0].bit / 8 % 2;
    #pragma unroll 1
    for (int at = first + 2 * lane(); at < rect.bytes; at += 2 * WARP) {
        #pragma unroll 4
        for (int row = warp(); row < rect.rows; row += threads / WARP) {
            store(to.first + static_cast<u64>(to.pitch) * row + at, load<u8>(from.first + row * from.pitch + at));
        }
    }
}

// Copies a finished tile of `width` by `height` pixels to the rectangle, which may be smaller.
DEVICE void store_tile(const Frame& frame, const Layout& layout, const ByteRect& rect, Rows tile, int width, int height,
                       int threads) {
    const int columns = width * layout.pixel_bytes / CHUNK, row_stride = threads / columns;
    const int first_row = threadIdx.x / columns, at = threadIdx.x % columns * CHUNK;
    const int bytes = first_row < row_stride ? rect.bytes - at : 0, rows = rect.rows - first_row;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows to = rows_of(frame, layout, p, rect);
        const Rows from = {tile.first + p * height * tile.pitch, tile.pitch};
        u8* const out = to.first + static_cast<u64>(to.pitch) * static_cast<u32>(first_row) + at;
        const u8* const in = from.first + first_row * from.pitch + at;
        if (layout.has_every_other_byte) {
            copy_every_other_byte(to, from, layout, rect, threads);
        } else if (!is_aligned(to, CHUNK)) {
            copy_unaligned(to, from, rect.bytes, rect.rows);
        } else if (bytes >= CHUNK) {
            #pragma unroll
            for (int row = 0; row < height; row += row_stride) {
                if (row < rows) store(out + static_cast<u64>(to.pitch) * row, load<uint4>(in + row * from.pitch));
            }
        } else if (bytes > 0) {
            #pragma unroll 1
            for (int row = 0; row < rows; row += row_stride) {
                copy_part_of_chunk(out + static_cast<u64>(to.pitch) * row, in + row * from.pitch, bytes);
            }
        }
    }
}

#endif
