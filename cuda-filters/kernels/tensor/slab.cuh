// A slab is some source rows in shared memory, laid out to suit both the copy and its readers.
//
// Asynchronous copies run at full speed only if each 128-byte line of a plane lands on one line of shared memory.
// A byte's column in the slab therefore counts from the start of the line where the rectangle begins. Columns wrap
// round at the pitch, which lets the partial lines at a row's two ends share a line. Within a line, the 16-byte
// chunks are swizzled by row, so that the runs that a warp reads together lie in different banks.
#ifndef CUFRAME_SLAB_CUH
#define CUFRAME_SLAB_CUH

#include "abi/tensor.cuh"
#include "common/run.cuh"
#include "common/tile.cuh"

// The swizzle: the number that a row's byte columns are XORed with. From one row to the next it grows by the
// chunks that four lanes read at once. With 8-byte pixels the lanes read every second chunk, so it grows by one
// chunk, and the next row uses the banks in between.
DEVICE u32 swizzle(int pixel_bytes, u32 row) {
    return row * (pixel_bytes == 8 ? 1 : access_words(pixel_bytes)) * CHUNK % LINE;
}

// The byte offset of a column in a staged row, after wrapping and swizzling. `column` must be under twice the
// pitch.
DEVICE u32 place_in_row(const Slabs& slabs, int pixel_bytes, u32 row, u32 column) {
    return min(column, column - slabs.pitch) ^ swizzle(pixel_bytes, row);
}

DEVICE int plane_bytes(const Slabs& slabs) { return slabs.rows * slabs.pitch; }

DEVICE int slab_bytes(const Slabs& slabs, const Layout& layout) { return layout.plane_count * plane_bytes(slabs); }

// The run at `column` of the staged row that starts at `start`.
DEVICE Run load_run(const Slabs& slabs, const u8* start, int pixel_bytes, int row, int column) {
    Run run = {};
    #pragma unroll
    for (int i = 0; i < pixel_bytes; i += access_words(pixel_bytes)) {
        load_words(run.words + i, start + place_in_row(slabs, pixel_bytes, row, column + 4 * i),
                   access_words(pixel_bytes));
    }
    return run;
}

// Loads the first `bytes` of a chunk from any address. If `is_inside_row`, it may read all of the aligned words
// that the chunk overlaps.
//
// This must be inlined. With the assembler of CUDA 13.0, a call made by only some lanes corrupts the uniform
// registers that the other lanes are staging with.
DEVICE uint4 load_unaligned(const u8* at, int bytes, bool is_inside_row) {
    u32 words[5] = {};
    if (is_inside_row) {
        const u32 offset = reinterpret_cast<u64>(at) % 4;
        #pragma unroll
        for (int i = 0; i < 5; i++) words[i] = load<u32>(at - offset + 4 * i);
        #pragma unroll
        for (int i = 0; i < 4; i++) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * offset);
    } else {
        #pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            if (i < bytes) words[i / 4] |= static_cast<u32>(load<u8>(at + i)) << 8 * (i % 4);
        }
    }
    return make_uint4(words[0], words[1], words[2], words[3]);
}

// One thread's part in staging a rectangle. The thread copies one column of chunks, striding down the rows.
struct Stager {
    u64 sources[MAX_PLANES];  // the address of the thread's first chunk, in each plane
    u32 row;                  // the thread's first row in a slab
    u32 place;                // the byte offset in a slab of its chunk of that row
    u32 bytes;                // the bytes to copy of each chunk: 0 for an idle thread
    u32 is_fast;              // whether the chunks are whole and aligned
    u32 is_inside_row;
    int rows_below;  // how many rows of the rectangle lie below the thread's first row
};

// The rows from one of a thread's chunks to its next. It is a power of two, so that the swizzle of
// row `a + b` is the XOR of the swizzles of `a` and of `b`.
DEVICE u32 row_stride(const Slabs& slabs, u32 threads) { return 1u << (31 - __clz(threads / (slabs.pitch / CHUNK))); }

