// Makes a frame from one field and its neighbours in time, on any GPU. A thread makes a few bytes of a missing
// row, and copies those of the row beside it. `src/cpu/deinterlace.rs` does the same arithmetic, and explains it.

#include "abi/deinterlace.cuh"

// One column round a missing sample in row y. Each number is a sample, or the word that holds a few.
struct Column {
    int now[4];      // this field's rows y - 3, y - 1, y + 1 and y + 3
    int before[5];   // the previous field's rows y - 4 to y + 4
    int after[5];    // the same of the next field
    int earlier[2];  // rows y - 1 and y + 1, two fields back
    int later[2];    // the same, two fields on
};

DEVICE int missing_sample(const Column& c, int largest, bool is_alone) {
    const int centre = c.before[2] + c.after[2];
    const int near = c.before[1] + c.after[1] + c.before[3] + c.after[3];
    const int far = c.before[0] + c.after[0] + c.before[4] + c.after[4];
    const int curvature = 2 * centre - near;
    const int woven = 64 * centre;
    const int sharpening = is_alone ? 0 : 4 * curvature - 2 * (2 * centre - far);
    const int interpolated = 73 * (c.now[1] + c.now[2]) - 9 * (c.now[0] + c.now[3]) + sharpening;

    const int motion = 2 * abs(c.before[2] - c.after[2]) + abs(c.before[1] - c.after[1]) +
                       abs(c.before[3] - c.after[3]) + abs(c.now[1] - c.earlier[0]) + abs(c.now[2] - c.earlier[1]) +
                       abs(c.now[1] - c.later[0]) + abs(c.now[2] - c.later[1]);
    const int detail = 4 * abs(c.now[1] - c.now[2]) + abs(curvature) + 1;
    const int weight = is_alone ? 32 : 32u * min(motion, detail) / detail;
    return min(max((32 * woven + weight * (interpolated - woven) + 2048) >> 12, 0), largest);
}

// The samples that start at `bit` of a column's words.
DEVICE Column samples_at(const Column& words, int bit, int largest) {
    Column samples;
    const auto sample = [&](int word) { return static_cast<int>(static_cast<u32>(word) >> bit) & largest; };
    #pragma unroll
    for (int i = 0; i < 5; i++) {
        samples.before[i] = sample(words.before[i]);
        samples.after[i] = sample(words.after[i]);
        if (i < 4) samples.now[i] = sample(words.now[i]);
        if (i < 2) samples.earlier[i] = sample(words.earlier[i]);
        if (i < 2) samples.later[i] = sample(words.later[i]);
    }
    return samples;
}

// A thread's bytes of each row in one plane. If IS_WHOLE, they are a whole, aligned word.
template <bool IS_WHOLE> struct Stretch {
    int plane;
    int first;
    int count;
    int rows;

    // The row that is nearest to `y` in the plane, and in the same field.
    METHOD u8* address(const Frame& frame, int y) const {
        const int row = min(max(y, y & 1), rows - 1 - ((rows - 1 - y) & 1));
        return as_global(frame.planes[plane] + static_cast<u64>(frame.pitches[plane]) * static_cast<u32>(row) + first);
    }

    METHOD u32 read(const Frame& frame, int y) const {
        const u8* const at = address(frame, y);
        if (IS_WHOLE) return load<u32>(at);
        u32 word = 0;
        #pragma unroll 1
        for (int i = 0; i < count; i++) word |= static_cast<u32>(load<u8>(at + i)) << 8 * i;
        return word;
    }

    METHOD void write(const Frame& frame, int y, u32 word) const {
        u8* const at = address(frame, y);
        if (IS_WHOLE) {
            store(at, word);
        } else {
            #pragma unroll 1
            for (int i = 0; i < count; i++) store(at + i, static_cast<u8>(word >> 8 * i));
        }
    }
};

template <bool IS_WHOLE> DEVICE void make_rows(const Params& params, const Stretch<IS_WHOLE>& stretch) {
    // A plane of one row has nothing to interpolate from, and is copied.
    const int first_row = stretch.rows == 1 ? 0 : params.first_row;
    const int kept = 2 * blockIdx.y + first_row, y = kept ^ 1;
    if (y >= stretch.rows) {
        if (kept < stretch.rows) stretch.write(params.output, kept, stretch.read(params.current, kept));
        return;
    }
    const Frame& before = params.is_second ? params.current : params.earlier;
    const Frame& after = params.is_second ? params.later : params.current;
    Column words;
    #pragma unroll
    for (int i = 0; i < 5; i++) {
        words.before[i] = stretch.read(before, y + 2 * i - 4);
        words.after[i] = stretch.read(after, y + 2 * i - 4);
        if (i < 4) words.now[i] = stretch.read(params.current, y + 2 * i - 3);
        if (i < 2) words.earlier[i] = stretch.read(params.earlier, y + 2 * i - 1);
        if (i < 2) words.later[i] = stretch.read(params.later, y + 2 * i - 1);
    }
    u32 made = 0;
    #pragma unroll 1
    for (int bit = params.shift; bit < 8 * THREAD_BYTES; bit += 8 * params.word_bytes) {
        const Column samples = samples_at(words, bit, params.largest);
        made |= static_cast<u32>(missing_sample(samples, params.largest, params.is_alone)) << bit;
    }
    stretch.write(params.output, y, made);
    if (kept < stretch.rows) stretch.write(params.output, kept, first_row == 0 ? words.now[1] : words.now[2]);
}

KERNEL(THREADS) deinterlace_field(Given<Params> params) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int plane = blockIdx.z, first = (blockIdx.x * THREADS + threadIdx.x) * THREAD_BYTES;
    const int count = min(params.row_bytes[plane] - first, THREAD_BYTES);
    if (count <= 0) return;
    const auto address_bits = [&](const Frame& frame) {
        return static_cast<u32>(reinterpret_cast<u64>(frame.planes[plane])) | frame.pitches[plane];
    };
    const u32 bits = address_bits(params.earlier) | address_bits(params.current) | address_bits(params.later) |
                     address_bits(params.output) | count;
    if (bits % THREAD_BYTES == 0) {
        make_rows(params, Stretch<true>{plane, first, count, params.rows[plane]});
    } else {
        make_rows(params, Stretch<false>{plane, first, count, params.rows[plane]});
    }
}
