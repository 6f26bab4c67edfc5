// Stands in for `kernels/common/hardware.cuh` and for what CUDA builds in, and runs a kernel by its name.
#define CUFRAME_HARDWARE_CUH

#include <algorithm>
#include <cstring>

#include "machine.h"

#define DEVICE static inline
#define KERNEL(...) void

namespace {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using std::max;
using std::min;

struct alignas(8) uint2 {
    u32 x, y;
};
struct alignas(16) uint4 {
    u32 x, y, z, w;
};

DEVICE u32 __funnelshift_l(u32 low, u32 high, u32 shift) {
    return (static_cast<u64>(high) << 32 | low) << shift % 32 >> 32;
}

DEVICE u32 __byte_perm(u32 low, u32 high, u32 selector) {
    const u64 bytes = static_cast<u64>(high) << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++) result |= static_cast<u32>(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

DEVICE void __syncthreads() { machine::wait_for_block(); }

template <class T> DEVICE T load(const T* at) { return machine::allows(at, sizeof(T), alignof(T), false) ? *at : T{}; }

template <class T> DEVICE void store(T* at, T value) {
    if (machine::allows(at, sizeof(T), alignof(T), true)) *at = value;
}

// The machine takes a second write for a race, which an atomic one is not.
DEVICE void raise_flag(int* flag) {
    if (load(flag) == 0) store(flag, 1);
}

template <class T> DEVICE T* shared_memory() { return reinterpret_cast<T*>(machine::shared_memory()); }

DEVICE bool any_thread(bool condition) {
    static thread_local bool found;
    __syncthreads();
    found = false;
    __syncthreads();
    found |= condition;
    __syncthreads();
    return found;
}

#include "jpeg.cu"

thread_local Params given;

struct Entry {
    const char* name;
    void (*run)();
    u32 shared_bytes;
};

const Entry ENTRIES[] = {
    {"synchronize", [] { synchronize(given); }, sizeof(StagedGroup)},
    {"tally_chunks", [] { tally_chunks(given); }, sizeof(StagedGroup)},
    {"sum_tallies", [] { sum_tallies(given); }, sizeof(ThreadTallies)},
    {"locate_blocks", [] { locate_blocks(given); }, sizeof(StagedGroup)},
    {"decode_blocks", [] { decode_blocks(given); }, sizeof(StagedStrip)},
    {"convert_colors", [] { convert_colors(given); }, 0},
};

}  // namespace

// Returns the launch's first fault, or null.
extern "C" const char* run_jpeg_kernel(const char* name, u32 thread_blocks, const void* params, const Memory* memory,
                                       size_t memory_count) {
    memcpy(&given, params, sizeof(given));
    for (const Entry& entry : ENTRIES) {
        if (strcmp(entry.name, name) != 0) continue;
        Launch launch = {};
        launch.grid[0] = thread_blocks;
        launch.grid[1] = 1;
        launch.grid[2] = 1;
        launch.threads = THREADS;
        launch.shared_bytes = entry.shared_bytes;
        launch.memory = memory;
        launch.memory_count = memory_count;
        return machine::run(launch, entry.run);
    }
    return "there is no such kernel";
}
