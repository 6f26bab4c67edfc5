// What plain C++ cannot express. The tests build the kernels for the host against a second version of this file.
#ifndef CUFRAME_HARDWARE_CUH
#define CUFRAME_HARDWARE_CUH

#define DEVICE static __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

// Every access to global and shared memory goes through these, so that the host's version can check it.
template <class T> DEVICE T load(const T* at) { return *at; }
template <class T> DEVICE void store(T* at, T value) { *at = value; }

// Any number of threads may raise one flag.
DEVICE void raise_flag(int* flag) { atomicOr(flag, 1); }

// All of a kernel's shared memory.
template <class T> DEVICE T* shared_memory() {
    __shared__ T memory;
    return &memory;
}

// A barrier that also says whether a condition holds in any thread of the thread block.
DEVICE bool any_thread(bool condition) { return __syncthreads_or(condition); }

#endif
