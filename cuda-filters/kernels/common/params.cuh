// The parameters of the mover, and of the tensor-core and two-step resamplers. Each
// is launched with a block for every tile (x) of every frame (y), for up to CAPACITY frames.
#ifndef CUFRAME_PARAMS_CUH
#define CUFRAME_PARAMS_CUH

#include "common/run.cuh"
#include "common/tile.cuh"

struct Params : Setup {
    FramePair frames[CAPACITY];
};

DEVICE const FramePair& frames_of_block(const Params& params) { return params.frames[CAPACITY == 1 ? 0 : blockIdx.y]; }

// Whether this block can be running before the previous kernel has ended.
DEVICE bool may_start_early(const Params& params) {
    return static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x) < params.early_blocks;
}

#endif