// `row_bytes` is the length of a whole row of the source's planes.
DEVICE Stager stager_of(const Slabs& slabs, u32 threads, const Frame& frame, const Layout& layout, const ByteRect& rect,
                        int row_bytes) {
    const u32 columns = slabs.pitch / CHUNK, row = threadIdx.x / columns, column = threadIdx.x % columns * CHUNK;
    const u32 unwrapped = column - static_cast<u32>(rect.first_byte) % LINE;
    const int at = min(unwrapped, unwrapped + slabs.pitch), in_row = rect.first_byte + at;
    Stager stager;
    stager.row = kept(row);
    stager.place = kept(row * slabs.pitch + (column ^ swizzle(layout.pixel_bytes, row)));
    stager.bytes = kept(static_cast<u32>(row < row_stride(slabs, threads) ? max(min(rect.bytes - at, CHUNK), 0) : 0));
    stager.is_inside_row = in_row > 0 && in_row + CHUNK + 4 <= row_bytes;
    stager.rows_below = rect.rows - 1 - row;
    u32 is_fast = stager.bytes == CHUNK;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows from = rows_of(frame, layout, p, rect);
        stager.sources[p] = kept(reinterpret_cast<u64>(from.first) + at + static_cast<u64>(from.pitch) * row);
        is_fast &= is_aligned(from, CHUNK);
    }
    stager.is_fast = kept(is_fast);
    return stager;
}

// Asks L2 for the first `rows` of a rectangle, a line to a thread. They then cross the memory bus
// while the previous kernel ends.
DEVICE void prefetch_rows(const Slabs& slabs, int threads, const Frame& frame, const Layout& layout,
                          const ByteRect& rect, int rows) {
    const u32 lines = slabs.pitch / LINE + 1;
    #pragma unroll 1
    for (u32 line = threadIdx.x; line < rows * lines; line += threads) {
        const int at = line % lines * LINE - static_cast<u32>(rect.first_byte) % LINE;
        #pragma unroll
        for (int p = 0; p < layout.plane_count; p++) {
            const Rows from = rows_of(frame, layout, p, rect);
            if (at < rect.bytes) {
                prefetch_line(from.first + static_cast<u64>(from.pitch) * (line / lines) +
                              static_cast<u32>(max(at, 0)));
            }
        }
    }
}

// A word with its lowest `count` bits set.
DEVICE u32 bits_below(int count) { return __funnelshift_lc(0xffffffff, 0, max(count, 0)); }

// Starts to copy to a slab the rectangle's rows from `first` up to `end`. `first` may be negative.
DEVICE void stage_slab(const Slabs& slabs, u32 threads, const Frame& frame, const Layout& layout, const Stager& stager,
                       int slab, int first, int end) {
    const int stride = row_stride(slabs, threads), shift = 31 - __clz(stride),
              at = slabs.first + slab * slab_bytes(slabs, layout);
    // The thread takes a step for each of its rows of the slab, and there are at most MAX_STEPS.
    const int lead = stride - 1 - stager.row - first, first_step = max(lead >> shift, 0),
              end_step = (lead + end) >> shift;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const u32 pitch = frame.pitches[layout.channels[p].plane];
        const u64 top = kept(stager.sources[p] + static_cast<i64>(pitch) * first);
        const auto source = [&](u32 down) { return reinterpret_cast<const u8*>(top + static_cast<u64>(pitch) * down); };
        const auto target = [&](u32 down) {
            return kept_in_shared(at + (stager.place ^ swizzle(layout.pixel_bytes, down))) + p * plane_bytes(slabs) +
                   down * slabs.pitch;
        };
        if (stager.is_fast) {
            const u32 wanted = kept(bits_below(end_step) & ~bits_below(first_step));
            #pragma unroll
            for (int step = 0; step * stride < slabs.rows; step++) {
                u8* const to = target(step * stride);
                if (wanted >> step & 1) start_copy(to, source(step * stride), CHUNK);
            }
        } else if (stager.bytes > 0) {
            #pragma unroll 1
            for (int down = first_step * stride; down < end_step * stride; down += stride) {
                const u32 rows_below = stager.rows_below - first - down;
                const bool ends_within_plane = static_cast<u64>(pitch) * rows_below + stager.bytes >= CHUNK;
                if (reinterpret_cast<u64>(source(down)) % CHUNK == 0 && ends_within_plane) {
                    start_copy(target(down), source(down), stager.bytes);
                } else {
                    store(target(down), load_unaligned(source(down), stager.bytes, stager.is_inside_row));
                }
            }
        }
    }
}

#endif
