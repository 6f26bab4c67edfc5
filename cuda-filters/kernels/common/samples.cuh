// Reads and writes single samples, for the resamplers that compute in f32.
#ifndef CUFRAME_SAMPLES_CUH
#define CUFRAME_SAMPLES_CUH

#include "common/finish.cuh"
#include "common/kahan.cuh"

// Reads byte by byte, as no alignment is promised. `at` is the sample's first byte.
DEVICE float read_sample(const u8* at, int encoding, const Channel& channel) {
    u32 bits = load<u8>(at);
    if (channel.bit % 8 + channel.depth > 8) bits |= load<u8>(at + 1) << 8;
    if (encoding == INTEGER) return static_cast<float>(bits >> channel.bit % 8 & largest_value(channel));
    if (encoding == HALF) return from_half(bits);
    if (encoding == BFLOAT) return __uint_as_float(bits << 16);
    return __uint_as_float(bits | load<u8>(at + 2) << 16 | static_cast<u32>(load<u8>(at + 3)) << 24);
}

// A unit is the bytes of a pixel that are written together. For integers, that is all of the pixel's bytes in one
// plane. For floats it is one sample, since a pixel can have 12 bytes.
DEVICE int unit_offset(const Layout& layout, const Channel& channel) {
    return layout.encoding == INTEGER ? 0 : channel.bit / 8;
}
DEVICE int unit_bytes(const Layout& layout) {
    return layout.encoding == INTEGER ? layout.pixel_bytes : layout.channels[0].depth / 8;
}

DEVICE bool ends_unit(const Layout& layout, int c) {
    return layout.encoding != INTEGER || layout.plane_count > 1 || c + 1 == layout.channel_count;
}

// A channel's sample value, shifted to its position in the unit.
DEVICE u64 in_unit(const Layout& layout, const Channel& channel, u32 code) {
    return static_cast<u64>(code & largest_value(channel)) << (channel.bit - 8 * unit_offset(layout, channel));
}

// A mask with a bit for each byte of the unit that holds some of the channel's bits.
DEVICE int bytes_of(const Layout& layout, const Channel& channel) {
    return ((2 << (channel.bit + channel.depth - 1) / 8) - (1 << channel.bit / 8)) >> unit_offset(layout, channel);
}

#endif
