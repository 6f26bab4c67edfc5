// The addresses of pixels in a frame that is stored as patches. `PatchShape` describes one.
#ifndef CUFRAME_PATCHES_CUH
#define CUFRAME_PATCHES_CUH

#include "abi/jobs.cuh"
#include "common/pixels.cuh"

DEVICE bool has_patches(const PassShape& pass) { return pass.list.patches.merge > 0; }

// The bytes from one frame of a patch to the next.
DEVICE u32 patch_frame_bytes(const PatchShape& patches, const Layout& layout) {
    return static_cast<u32>(patches.size[0]) * patches.size[1] * layout.pixel_bytes;
}

// The bytes from the start of any of the frame's planes to a pixel. That is under 2 GiB.
DEVICE u32 offset_in_patches(const PatchShape& patches, const Frame& frame, const Layout& layout, Point place) {
    const u32 width = patches.size[0], height = patches.size[1], merge = patches.merge;
    const u32 column = place.x / width, row = place.y / height;
    const u32 patch = (column / merge * merge + row % merge) * merge + column % merge;
    const u32 patch_bytes = patch_frame_bytes(patches, layout) * patches.frames * layout.plane_count;
    const u32 pixel = place.y % height * width + place.x % width;
    return row / merge * frame.pitches[0] + patch * patch_bytes + pixel * layout.pixel_bytes;
}

#endif
