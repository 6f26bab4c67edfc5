// Reads every byte of a source and writes every byte of an output, and does nothing else.

struct Move {
    const uint4* source;
    size_t source_chunks;
    uint4* output;
    size_t output_chunks;
};

// A block of 256 threads reads 1024 chunks, and writes its share of the output.
extern "C" __global__ void move_bytes(const Move move) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
    uint4 mixed = {1, 2, 3, 4};
    #pragma unroll
    for (int k = 0; k < 4; k++) {
        const size_t chunk = blockIdx.x * 1024ull + 256 * k + threadIdx.x;
        const uint4 read = chunk < move.source_chunks ? move.source[chunk] : uint4{};
        mixed = {mixed.x ^ read.x, mixed.y ^ read.y, mixed.z ^ read.z, mixed.w ^ read.w};
    }
    const size_t share = (move.output_chunks + gridDim.x - 1) / gridDim.x, first = blockIdx.x * share;
    for (size_t chunk = first + threadIdx.x; chunk < min(move.output_chunks, first + share); chunk += 256) {
        move.output[chunk] = mixed;
    }
    // The compiler would drop the loads of a thread that writes nothing.
    if (mixed.x == 0x9e3779b9u && mixed.y == mixed.z && mixed.z == mixed.w) move.output[0] = mixed;
}
