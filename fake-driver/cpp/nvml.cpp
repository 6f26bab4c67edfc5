// A fake NVML. FAKE_NVML_GPUS lists each GPU's architecture, such as "90 89".
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default"))) int

static std::vector<int> architectures;

EXPORT nvmlInit_v2() {
    const char* gpus = getenv("FAKE_NVML_GPUS");
    std::istringstream in(gpus ? gpus : "");
    architectures.assign(std::istream_iterator<int>(in), {});
    return 0;
}

EXPORT nvmlShutdown() { return 0; }

EXPORT nvmlDeviceGetCount_v2(unsigned* count) {
    *count = architectures.size();
    return 0;
}

EXPORT nvmlDeviceGetHandleByIndex_v2(unsigned index, int** gpu) {
    *gpu = &architectures.at(index);
    return 0;
}

EXPORT nvmlDeviceGetCudaComputeCapability(int* gpu, int* major, int* minor) {
    *major = *gpu / 10;
    *minor = *gpu % 10;
    return 0;
}
