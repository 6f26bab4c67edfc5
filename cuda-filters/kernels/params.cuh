// The parameters of the tiled kernels: all but the portable one. Each is launched with a block for
// every tile (x) of every frame (y), and for up to FRAMES frames.
#ifndef CUFRAME_PARAMS_CUH
#define CUFRAME_PARAMS_CUH

#include "run.cuh"

// One input of a resampler.
struct Input {
    int first_group[2];  // where its entries along the source's x and y start in `Params::groups`
    int row_bytes;
    int prefetched_rows;
};

struct Part {
    ColorStep color;
    Picture picture;
    int canvas[2];  // the output's width and height
    Input inputs[MAX_INPUTS];
};

struct FramePair {
    Frame source;
    Frame output;
};

struct Params {
    const uint4* tiles;
    const uint4* rounds;
    const uint2* groups;  // where some outputs' samples start, and where their weights do
    const uint4* weights;
    float* scratch;
    u64 scratch_floats;  // for each frame
    int early_blocks;    // how many blocks fit on the GPU at once
    int step;            // which launch this is, of those that make a frame
    Part parts[MAX_PARTS];
    FramePair frames[FRAMES];
};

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

DEVICE const FramePair& frames_of_block(const Params& params) { return params.frames[FRAMES == 1 ? 0 : blockIdx.y]; }

// Whether this block can be running before the previous kernel has ended.
DEVICE bool may_start_early(const Params& params) {
    return static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x) < params.early_blocks;
}

#endif
