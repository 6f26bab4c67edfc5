// A patch is some finished output pixels in shared memory, on their way to the frame.
#ifndef CUFRAME_PATCH_CUH
#define CUFRAME_PATCH_CUH

#include "fragment.cuh"

// A place or a size in the output's own axes.
struct Point {
    int x;
    int y;
};

// The patch lies at the start of shared memory, one plane after another.
struct Patch {
    Point size;
    int pitch;
    int has_bytes;  // whether its bytes and samples are one and the same: the colour step then counts in codes
};

// Packs a run of samples that are bytes, which one instruction rounds and clamps two at a time.
DEVICE void pack_bytes(u8* at, int plane_bytes, const Layout& layout, const float (&codes)[MAX_CHANNELS][RUN]) {
    const int interleaved = layout.pixel_bytes;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        const auto code = [&](int byte) { return codes[p + byte % interleaved][byte / interleaved]; };
        Run run = {};
        #pragma unroll
        for (int i = 0; i < interleaved; i++) {
            run.words[i] = push_bytes(push_bytes(0, code(4 * i + 2), code(4 * i + 3)), code(4 * i), code(4 * i + 1));
        }
        store_run(at + p * plane_bytes, run, layout.pixel_bytes);
    }
}

// Writes this lane's two runs of the 16x16 pixels at `at` in the patch. `mix(c, lower, pixel, x, y)`
// gives an output channel's unclamped value.
template <class Mix>
DEVICE void write_runs(const Patch& patch, const Layout& output, const ColorStep& color, Point at, Mix mix) {
    const int plane_bytes = patch.size.y * patch.pitch;
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const int x = at.x + lane() % 4 * RUN, y = at.y + lower * 8 + lane() / 4;
        float values[MAX_CHANNELS][RUN];
        u32 codes[MAX_CHANNELS][RUN];
        #pragma unroll
        for (int pixel = 0; pixel < RUN; pixel++) {
            #pragma unroll
            for (int c = 0; c < output.channel_count; c++) {
                values[c][pixel] = mix(c, lower, pixel, x + pixel, y);
                codes[c][pixel] = encode(output, color, c, __saturatef(values[c][pixel]));
            }
        }
        u8* const run = shared_memory() + y * patch.pitch + x * output.pixel_bytes;
        if (patch.has_bytes) {
            pack_bytes(run, plane_bytes, output, values);
        } else {
            pack(run, plane_bytes, output, codes);
        }
    }
}

// Copies the patch to `corner` of a frame of `canvas` pixels, as far as it lies there.
DEVICE void store_patch(const Patch& patch, const Frame& frame, const Layout& layout, Point corner, Point canvas, int threads) {
    const Region region = {corner.x * layout.pixel_bytes, min(patch.size.x, canvas.x - corner.x) * layout.pixel_bytes,
                           corner.y, min(patch.size.y, canvas.y - corner.y)};
    store_tile(frame, layout, region, {shared_memory(), static_cast<u32>(patch.pitch)}, patch.size.x, patch.size.y, threads);
}

#endif
