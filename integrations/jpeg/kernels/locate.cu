// Three kernels that find where each block of the window starts, and its DC coefficient, and that check every symbol
// of the scan. Both depend on all the chunks before a block, so each chunk is tallied and the tallies are summed.

#include "common/chunks.cuh"

DEVICE Tally operator+(const Tally& a, const Tally& b) {
    return {a.blocks + b.blocks, {a.dc[0] + b.dc[0], a.dc[1] + b.dc[1], a.dc[2] + b.dc[2]}};
}

DEVICE Tally operator-(const Tally& a, const Tally& b) {
    return {a.blocks - b.blocks, {a.dc[0] - b.dc[0], a.dc[1] - b.dc[1], a.dc[2] - b.dc[2]}};
}

// Counts a block, and returns its component's new sum. A variable index would move the tally out of the registers.
DEVICE u32 add_block(Tally& tally, int component, int dc_difference) {
    tally.blocks++;
    #pragma unroll
    for (int i = 0; i < 3; i++) tally.dc[i] += i == component ? dc_difference : 0;
    return component == 0 ? tally.dc[0] : component == 1 ? tally.dc[1] : tally.dc[2];
}

KERNEL(THREADS) tally_chunks(const Params params) {
    const Share share = share_of_thread(params);
    if (share.count == 0) return;
    const Scan scan = stage_group(params, share);
    if (!share.has_chunk) return;

    const Chunk chunk = load(params.chunks + share.index);
    const Cursor entry = unpack(load(&params.states[share.index].entry), bit_of(scan, chunk.start));
    Tally tally = {};
    walk(scan, entry, bit_of(scan, end_of(chunk)), [&](const Cursor& cursor, int component, const Symbol& symbol) {
        if (cursor.coefficient == 0) add_block(tally, component, value_of(symbol));
        return true;
    });
    store(params.tallies + share.index, tally);
}

struct ThreadTallies {
    Tally of[THREADS];
};

DEVICE bool is_chunk_in_step(const Params& params, int index) {
    return load(&params.chunks[index].first_of_interval) == index ||
           load(&params.states[index].entry) == load(&params.states[index - 1].exit);
}

// A thread block takes one picture. It replaces each tally by the sum of those before it, and starts the report.
KERNEL(THREADS) sum_tallies(const Params params) {
    const Picture* picture = params.pictures + blockIdx.x;
    const int thread = threadIdx.x;
    const int first_chunk = load(&picture->first_chunk);
    const int chunk_count = load(&picture->chunk_count);
    const int chunks_per_thread = (chunk_count + THREADS - 1) / THREADS;
    const int start = first_chunk + thread * chunks_per_thread;
    const int end = min(start + chunks_per_thread, first_chunk + chunk_count);

    Tally own = {};
    bool is_in_step = true;
    for (int i = start; i < end; i++) {
        own = own + load(params.tallies + i);
        is_in_step &= is_chunk_in_step(params, i);
    }
    ThreadTallies* tallies = shared_memory<ThreadTallies>();
    store(&tallies->of[thread], own);
    const bool is_out_of_step = any_thread(!is_in_step);
    if (thread == 0) store(params.reports + blockIdx.x, Report{is_out_of_step, chunk_count == 0, false});

    Tally before = {};
    for (int i = 0; i < thread; i++) before = before + load(&tallies->of[i]);
    for (int i = start; i < end; i++) {
        const Tally tally = load(params.tallies + i);
        store(params.tallies + i, before);
        before = before + tally;
    }
}

// Whether a chunk's walk stopped where it should. An interval's blocks must end in its last byte.
DEVICE bool ends_well(const Scan& scan, const Chunk& chunk, const Cursor& stop, bool has_all_blocks) {
    const u32 end_bit = bit_of(scan, end_of(chunk));
    if (end_of(chunk) < chunk.interval_end) return stop.bit >= end_bit;
    return has_all_blocks && stop.coefficient == 0 && stop.bit <= end_bit && stop.bit + 8 > end_bit;
}

// If it raises no flag for a picture, then it has written the location of every block in the window.
KERNEL(THREADS) locate_blocks(const Params params) {
    const Share share = share_of_thread(params);
    Report* report = params.reports + share.picture_index;
    if (share.count == 0 || load(&report->is_out_of_step)) return;
    const Scan scan = stage_group(params, share);
    if (!share.has_chunk) return;

    const Picture* picture = share.picture;
    const Chunk chunk = load(params.chunks + share.index);
    const int interval_mcus = load(&picture->interval_mcus);
    const int first_mcu = chunk.interval * interval_mcus;
    const u32 interval_blocks = min(interval_mcus, load(&picture->mcu_count) - first_mcu) * scan.mcu.blocks;
    Tally tally = load(params.tallies + share.index) - load(params.tallies + chunk.first_of_interval);

    // The MCU of the next block to start.
    const u32 mcus_across = load(&picture->mcus_across);
    const u32 mcu = first_mcu + tally.blocks / scan.mcu.blocks;
    u32 mcu_x = mcu % mcus_across;
    u32 mcu_y = mcu / mcus_across;

    const Area window = load(&picture->window);
    Location* locations = params.locations + load(&picture->first_block);
    bool overruns_block = false;
    const auto visit = [&](const Cursor& cursor, int component, const Symbol& symbol) {
        if (cursor.coefficient == 0) {
            if (tally.blocks >= interval_blocks) return false;
            const short dc = add_block(tally, component, value_of(symbol));
            // Left of the window and above it, these wrap to large numbers.
            const u32 x = mcu_x - window.x;
            const u32 y = mcu_y - window.y;
            if (x < static_cast<u32>(window.width) && y < static_cast<u32>(window.height)) {
                const Location location = {8 * scan.first_byte + cursor.bit + symbol.bits, dc};
                store(locations + (y * window.width + x) * scan.mcu.blocks + cursor.block, location);
            }
            if (cursor.block + 1 == scan.mcu.blocks) mcu_x++;
            if (mcu_x == mcus_across) {
                mcu_x = 0;
                mcu_y++;
            }
        }
        overruns_block |= symbol.step != END_OF_BLOCK && cursor.coefficient + symbol.step > COEFFICIENTS;
        return true;
    };
    const Cursor entry = unpack(load(&params.states[share.index].entry), bit_of(scan, chunk.start));
    const Cursor stop = walk(scan, entry, bit_of(scan, end_of(chunk)), visit);
    if (overruns_block || !ends_well(scan, chunk, stop, tally.blocks == interval_blocks)) {
        raise_flag(&report->has_bad_scan);
    }
}
