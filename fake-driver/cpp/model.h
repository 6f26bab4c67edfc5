// The fake driver's state: resources, queues of deferred work, and the checks made on every call.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "h200.h"

namespace {

enum Status {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    UNSUPPORTED_PTX = 222,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    CAPTURE_UNSUPPORTED = 900,
};

// Handles and device addresses are numbers that are never reused.
using Handle = uint64_t;
using Work = std::function<void()>;

struct Resource {
    std::string kind;
    Handle context = 0;
    bool released = false;  // The host has given it up.
    bool gone = false;      // Work can no longer use it. An asynchronous free sets this later.
    virtual ~Resource() = default;
};

struct Memory : Resource {
    uint8_t* bytes = nullptr;
    size_t size = 0;
    Handle pool = 0;
};

struct Graph : Resource {
    std::vector<Work> work;
};

struct Stream : Resource {
    std::deque<Work> queue;
    size_t done = 0;
    bool capturing = false;
    std::vector<Work> captured;

    size_t end() const { return done + queue.size(); }

    void add(Work work) { capturing ? captured.push_back(work) : queue.push_back(work); }

    void run_to(size_t position) {
        while (done < position) {
            Work work = queue.front();
            queue.pop_front();
            done++;
            work();
        }
    }
};

struct Event : Resource {
    Stream* stream = nullptr;
    size_t position = 0;
    bool timed = false;
};

struct Pool : Resource {
    uint64_t used = 0;
};

struct Module : Resource {
    std::string image;
    int architecture = 0;  // What it was compiled for, such as 86.
    std::map<std::string, Handle> symbols;
};

struct Function : Resource {
    Module* module = nullptr;
    std::string name;
    int max_dynamic_shared = 48 * 1024;
};

struct Device {
    std::map<int, int> attributes = H200_ATTRIBUTES;
    size_t memory = 150109880320, used = 0;
    size_t linear_texture_width = 1 << 28;
};

struct Context {
    int device = 0, references = 0;
};

struct State {
    std::mutex lock;
    std::vector<Device> devices{1};
    std::map<Handle, Context> contexts;
    std::map<Handle, std::unique_ptr<Resource>> resources;
    std::map<uint8_t*, Memory*> pinned;
    std::map<Handle, Stream> default_streams;
    Handle next_handle = 0x7000'0000'0100;

    int version = 13000;
    bool refuse_ptx = false;
    size_t parameter_bytes = 0;
    uint32_t kernel_output = 0;
    long calls_until_failure = -1;
    int failure = OK, sticky = OK;
    std::map<std::string, int> failing;

