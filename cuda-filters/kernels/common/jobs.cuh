// The list of jobs that the region resampler and the portable one take as their parameters.
#ifndef CUFRAME_JOBS_CUH
#define CUFRAME_JOBS_CUH

#include "common/device_list.cuh"

struct JobList : JobSetup {
    u64 records[CAPACITY][sizeof(Job) / sizeof(u64)];  // each is a Job or a ListedFrame
};

static_assert(sizeof(ListedFrame) == sizeof(Job));

DEVICE const ListedFrame& frame_in(const JobList& list, int record) {
    return *reinterpret_cast<const ListedFrame*>(list.records[record]);
}

// The job of this block. It is another launch's if its source is NO_RECORD.
DEVICE Job job_of_block(const JobList& list) {
    if (list.device_list.boxes == nullptr) return *reinterpret_cast<const Job*>(list.records[blockIdx.y]);
    // The kernel before this one may be the detector that writes the list.
    wait_for_previous_kernel();
    return job_from_device(list.device_list, blockIdx.y,
                           [&](int record) -> const ListedFrame& { return frame_in(list, record); });
}

// The job's output, at its slot.
DEVICE Frame output_of(const JobList& list, const Job& job) {
    Frame frame = frame_in(list, job.output).frame;
    #pragma unroll
    for (int p = 0; p < MAX_PLANES; p++) frame.planes[p] += job.slot * list.slot_bytes;
    return frame;
}

// Whether this block's tile is one of the second part's.
DEVICE bool makes_second_part(const JobList& list, const PassShape& pass) {
    return pass.part_count == 2 && static_cast<int>(blockIdx.x) >= list.parts[1].first_tile;
}

// The output samples of this block's tile, along the source's x and y.
DEVICE void find_tile(const JobPart& part, Range (&tile)[2]) {
    const u32 index = blockIdx.x - part.first_tile, places[2] = {index % part.tiles_across, index / part.tiles_across};
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const int first = places[d] * part.tile_size[d];
        tile[d] = {first, min(first + part.tile_size[d], part.canvas[d])};
    }
}

#endif
