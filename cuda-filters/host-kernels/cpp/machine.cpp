// A warp runs as far as it can before the next one starts, and blocks take turns at going through
// their threads forwards and backwards. So a missing barrier gives wrong pixels on every run.
#include "machine.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstring>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

__thread Index threadIdx, blockIdx, blockDim, gridDim;

namespace machine {
namespace {

constexpr unsigned WARP = 32;
constexpr size_t CHUNK = 16;
constexpr size_t STACK_BYTES = 64 << 10;
constexpr size_t MAX_SHARED_BYTES = 256 << 10;

// As a float of any size this is not a number.
constexpr int JUNK = 0xff;

enum State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };

struct Copy {
    unsigned char* to;
    unsigned char bytes[CHUNK];
    int group;
};

struct Thread {
    jmp_buf resume;
    unsigned char stack[STACK_BYTES];
    State state;
    bool has_waited;
    unsigned shares;
    int copy_groups;
    std::vector<Copy> copies;
};

// Lanes take turns with two of these, so one barrier for each exchange is enough.
struct Exchange {
    alignas(16) unsigned char lanes[WARP][SHARE_BYTES];
};

struct Machine {
    alignas(128) unsigned char shared[MAX_SHARED_BYTES];
    Exchange exchanges[1024 / WARP][2];
    std::vector<std::unique_ptr<Thread>> threads;
    jmp_buf scheduler;
    const Launch* launch;
    void (*kernel)();
    unsigned blocks_run;
    std::string fault;
    std::unordered_set<uint64_t> written;
};

__thread Machine* self;

Thread& running() { return *self->threads[threadIdx.x]; }

bool fail(const std::string& what) {
    if (self->fault.empty()) {
        self->fault = what + " in thread " + std::to_string(threadIdx.x) + " of block (" + std::to_string(blockIdx.x) +
                      ", " + std::to_string(blockIdx.y) + ", " + std::to_string(blockIdx.z) + ")";
    }
    return false;
}

// `swapcontext` makes a system call, so it only starts fibers, and `_longjmp` switches them.
[[gnu::noinline]] void stop(State state) {
    running().state = state;
    if (!_setjmp(running().resume)) _longjmp(self->scheduler, 1);
}

[[gnu::noinline]] void resume(unsigned thread) {
    threadIdx = {thread, 0, 0};
    if (!_setjmp(self->scheduler)) _longjmp(running().resume, 1);
}

void serve() {
    for (;;) {
        stop(DONE);
        self->kernel();
    }
}

[[gnu::noinline]] void add_thread() {
    threadIdx.x = self->threads.size();
    self->threads.emplace_back(new Thread);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = running().stack;
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_link = nullptr;
    makecontext(&context, serve, 0);
    if (!_setjmp(self->scheduler)) setcontext(&context);
}

// Runs a warp until it ends or reaches the block's barrier, and says whether it goes on.
bool run_warp(unsigned first, bool backwards) {
    for (;;) {
        unsigned counts[DONE + 1] = {};
        for (unsigned i = 0; i < WARP; i++) {
            const unsigned thread = first + (backwards ? WARP - 1 - i : i);
            if (self->threads[thread]->state != DONE) resume(thread);
            counts[self->threads[thread]->state]++;
        }
        if (counts[AT_WARP_BARRIER] == 0) return counts[AT_BLOCK_BARRIER] > 0;
        if (counts[AT_WARP_BARRIER] < WARP) fail("only some lanes reached a warp's instruction");
    }
}

void run_block() {
    const unsigned warps = blockDim.x / WARP;
    const bool backwards = self->blocks_run++ % 2;
    memset(self->shared, JUNK, self->launch->shared_bytes);
    for (unsigned i = 0; i < blockDim.x; i++) {
        Thread& thread = *self->threads[i];
        thread.state = READY;
        thread.has_waited = !self->launch->starts_early;
        thread.shares = thread.copy_groups = 0;
        thread.copies.clear();
    }
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (unsigned i = 0; i < warps; i++) goes_on |= run_warp((backwards ? warps - 1 - i : i) * WARP, backwards);
    }
}

