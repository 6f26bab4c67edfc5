// Stands in for another library's kernel. It does nothing for some cycles, and no launch overlaps it.
extern "C" __global__ void idle(long long cycles) {
    const long long start = clock64();
    while (clock64() - start < cycles) {}
}
