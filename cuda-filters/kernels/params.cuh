// The parameters of the two tiled kernels, the mover and the tensor-core resampler. Each is
// launched with a block for every tile (x) of every frame (y), and for up to FRAMES frames.
#ifndef CUFRAME_PARAMS_CUH
#define CUFRAME_PARAMS_CUH

#include "run.cuh"

// How one input passes through the resampler's shared memory.
struct Input {
    int first_group[2];  // where its strips and its bands start in `Params::groups`
    int slab_blocks;     // the blocks of rows in a slab
    int pitch;           // the bytes from one staged row to the next
    int slab_at[2];      // rounds take turns with two slabs
    int filtered_at;     // fragments by block, strip and channel, and then by lane
    Sweep sweep;
};

struct Part {
    ColorStep color;
    Picture picture;
    Input inputs[MAX_INPUTS];
};

struct FramePair {
    Frame source;
    Frame output;
};

struct Params {
    const uint4* tiles;
    const uint2* groups;   // where a strip or band starts in its tile, and where its weights do
    const uint4* weights;  // fragments by step, and then by lane
    int early_blocks;      // how many blocks fit on the GPU at once
    int unused;
    Part parts[MAX_PARTS];
    FramePair frames[FRAMES];
};

template <class Tile> DEVICE Tile tile_of_block(const Params& params) {
    constexpr int WORDS = sizeof(Tile) / sizeof(uint4);
    uint4 words[WORDS];
    #pragma unroll
    for (int i = 0; i < WORDS; i++) words[i] = load_constant(params.tiles + blockIdx.x * WORDS + i);
    Tile tile;
    memcpy(&tile, words, sizeof(Tile));
    return tile;
}

DEVICE const FramePair& frames_of_block(const Params& params) { return params.frames[FRAMES == 1 ? 0 : blockIdx.y]; }

// Whether this block can be running before the previous kernel has ended.
DEVICE bool may_start_early(const Params& params) {
    return static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x) < params.early_blocks;
}

#endif