// The memory that has these bytes in one of its rows.
const Memory* memory_of(const void* at, size_t bytes) {
    for (size_t i = 0; i < self->launch->memory_count; i++) {
        const Memory& memory = self->launch->memory[i];
        const uint64_t offset = reinterpret_cast<uint64_t>(at) - memory.address;
        if (offset < memory.rows * memory.pitch_bytes && offset % memory.pitch_bytes + bytes <= memory.row_bytes) {
            return &memory;
        }
    }
    return nullptr;
}

// Blocks run in order here, but on a GPU two writes to a byte would race.
bool is_first_write(uint64_t address, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        if (!self->written.insert(address + i).second) return false;
    }
    return true;
}

}  // namespace

const char* run(const Launch& launch, void (*kernel)()) {
    static thread_local const auto owner = std::make_unique<Machine>();
    self = owner.get();
    if (launch.threads % WARP != 0 || launch.threads > 1024 || launch.shared_bytes > MAX_SHARED_BYTES ||
        launch.grid[0] == 0 || launch.grid[1] - 1 >= 65535 || launch.grid[2] - 1 >= 65535) {
        return "no GPU would take this launch";
    }
    self->launch = &launch;
    self->kernel = kernel;
    self->fault.clear();
    self->written = decltype(self->written)();
    while (self->threads.size() < launch.threads) add_thread();
    blockDim = {launch.threads, 1, 1};
    gridDim = {launch.grid[0], launch.grid[1], launch.grid[2]};
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++) {
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
        }
    }
    return self->fault.empty() ? nullptr : self->fault.c_str();
}

unsigned char* shared_memory() { return self->shared; }

bool allows(const void* at, size_t bytes, size_t alignment, bool writes) {
    const uint64_t address = reinterpret_cast<uint64_t>(at),
                   offset = address - reinterpret_cast<uint64_t>(self->shared);
    if (address & (alignment - 1)) return fail("a misaligned access");
    if (offset < MAX_SHARED_BYTES) {
        return offset + bytes <= self->launch->shared_bytes || fail("an access past shared memory");
    }
    const Memory* memory = memory_of(at, bytes);
    if (!memory) return fail(writes ? "a write outside every row" : "a read outside every row");
    if (writes && !memory->is_writable) return fail("a write to a source");
    if (writes && !is_first_write(address, bytes)) return fail("a second write to a byte");
    return memory->is_constant || running().has_waited || fail("a frame touched before the previous kernel ended");
}

bool allows_constant(const void* at, size_t bytes) {
    const Memory* memory = memory_of(at, bytes);
    return memory && memory->is_constant ? allows(at, bytes, bytes, false) : fail("a read outside the tables");
}

void check_prefetch(const void* at, size_t bytes, size_t alignment) {
    if ((reinterpret_cast<uint64_t>(at) | bytes) % alignment != 0 || !memory_of(at, bytes)) fail("a bad prefetch");
}

void wait_for_previous_kernel() { running().has_waited = true; }

void wait_for_block() { stop(AT_BLOCK_BARRIER); }

const unsigned char* share_with_warp(const void* value, size_t bytes) {
    Exchange& exchange = self->exchanges[threadIdx.x / WARP][running().shares++ % 2];
    memcpy(exchange.lanes[threadIdx.x % WARP], value, bytes);
    stop(AT_WARP_BARRIER);
    return exchange.lanes[0];
}

void start_copy(unsigned char* to, const unsigned char* from, int bytes) {
    if (!allows(to, CHUNK, CHUNK, true) || !allows(from, bytes, CHUNK, false)) return;
    const Memory& plane = *memory_of(from, bytes);
    if (reinterpret_cast<uint64_t>(from) + CHUNK >
        plane.address + (plane.rows - 1) * plane.pitch_bytes + plane.row_bytes) {
        fail("a copy of a chunk that passes the plane's end");
        return;
    }
    Copy copy = {to, {}, running().copy_groups};
    memcpy(copy.bytes, from, bytes);
    memset(to, JUNK, CHUNK);
    running().copies.push_back(copy);
}

void end_copy_group() { running().copy_groups++; }

void wait_for_copies(int pending_groups) {
    std::vector<Copy>& copies = running().copies;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group < running().copy_groups - pending_groups; ++copy) {
        memcpy(copy->to, copy->bytes, CHUNK);
    }
    copies.erase(copies.begin(), copy);
}

}  // namespace machine
