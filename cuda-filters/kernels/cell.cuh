// Writes a cell, which is 16x16 output pixels, straight from a warp's registers to a frame.
// Lane 4g + t has run t of rows g and g + 8.
#ifndef CUFRAME_CELL_CUH
#define CUFRAME_CELL_CUH

#include "axis.cuh"
#include "fragment.cuh"

// Writes the first `bytes` of a run, a Word at a time, for an address that is no better aligned.
template <class Word> DEVICE void store_in_pieces(u8* at, Run run, const Layout& layout, int bytes) {
    #pragma unroll 1
    for (int byte = 0; byte < bytes; byte += sizeof(Word)) {
        const bool is_own = !layout.has_every_other_byte || byte % 2 == layout.channels[0].bit / 8 % 2;
        if (is_own) store(at + byte, static_cast<Word>(run.words[0]));
        #pragma unroll
        for (int i = 0; i < layout.pixel_bytes; i++) {
            run.words[i] = __funnelshift_rc(run.words[i], i + 1 < layout.pixel_bytes ? run.words[i + 1] : 0, 8 * sizeof(Word));
        }
    }
}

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

// Calls `write(address, run)` for each plane of the lane's runs that lie in the first `height` rows.
template <class Write>
DEVICE void for_each_run(const Frame& frame, const PartLayout& layout, Point own, int height, const Pixel (&pixels)[2][RUN], Write write) {
    #pragma unroll
    for (int p = 0; p < layout.output.plane_count; p++) {
        const Rows rows = rows_from(frame, layout.output, p, own.x * layout.output.pixel_bytes, own.y);
        #pragma unroll
        for (int lower = 0; lower < 2; lower++) {
            if (own.y + 8 * lower < height) write(as_global(rows.first + static_cast<u64>(rows.pitch) * (8 * lower)), packed_run(layout, p, pixels[lower]));
        }
    }
}

// Writes the lane's two runs of the cell at `corner`, as far as they lie on a canvas of `canvas`.
DEVICE void write_cell(const Frame& frame, int alignment, const PartLayout& layout, Point corner, Point canvas, const Pixel (&pixels)[2][RUN]) {
    const Layout& output = layout.output;
    const Point own = {corner.x + lane() % 4 * RUN, corner.y + lane() / 4};
    const int bytes = min(canvas.x - own.x, RUN) * output.pixel_bytes;
    if (alignment == 4 * access_words(output.pixel_bytes) && own.x + RUN <= canvas.x) {
        for_each_run(frame, layout, own, canvas.y, pixels, [&](u8* at, const Run& run) { store_run(at, run, output.pixel_bytes); });
    } else if (output.pixel_bytes % 2 == 0 && alignment >= 2) {
        for_each_run(frame, layout, own, canvas.y, pixels, [&](u8* at, const Run& run) { store_in_pieces<u16>(at, run, output, bytes); });
    } else {
        for_each_run(frame, layout, own, canvas.y, pixels, [&](u8* at, const Run& run) { store_in_pieces<u8>(at, run, output, bytes); });
    }
}

#endif
