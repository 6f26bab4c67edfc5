// The driver API, as far as cuda-core and the tests call it. The types are declared here afresh,
// since building needs no CUDA headers; enums appear as their numbers.
#include <elf.h>

#include <algorithm>

#include "control.h"

#define GLOBAL(...) { return call(__func__, NOTHING, [&] { __VA_ARGS__; }); }
#define IN_CONTEXT(...) { return call(__func__, CONTEXT, [&] { __VA_ARGS__; }); }

// Devices and contexts

static Device& device_at(int ordinal) {
    require(ordinal >= 0 && size_t(ordinal) < state.devices.size(), INVALID_DEVICE);
    return state.devices[ordinal];
}

static void release_context(Handle context) {
    if (!state.contexts[context].references) violation(INVALID_CONTEXT, "released more often than retained");
    state.contexts[context].references--;
}

EXPORT int cuInit(unsigned flags) GLOBAL(require(flags == 0))
EXPORT int cuDriverGetVersion(int* version) GLOBAL(*version = state.version)
EXPORT int cuDeviceGetCount(int* count) GLOBAL(*count = state.devices.size())
EXPORT int cuDeviceGet(int* device, int ordinal) GLOBAL(device_at(ordinal); *device = ordinal)
EXPORT int cuDeviceGetName(char* name, int size, int device) GLOBAL(snprintf(name, size, "Fake GPU %d", device))
EXPORT int cuDeviceGetUuid_v2(uint8_t* uuid, int device) GLOBAL(for (int i = 0; i < 16; i++) uuid[i] = 17 * i + device)
EXPORT int cuDeviceTotalMem_v2(size_t* bytes, int device) GLOBAL(*bytes = device_at(device).memory)

EXPORT int cuDeviceGetAttribute(int* value, int attribute, int device) GLOBAL(
    require(device_at(device).attributes.count(attribute));
    *value = device_at(device).attributes[attribute])

EXPORT int cuDeviceGetTexture1DLinearMaxWidth(size_t* width, int, unsigned, int device) GLOBAL(
    *width = device_at(device).linear_texture_width)

EXPORT int cuDevicePrimaryCtxRetain(Handle* context, int device) GLOBAL(
    device_at(device);
    *context = FIRST_CONTEXT + device;
    state.contexts[*context].device = device;
    state.contexts[*context].references++)

EXPORT int cuDevicePrimaryCtxRelease_v2(int device) GLOBAL(
    release_context(FIRST_CONTEXT + device))

EXPORT int cuCtxCreate_v2(Handle* context, unsigned, int device) GLOBAL(
    device_at(device);
    *context = FIRST_CONTEXT + 0x1000 + state.contexts.size();
    state.contexts[*context] = {device, 1};
    context_stack.push_back(*context))

EXPORT int cuCtxDestroy_v2(Handle context) GLOBAL(
    release_context(context);
    if (context == current_context()) context_stack.pop_back())

EXPORT int cuCtxGetCurrent(Handle* context) GLOBAL(*context = current_context())

EXPORT int cuCtxPushCurrent_v2(Handle context) GLOBAL(
    if (!state.contexts[context].references) violation(INVALID_CONTEXT, "the context is gone");
    context_stack.push_back(context))

EXPORT int cuCtxPopCurrent_v2(Handle* context) GLOBAL(
    if (context_stack.empty()) violation(INVALID_CONTEXT, "nothing to pop");
    *context = current_context();
    context_stack.pop_back())

EXPORT int cuCtxGetDevice(int* device) IN_CONTEXT(*device = state.contexts[current_context()].device)

// Streams and events

EXPORT int cuStreamCreate(Handle* stream, unsigned) IN_CONTEXT(create<Stream>(stream, "stream"))
EXPORT int cuStreamDestroy_v2(Handle stream) IN_CONTEXT(destroy(find<Stream>(stream)))
EXPORT int cuStreamQuery(Handle stream) IN_CONTEXT(require_no_capture(); require(find_stream(stream).queue.empty(), NOT_READY))

