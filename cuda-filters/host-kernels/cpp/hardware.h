// Stands in for `kernels/common/hardware.cuh` and for what CUDA builds in. Each kernel's file includes
// this, and then the kernel inside an unnamed namespace.
#pragma once
#define CUFRAME_HARDWARE_CUH

#include <algorithm>
#include <cmath>
#include <cstring>

#include "machine.h"

#define DEVICE static inline
#define METHOD inline
#define NOT_INLINED static inline
#define INLINED
#define KERNEL(...) void
#define DEFINE_SHAPE(Type) __thread Type SHAPE
// Every list in the parameters has room for the most that any launch has.
#define CAPACITY 600

// Defines the function that `src/lib.rs` calls to run a kernel.
#define EXPORT(name, kernel, words)                                                          \
    extern "C" const char* name(const Launch* launch) {                                      \
        if (launch->shape_bytes != sizeof(words) || launch->params_bytes > sizeof(Params)) { \
            return "the shape or the parameters have the wrong size";                        \
        }                                                                                    \
        static thread_local Params params;                                                   \
        memset(static_cast<void*>(&params), 0xff, sizeof(params));                           \
        memcpy(static_cast<void*>(&params), launch->params, launch->params_bytes);           \
        memcpy(&words, launch->shape, sizeof(words));                                        \
        return machine::run(*launch, [] { kernel(params); });                                \
    }

template <class T> using Given = const T&;

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;
using std::max;
using std::min;

struct alignas(8) uint2 {
    u32 x, y;
};
struct alignas(16) uint4 {
    u32 x, y, z, w;
};
struct alignas(16) float4 {
    float x, y, z, w;
};

DEVICE uint2 make_uint2(u32 x, u32 y) { return {x, y}; }
DEVICE uint4 make_uint4(u32 x, u32 y, u32 z, u32 w) { return {x, y, z, w}; }
DEVICE float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

DEVICE float __uint_as_float(u32 bits) { return __builtin_bit_cast(float, bits); }
DEVICE float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
DEVICE u32 __float_as_uint(float value) { return __builtin_bit_cast(u32, value); }
DEVICE int __float2int_rd(float value) { return floorf(value); }
DEVICE int __float2int_ru(float value) { return ceilf(value); }
DEVICE i64 __float2ll_rn(float value) { return llrintf(value); }
DEVICE float __saturatef(float value) { return value > 0.0f ? min(value, 1.0f) : 0.0f; }
DEVICE u32 mask_and_set(u32 value, u32 mask, u32 bits) { return (value & mask) | bits; }
DEVICE float reciprocal(float value) { return 1.0f / value; }
DEVICE float fast_log2(float value) { return log2f(value); }
DEVICE float fast_exp2(float value) { return exp2f(value); }
DEVICE float fast_sqrt(float value) { return sqrtf(value); }
#define sinpif(x) static_cast<float>(sin(M_PI * (x)))

DEVICE int __sad(int a, int b, u32 sum) { return sum + abs(a - b); }
DEVICE int __clz(u32 bits) { return __builtin_clz(bits); }
DEVICE u32 __funnelshift_r(u32 low, u32 high, u32 shift) { return (static_cast<u64>(high) << 32 | low) >> shift % 32; }

DEVICE u32 __funnelshift_lc(u32 low, u32 high, u32 shift) {
    return (static_cast<u64>(high) << 32 | low) << min(shift, 32u) >> 32;
}
DEVICE u32 __funnelshift_rc(u32 low, u32 high, u32 shift) {
    return (static_cast<u64>(high) << 32 | low) >> min(shift, 32u);
}

