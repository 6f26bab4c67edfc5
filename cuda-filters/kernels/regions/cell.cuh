// Writes a cell, which is 16x16 output pixels, straight from a warp's registers to a frame.
// Lane 4g + t has run t of rows g and g + 8.
#ifndef CUFRAME_CELL_CUH
#define CUFRAME_CELL_CUH

#include "common/axis.cuh"
#include "common/fragment.cuh"
#include "common/patches.cuh"

// A lane's finished pixels of a cell.
struct Cell {
    Pixel runs[2][RUN];
};

// The largest power of two, up to 16, that divides the address of every run of the layout.
DEVICE int alignment_of(const Frame& frame, const Layout& layout) {
    u32 bits = layout.has_every_other_byte ? 1 : 4 * access_words(layout.pixel_bytes);
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows rows = rows_from(frame, layout, p, 0, 0);
        bits |= static_cast<u32>(reinterpret_cast<u64>(rows.first)) | rows.pitch;
    }
    return bits & -bits;
}

DEVICE bool is_aligned_for_runs(const Layout& layout, int alignment) {
    return alignment == 4 * access_words(layout.pixel_bytes);
}

// The addresses of one run in each plane.
struct Runs {
    Rows planes[MAX_CHANNELS];
};

DEVICE Runs runs_at(const Frame& frame, const Layout& layout, Point place) {
    Runs runs;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const Rows rows = rows_from(frame, layout, p, place.x * layout.pixel_bytes, place.y);
        runs.planes[p] = {reinterpret_cast<u8*>(kept(reinterpret_cast<u64>(rows.first))), rows.pitch};
    }
    return runs;
}

// A lane's two runs of each plane, as they lie in memory, and their addresses.
struct PackedCell {
    Run runs[MAX_CHANNELS][2];
    u8* addresses[MAX_CHANNELS][2];
};

// The cell's runs lie `shift` past `runs`.
DEVICE PackedCell packed_cell(const Runs& runs, const PartLayout& layout, Point shift, const Cell& cell) {
    PackedCell packed;
    #pragma unroll
    for (int k = 0; k < 2 * layout.output.plane_count; k++) {
        const int p = k / 2, lower = k % 2;
        const u64 down = static_cast<u64>(runs.planes[p].pitch) * static_cast<u32>(shift.y + 8 * lower);
        packed.addresses[p][lower] = runs.planes[p].first + down + shift.x * layout.output.pixel_bytes;
        packed.runs[p][lower] = packed_run(layout, p, cell.runs[lower]);
    }
    return packed;
}

// Writes the first `count` runs of each plane, which are aligned and lie whole on the canvas.
DEVICE void write_whole_runs(const PackedCell& packed, const Layout& layout, int count) {
    #pragma unroll
    for (int k = 0; k < 2 * layout.plane_count; k++) {
        const int p = k / 2, lower = k % 2;
        if (lower < count) store_run(as_global(packed.addresses[p][lower]), packed.runs[p][lower], layout.pixel_bytes);
    }
}

// Writes the first `bytes` of those runs, `width` bytes at a time.
DEVICE void write_partial_runs(PackedCell packed, const Layout& layout, int count, int bytes, int width) {
    #pragma unroll 1
    for (int byte = 0; byte < bytes; byte += width) {
        const bool is_own = !layout.has_every_other_byte || byte % 2 == layout.channels[0].bit / 8 % 2;
        #pragma unroll
        for (int k = 0; k < 2 * layout.plane_count; k++) {
            const int p = k / 2, lower = k % 2;
            u32* const words = packed.runs[p][lower].words;
            u8* const at = as_global(packed.addresses[p][lower] + byte);
            if (is_own && lower < count && width == 4) store(at, words[0]);
            if (is_own && lower < count && width == 2) store(at, static_cast<u16>(words[0]));
            if (is_own && lower < count && width == 1) store(at, static_cast<u8>(words[0]));
            #pragma unroll
            for (int i = 0; i < layout.pixel_bytes; i++) {
                words[i] = __funnelshift_rc(words[i], i + 1 < layout.pixel_bytes ? words[i + 1] : 0, 8 * width);
            }
        }
    }
}

// Writes the cell at `corner`, as far as it lies on a canvas of `canvas`.
DEVICE void write_cell(const Frame& frame, int alignment, const PartLayout& layout, Point corner, Point canvas,
                       const Cell& cell) {
    const Layout& output = layout.output;
    const Point own = own_run(corner);
    if (own.y >= canvas.y) return;
    const PackedCell packed = packed_cell(runs_at(frame, output, own), layout, {}, cell);
    const int count = own.y + 8 < canvas.y ? 2 : 1;
    if (is_aligned_for_runs(output, alignment) && own.x + RUN <= canvas.x) {
        write_whole_runs(packed, output, count);
    } else {
        const auto can_store = [&](int width) { return output.pixel_bytes % width == 0 && alignment >= width; };
        const int width = can_store(4) ? 4 : can_store(2) ? 2 : 1;
        write_partial_runs(packed, output, count, min(canvas.x - own.x, RUN) * output.pixel_bytes, width);
    }
}

// Writes `bytes` of a run from its byte `first` on, `width` bytes at a time.
DEVICE void store_part_of_run(u8* at, const Run& run, int first, int bytes, int width) {
    #pragma unroll
    for (int byte = 0; byte < bytes; byte += width) {
        const u32* const words = run.words + (first + byte) / 4;
        const u32 word = words[0] >> 8 * ((first + byte) % 4);
        if (width == 16) {
            store(at + byte, make_uint4(words[0], words[1], words[2], words[3]));
        } else if (width == 8) {
            store(at + byte, make_uint2(words[0], words[1]));
        } else if (width == 4) {
            store(at + byte, word);
        } else if (width == 2) {
            store(at + byte, static_cast<u16>(word));
        } else {
            store(at + byte, static_cast<u8>(word));
        }
    }
}

// As `write_cell`, into patches. Runs are cut into pieces so short that none crosses a patch's edge.
DEVICE void write_cell_in_patches(const Frame& frame, int alignment, const PartLayout& layout,
                                  const PatchShape& patches, Point corner, Point canvas, const Cell& cell) {
    const Layout& output = layout.output;
    const int pixels = min(patches.size[0] & -patches.size[0], RUN), bytes = pixels * output.pixel_bytes;
    const int width = min(bytes & -bytes, CHUNK);
    const Point own = own_run(corner);
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        #pragma unroll
        for (int first = 0; first < RUN; first += pixels) {
            const Point place = {own.x + first, own.y + 8 * lower};
            if (place.x >= canvas.x || place.y >= canvas.y) continue;
            u32 offset = offset_in_patches(patches, frame, output, place);
            #pragma unroll 1
            for (int copy = 0; copy < patches.copies; copy++, offset += patch_frame_bytes(patches, output)) {
                #pragma unroll
                for (int p = 0; p < output.plane_count; p++) {
                    u8* const at = as_global(frame.planes[output.channels[p].plane] + offset);
                    const Run run = packed_run(layout, p, cell.runs[lower]);
                    if (alignment >= width) {
                        store_part_of_run(at, run, first * output.pixel_bytes, bytes, width);
                    } else {
                        store_part_of_run(at, run, first * output.pixel_bytes, bytes, 1);
                    }
                }
            }
        }
    }
}

#endif
