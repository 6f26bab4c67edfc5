// A run is four neighbouring pixels of a row: what one thread converts and packs at a time.
// Four pixels of any size fill whole 32-bit words.
#ifndef CUFRAME_RUN_CUH
#define CUFRAME_RUN_CUH

#include "common/finish.cuh"

constexpr int MAX_PIXEL_BYTES = 12;

// A run of one plane, as it lies in memory: as many words as a pixel has bytes.
struct Run {
    u32 words[MAX_PIXEL_BYTES];
};

// How many words of a run one instruction can move. A run of 12 bytes is only aligned to 4.
DEVICE int access_words(int pixel_bytes) { return pixel_bytes % 4 == 0 ? 4 : pixel_bytes % 2 == 0 ? 2 : 1; }

DEVICE void load_words(u32* words, const u8* at, int count) {
    if (count == 4) {
        const uint4 quad = load<uint4>(at);
        words[0] = quad.x, words[1] = quad.y, words[2] = quad.z, words[3] = quad.w;
    } else if (count == 2) {
        const uint2 pair = load<uint2>(at);
        words[0] = pair.x, words[1] = pair.y;
    } else {
        words[0] = load<u32>(at);
    }
}

DEVICE void store_run(u8* at, const Run& run, int pixel_bytes) {
    const int width = access_words(pixel_bytes);
    #pragma unroll
    for (int i = 0; i < pixel_bytes; i += width) {
        const u32* words = run.words + i;
        if (width == 4) {
            store(at + 4 * i, make_uint4(words[0], words[1], words[2], words[3]));
        } else if (width == 2) {
            store(at + 4 * i, make_uint2(words[0], words[1]));
        } else {
            store(at + 4 * i, words[0]);
        }
    }
}

// Puts a sample into a run. The first sample of a word is stored unmasked, and the later ones overwrite its stray
// high bits. Samples must therefore come in memory order, and fill the run.
DEVICE void put_sample(Run& run, const Layout& layout, const Channel& channel, int pixel, u32 code) {
    const int bit = pixel * layout.pixel_bytes * 8 + channel.bit;
    const int slot_bits = layout.pixel_bytes * 8 * layout.plane_count / layout.channel_count;
    u32& word = run.words[bit / 32];
    if (slot_bits == 8 && channel.depth != 8) {
        word |= (code & largest_value(channel)) << bit % 32;  // fields that straddle bytes
    } else if (bit % 32 < slot_bits) {
        word = code << bit % 32;
    } else if (slot_bits == 16) {
        word = __byte_perm(word, code << bit % 16, 0x5410);
    } else {
        const int nibble = bit % 32 / 8 * 4;
        word = __byte_perm(word, code, (0x3210 & ~(0xf << nibble)) | 4 << nibble);
    }
}

// The run of the output's `p`th plane.
DEVICE Run packed_run(const PartLayout& part, int p, const Pixel (&pixels)[RUN]) {
    const Layout& layout = part.output;
    const int interleaved = layout.channel_count / layout.plane_count;
    Run run = {};
    if (part.rounds_late) {
        const auto value = [&](int sample) {
            return __uint_as_float(pixels[sample / interleaved].codes[p + sample % interleaved]);
        };
        #pragma unroll
        for (int i = 0; i < layout.pixel_bytes; i++) {
            run.words[i] = layout.encoding == HALF ? to_half_pair(value(2 * i), value(2 * i + 1))
                                                   : push_bytes(push_bytes(0, value(4 * i + 2), value(4 * i + 3)),
                                                                value(4 * i), value(4 * i + 1));
        }
        return run;
    }
    #pragma unroll
    for (int pixel = 0; pixel < RUN; pixel++) {
        #pragma unroll
        for (int c = p; c < p + interleaved; c++) {
            put_sample(run, layout, layout.channels[c], pixel, pixels[pixel].codes[c]);
        }
    }
    return run;
}

// Packs a run of finished pixels into a tile whose planes lie `plane_bytes` apart.
DEVICE void pack(u8* at, int plane_bytes, const PartLayout& part, const Pixel (&pixels)[RUN]) {
    #pragma unroll
    for (int p = 0; p < part.output.plane_count; p++) {
        store_run(at + p * plane_bytes, packed_run(part, p, pixels), part.output.pixel_bytes);
    }
}

#endif
