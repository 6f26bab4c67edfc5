// Finds the decoder's state at the start of every chunk.
//
// A decoder that starts in a wrong state soon falls into step with the true symbols (Weissenberger and Schmidt,
// arXiv:2111.09219). So each thread guesses its entry state by reading the chunk before its own. It then reads its own
// chunk again for as long as its neighbour's exit state differs from the entry state that it used.
//
// A launch brings the chunks of each group into step with each other. Each further launch, or round, carries the
// states over one more border between groups. `sum_tallies` finds the pictures for which the rounds were too few.

#include "common/chunks.cuh"

// The exit state of the bytes from `start` to `end`.
DEVICE u32 exit_state(const Scan& scan, u32 entry, int start, int end) {
    const auto go_on = [](const Cursor&, int, const Symbol&) { return true; };
    const u32 end_bit = bit_of(scan, end);
    return pack(walk(scan, unpack(entry, bit_of(scan, start)), end_bit, go_on), end_bit);
}

// The state in which the round before this one left a group.
DEVICE u32 earlier_border(const Params& params, int group) {
    return load(params.borders + (params.round - 1) * params.group_count + group);
}

DEVICE bool is_group_in_step(const Params& params, const Share& share) {
    return load(&params.chunks[share.first].first_of_interval) == share.first ||
           load(&params.states[share.first].entry) == earlier_border(params, blockIdx.x - 1);
}

KERNEL(THREADS) synchronize(const Params params) {
    const Share share = share_of_thread(params);
    if (share.count == 0) return;
    const int thread = threadIdx.x;
    u32* border = params.borders + params.round * params.group_count + blockIdx.x;
    if (params.round > 0 && is_group_in_step(params, share)) {
        if (thread == 0) store(border, earlier_border(params, blockIdx.x));
        return;
    }

    const Scan scan = stage_group(params, share);
    const Chunk chunk = load(params.chunks + share.index);
    const bool has_neighbour = share.has_chunk && share.index != chunk.first_of_interval;
    States states = {};
    bool must_read;
    if (params.round == 0) {
        if (has_neighbour) states.entry = exit_state(scan, START_OF_MCU, chunk.start - CHUNK_BYTES, chunk.start);
        must_read = share.has_chunk;
    } else {
        states = load(params.states + share.index);
        if (thread == 0) states.entry = earlier_border(params, blockIdx.x - 1);
        must_read = thread == 0;
    }

    // Each turn settles at least one more thread for good, so there are at most THREADS turns.
    u32* exits = shared_memory<StagedGroup>()->exits;
    while (any_thread(must_read)) {
        if (must_read) states.exit = exit_state(scan, states.entry, chunk.start, end_of(chunk));
        store(exits + thread, states.exit);
        __syncthreads();
        const u32 entry = has_neighbour && thread > 0 ? load(exits + thread - 1) : states.entry;
        must_read = entry != states.entry;
        states.entry = entry;
    }
    if (share.has_chunk) store(params.states + share.index, states);
    if (thread == share.count - 1) store(border, states.exit);
}
