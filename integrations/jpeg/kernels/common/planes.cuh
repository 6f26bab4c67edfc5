// Where the samples of a picture's window lie between `decode_blocks` and `convert_colors`.
#ifndef CUFRAME_PLANES_CUH
#define CUFRAME_PLANES_CUH

#include "abi/batch.cuh"

struct Plane {
    u8* samples;
    int pitch;
    // The first and the last sample that it holds, in the component's own coordinates.
    int left;
    int top;
    int right;
    int bottom;
};

DEVICE Plane plane_of(const Params& params, const Picture* picture, int component) {
    const Area window = load(&picture->window);
    const Sampling sampling = load(&picture->components[component].sampling);
    const u64 first_block = load(&picture->first_block) + window.width * window.height * sampling.blocks_before;
    const int mcu_width = 8 * sampling.blocks_across;
    const int mcu_height = 8 * sampling.blocks_down;
    return {params.samples + 64 * first_block,
            window.width * mcu_width,
            window.x * mcu_width,
            window.y * mcu_height,
            min((window.x + window.width) * mcu_width, sampling.width) - 1,
            min((window.y + window.height) * mcu_height, sampling.height) - 1};
}

DEVICE int clamp(int value, int least, int most) { return min(max(value, least), most); }

#endif
