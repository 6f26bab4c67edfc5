// Reads Y, U and V at points of an NV12 frame. The struct matches `Probe` in textures.rs.
struct Probe {
    cudaTextureObject_t luma;
    cudaTextureObject_t chroma;
    const float2* points;
    float3* colors;
    unsigned count;
};

extern "C" __global__ void probe(Probe p) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.count) return;
    float2 at = p.points[i];
    float y = tex2D<float>(p.luma, at.x, at.y);
    // Chroma has half the samples each way, and lies on the left luma sample of each pair.
    float2 uv = tex2D<float2>(p.chroma, at.x / 2 + 0.25f, at.y / 2);
    p.colors[i] = make_float3(255 * y, 255 * uv.x, 255 * uv.y);
}
