// y = a * x + y. The struct matches `Saxpy` in saxpy.rs.
struct Saxpy {
    const float* x;
    float* y;
    float a;
    unsigned len;
};

extern "C" __global__ void saxpy(Saxpy p) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.len) p.y[i] = p.a * p.x[i] + p.y[i];
}
