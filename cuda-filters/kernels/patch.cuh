// A patch is some finished output pixels in shared memory, on their way to the frame.
#ifndef CUFRAME_PATCH_CUH
#define CUFRAME_PATCH_CUH

#include "abi/tensor.cuh"
#include "fragment.cuh"
#include "tile.cuh"

// Writes this lane's two runs of the cell at `at` in the patch. `make(lower, pixel, x, y)` gives a
// finished pixel.
template <class Make> DEVICE void write_runs(const Patch& patch, const PartLayout& layout, Point at, Make make) {
    #pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const int x = at.x + lane() % 4 * RUN, y = at.y + lower * 8 + lane() / 4;
        Pixel pixels[RUN];
        #pragma unroll
        for (int pixel = 0; pixel < RUN; pixel++) pixels[pixel] = make(lower, pixel, x + pixel, y);
        pack(shared_memory() + y * patch.pitch + x * layout.output.pixel_bytes, patch.height * patch.pitch, layout, pixels);
    }
}

// Copies the patch to `corner` of a frame of `canvas` pixels, as far as it lies there.
DEVICE void store_patch(const Patch& patch, const Frame& frame, const Layout& layout, Point corner, Point canvas, int threads) {
    const ByteRect rect = {corner.x * layout.pixel_bytes, min(patch.width, canvas.x - corner.x) * layout.pixel_bytes,
                           corner.y, min(patch.height, canvas.y - corner.y)};
    store_tile(frame, layout, rect, {shared_memory(), static_cast<u32>(patch.pitch)}, patch.width, patch.height, threads);
}

#endif
