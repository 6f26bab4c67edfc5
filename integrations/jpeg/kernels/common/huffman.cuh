// Reads Huffman symbols (ITU-T T.81, F.2.2) from a scan that has no stuffed bytes and no markers.
#ifndef CUFRAME_HUFFMAN_CUH
#define CUFRAME_HUFFMAN_CUH

#include "abi/batch.cuh"

constexpr int COEFFICIENTS = 64;

// The whole thread block copies `bytes`, rounded up to 16, between addresses that are aligned to 16.
DEVICE void copy_to_shared(void* to, const void* from, int bytes) {
    #pragma unroll 4
    for (int i = threadIdx.x; i < (bytes + 15) / 16; i += THREADS) {
        store(static_cast<uint4*>(to) + i, load(static_cast<const uint4*>(from) + i));
    }
}

struct BitReader {
    const u32* words;
    u32 bit;
    // The word that holds `bit`, and the one after it.
    u32 high;
    u32 low;
    // The third word, as it lies in memory. It is loaded early, so that no symbol waits for it.
    u32 ahead;
};

DEVICE u32 from_big_endian(u32 word) { return __byte_perm(word, 0, 0x0123); }

DEVICE BitReader reader_at(const u32* words, u32 bit) {
    const u32* first = words + bit / 32;
    return {words, bit, from_big_endian(load(first)), from_big_endian(load(first + 1)), load(first + 2)};
}

// Moves on by fewer than 32 bits.
DEVICE void skip(BitReader& reader, int bits) {
    const u32 after = reader.bit + bits;
    if ((after ^ reader.bit) & 32) {
        reader.high = reader.low;
        reader.low = from_big_endian(reader.ahead);
        reader.ahead = load(reader.words + after / 32 + 2);
    }
    reader.bit = after;
}

struct Symbol {
    // The 32 bits from the code's first.
    u32 window;
    // The length of the code and its value together, from 1 to 31, and that of the value.
    int bits;
    int size;
    // How many coefficients it moves on by: its run of zeros and one more, or END_OF_BLOCK.
    int step;
};

// Bits that are no code count as a symbol that runs past the end of any block.
constexpr u32 NO_CODE = 16 | (COEFFICIENTS + 1) << STEP_SHIFT;
constexpr int LONG_LENGTHS = 16 - SHORT_BITS;

DEVICE u32 long_entry(const Table* table, u32 window) {
    const int first_bits = window >> 16;
    int length_index = 0;
    #pragma unroll
    for (int i = 0; i < LONG_LENGTHS; i++) length_index += first_bits >= load(&table->limits[i]);
    if (length_index == LONG_LENGTHS) return NO_CODE;
    const int code = first_bits >> (LONG_LENGTHS - 1 - length_index);
    return load(&table->entries[code + load(&table->offsets[length_index])]);
}

DEVICE Symbol peek_symbol(const BitReader& reader, const Table* table) {
    const u32 window = __funnelshift_l(reader.low, reader.high, reader.bit);
    u32 entry = load(&table->short_entries[window >> (32 - SHORT_BITS)]);
    if (entry == 0) entry = long_entry(table, window);
    const int bits = entry % (1 << SIZE_SHIFT);
    const int size = entry % (1 << STEP_SHIFT) >> SIZE_SHIFT;
    const int step = entry >> STEP_SHIFT;
    return {window, bits, size, step};
}

// The coefficient or the DC difference that follows a code. It is negative if its first bit is 0.
DEVICE int value_of(const Symbol& symbol) {
    const int largest = (1 << symbol.size) - 1;
    const int value = symbol.window >> (32 - symbol.bits) & largest;
    return 2 * value > largest ? value : value - largest;
}

#endif
