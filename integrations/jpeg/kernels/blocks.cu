// Turns each block of the window into samples. A thread reads one block's coefficients into shared memory and
// transforms them, so they never reach global memory. A warp's blocks are of one component, and so of like length.

#include "common/huffman.cuh"
#include "common/planes.cuh"

// The place in a block, counted along its rows, of the coefficient that comes at this index in a scan. The scan runs
// up and down the diagonals (ITU-T T.81, figure 5), and its second half is its first half turned round.
DEVICE int place_of_zigzag(int index) {
    int along = min(index, 63 - index);
    int diagonal = 0;
    while (along > diagonal) along -= ++diagonal;
    const int row = diagonal % 2 == 1 ? along : diagonal - along;
    const int place = 8 * row + diagonal - row;
    return index < 32 ? place : 63 - place;
}

struct alignas(16) StagedStrip {
    Table ac_table;
    // A column for each thread.
    short coefficients[COEFFICIENTS][THREADS];
    // These two are in zigzag order.
    u16 quantizers[COEFFICIENTS];
    u8 places[COEFFICIENTS];
};

DEVICE StagedStrip* stage_strip(const Params& params, const Component* component) {
    StagedStrip* staged = shared_memory<StagedStrip>();
    const int thread = threadIdx.x;
    copy_to_shared(&staged->ac_table, params.tables + load(&component->tables[1]), sizeof(Table));
    #pragma unroll
    for (int i = 0; i < static_cast<int>(sizeof(staged->coefficients)) / 16; i += THREADS) {
        store(reinterpret_cast<uint4*>(staged->coefficients) + i + thread, uint4{});
    }
    if (thread < COEFFICIENTS) {
        store(&staged->quantizers[thread], load(&component->quantizers[thread]));
        store<u8>(&staged->places[thread], place_of_zigzag(thread));
    }
    __syncthreads();
    return staged;
}

// The limit on the root of the sum of a block's squared coefficients. Samples of 8 bits give at most 1024 before
// quantization. From 2048 on, libjpeg-turbo's 16-bit sums can overflow, and its result then depends on the processor.
constexpr int MAX_NORM = 2000;

// Fills this thread's column with dequantized coefficients, and says whether they are within MAX_NORM.
DEVICE bool read_block(StagedStrip* staged, const u32* scan, Location location) {
    int squares = 0;
    const auto put = [&](int index, int value) {
        const int coefficient = clamp(value * load(&staged->quantizers[index]), -MAX_NORM, MAX_NORM);
        squares += coefficient * coefficient;
        store<short>(&staged->coefficients[load(&staged->places[index])][threadIdx.x], coefficient);
    };
    put(0, location.dc);
    BitReader reader = reader_at(scan, location.bit);
    for (int index = 0; index < COEFFICIENTS - 1;) {
        const Symbol symbol = peek_symbol(reader, &staged->ac_table);
        skip(reader, symbol.bits);
        index += symbol.step;
        if (index < COEFFICIENTS) put(index, value_of(symbol));
    }
    return squares < MAX_NORM * MAX_NORM;
}

// The inverse DCT of eight values that lie STRIDE apart. The weights are sqrt(2) cos(k pi / 16) in 13 bits. Some are
// off by one from that, so that each sum equals the one of libjpeg's factored transform, "islow".
template <int STRIDE, int SHIFT> DEVICE void inverse_dct(int* values) {
    int in[8];
    #pragma unroll
    for (int i = 0; i < 8; i++) in[i] = values[i * STRIDE];
    const int rounding = 1 << (SHIFT - 1);
    const int outer = 8192 * (in[0] + in[4]) + rounding;
    const int inner = 8192 * (in[0] - in[4]) + rounding;
    const int outer_slope = 10703 * in[2] + 4433 * in[6];
    const int inner_slope = 4433 * in[2] - 10704 * in[6];
    const int even[4] = {outer + outer_slope, inner + inner_slope, inner - inner_slope, outer - outer_slope};
    const int odd[4] = {
        11363 * in[1] + 9633 * in[3] + 6437 * in[5] + 2260 * in[7],
        9633 * in[1] - 2259 * in[3] - 11362 * in[5] - 6436 * in[7],
        6437 * in[1] - 11362 * in[3] + 2261 * in[5] + 9633 * in[7],
        2260 * in[1] - 6436 * in[3] + 9633 * in[5] - 11363 * in[7],
    };
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        values[i * STRIDE] = (even[i] + odd[i]) >> SHIFT;
        values[(7 - i) * STRIDE] = (even[i] - odd[i]) >> SHIFT;
    }
}

DEVICE u32 pack_samples(const int* four) {
    u32 word = 0;
    #pragma unroll
    for (int i = 0; i < 4; i++) word |= static_cast<u32>(clamp(four[i] + 128, 0, 255)) << 8 * i;
    return word;
}

DEVICE void transform_block(const StagedStrip* staged, u8* corner, int pitch) {
    int values[COEFFICIENTS];
    #pragma unroll
    for (int i = 0; i < COEFFICIENTS; i++) values[i] = load(&staged->coefficients[i][threadIdx.x]);
    // The columns keep two bits of fraction. The rows drop those, and also divide by 8.
    #pragma unroll
    for (int x = 0; x < 8; x++) inverse_dct<8, 13 - 2>(values + x);
    #pragma unroll
    for (int y = 0; y < 8; y++) {
        int* row = values + 8 * y;
        inverse_dct<1, 13 + 2 + 3>(row);
        store(reinterpret_cast<uint2*>(corner + y * pitch), uint2{pack_samples(row), pack_samples(row + 4)});
    }
}

KERNEL(THREADS) decode_blocks(const Params params) {
    const Strip strip = load(params.strips + blockIdx.x);
    Report* report = params.reports + strip.picture;
    if (load(&report->is_out_of_step) || load(&report->has_bad_scan)) return;
    const Picture* picture = params.pictures + strip.picture;
    const Component* component = &picture->components[strip.component];
    StagedStrip* staged = stage_strip(params, component);

    const Area window = load(&picture->window);
    const Sampling sampling = load(&component->sampling);
    const int block = strip.first_block + threadIdx.x;
    const int x = block % (window.width * sampling.blocks_across);
    const int y = block / (window.width * sampling.blocks_across);
    if (y >= window.height * sampling.blocks_down) return;

    const int mcu = y / sampling.blocks_down * window.width + x / sampling.blocks_across;
    const int block_of_mcu =
        sampling.blocks_before + y % sampling.blocks_down * sampling.blocks_across + x % sampling.blocks_across;
    const Location* locations = params.locations + load(&picture->first_block);
    const Location location = load(locations + mcu * load(&picture->mcu.blocks) + block_of_mcu);
    const u32* scan = reinterpret_cast<const u32*>(params.scans + load(&picture->scan_at));
    if (!read_block(staged, scan, location)) return raise_flag(&report->has_bad_block);

    const Plane plane = plane_of(params, picture, strip.component);
    transform_block(staged, plane.samples + 8 * (y * plane.pitch + x), plane.pitch);
}
