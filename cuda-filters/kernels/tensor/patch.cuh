// A patch is some finished output pixels in shared memory, on their way to the frame.
#ifndef CUFRAME_PATCH_CUH
#define CUFRAME_PATCH_CUH

#include "abi/tensor.cuh"
#include "common/fragment.cuh"
#include "common/tile.cuh"

DEVICE int offset_in_patch(const Patch& patch, const Layout& layout, Point at) {
    return at.y * patch.pitch + at.x * layout.pixel_bytes;
}

// Writes this lane's two runs of a cell. The upper run starts at `at`, and the lower one 8 rows below.
// `make(lower, pixel)` gives each finished pixel.
template <class Make> DEVICE void write_runs(const Patch& patch, const PartLayout& layout, u8* at, Make make) {
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        Pixel pixels[RUN];
        #pragma unroll
        for (int pixel = 0; pixel < RUN; pixel++) pixels[pixel] = make(lower, pixel);
        pack(at + 8 * lower * patch.pitch, patch.plane_bytes, layout, pixels);
    }
}

// One thread's part in storing patches. The thread copies one column of chunks, striding down the rows.
struct Storer {
    u64 targets[MAX_PLANES];  // where the thread's first chunk goes, for a patch at the frame's corner
    const u8* source;         // where that chunk lies in the patch
    int right;                // the byte of a row at which the thread's chunk ends
    int row;                  // the thread's first row: 2^30 for an idle thread, which is past every frame
    u32 is_aligned;
};

DEVICE int chunks_in_row(const Patch& patch, const Layout& layout) { return patch.width * layout.pixel_bytes / CHUNK; }

DEVICE Storer storer_of(const Patch& patch, int threads, const Frame& frame, const Layout& layout) {
    const u32 columns = chunks_in_row(patch, layout), row = threadIdx.x / columns, at = threadIdx.x % columns * CHUNK;
    Storer storer;
    storer.source = kept_in_shared(row * patch.pitch + at);
    storer.right = kept(at + CHUNK);
    storer.row = kept(row < min(threads / columns, static_cast<u32>(patch.height)) ? row : 1u << 30);
    u32 aligned = !layout.has_every_other_byte;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows to = rows_from(frame, layout, p, at, row);
        storer.targets[p] = kept(reinterpret_cast<u64>(to.first));
        aligned &= is_aligned(to, CHUNK);
    }
    storer.is_aligned = kept(aligned);
    return storer;
}

// Copies the patch to `corner` of a frame of `canvas` pixels, clipped to the frame. It does what `store_tile`
// does, but from addresses that were worked out once for all the patches of a tile.
DEVICE void store_patch(const Patch& patch, const Storer& storer, const Frame& frame, const Layout& layout,
                        Point corner, Point canvas, int threads) {
    const ByteRect rect = {corner.x * layout.pixel_bytes, min(patch.width, canvas.x - corner.x) * layout.pixel_bytes,
                           corner.y, min(patch.height, canvas.y - corner.y)};
    const int stride = threads / chunks_in_row(patch, layout), rows = rect.rows - storer.row,
              bytes = rect.bytes - storer.right + CHUNK;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const u32 pitch = frame.pitches[layout.channels[p].plane];
        const u8* const in = storer.source + p * patch.plane_bytes;
        u8* const out =
            as_global(reinterpret_cast<u8*>(storer.targets[p] + static_cast<u64>(pitch) * static_cast<u32>(corner.y) +
                                            static_cast<u32>(rect.first_byte)));
        if (storer.is_aligned && bytes >= CHUNK) {
            #pragma unroll
            for (int row = 0; row < patch.height; row += stride) {
                if (row < rows) store(out + static_cast<u64>(pitch) * row, load<uint4>(in + row * patch.pitch));
            }
        } else if (!storer.is_aligned) {
            const Rows to = rows_of(frame, layout, p, rect),
                       from = {shared_memory() + p * patch.plane_bytes, static_cast<u32>(patch.pitch)};
            if (layout.has_every_other_byte) {
                copy_every_other_byte(to, from, layout, rect, threads);
            } else {
                copy_unaligned(to, from, rect.bytes, rect.rows);
            }
        } else if (bytes > 0) {
            #pragma unroll 1
            for (int row = 0; row < rows; row += stride) {
                copy_part_of_chunk(out + static_cast<u64>(pitch) * row, in + row * patch.pitch, bytes);
            }
        }
    }
}

#endif
