// The colour matrix that each slot of a batch may have.
#ifndef CUFRAME_COLOR_MATRIX_CUH
#define CUFRAME_COLOR_MATRIX_CUH

#include "common/finish.cuh"
#include "common/jobs.cuh"

// A change for `finish_pixel`. Each row of the matrix has a gain for red, green and blue, and a constant.
struct ColorMatrix {
    bool is_used;
    const float* rows;
    const PartGrids& part;

    METHOD void apply(float (&units)[MAX_CHANNELS]) const {
        if (!is_used) return;
        const float white = part.layout.rounds_late && part.layout.output.encoding == INTEGER ? 255.0f : 1.0f;
        const float before[MAX_CHANNELS] = {units[0], units[1], units[2], units[3]};
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++) {
            if (part.components[c] >= HOLDS_ALPHA) continue;
            const float* const row = rows + 4 * part.components[c];
            units[c] = load<float>(row + 3) * white;
            #pragma unroll
            for (int k = 0; k < MAX_CHANNELS; k++) {
                if (part.components[k] >= HOLDS_ALPHA) continue;
                units[c] = fmaf(load<float>(row + part.components[k]), before[k], units[c]);
            }
        }
    }
};

// The rows of the matrix of a job's slot.
DEVICE const float* color_rows_of(const JobList& list, const Job& job) {
    const i64 past_first = frame_in(list, job.output).frame.planes[0] - list.colors.first_slot;
    return list.colors.matrices + 12 * (quotient(past_first, list.slot_bytes) + job.slot);
}

#endif
