// A run is four neighbouring pixels of a row: what one thread converts and packs at a time.
// Four pixels of any size fill whole 32-bit words.
#ifndef CUFRAME_RUN_CUH
#define CUFRAME_RUN_CUH

#include "tile.cuh"

constexpr int RUN = 4;
constexpr int MAX_PIXEL_BYTES = 8;

// A run of one plane, as it lies in memory: as many words as a pixel has bytes.
struct Run {
    u32 words[MAX_PIXEL_BYTES];
};

// The output samples that show the picture, along the output's x and y. The rest are padding.
struct Picture {
    int first[2];
    int count[2];
};

DEVICE bool is_inside(const Picture& picture, int x, int y) {
    return static_cast<u32>(x - picture.first[0]) < static_cast<u32>(picture.count[0]) &&
           static_cast<u32>(y - picture.first[1]) < static_cast<u32>(picture.count[1]);
}

// The words in the widest access that a run's size, and so its alignment, allows.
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
    const int step = access_words(pixel_bytes);
    #pragma unroll
    for (int i = 0; i < pixel_bytes; i += step) {
        const u32* words = run.words + i;
        if (step == 4) {
            store(at + 4 * i, make_uint4(words[0], words[1], words[2], words[3]));
        } else if (step == 2) {
            store(at + 4 * i, make_uint2(words[0], words[1]));
        } else {
            store(at + 4 * i, words[0]);
        }
    }
}

// Puts a sample into a run. Samples must come in memory order and fill the run, as the first
// one of a word leaves its junk bits there for the others to replace.
DEVICE void put_sample(Run& run, const Layout& layout, const Channel& channel, int pixel, u32 code) {
    const int bit = pixel * layout.pixel_bytes * 8 + channel.bit;
    const int slot_bits = layout.pixel_bytes * 8 * layout.plane_count / layout.channel_count;
    u32& word = run.words[bit / 32];
    if (slot_bits == 8 && channel.depth != 8) {
        word |= (code & largest_code(channel)) << bit % 32;  // fields that straddle bytes
    } else if (bit % 32 < slot_bits) {
        word = code << bit % 32;
    } else if (slot_bits == 16) {
        word = __byte_perm(word, code << bit % 16, 0x5410);
    } else {
        const int nibble = bit % 32 / 8 * 4;
        word = __byte_perm(word, code, (0x3210 & ~(0xf << nibble)) | 4 << nibble);
    }
}

// Packs a run of every output channel into a tile whose planes lie `plane_bytes` apart.
DEVICE void pack(u8* at, int plane_bytes, const Layout& layout, const u32 (&codes)[MAX_CHANNELS][RUN]) {
    const int interleaved = layout.channel_count / layout.plane_count;
    #pragma unroll
    for (int p = 0; p < layout.plane_count; p++) {
        Run run = {};
        #pragma unroll
        for (int pixel = 0; pixel < RUN; pixel++) {
            #pragma unroll
            for (int c = p; c < p + interleaved; c++) put_sample(run, layout, layout.channels[c], pixel, codes[c][pixel]);
        }
        store_run(at + p * plane_bytes, run, layout.pixel_bytes);
    }
}

// The colour step for output channel `c` of the pixel at (x, y), up to the clamp.
DEVICE float mixed(const PartLayout& layout, const ColorStep& color, int c,
                   const float (&inputs)[MAX_CHANNELS], int x, int y) {
    float unit = color.offset[c];
    if (layout.is_dithered) unit = fmaf(dither_threshold(x, y), color.dither[c], unit);
    #pragma unroll
    for (int i = 0; i < MAX_CHANNELS; i++) {
        if (layout.mixes[c] >> i & 1) unit = fmaf(inputs[i], color.mix[c][i], unit);
    }
    return unit;
}

#endif
