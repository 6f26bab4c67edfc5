// Writes the channels of each texel as floats, row by row. The struct matches `Dump` in textures.rs.
struct Dump {
    cudaTextureObject_t texture;
    float* values;
    unsigned width;
    unsigned channels;
};

// One block for each row, and one thread for each texel.
extern "C" __global__ void dump(Dump p) {
    float4 texel = tex2D<float4>(p.texture, threadIdx.x + 0.5f, blockIdx.x + 0.5f);
    float channels[] = {texel.x, texel.y, texel.z, texel.w};
    for (unsigned c = 0; c < p.channels; c++) {
        p.values[(blockIdx.x * p.width + threadIdx.x) * p.channels + c] = channels[c];
    }
}
