// The list of jobs that the region resampler and the portable one take as their parameters.
#ifndef CUFRAME_JOBS_CUH
#define CUFRAME_JOBS_CUH

#include "common/device_list.cuh"

struct JobList : JobSetup {
    u64 records[CAPACITY][sizeof(Job) / sizeof(u64)];  // jobs, and the frames that they name
};

template <class Record> DEVICE const Record& record_in(const JobList& list, int record) {
    static_assert(sizeof(Record) <= sizeof(Job));
    return *reinterpret_cast<const Record*>(list.records[record]);
}

// A `Canvas` and a `FirstSlot` start with their frames too.
DEVICE const ListedFrame& frame_in(const JobList& list, int record) { return record_in<ListedFrame>(list, record); }

// In a list of PLACES: the last job whose tiles start at this block or before it.
DEVICE const Job& job_with_tile(const JobList& list) {
    Range records = {1, 1 + record_in<JobCount>(list, 0).jobs};
    #pragma unroll 1
    while (length(records) > 1) {
        const int middle = (records.first + records.end) / 2;
        if (record_in<Canvas>(list, record_in<Job>(list, middle).output).first_tile <= static_cast<int>(blockIdx.x)) {
            records.first = middle;
        } else {
            records.end = middle;
        }
    }
    return record_in<Job>(list, records.first);
}

// The job of this block. It is another launch's if its source is NO_RECORD.
DEVICE Job job_of_block(const JobList& list, const PassShape& pass) {
    if (pass.list.listing == PLACES) return job_with_tile(list);
    if (list.device_list.boxes == nullptr) return record_in<Job>(list, blockIdx.y);
    // The kernel before this one may be the detector that writes the list.
    wait_for_previous_kernel();
    return job_from_device(list.device_list, pass, record_in<FirstSlot>(list, 0), blockIdx.y,
                           [&](int record) -> const ListedFrame& { return frame_in(list, record); });
}

// The job's output, at its slot.
DEVICE Frame output_of(const JobList& list, const Job& job) {
    Frame frame = frame_in(list, job.output).frame;
    #pragma unroll
    for (int p = 0; p < MAX_PLANES; p++) frame.planes[p] += job.slot * list.slot_bytes;
    return frame;
}

// The output samples of part `p` of a job, along the source's x (`d` 0) or y (1).
DEVICE int canvas_side(const JobList& list, const PassShape& pass, const Job& job, int p, int d) {
    if (pass.list.listing != PLACES) return list.parts[p].canvas[d];
    return coarser({0, record_in<Canvas>(list, job.output).size[d]}, pass.parts[p].output[d].shift).end;
}

// How many tiles cover that side.
DEVICE int tiles_along(const JobList& list, const PassShape& pass, const Job& job, int p, int d) {
    const u32 tile_side = list.parts[p].tile_size[d];
    return (canvas_side(list, pass, job, p, d) + tile_side - 1) / tile_side;
}

// The block that makes the first tile of part `p` of a job.
DEVICE int first_tile_of(const JobList& list, const PassShape& pass, const Job& job, int p) {
    if (pass.list.listing != PLACES) return list.parts[p].first_tile;
    const int before = p == 0 ? 0 : tiles_along(list, pass, job, 0, 0) * tiles_along(list, pass, job, 0, 1);
    return record_in<Canvas>(list, job.output).first_tile + before;
}

// Whether this block's tile is one of the second part's.
DEVICE bool makes_second_part(const JobList& list, const PassShape& pass, const Job& job) {
    return pass.part_count == 2 && static_cast<int>(blockIdx.x) >= first_tile_of(list, pass, job, 1);
}

// The output samples of this block's tile in part `p`, along the source's x and y.
DEVICE void find_tile(const JobList& list, const PassShape& pass, const Job& job, int p, Range (&tile)[2]) {
    const JobPart& part = list.parts[p];
    const u32 index = blockIdx.x - first_tile_of(list, pass, job, p);
    const u32 tiles_across = pass.list.listing == PLACES ? tiles_along(list, pass, job, p, 0) : part.tiles_across;
    const u32 places[2] = {index % tiles_across, index / tiles_across};
    #pragma unroll
    for (int d = 0; d < 2; d++) {
        const int first = places[d] * part.tile_size[d];
        tile[d] = {first, min(first + part.tile_size[d], canvas_side(list, pass, job, p, d))};
    }
}

#endif
