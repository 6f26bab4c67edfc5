// Makes jobs from regions that lie in device memory. `src/plan/regions.rs` does the same arithmetic
// for a list on the host, and explains them.
//
// The host has not seen these numbers, so they may be anything. A region that the host would have
// refused becomes a job that shows nothing, and its slot is all padding.
#ifndef CUFRAME_DEVICE_LIST_CUH
#define CUFRAME_DEVICE_LIST_CUH

#include "common/axis.cuh"

constexpr u16 NO_RECORD = 0xffff;
constexpr i64 SUBPIXELS = 1 << EDGE_BITS;
// One of the SUBPIXELS, as a position.
constexpr i64 TO_POSITION = 1 << (POSITION_BITS - EDGE_BITS);

// The quotient, rounded down, of two numbers that are not negative.
NOT_INLINED i64 quotient(u64 dividend, u64 divisor) { return dividend / divisor; }

// The size that a region of `lengths` subpixels is scaled to.
DEVICE void find_scaled_size(const DeviceList& list, const i64 (&lengths)[2], int (&size)[2]) {
    size[0] = list.target[0], size[1] = list.target[1];
    if (list.fitting == STRETCH) return;
    const bool is_wider = lengths[0] * size[1] >= lengths[1] * size[0],
               height_follows = is_wider == (list.fitting == FIT);
    const i64 dividend = height_follows ? size[0] * lengths[1] : size[1] * lengths[0],
              divisor = height_follows ? lengths[0] : lengths[1];
    const int follower = min(max(quotient(dividend + (list.truncates_sides ? 0 : divisor / 2), divisor), 1ll),
                             static_cast<i64>(MAX_SCALED));
    if (height_follows) {
        size[1] = follower;
    } else {
        size[0] = follower;
    }
}

// Where a side that is scaled to `scaled` samples starts on a slot's side of `canvas`.
DEVICE int corner_of(const DeviceList& list, int scaled, int canvas) {
    const int margin = scaled - canvas;
    if (margin <= 0) return list.is_centred ? -margin / 2 : 0;
    return -(margin / 2 + (list.has_even_offsets && margin % 4 == 3));
}

// How many of the `scaled` samples between two edges have their centres before a pixel's edge.
DEVICE int centres_before(i64 start, i64 end, int scaled, int pixel) {
    const i64 distance = pixel * SUBPIXELS - start, whole = end - start;
    return distance <= 0 ? 0 : distance >= whole ? scaled : quotient(2 * scaled * distance + whole - 1, 2 * whole);
}

DEVICE Span span_of(i64 start, i64 end, bool flips, int scaled, int corner, int canvas, Range picture) {
    Range inside = {centres_before(start, end, scaled, picture.first), centres_before(start, end, scaled, picture.end)};
    if (flips) inside = {scaled - inside.end, scaled - inside.first};
    const Range shown = overlap({inside.first + corner, inside.end + corner}, {0, canvas});
    Span span = {};
    if (length(shown) <= 0) return span;
    const Range window =
        overlap({static_cast<int>(start >> EDGE_BITS), static_cast<int>((end + SUBPIXELS - 1) >> EDGE_BITS)}, picture);
    const i64 stride = quotient((end - start) * TO_POSITION + scaled / 2, scaled);
    span.stride = flips ? -stride : stride;
    span.start = (flips ? end : start) * TO_POSITION + span.stride * (shown.first - corner);
    span.window[0] = window.first, span.window[1] = window.end;
    span.shown[0] = shown.first, span.shown[1] = shown.end;
    return span;
}

// A span of an upright picture as one of the stored frame, where the picture lies between `stored`.
DEVICE Span in_stored_frame(Span span, Range stored, bool is_mirrored, const Curve& curve) {
    const Range window = {span.window[0], span.window[1]};
    if (is_mirrored) {
        const i64 tie_shift = curve.interpolation == NEAREST ? TO_POSITION : 0;
        span.start = stored.end * SUBPIXELS * TO_POSITION - span.start - tie_shift;
        span.stride = -span.stride;
    } else {
        span.start += stored.first * SUBPIXELS * TO_POSITION;
    }
    span.window[0] = is_mirrored ? stored.end - window.end : stored.first + window.first;
    span.window[1] = span.window[0] + length(window);
    return span;
}

// The job for slot `slot`. `record(n)` gives the launch's `n`th record.
template <class Record>
DEVICE Job job_from_device(const DeviceList& list, const PassShape& pass, const FirstSlot& turns, u32 slot,
                           Record record) {
    const bool has_turns = pass.list.listing == TURNED_SLOTS;
    float row[BOX_FLOATS];
    #pragma unroll
    for (int i = 0; i < BOX_FLOATS; i++) row[i] = load<float>(list.boxes + slot * BOX_FLOATS + i);
    const int flip = list.flips ? load<u8>(list.flips + slot) : 0;

    // Every comparison here fails for a NaN.
    Job job = {};
    job.slot = slot;
    if (!(row[0] >= 0.0f && row[0] < list.source_count && row[0] == floorf(row[0]))) {
        job.source = list.pads_strays ? 0 : NO_RECORD;
        return job;
    }
    const int source = row[0];
    const bool is_listed = contains({list.first_source, list.end_source}, source);
    job.source = is_listed ? 1 + source - list.first_source : NO_RECORD;
    const bool has_other_turn = has_turns && ((flip & turns.transpose_bit) != 0) != (turns.transposes != 0);
    if (!is_listed || has_other_turn || record(job.source).picture[0][1] == 0) {
        job.source = NO_RECORD;
        return job;
    }
    i64 edges[4];
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        if (!(fabsf(row[1 + i]) <= MAX_EDGE)) return job;
        edges[i] = __float2ll_rn(row[1 + i] * SUBPIXELS);
    }
    const i64 lengths[2] = {edges[2] - edges[0], edges[3] - edges[1]};
    if (lengths[0] <= 0 || lengths[1] <= 0) return job;

    int scaled[2];
    find_scaled_size(list, lengths, scaled);
    const bool transposes = has_turns && turns.transposes;
    const bool source_swaps = has_turns && turns.source_swaps;
    const bool is_source_turned = has_turns && (turns.source_swaps || turns.source_flips);
    // `d` counts the upright picture's axes.
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const u16(&picture)[2] = record(job.source).picture[d ^ source_swaps];
        const Range stored = {picture[0], picture[1]};
        job.spans[d] = span_of(edges[d], edges[2 + d], flip >> (d ^ transposes) & 1, scaled[d],
                               corner_of(list, scaled[d], list.slot_size[d]), list.slot_size[d],
                               is_source_turned ? Range{0, length(stored)} : stored);
        if (is_source_turned)
            job.spans[d] = in_stored_frame(job.spans[d], stored, turns.source_flips >> d & 1, pass.curve);
    }
    if (source_swaps) {
        const Span first = job.spans[0];
        job.spans[0] = job.spans[1];
        job.spans[1] = first;
    }
    return job;
}

#endif