EXPORT int cuStreamSynchronize(Handle handle) IN_CONTEXT(
    Stream& stream = find_uncaptured_stream(handle);
    stream.run_to(stream.end()))

static void reach(const Event& event) {
    if (event.stream) event.stream->run_to(event.position);
}

static bool reached(const Event& event) { return !event.stream || event.stream->done >= event.position; }

EXPORT int cuEventCreate(Handle* event, unsigned flags) IN_CONTEXT(create<Event>(event, "event").timed = !(flags & 2))
EXPORT int cuEventDestroy_v2(Handle event) IN_CONTEXT(destroy(find<Event>(event)))
EXPORT int cuEventSynchronize(Handle event) IN_CONTEXT(reach(find<Event>(event)))
EXPORT int cuEventQuery(Handle event) IN_CONTEXT(require_no_capture(); require(reached(find<Event>(event)), NOT_READY))

EXPORT int cuEventRecord(Handle handle, Handle stream) IN_CONTEXT(
    Event& event = find<Event>(handle);
    event.stream = &find_uncaptured_stream(stream);
    event.position = event.stream->end())

EXPORT int cuStreamWaitEvent(Handle stream, Handle event, unsigned) IN_CONTEXT(
    find_uncaptured_stream(stream).add([as_now = find_in_any_context<Event>(event)] { reach(as_now); }))

// Each piece of queued work takes one millisecond.
EXPORT int cuEventElapsedTime(float* millis, Handle first, Handle second) IN_CONTEXT(
    Event &start = find<Event>(first), &end = find<Event>(second);
    require(start.timed && end.timed && start.stream && end.stream, INVALID_HANDLE);
    require(reached(start) && reached(end), NOT_READY);
    *millis = float(end.position) - float(start.position))

// Graph capture

EXPORT int cuStreamBeginCapture_v2(Handle stream, int) IN_CONTEXT(find_uncaptured_stream(stream).capturing = true; captures++)
EXPORT int cuStreamIsCapturing(Handle stream, int* status) IN_CONTEXT(*status = find_stream(stream).capturing)
EXPORT int cuGraphDestroy(Handle graph) IN_CONTEXT(destroy(find<Graph>(graph)))
EXPORT int cuGraphExecDestroy(Handle graph) IN_CONTEXT(destroy(find<Graph>(graph)))
EXPORT int cuGraphGetNodes(Handle graph, void*, size_t* count) IN_CONTEXT(*count = find<Graph>(graph).work.size())

EXPORT int cuStreamEndCapture(Handle stream, Handle* graph) IN_CONTEXT(
    find_stream(stream).capturing = false;
    captures--;
    create<Graph>(graph, "graph").work.swap(find_stream(stream).captured))

EXPORT int cuGraphInstantiateWithFlags(Handle* instance, Handle graph, uint64_t) IN_CONTEXT(
    create<Graph>(instance, "graph").work = find<Graph>(graph).work)

EXPORT int cuGraphLaunch(Handle graph, Handle stream) IN_CONTEXT(
    for (Work& work : find<Graph>(graph).work) find_stream(stream).add(work))

// Memory

static Memory& allocate_on_device(Handle* address, size_t size) {
    Memory& memory = allocate(address, "device memory", size);
    current_device().used += size;
    return memory;
}

static Memory& release_on_device(Handle address) {
    Memory& memory = find<Memory>(address);
    memory.released = true;
    current_device().used -= memory.size;
    if (memory.pool) static_cast<Pool&>(*state.resources[memory.pool]).used -= memory.size;
    return memory;
}

EXPORT int cuMemGetInfo_v2(size_t* available, size_t* total) IN_CONTEXT(
    *total = current_device().memory;
    *available = *total - current_device().used)

EXPORT int cuMemAlloc_v2(Handle* address, size_t size) IN_CONTEXT(allocate_on_device(address, size))
EXPORT int cuMemFree_v2(Handle address) IN_CONTEXT(discard(release_on_device(address)))

