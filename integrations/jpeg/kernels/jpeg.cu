// The decoder's kernels, in the order in which they run. `src/plan.rs` lays out their memory and their launches.
//
// "Block" means JPEG's 8x8 samples throughout, and CUDA's is a "thread block".

#include "synchronize.cu"
#include "locate.cu"
#include "blocks.cu"
#include "color.cu"
