// Single samples, and long sums of them: what the two resamplers that count in f32 share.
#ifndef CUFRAME_SAMPLES_CUH
#define CUFRAME_SAMPLES_CUH

#include "pixels.cuh"

constexpr u32 ALL_LANES = 0xffffffff;

// Reads byte by byte, as no alignment is promised. `at` is the sample's first byte.
DEVICE float read_sample(const u8* at, int encoding, const Channel& channel) {
    u32 bits = load<u8>(at);
    if (channel.bit % 8 + channel.depth > 8) bits |= load<u8>(at + 1) << 8;
    if (encoding == INTEGER) return static_cast<float>(bits >> channel.bit % 8 & largest_code(channel));
    if (encoding == HALF) return from_half(bits);
    return __uint_as_float(bits | load<u8>(at + 2) << 16 | static_cast<u32>(load<u8>(at + 3)) << 24);
}

// A bit for each byte of a pixel that the channel reaches into.
DEVICE int bytes_of(const Channel& channel) {
    return (2 << (channel.bit + channel.depth - 1) / 8) - (1 << channel.bit / 8);
}

// Adds to a sum of partial sums, and keeps what rounding loses (Kahan). At the largest ratios there
// are thousands of them, and 16-bit results would drift.
DEVICE void add_partial(float& sum, float& lost, float term) {
    const float corrected = term + lost, before = sum;
    sum += corrected;
    lost = corrected - (sum - before);
}

#endif
