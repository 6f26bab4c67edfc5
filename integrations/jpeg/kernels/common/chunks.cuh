// For the kernels that give each thread a chunk of a scan, and each thread block a group of chunks.
#ifndef CUFRAME_CHUNKS_CUH
#define CUFRAME_CHUNKS_CUH

#include "common/huffman.cuh"

// The group of this thread block, and the chunk of this thread.
struct Share {
    int picture_index;
    const Picture* picture;
    // The group's chunks. The host counts groups before it has read the scan, so a group may have none.
    int first;
    int count;
    // A thread that has no chunk of its own gets the group's last, and must write no result.
    bool has_chunk;
    int index;
};

DEVICE Share share_of_thread(const Params& params) {
    const Group group = load(params.groups + blockIdx.x);
    const Picture* picture = params.pictures + group.picture;
    const int end = load(&picture->first_chunk) + load(&picture->chunk_count);
    const int count = max(0, min(THREADS, end - group.first_chunk));
    const int thread = threadIdx.x;
    const int index = group.first_chunk + min(thread, count - 1);
    return {group.picture, picture, group.first_chunk, count, thread < count, index};
}

DEVICE int end_of(const Chunk& chunk) { return min(chunk.start + CHUNK_BYTES, chunk.interval_end); }

// A group's chunks and the one before them, rounded outward to multiples of 16 bytes.
constexpr int STAGED_BYTES = ((THREADS + 1) * CHUNK_BYTES + OVERREAD_BYTES + 2 * 15) / 16 * 16;

struct alignas(16) StagedGroup {
    // The DC table and the AC table of each component.
    Table tables[6];
    u32 words[STAGED_BYTES / 4];
    // Only `synchronize` uses these.
    u32 exits[THREADS];
};

// The part of a scan that is in shared memory.
struct Scan {
    const StagedGroup* staged;
    // The byte of the scan that `staged->words` starts with.
    int first_byte;
    Mcu mcu;
};

// The whole thread block copies its group to shared memory. Neighbouring threads read far apart, so in global memory
// about every other symbol of a warp would wait for a cache miss.
DEVICE Scan stage_group(const Params& params, const Share& share) {
    StagedGroup* staged = shared_memory<StagedGroup>();
    const Picture* picture = share.picture;
    const int table_count = 2 * load(&picture->component_count);
    for (int i = 0; i < table_count; i++) {
        const Table* table = params.tables + load(&picture->components[i / 2].tables[i % 2]);
        copy_to_shared(&staged->tables[i], table, sizeof(Table));
    }
    const int first_byte = max(0, load(&params.chunks[share.first].start) - CHUNK_BYTES) / 16 * 16;
    const int end_byte = end_of(load(params.chunks + share.first + share.count - 1)) + OVERREAD_BYTES;
    copy_to_shared(staged->words, params.scans + load(&picture->scan_at) + first_byte, end_byte - first_byte);
    __syncthreads();
    return {staged, first_byte, load(&picture->mcu)};
}

// The decoder's state before a symbol.
struct Cursor {
    // Counted from the first staged byte.
    u32 bit;
    // The block of the MCU, and the coefficient of that block.
    int block;
    int coefficient;
};

DEVICE u32 bit_of(const Scan& scan, int byte) { return 8 * (byte - scan.first_byte); }

// A packed state counts its bit from a border between chunks. An interval starts in this state.
constexpr u32 START_OF_MCU = 0;

DEVICE u32 pack(const Cursor& cursor, u32 border_bit) {
    return (cursor.bit - border_bit) | cursor.block << 8 | cursor.coefficient << 16;
}

DEVICE Cursor unpack(u32 state, u32 border_bit) {
    return {border_bit + (state & 0xff), static_cast<int>(state >> 8 & 0xff), static_cast<int>(state >> 16)};
}

// Reads each symbol that starts before `end_bit`, and returns the state after the last. It stops before a symbol for
// which `visit(cursor, component, symbol)` is false.
template <class Visit> DEVICE Cursor walk(const Scan& scan, Cursor cursor, u32 end_bit, Visit visit) {
    BitReader reader = reader_at(scan.staged->words, cursor.bit);
    while (cursor.bit < end_bit) {
        const int component = scan.mcu.components >> 2 * cursor.block & 3;
        const Symbol symbol = peek_symbol(reader, &scan.staged->tables[2 * component + (cursor.coefficient > 0)]);
        if (!visit(cursor, component, symbol)) break;
        skip(reader, symbol.bits);
        cursor.bit = reader.bit;
        cursor.coefficient += symbol.step;
        if (cursor.coefficient >= COEFFICIENTS) {
            cursor.coefficient = 0;
            cursor.block = cursor.block + 1 == scan.mcu.blocks ? 0 : cursor.block + 1;
        }
    }
    return cursor;
}

#endif