EXPORT int cuMemAllocFromPoolAsync(Handle* address, size_t size, Handle pool, Handle stream) IN_CONTEXT(
    find_uncaptured_stream(stream);
    uint64_t& used = find<Pool>(pool).used;
    allocate_on_device(address, size).pool = pool;
    used += size)

EXPORT int cuMemFreeAsync(Handle address, Handle handle) IN_CONTEXT(
    Stream& stream = find_uncaptured_stream(handle);
    stream.add([memory = &release_on_device(address)] { discard(*memory); }))

EXPORT int cuMemHostAlloc(uint8_t** pointer, size_t size, unsigned) IN_CONTEXT(
    Handle handle;
    Memory& memory = allocate(&handle, "pinned memory", size);
    state.pinned[*pointer = memory.bytes] = &memory)

EXPORT int cuMemFreeHost(uint8_t* pointer) IN_CONTEXT(
    if (!state.pinned.count(pointer)) violation(INVALID_VALUE, "not live pinned memory");
    discard(*state.pinned[pointer]);
    state.pinned.erase(pointer))

struct PoolProperties {
    int allocation_type, handle_types, location_type, location;
};

EXPORT int cuMemPoolCreate(Handle* pool, const PoolProperties* properties) IN_CONTEXT(
    require(properties->allocation_type == 1 && properties->location_type == 1);
    require(&device_at(properties->location) == &current_device());
    create<Pool>(pool, "pool"))

EXPORT int cuMemPoolDestroy(Handle pool) IN_CONTEXT(destroy(find<Pool>(pool)))
EXPORT int cuMemPoolSetAttribute(Handle pool, int, void*) IN_CONTEXT(find<Pool>(pool))
EXPORT int cuMemPoolGetAttribute(Handle pool, int, uint64_t* value) IN_CONTEXT(*value = find<Pool>(pool).used)
EXPORT int cuMemPoolTrimTo(Handle pool, size_t) IN_CONTEXT(find<Pool>(pool))

// Copies and fills

static void copy(Span to, size_t to_pitch, Span from, size_t from_pitch, size_t width, size_t rows, Handle stream) {
    enqueue(stream, {to.owner, from.owner}, [=] {
        for (size_t y = 0; y < rows; y++) memcpy(to.bytes + y * to_pitch, from.bytes + y * from_pitch, width);
    });
}

EXPORT int cuMemcpyHtoDAsync_v2(Handle to, const void* from, size_t size, Handle stream) IN_CONTEXT(
    copy(device_span(to, size), 0, host_span(from, size), 0, size, 1, stream))

EXPORT int cuMemcpyDtoHAsync_v2(void* to, Handle from, size_t size, Handle stream) IN_CONTEXT(
    copy(host_span(to, size), 0, device_span(from, size), 0, size, 1, stream))

EXPORT int cuMemcpyDtoDAsync_v2(Handle to, Handle from, size_t size, Handle stream) IN_CONTEXT(
    copy(device_span(to, size), 0, device_span(from, size), 0, size, 1, stream))

struct CopySide {
    size_t x, y;
    int memory_type;
    void* host;
    Handle device, array;
    size_t pitch;

    Span span(size_t width, size_t rows) const {
        require(x == 0 && y == 0 && pitch >= width && rows > 0 && (memory_type == 1 || memory_type == 2));
        size_t extent = (rows - 1) * pitch + width;
        return memory_type == 1 ? host_span(host, extent) : device_span(device, extent);
    }
};

struct Copy2d {
    CopySide from, to;
    size_t width, rows;
};

EXPORT int cuMemcpy2DAsync_v2(const Copy2d* job, Handle stream) IN_CONTEXT(
    auto [from, to, width, rows] = *job;
    copy(to.span(width, rows), to.pitch, from.span(width, rows), from.pitch, width, rows, stream))

template <class T>
static void fill(Handle address, size_t pitch, T value, size_t width, size_t rows, Handle stream) {
    require(address % sizeof(T) == 0 && rows > 0);
    Span to = device_span(address, (rows - 1) * pitch + width * sizeof(T));
    enqueue(stream, {to.owner}, [=] {
        for (size_t y = 0; y < rows; y++) std::fill_n((T*)(to.bytes + y * pitch), width, value);
    });
}

