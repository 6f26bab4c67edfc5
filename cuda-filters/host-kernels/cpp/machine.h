// A very small GPU: it runs one block at a time, with a fiber for each thread.
#pragma once

#include <cstddef>
#include <cstdint>

// `src/lib.rs` mirrors these two.
struct Memory {
    uint64_t address;
    uint64_t pitch_bytes;
    uint64_t row_bytes;
    uint64_t rows;
    bool is_writable;
    bool is_constant;
};

struct Launch {
    uint32_t grid[3];
    uint32_t threads;
    uint32_t shared_bytes;
    bool starts_early;
    const void* shape;
    size_t shape_bytes;
    const void* params;
    size_t params_bytes;
    const Memory* memory;
    size_t memory_count;
};

struct Index {
    unsigned x, y, z;
};

extern __thread Index threadIdx, blockIdx, blockDim, gridDim;

namespace machine {

// Runs `kernel` on every thread of the launch, and returns the first fault, or null.
const char* run(const Launch& launch, void (*kernel)());

unsigned char* shared_memory();

// Whether the running thread may make this access. If not, that is a fault.
bool allows(const void* at, size_t bytes, size_t alignment, bool writes);
bool allows_constant(const void* at, size_t bytes);
void check_prefetch(const void* at, size_t bytes, size_t alignment);
void wait_for_previous_kernel();

void wait_for_block();

// The most bytes that a lane can show to its warp.
constexpr size_t SHARE_BYTES = 64;

// Waits for the warp, and returns what each of its lanes showed, SHARE_BYTES apart.
const unsigned char* share_with_warp(const void* value, size_t bytes);

// A copy spoils its target at once, and arrives only when the thread waits for it.
void start_copy(unsigned char* to, const unsigned char* from, int bytes);
void end_copy_group();
void wait_for_copies(int pending_groups);

}  // namespace machine
