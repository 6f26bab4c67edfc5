// Small things that all the kernels share: threads, codes as floats, and rows of a frame.
#ifndef CUFRAME_PIXELS_CUH
#define CUFRAME_PIXELS_CUH

#include "abi/pixels.cuh"

constexpr u32 ALL_LANES = 0xffffffff;

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }

DEVICE u32 largest_value(const Channel& channel) { return 0xffffffffu >> (32 - channel.depth); }

// Exact below 2^23, and cheaper than the conversion instruction.
DEVICE float code_to_float(u32 code) { return __uint_as_float(code | 0x4b000000) - 8388608.0f; }
DEVICE float byte_to_float(u32 word, int byte) {
    return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + byte)) - 8388608.0f;
}

// A place or a size in the output's own axes.
struct Point {
    int x;
    int y;
};

// Rows of bytes, in global or shared memory.
struct Rows {
    u8* first;
    u32 pitch;
};

// The layout's `p`th plane, from byte `byte` of row `row` on.
DEVICE Rows rows_from(const Frame& frame, const Layout& layout, int p, int byte, int row) {
    const int plane = layout.channels[p].plane;
    const u32 pitch = frame.pitches[plane];
    return {frame.planes[plane] + static_cast<u64>(pitch) * static_cast<u32>(row) + byte, pitch};
}

DEVICE bool is_aligned(Rows rows, u32 alignment) {
    return (static_cast<u32>(reinterpret_cast<u64>(rows.first)) | rows.pitch) % alignment == 0;
}

#endif
