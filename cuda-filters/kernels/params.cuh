// The parameters of the tiled kernels: the mover, and the tensor-core and two-step resamplers. Each
// is launched with a block for every tile (x) of every frame (y), for up to CAPACITY frames.
#ifndef CUFRAME_PARAMS_CUH
#define CUFRAME_PARAMS_CUH

#include "run.cuh"
#include "tile.cuh"

struct Params : Setup {
    FramePair frames[CAPACITY];
};

DEVICE bool is_inside(const Picture& picture, int x, int y) {
    return static_cast<u32>(x - picture.first[0]) < static_cast<u32>(picture.count[0]) &&
           static_cast<u32>(y - picture.first[1]) < static_cast<u32>(picture.count[1]);
}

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

DEVICE const FramePair& frames_of_block(const Params& params) { return params.frames[CAPACITY == 1 ? 0 : blockIdx.y]; }

// Whether this block can be running before the previous kernel has ended.
DEVICE bool may_start_early(const Params& params) {
    return static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x) < params.early_blocks;
}

#endif
