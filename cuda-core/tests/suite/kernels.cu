// Keeps a stream busy.
extern "C" __global__ void spin(unsigned long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}

struct Add {
    unsigned* values;
    unsigned len, amount;
};

extern "C" __global__ void add(Add p) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.len) p.values[i] += p.amount;
}

__constant__ unsigned factors[4];
__device__ unsigned products[4];

template <unsigned BY> __global__ void multiply() { products[threadIdx.x] = factors[threadIdx.x] * BY; }

// Reverses the values through dynamic shared memory, in one block.
extern "C" __global__ void reverse(Add p) {
    extern __shared__ unsigned staged[];
    for (unsigned i = threadIdx.x; i < p.len; i += blockDim.x) staged[i] = p.values[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < p.len; i += blockDim.x) p.values[i] = staged[p.len - 1 - i];
}

struct Sample {
    cudaTextureObject_t texture;
    float* result;
    float x, y;
};

extern "C" __global__ void sample_float(Sample p) { *p.result = tex2D<float>(p.texture, p.x, p.y); }
extern "C" __global__ void sample_byte(Sample p) { *p.result = tex2D<unsigned char>(p.texture, p.x, p.y); }
extern "C" __global__ void sample_second_short(Sample p) { *p.result = tex2D<ushort2>(p.texture, p.x, p.y).y; }
