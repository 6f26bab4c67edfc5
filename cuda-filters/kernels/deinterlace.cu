// Makes a frame from one field and its neighbours in time, on any GPU. A thread makes a few bytes of a few missing
// rows, and copies those of the rows between them. `src/cpu/deinterlace.rs` gives the same bytes, and explains them.

#include "abi/deinterlace.cuh"

#include "common/any_shape.cuh"
#include "common/finish.cuh"

// One column of a band whose first missing row is y. Each number is a sample, or the word that holds a few.
struct Column {
    int now[ROWS + 3];      // this field's rows, from y - 3 on
    int before[ROWS + 4];   // the previous field's rows, from y - 4 on
    int after[ROWS + 4];    // the same of the next field
    int earlier[ROWS + 1];  // the rows from y - 1 on, two fields back
    int later[ROWS + 1];    // the same, two fields on
};

// 32 * part / whole, rounded down, where `part` is at most `whole`. The nearest float is at most one too large.
DEVICE int in_32nds(int part, int whole) {
    const int nearest = __float_as_uint(fmaf(32 * part, reciprocal(whole), ROUNDER)) & 63;
    return nearest - (nearest * whole > 32 * part);
}

// The sample of the band's missing row `r`. Terms that two rows share are written alike, so the compiler makes them
// once.
DEVICE int missing_sample(const Column& c, int r, int largest, bool is_alone) {
    const auto neighbours = [&](int i) { return c.before[r + i] + c.after[r + i]; };
    const auto change = [&](int i) { return __sad(c.before[r + i], c.after[r + i], 0); };
    const auto own_change = [&](int i) {
        return __sad(c.now[r + 1 + i], c.earlier[r + i], __sad(c.now[r + 1 + i], c.later[r + i], 0));
    };
    const int centre = neighbours(2), curvature = 2 * centre - neighbours(1) - neighbours(3);
    const int woven = 64 * centre;
    const int sharpening = is_alone ? 0 : 4 * curvature - 2 * (2 * centre - neighbours(0) - neighbours(4));
    const int interpolated = 73 * (c.now[r + 1] + c.now[r + 2]) - 9 * (c.now[r] + c.now[r + 3]) + sharpening;

    const int motion = 2 * change(2) + change(1) + change(3) + own_change(0) + own_change(1);
    const int detail = 4 * __sad(c.now[r + 1], c.now[r + 2], 0) + abs(curvature) + 1;
    const int weight = is_alone ? 32 : in_32nds(min(motion, detail), detail);
    return min(max((32 * woven + weight * (interpolated - woven) + 2048) >> 12, 0), largest);
}

// The samples that start at `bit` of a column's words.
DEVICE Column samples_at(const Column& words, int bit, int largest) {
    Column samples;
    const auto sample = [&](int word) {
        const bool is_byte = IS_COMPILED_IN && largest == 255;
        return is_byte ? __byte_perm(word, 0, 0x4440 + bit / 8) : static_cast<u32>(word) >> bit & largest;
    };
    #pragma unroll
    for (int i = 0; i < ROWS + 4; i++) {
        samples.before[i] = sample(words.before[i]);
        samples.after[i] = sample(words.after[i]);
        if (i < ROWS + 3) samples.now[i] = sample(words.now[i]);
        if (i < ROWS + 1) samples.earlier[i] = sample(words.earlier[i]);
        if (i < ROWS + 1) samples.later[i] = sample(words.later[i]);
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
    // A plane of one row has nothing to interpolate from.
    if (stretch.rows == 1) return stretch.write(params.output, 0, stretch.read(params.current, 0));
    const Shape& shape = shape_in_use(params.shape);
    const int top = 2 * ROWS * blockIdx.y, y = top + 1 - params.first_row;
    const Frame& before = params.is_second ? params.current : params.earlier;
    const Frame& after = params.is_second ? params.later : params.current;
    Column words;
    #pragma unroll
    for (int i = 0; i < ROWS + 4; i++) {
        words.before[i] = stretch.read(before, y + 2 * i - 4);
        words.after[i] = stretch.read(after, y + 2 * i - 4);
        if (i < ROWS + 3) words.now[i] = stretch.read(params.current, y + 2 * i - 3);
        if (i < ROWS + 1) words.earlier[i] = stretch.read(params.earlier, y + 2 * i - 1);
        if (i < ROWS + 1) words.later[i] = stretch.read(params.later, y + 2 * i - 1);
    }
    u32 made[ROWS] = {};
    UNROLL_IF_COMPILED_IN
    for (int bit = shape.shift; bit < 8 * THREAD_BYTES; bit += 8 * shape.word_bytes) {
        const Column samples = samples_at(words, bit, shape.largest);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            made[r] |= static_cast<u32>(missing_sample(samples, r, shape.largest, params.is_alone)) << bit;
        }
    }
    #pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int missing = y + 2 * r, kept = missing ^ 1;
        if (missing < stretch.rows) stretch.write(params.output, missing, made[r]);
        if (kept < stretch.rows)
            stretch.write(params.output, kept, params.first_row == 0 ? words.now[r + 1] : words.now[r + 2]);
    }
}

KERNEL(THREADS) deinterlace_field(Given<Params> params) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int plane = blockIdx.z, first = (blockIdx.x * THREADS + threadIdx.x) * THREAD_BYTES;
    const int count = min(params.row_bytes[plane] - first, THREAD_BYTES);
    if (count <= 0 || static_cast<int>(2 * ROWS * blockIdx.y) >= params.rows[plane]) return;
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