    std::string calls, launches, textures, violations;
};

// Never destroyed: a test's threads may still call in while the process exits.
State& state = *new State;
thread_local std::vector<Handle> context_stack;
thread_local const char* running_call;
thread_local int captures;

// The handle of device 0's primary context. The other devices' follow.
constexpr Handle FIRST_CONTEXT = 0xC000;

Handle current_context() { return context_stack.empty() ? 0 : context_stack.back(); }
Device& current_device() { return state.devices[state.contexts[current_context()].device]; }

[[noreturn]] void violation(Status status, const std::string& what) {
    state.violations += std::string(running_call) + ": " + what + "\n";
    throw status;
}

void require(bool condition, Status status = INVALID_VALUE) {
    if (!condition) throw status;
}

enum Needs { NOTHING, CONTEXT };

// Logs a call and applies any planned failure, then runs its body, which throws a Status to fail.
template <class Body> int call(const char* name, Needs needs, Body body) {
    std::lock_guard<std::mutex> guard(state.lock);
    running_call = name;
    state.calls += std::string(name) + "\n";
    int planned = state.failing.count(name) ? state.failing[name] : OK;
    if (state.calls_until_failure-- == 0) planned = state.failure;
    if (needs == CONTEXT && state.sticky) planned = state.sticky;
    // A real wait for a stream reports a failure only when the stream has stopped.
    if (planned && strcmp(name, "cuStreamSynchronize") != 0) return planned;
    try {
        if (needs == CONTEXT && !current_context()) violation(INVALID_CONTEXT, "no context is current");
        if (needs == CONTEXT && !state.contexts[current_context()].references) {
            violation(INVALID_CONTEXT, "the context is gone");
        }
        body();
        return planned;
    } catch (Status status) {
        return status;
    }
}

// Addresses are aligned to 256 bytes and never to 512: the least that the real driver promises.
template <class T> T& create(Handle* handle, const char* kind, size_t span = 0) {
    *handle = state.next_handle;
    state.next_handle += (span / 512 + 1) * 512;
    T* resource = new T;
    resource->kind = kind;
    resource->context = current_context();
    state.resources[*handle].reset(resource);
    return *resource;
}

template <class T> T& find_in_any_context(Handle handle) {
    auto entry = state.resources.find(handle);
    T* resource = entry == state.resources.end() ? nullptr : dynamic_cast<T*>(entry->second.get());
    if (!resource) violation(INVALID_HANDLE, "unknown handle");
    if (resource->released) violation(INVALID_HANDLE, resource->kind + " used after its release");
    return *resource;
}

template <class T> T& find(Handle handle) {
    T& resource = find_in_any_context<T>(handle);
    if (resource.context != current_context()) violation(INVALID_CONTEXT, resource.kind + " of another context");
    return resource;
}

Stream& find_stream(Handle handle) {
    return handle <= 1 ? state.default_streams[current_context()] : find<Stream>(handle);
}

// For calls that would fail during a capture, or hide something in the graph.
Stream& find_uncaptured_stream(Handle handle) {
    Stream& stream = find_stream(handle);
    if (stream.capturing) violation(CAPTURE_UNSUPPORTED, "the stream is being captured");
    return stream;
}

// For calls that would end this thread's capture of any stream.
void require_no_capture() {
    if (captures > 0) violation(CAPTURE_UNSUPPORTED, "a stream is being captured");
}

void destroy(Resource& resource) { resource.released = resource.gone = true; }

// Queues work that needs `uses` to exist when it runs.
void enqueue(Handle stream, std::vector<Resource*> uses, Work work) {
    find_stream(stream).add([uses, work, name = std::string(running_call)] {
        for (Resource* resource : uses) {
            if (resource && resource->gone) {
                state.violations += name + ": " + resource->kind + " freed before its queued work ran\n";
                return;
            }
        }
        work();
    });
}

// Bytes that a copy or fill touches. `owner` is null for pageable host memory.
struct Span {
    uint8_t* bytes;
    Memory* owner;
};

// The resource at or just below `address`, and the distance from its start.
std::pair<Resource*, size_t> resource_below(Handle address) {
    auto entry = state.resources.upper_bound(address);
    if (entry == state.resources.begin()) return {nullptr, 0};
    --entry;
    return {entry->second.get(), address - entry->first};
}

Span device_span(Handle address, size_t size) {
    auto [resource, offset] = resource_below(address);
    if (!resource) violation(INVALID_VALUE, "not a device address");
    Memory& memory = find<Memory>(address - offset);
    if (offset + size > memory.size) violation(INVALID_VALUE, "access past the end of an allocation");
    return {memory.bytes + offset, &memory};
}

Span host_span(const void* pointer, size_t size) {
    uint8_t* bytes = (uint8_t*)pointer;
    auto entry = state.pinned.upper_bound(bytes);
    if (entry == state.pinned.begin()) return {bytes, nullptr};
    Memory* memory = std::prev(entry)->second;
    if (bytes >= memory->bytes + memory->size) return {bytes, nullptr};
    if (bytes + size > memory->bytes + memory->size) violation(INVALID_VALUE, "access past the end of pinned memory");
    return {bytes, memory};
}

// Small allocations start dirty, so that a missing clear shows. Large ones stay untouched, and so free.
Memory& allocate(Handle* address, const char* kind, size_t size) {
    require(size > 0);
    require(size <= current_device().memory - current_device().used, OUT_OF_MEMORY);
    uint8_t* bytes = (uint8_t*)malloc(size);
    require(bytes, OUT_OF_MEMORY);
    if (size <= 1 << 20) memset(bytes, 0xCD, size);
    Memory& memory = create<Memory>(address, kind, size);
    memory.bytes = bytes;
    memory.size = size;
    return memory;
}

void discard(Memory& memory) {
    destroy(memory);
    free(memory.bytes);
}

}  // namespace
