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

// Whether the `covered` bytes of a unit are all of it, and `address_bits` allow it to be written at once.
DEVICE bool is_whole_unit(int bytes, int covered, u64 address_bits) {
    return covered + 1 == 1 << bytes && (address_bits & (bytes - 1)) == 0;
}

// Writes one pixel. `address_of(c)` is its address in the plane of channel `c`. Only the bytes that hold
// the layout's channels are written, since packed 4:2:2 shares its pixels between two parts.
template <class Address> DEVICE void write_pixel(const Layout& output, const Pixel& pixel, Address address_of) {
    const int bytes = unit_bytes(output);
    u64 unit = 0;
    int covered = 0;
    #pragma unroll
    for (int c = 0; c < MAX_CHANNELS; c++) {
        if (c >= output.channel_count) continue;
        const Channel& channel = output.channels[c];
        unit |= in_unit(output, channel, pixel.codes[c]);
        covered |= bytes_of(output, channel);
        if (!ends_unit(output, c)) continue;
        u8* const at = as_global(address_of(c) + unit_offset(output, channel));
        const bool is_whole = is_whole_unit(bytes, covered, reinterpret_cast<u64>(at));
        if (bytes == 1) {
            store(at, static_cast<u8>(unit));
        } else if (bytes == 2 && is_whole) {
            store(at, static_cast<u16>(unit));
        } else if (bytes == 4 && is_whole) {
            store(at, static_cast<u32>(unit));
        } else {
            for (int i = 0; i < bytes; i++) {
                if (covered >> i & 1) store(at + i, static_cast<u8>(unit >> 8 * i));
            }
        }
        unit = 0;
        covered = 0;
    }
}

#endif
