// The instructions that plain C++ cannot express. The tests build the kernels for the host
// against a second version of this file, so all inline PTX lives here.
#ifndef CUFRAME_HARDWARE_CUH
#define CUFRAME_HARDWARE_CUH

#define DEVICE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
// Keeps a long function out of line, so that the kernel is shorter and compiles sooner.
#define NOT_INLINED static __device__ __noinline__
// For a long lambda, which the compiler would first optimise with no knowledge of its arguments.
#define INLINED __attribute__((always_inline))
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

// A kernel's shape is a constant made of the numbers in SHAPE_WORDS. Loops over it unroll and
// tests of it vanish, so one source serves every format. On the host it is a variable.
#define DEFINE_SHAPE(Type) __device__ constexpr Type SHAPE = {SHAPE_WORDS}

// A kernel is given its parameters by value. On the host it is given a reference, as a copy for each
// thread would not fit on that thread's stack.
template <class T> using Given = const T;

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

DEVICE u8* shared_memory() {
    extern __shared__ __align__(128) uint4 shared[];
    // The empty `asm` keeps the address in a register. Without it, the compiler reads a special
    // register at every use.
    u32 address = __cvta_generic_to_shared(shared);
    asm("" : "+r"(address));
    return static_cast<u8*>(__cvta_shared_to_generic(address));
}

// Every access to pixels and tables goes through these, at an address aligned for T.
template <class T> DEVICE T load(const void* at) { return *static_cast<const T*>(at); }
template <class T> DEVICE void store(void* at, T value) { *static_cast<T*>(at) = value; }

// Tells the compiler that an address is in global memory, where it cannot see that for itself.
template <class T> DEVICE T* as_global(T* at) {
    __builtin_assume(__isGlobal(at));
    return at;
}

// A load from a table that no kernel writes.
template <class T> DEVICE T load_constant(const T* at) { return __ldg(at); }

// Makes the compiler keep a value in a register, where it would work it out again in every round.
DEVICE u32 kept(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

DEVICE u64 kept(u64 value) {
    asm volatile("" : "+l"(value));
    return value;
}

// The address of a byte of shared memory, held in a register as `kept` holds a value.
DEVICE u8* kept_in_shared(u32 offset) {
    return static_cast<u8*>(
        __cvta_shared_to_generic(kept(static_cast<u32>(__cvta_generic_to_shared(shared_memory())) + offset)));
}

// value & mask | bits. The compiler would take two instructions for it, as each holds one constant.
DEVICE u32 mask_and_set(u32 value, u32 mask, u32 bits) {
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(value) : "r"(mask), "r"(bits));
    return value;
}

// Whether a condition holds in any lane. The whole warp must ask.
DEVICE bool any_lane(bool condition) { return __any_sync(0xffffffff, condition); }

// Good to one unit in the last place.
DEVICE float reciprocal(float value) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    return inverse;
}

// Each of these three is one instruction, and good to about 22 bits.
DEVICE float fast_log2(float value) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float fast_exp2(float value) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float fast_sqrt(float value) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float from_half(u32 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<u16>(bits)));
    return value;
}

// The f16's own register must not leave here. Asked to store its low byte, the assembler of CUDA 13.0
// converts the number to an integer instead.
DEVICE u32 to_half(float value) {
    u32 bits;
    asm("{ .reg .b16 half; cvt.rn.f16.f32 half, %1; mov.b32 %0, {half, 0}; }" : "=r"(bits) : "f"(value));
    return bits;
}

// Rounds and clamps two numbers to bytes, and shifts them into the low end of `above`.
DEVICE u32 push_bytes(u32 above, float low, float high) {
#if __CUDA_ARCH__ >= 750
    u32 word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;"
        : "=r"(word)
        : "r"(__float2int_rn(high)), "r"(__float2int_rn(low)), "r"(above));
    return word;
#else
    return above << 16 | min(__float2uint_rn(high), 255u) << 8 | min(__float2uint_rn(low), 255u);
#endif
}

// Asks L2 for the line that holds a byte. It is harmless while an earlier kernel still writes there.
DEVICE void prefetch_line(const u8* at) { asm volatile("prefetch.global.L2 [%0];" : : "l"(at)); }

#if __CUDA_ARCH__ >= 800

DEVICE u32 to_half_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE u32 subtract_half_pairs(u32 from, u32 pair) {
    asm("sub.f16x2 %0, %0, %1;" : "+r"(from) : "r"(pair));
    return from;
}

// sum += a * b, by the whole warp: a 16x16 and a 16x8 matrix of f16, and a 16x8 one of f32.
DEVICE void multiply_add(float (&sum)[4], uint4 a, uint2 b) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Starts to copy `bytes` of an aligned 16-byte chunk to shared memory, and zeroes the rest.
// compute-sanitizer counts it as a read of the whole chunk, so that must end within the plane.
DEVICE void start_copy(u8* to, const u8* from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<u32>(__cvta_generic_to_shared(to))), "l"(from), "r"(bytes)
                 : "memory");
}

DEVICE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for this thread's groups of copies, except the latest PENDING ones.
template <int PENDING> DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

#else

DEVICE u32 to_half_pair(float low, float high) { return to_half(low) | to_half(high) << 16; }

// Older GPUs copy at once.
DEVICE void start_copy(u8* to, const u8* from, int bytes) {
    if (bytes == 16) return store(to, load<uint4>(from));
    for (int i = 0; i < bytes; i++) to[i] = from[i];
}

DEVICE void end_copy_group() {}
template <int PENDING> DEVICE void wait_for_copies() {}

#endif

#if __CUDA_ARCH__ >= 900

// Programmatic dependent launch: the stream's next kernel may start while this one runs, and
// must then wait before it touches a frame.
DEVICE void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// Asks L2 for whole aligned 16-byte chunks. All writes go through L2, so this is harmless even
// while an earlier kernel still writes them.
DEVICE void prefetch(const u8* from, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(from), "r"(bytes));
}

#else

DEVICE void let_next_kernel_start() {}
DEVICE void wait_for_previous_kernel() {}
DEVICE void prefetch(const u8*, int) {}

#endif
#endif