EXPORT int cuMemsetD8Async(Handle to, uint8_t value, size_t n, Handle stream) IN_CONTEXT(fill(to, 0, value, n, 1, stream))
EXPORT int cuMemsetD16Async(Handle to, uint16_t value, size_t n, Handle stream) IN_CONTEXT(fill(to, 0, value, n, 1, stream))
EXPORT int cuMemsetD32Async(Handle to, uint32_t value, size_t n, Handle stream) IN_CONTEXT(fill(to, 0, value, n, 1, stream))

EXPORT int cuMemsetD2D8Async(Handle to, size_t pitch, uint8_t value, size_t width, size_t rows, Handle stream) IN_CONTEXT(
    fill(to, pitch, value, width, rows, stream))

// Textures

struct PitchedResource {
    int type;
    Handle address;
    int format, channels;
    size_t width, height, pitch;
};

struct Sampling {
    int address_modes[3], filter, flags;
};

EXPORT int cuTexObjectCreate(Handle* texture, const PitchedResource* plane, const Sampling* sampling, void*) IN_CONTEXT(
    require_no_capture();
    require(plane->type == 3 && plane->address % 512 == 0 && plane->pitch % 32 == 0);
    device_span(plane->address, (plane->height - 1) * plane->pitch + plane->width * plane->channels);
    create<Resource>(texture, "texture");
    std::ostringstream line;
    line << plane->width << 'x' << plane->height << " format " << plane->format << " channels " << plane->channels
         << " address " << sampling->address_modes[0] << " filter " << sampling->filter << " flags " << sampling->flags;
    state.textures += line.str() + "\n")

EXPORT int cuTexObjectDestroy(Handle texture) IN_CONTEXT(destroy(find<Resource>(texture)))

// Modules and kernels

static std::string read_image(const char* image) {
    if (strncmp(image, ELFMAG, SELFMAG) != 0) {
        require(!state.refuse_ptx || strncmp(image, "// sm_", 6) == 0, UNSUPPORTED_PTX);
        return image;
    }
    // The section table follows the names.
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return std::string(image, header.e_shoff);
}

// The fake NVRTC names its target in the first line, and PTX in a directive. Other code counts as
// compiled for the device.
static int architecture_of(const std::string& image) {
    int number;
    if (sscanf(image.c_str(), "// sm_%d", &number) == 1 || sscanf(image.c_str(), "// compute_%d", &number) == 1) return number;
    size_t directive = image.find("\n.target sm_");
    if (directive != std::string::npos && sscanf(image.c_str() + directive, " .target sm_%d", &number) == 1) return number;
    return 10 * current_device().attributes[75] + current_device().attributes[76];
}

// A module has every symbol whose name appears in its image.
static Handle& symbol(Handle handle, const char* name) {
    Module& module = find<Module>(handle);
    require(module.image.find(name) != std::string::npos, NOT_FOUND);
    return module.symbols[name];
}

static Function& find_function(Handle handle) {
    Function& function = find<Function>(handle);
    if (function.module->gone) violation(INVALID_HANDLE, "the kernel's module is unloaded");
    return function;
}

EXPORT int cuModuleLoadDataEx(Handle* module, const char* image, unsigned, int*, void**) IN_CONTEXT(
    std::string text = read_image(image);
    Module& loaded = create<Module>(module, "module");
    loaded.image = text;
    loaded.architecture = architecture_of(text))

EXPORT int cuModuleUnload(Handle handle) IN_CONTEXT(
    Module& module = find<Module>(handle);
    destroy(module);
    std::string().swap(module.image);
    for (auto& [name, member] : module.symbols) destroy(*state.resources[member]))

EXPORT int cuModuleGetFunction(Handle* out, Handle module, const char* name) IN_CONTEXT(
    Handle& handle = symbol(module, name);
    if (!handle) {
        Function& function = create<Function>(&handle, "kernel");
        function.module = &find<Module>(module);
        function.name = name;
    }
    *out = handle)