DEVICE u32 __byte_perm(u32 low, u32 high, u32 selector) {
    const u64 bytes = static_cast<u64>(high) << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++) result |= static_cast<u32>(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

// What every lane of the warp holds.
template <class T> struct Lanes {
    static_assert(sizeof(T) <= machine::SHARE_BYTES);
    const u8* shares;
    explicit Lanes(const T& own) : shares(machine::share_with_warp(&own, sizeof(T))) {}
    const T& operator[](int lane) const {
        return *reinterpret_cast<const T*>(shares + lane % 32 * machine::SHARE_BYTES);
    }
};

template <class T> DEVICE T __shfl_sync(u32, T value, int lane) { return Lanes(value)[lane]; }
template <class T> DEVICE T __shfl_xor_sync(u32, T value, int mask) { return Lanes(value)[threadIdx.x ^ mask]; }
DEVICE bool any_lane(bool condition) {
    const Lanes lanes(condition);
    for (int lane = 0; lane < 32; lane++) condition |= lanes[lane];
    return condition;
}

DEVICE void __syncwarp() { Lanes(0); }
DEVICE void __syncthreads() { machine::wait_for_block(); }

using machine::end_copy_group;
using machine::shared_memory;
using machine::start_copy;
using machine::wait_for_previous_kernel;

template <int PENDING> DEVICE void wait_for_copies() { machine::wait_for_copies(PENDING); }
DEVICE u8* kept_in_shared(u32 offset) { return shared_memory() + offset; }
DEVICE void let_next_kernel_start() {}
DEVICE void prefetch_line(const u8* at) { machine::check_prefetch(at, 1, 1); }
DEVICE void prefetch(const u8* from, int bytes) { machine::check_prefetch(from, bytes, 16); }

template <class T> DEVICE T load(const void* at) {
    return machine::allows(at, sizeof(T), sizeof(T), false) ? *static_cast<const T*>(at) : T{};
}

template <class T> DEVICE void store(void* at, T value) {
    if (machine::allows(at, sizeof(T), sizeof(T), true)) *static_cast<T*>(at) = value;
}

template <class T> DEVICE T load_constant(const T* at) { return machine::allows_constant(at, sizeof(T)) ? *at : T{}; }

DEVICE float from_half(u32 bits) {
    // The same bits in a float stand for a number 2^112 times smaller. Subnormal floats are slow.
    const u32 size = bits & 0x7fff;
    const float value = size < 0x400     ? size * 0x1p-24f
                        : size < 0x7c00  ? __uint_as_float(size << 13) * 0x1p112f
                        : size == 0x7c00 ? INFINITY
                                         : NAN;
    return bits & 0x8000 ? -value : value;
}

DEVICE u32 to_half(float value) { return __builtin_bit_cast(u16, static_cast<_Float16>(value)); }
DEVICE u32 to_half_pair(float low, float high) { return to_half(low) | to_half(high) << 16; }

DEVICE u32 subtract_half_pairs(u32 from, u32 pair) {
    return to_half_pair(from_half(from) - from_half(pair), from_half(from >> 16) - from_half(pair >> 16));
}

template <class T> DEVICE T* as_global(T* at) { return at; }
template <class T> DEVICE T kept(T value) { return value; }

DEVICE u32 push_bytes(u32 above, float low, float high) {
    const auto byte = [](float value) { return static_cast<u32>(value > 0.0f ? rintf(min(value, 255.0f)) : 0.0f); };
    return above << 16 | byte(high) << 8 | byte(low);
}

// As the least exact tensor cores do, those of compute capability 8: products are exact, but they
// join the sum eight at a time, with 25 bits from the largest term's first, and cut towards zero.
DEVICE float add_terms(float sum, const float (&terms)[8]) {
    float largest = fabsf(sum);
    for (const float term : terms) largest = std::isnan(term) ? term : max(largest, fabsf(term));
    if (!std::isnormal(largest)) return largest;
    const double scale = 0x1p24 / __uint_as_float(__float_as_uint(largest) & 0x7f800000);
    i64 total = sum * scale;
    for (const float term : terms) total += static_cast<i64>(term * scale);
    return __builtin_bit_cast(double, __builtin_bit_cast(u64, total / scale) >> 29 << 29);
}

DEVICE void multiply_add(float (&sum)[4], uint4 a, uint2 b) {
    struct Operands {
        float a[2][4], b[4];
    };
    const auto four = [](float (&values)[4], u32 first, u32 second) {
        values[0] = from_half(first), values[1] = from_half(first >> 16);
        values[2] = from_half(second), values[3] = from_half(second >> 16);
    };
    Operands own;
    four(own.a[0], a.x, a.z);
    four(own.a[1], a.y, a.w);
    four(own.b, b.x, b.y);
    const Lanes lanes(own);
    for (int i = 0; i < 4; i++) {
        const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2 + i % 2;
        for (int first = 0; first < 4; first += 2) {
            float terms[8];
            for (int k = 0; k < 8; k++) {
                terms[k] = lanes[4 * row + k / 2].a[i / 2][first + k % 2] * lanes[4 * column + k / 2].b[first + k % 2];
            }
            sum[i] = add_terms(sum[i], terms);
        }
    }
}
