// Reads every byte of the input and writes every byte of the output, and does nothing else.
// With OVERLAPS it starts while the launch before it ends, as cuframe's kernels do, and with PREFETCHES
// it asks L2 for its input in that time.
extern "C" __global__ void move_bytes(const uint4* in, size_t n_in, uint4* out, size_t n_out) {
    size_t first = blockIdx.x * 1024ull + threadIdx.x;
#if OVERLAPS
    asm volatile("griddepcontrol.launch_dependents;");
    // A block reads 128 lines of the cache, and a line holds 8 words.
    size_t line = blockIdx.x * 1024ull + 8 * threadIdx.x;
    if (PREFETCHES && threadIdx.x < 128 && line < n_in) asm volatile("prefetch.global.L2 [%0];" ::"l"(in + line));
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    uint4 v = {1, 2, 3, 4};
    #pragma unroll
    for (int k = 0; k < 4; k++) {
        if (first + 256 * k < n_in) {
            uint4 a = in[first + 256 * k];
            v.x ^= a.x;
            v.y ^= a.y;
            v.z ^= a.z;
            v.w ^= a.w;
        }
    }
    size_t share = (n_out + gridDim.x - 1) / gridDim.x, begin = blockIdx.x * share, end = min(n_out, begin + share);
    for (size_t i = begin + threadIdx.x; i < end; i += 256) out[i] = v;
    if (v.x == 0x9e3779b9u && v.y == v.z && v.z == v.w) out[0] = v;  // keeps every load alive
}