// Every global variable has 16 bytes.
EXPORT int cuModuleGetGlobal_v2(Handle* address, size_t* size, Handle module, const char* name) IN_CONTEXT(
    Handle& handle = symbol(module, name);
    if (!handle) allocate(&handle, "global", 16);
    *address = handle;
    *size = 16)

// The size is left as it came unless a test has set it: the fake does not parse code.
EXPORT int cuFuncGetParamInfo(Handle function, size_t, size_t* offset, size_t* size) IN_CONTEXT(
    find_function(function);
    *offset = 0;
    if (state.parameter_bytes) *size = state.parameter_bytes)

EXPORT int cuFuncGetAttribute(int* value, int attribute, Handle handle) IN_CONTEXT(
    Function& function = find_function(handle);
    std::map<int, int> values = {
        {0, 1024}, {1, 0}, {3, 0}, {4, 32}, {5, function.module->architecture}, {8, function.max_dynamic_shared}};
    require(values.count(attribute));
    *value = values[attribute])

EXPORT int cuFuncSetAttribute(Handle function, int attribute, int value) IN_CONTEXT(
    require(attribute == 8 && value <= current_device().attributes[97]);
    find_function(function).max_dynamic_shared = value)

EXPORT int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle function, int threads, size_t shared) IN_CONTEXT(
    find_function(function);
    require(threads > 0);
    auto& limits = current_device().attributes;
    *blocks = std::min({limits[106], limits[39] / threads, limits[81] / int(shared + 1024)}))

EXPORT int cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Handle function, void*, size_t, int) IN_CONTEXT(
    find_function(function);
    *threads = 1024;
    *blocks = 2 * current_device().attributes[16])

struct LaunchAttribute {
    int id;
    alignas(8) int value;
};

struct Launch {
    unsigned grid[3], block[3], shared;
    Handle stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
};

// Whatever the parameters point at must still exist when the launch's turn comes.
static std::vector<Resource*> resources_named_in(void** parameters) {
    std::vector<Resource*> uses;
    for (size_t at = 0; at + sizeof(Handle) <= state.parameter_bytes; at += sizeof(Handle)) {
        Handle word;
        memcpy(&word, (char*)parameters[0] + at, sizeof word);
        if (word < state.next_handle) uses.push_back(resource_below(word).first);
    }
    return uses;
}

static void launch(const Launch& config, Handle handle, void** parameters) {
    Function& function = find_function(handle);
    auto& limits = current_device().attributes;
    for (int axis = 0; axis < 3; axis++) {
        require(config.grid[axis] >= 1 && config.grid[axis] <= unsigned(limits[5 + axis]));
        require(config.block[axis] >= 1 && config.block[axis] <= unsigned(limits[2 + axis]));
    }
    require(config.block[0] * config.block[1] * config.block[2] <= 1024);
    require(config.shared <= unsigned(function.max_dynamic_shared));
    require(state.parameter_bytes <= (state.version >= 12010 && limits[75] >= 7 ? 32764u : 4096u));
    std::vector<Resource*> uses = resources_named_in(parameters);
    uses.push_back(function.module);
    enqueue(config.stream, uses, [] {});
    if (state.kernel_output) fill(*(Handle*)parameters[0], 0, state.kernel_output, 1, 1, config.stream);

    std::ostringstream line;
    line << function.name;
    for (unsigned size : config.grid) line << ' ' << size;
    for (unsigned size : config.block) line << ' ' << size;
    bool overlaps = config.attribute_count == 1 && config.attributes->id == 6 && config.attributes->value == 1;
    line << ' ' << config.shared << ' ' << overlaps << '\n';
    state.launches += line.str();
}

EXPORT int cuLaunchKernelEx(const Launch* config, Handle function, void** parameters, void**) IN_CONTEXT(
    launch(*config, function, parameters))

EXPORT int cuLaunchKernel(Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, Handle stream, void** parameters, void**) IN_CONTEXT(
    launch({{gx, gy, gz}, {bx, by, bz}, shared, stream, nullptr, 0}, function, parameters))
