// Turns a source's integer sample values (codes) into exact f16, with no conversion instruction.
//
// For a value of up to 10 bits, 0x6400 | value is the f16 1024 + value. A deeper value is split into two f16, and
// is counted in units of 256. Its high byte becomes 1024 + byte in the same way. For its low byte, 0x4400 | byte
// is the f16 4 + byte / 256.
//
// The weights sum to one, so a sum that starts at minus those offsets cancels them. It also starts mid-grey lower,
// as a result that is centred on zero keeps one more bit in an f16. But the tensor cores drop the bits that are
// small beside their largest term. Where those bits matter (`is_centred`), the offset and mid-grey are subtracted
// from each value before it is multiplied.
#ifndef CUFRAME_CODES_CUH
#define CUFRAME_CODES_CUH

#include "common/fragment.cuh"

DEVICE bool is_deep(const Channel& channel) { return channel.depth > 10; }

// Mid-grey, in the channel's units.
DEVICE u32 middle(const Channel& channel) { return 1 << (channel.depth - (is_deep(channel) ? 9 : 1)); }

// What a sum of weighted codes starts at. Deep codes are always centred.
DEVICE float start_of_sum(const Channel& channel, bool is_centred) {
    return is_deep(channel) ? -4.0f : is_centred ? 0.0f : -1024.0f - middle(channel);
}

// Two bytes of a word, as the low bytes of two f16 whose high byte is `high`. The constant comes
// first, since in second place the compiler spends an instruction on the selector at every use.
DEVICE u32 under_byte(u32 high, u32 word, int first, int second) {
    return __byte_perm(high * 0x01010101, word, 0x0404 + first + second * 0x100);
}

// The 16-bit numbers at two byte offsets of a run, as one word.
DEVICE u32 pair_at(const Run& run, int first, int second) {
    if (first % 4 == 0 && second == first + 2) return run.words[first / 4];
    const int selector = 0x5410 + first % 4 * 0x11 + second % 4 * 0x1100;
    return __byte_perm(run.words[first / 4], run.words[second / 4], selector);
}

// The codes of a channel of `pixel` and the next one in a run, as one word, with junk above each.
DEVICE u32 unmasked_pair(const Run& run, int pixel_bytes, const Channel& channel, int pixel) {
    const int byte = min(channel.bit / 8, pixel_bytes - 2), first = pixel * pixel_bytes + byte;
    return pair_at(run, first, first + pixel_bytes) >> (channel.bit - 8 * byte);
}

// As `unmasked_pair`, with the bits above each code cleared.
DEVICE u32 code_pair(const Run& run, int pixel_bytes, const Channel& channel, int pixel) {
    return unmasked_pair(run, pixel_bytes, channel, pixel) & largest_value(channel) * 0x10001;
}

// The codes of `code_pair` as two f16, each 1024 + code. Of a deep code it takes only the high byte.
DEVICE u32 biased_pair(const Run& run, int pixel_bytes, const Channel& channel, int pixel) {
    if (is_deep(channel)) return under_byte(0x64, code_pair(run, pixel_bytes, channel, pixel), 1, 3);
    if (channel.depth != 8) {
        return mask_and_set(unmasked_pair(run, pixel_bytes, channel, pixel), largest_value(channel) * 0x10001,
                            0x64006400);
    }
    const int first = pixel * pixel_bytes + channel.bit / 8, second = first + pixel_bytes;
    if (first / 4 == second / 4) return under_byte(0x64, run.words[first / 4], first % 4, second % 4);
    // This first gathers aligned pairs of bytes, so that two interleaved channels can share the instruction.
    const u32 pair = pair_at(run, first / 2 * 2, second / 2 * 2);
    return under_byte(0x64, pair, first % 2, 2 + second % 2);
}

// A channel of 16 rows of 16 pixels as a right operand, from this lane's runs of rows g and g + 8.
// Only deep codes have a low part.
DEVICE Fragment codes_of(const Run (&runs)[2], int pixel_bytes, const Channel& channel, bool is_centred) {
    u32 high[4], low[4] = {};
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const Run& run = runs[i / 2];
        const int pixel = i % 2 * 2;
        high[i] = biased_pair(run, pixel_bytes, channel, pixel);
        if (is_centred) high[i] = subtract_half_pairs(high[i], (0x6400 + middle(channel)) * 0x10001);
        if (is_deep(channel)) low[i] = under_byte(0x44, code_pair(run, pixel_bytes, channel, pixel), 0, 2);
    }
    return {make_uint4(high[0], high[1], high[2], high[3]), make_uint4(low[0], low[1], low[2], low[3])};
}

#endif
