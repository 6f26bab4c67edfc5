// Affine and perspective warps, on any GPU. Each thread maps its own pixels to the source, and sums
// the taps there. "Warps" in `docs/pixels.md` defines the result, and `src/cpu/warp.rs` does the same.

#include "abi/warp.cuh"

#ifndef CAPACITY
#define CAPACITY EMBEDDED_RECORDS
#endif

#include "common/any_shape.cuh"
#include "common/gather.cuh"

// In place of a job's source: its slot is another launch's, or is all padding.
constexpr int OTHER_LAUNCH = -1;
constexpr int ALL_PADDING = -2;

// A turn alone widens nothing, though rounding may put its stretch just over one.
constexpr float LEAST_STRETCH = 1.00001f;

// A pixel with less than this share of its weight in the picture is padding.
constexpr float LEAST_COVERAGE = 1e-6f;

struct Params : WarpSetup {
    u64 records[CAPACITY][RECORD_BYTES / sizeof(u64)];
};

template <class Record> DEVICE const Record& record_in(const Params& params, int record) {
    static_assert(sizeof(Record) <= RECORD_BYTES);
    return *reinterpret_cast<const Record*>(params.records[record]);
}

// Fills in the inverse of a matrix in device memory, as `src/plan/warps.rs` does for one on the host.
// Returns false if there is none.
DEVICE bool invert(WarpJob& job, const MatrixList& list, const WarpSource& source) {
    double m[3][3] = {{}, {}, {0.0, 0.0, 1.0}};
    #pragma unroll
    for (int i = 0; i < 9; i++) {
        if (i / 3 < list.rows) m[i / 3][i % 3] = load<float>(list.matrices + 3ull * list.rows * job.slot + i);
    }
    double adjugate[3][3];
    #pragma unroll
    for (int i = 0; i < 9; i++) {
        const int r = i / 3, c = i % 3;
        adjugate[c][r] = m[(r + 1) % 3][(c + 1) % 3] * m[(r + 2) % 3][(c + 2) % 3] -
                         m[(r + 1) % 3][(c + 2) % 3] * m[(r + 2) % 3][(c + 1) % 3];
    }
    const double determinant = m[0][0] * adjugate[0][0] + m[0][1] * adjugate[1][0] + m[0][2] * adjugate[2][0];
    const double scale = 1.0 / fmax(fmax(fabs(adjugate[2][0]), fabs(adjugate[2][1])), fabs(adjugate[2][2]));
    #pragma unroll
    for (int c = 0; c < 3; c++) {
        #pragma unroll
        for (int d = 0; d < 2; d++) {
            const double upright = source.swaps ? adjugate[1 - d][c] : adjugate[d][c];
            const double stored = (source.flips >> d & 1 ? -upright : upright) + source.origin[d] * adjugate[2][c];
            job.to_source[d][c] = stored * scale;
        }
        job.to_source[2][c] = adjugate[2][c] * scale;
    }
    // Any entry that is not finite makes this false, or makes every position NaN.
    return fabs(determinant) > 0.0 && determinant - determinant == 0.0;
}

// The host has not seen these numbers, so they may be anything.
DEVICE WarpJob job_from_device(const Params& params) {
    const MatrixList& list = params.list;
    WarpJob job = {};
    job.slot = list.first_matrix + blockIdx.y;
    const int unlisted = list.source_count == 1 ? 0 : job.slot;
    const int source = list.sources ? load<int>(list.sources + sizeof(int) * job.slot) : unlisted;
    if (!contains({0, list.source_count}, source)) {
        job.source = list.pads_strays ? ALL_PADDING : OTHER_LAUNCH;
        return job;
    }
    job.source = source - list.first_source;
    if (!contains({list.first_source, list.end_source}, source) ||
        record_in<WarpSource>(params, job.source).picture[0][1] == 0) {
        job.source = OTHER_LAUNCH;
    } else if (!invert(job, list, record_in<WarpSource>(params, job.source))) {
        job.source = ALL_PADDING;
    }
    return job;
}

// A matrix of the form (across, skew; skew, down).
struct Symmetric {
    float across;
    float skew;
    float down;
};

// What an output pixel covers of one input, in that input's samples.
struct Footprint {
    float centre[2];
    Range window[2];
    bool drops_edges;  // otherwise a tap outside the window takes the nearest sample
    bool is_wide;      // if not, the matrices are the identity
    Symmetric stretch;
    Symmetric inverse;
};

// Widens the curve along the two directions in which `slopes`, the warp's Jacobian, is steepest and flattest.
DEVICE void widen(Footprint& footprint, const float (&slopes)[2][2]) {
    const float xx = slopes[0][0] * slopes[0][0] + slopes[0][1] * slopes[0][1];
    const float yy = slopes[1][0] * slopes[1][0] + slopes[1][1] * slopes[1][1];
    const float xy = slopes[0][0] * slopes[1][0] + slopes[0][1] * slopes[1][1];
    const float half_gap = 0.5f * (xx - yy), spread = fast_sqrt(half_gap * half_gap + xy * xy);
    const float most = fast_sqrt(0.5f * (xx + yy) + spread);
    if (most <= LEAST_STRETCH) return;
    const float area = fabsf(slopes[0][0] * slopes[1][1] - slopes[0][1] * slopes[1][0]);
    const float least = fmaxf(area * reciprocal(most), 1.0f);
    // The cosine and the sine of twice the angle of the steepest direction.
    const float scale = reciprocal(fmaxf(spread, 1e-18f)), cosine = half_gap * scale, sine = xy * scale;
    const auto with_stretches = [&](float steepest, float flattest) {
        const float mean = 0.5f * (steepest + flattest), half = 0.5f * (steepest - flattest);
        return Symmetric{mean + half * cosine, half * sine, mean - half * cosine};
    };
    footprint.is_wide = true;
    footprint.stretch = with_stretches(most, least);
    footprint.inverse = with_stretches(reciprocal(most), reciprocal(least));
}

// The channels of one input, summed over some taps.
struct TapSums {
    float channels[MAX_CHANNELS];
    float counted;  // the weight of the taps that are not dropped
    float total;
};

DEVICE void add_weighted(TapSums& sums, const Footprint& footprint, const Frame& source, const PartLayout& layout,
                         int i, Point tap, float weight) {
    const int x = nearest_in(footprint.window[0], tap.x), y = nearest_in(footprint.window[1], tap.y);
    const float counted = footprint.drops_edges && (x != tap.x || y != tap.y) ? 0.0f : weight;
    add_tap(sums.channels, layout, i, counted,
            [&](int k) INLINED { return sample_at(source, layout.inputs[i], k, x, y); });
    sums.counted += counted;
    sums.total += weight;
}

// The taps of a curve that is not widened, and that has `count` of them along each axis.
DEVICE TapSums sum_square(const Footprint& footprint, const Curve& curve, const Frame& source, const PartLayout& layout,
                          int i, int count) {
    const auto first = [&](int d) {
        return __float2int_rd(footprint.centre[d] + 0.5f * (count % 2)) - (count - 1) / 2;
    };
    const auto weight = [&](int d, int tap) {
        return curve.interpolation == NEAREST ? 1.0f : curve_at(curve, fabsf(tap - footprint.centre[d]));
    };
    TapSums sums = {};
    UNROLL_IF_COMPILED_IN
    for (int n = 0; n < count * count; n++) {
        const Point tap = {first(0) + n % count, first(1) + n / count};
        add_weighted(sums, footprint, source, layout, i, tap, weight(0, tap.x) * weight(1, tap.y));
    }
    return sums;
}

// The taps of any footprint, which is a parallelogram that reaches so far from its centre.
DEVICE TapSums sum_parallelogram(const Footprint& footprint, const Curve& curve, const Frame& source,
                                 const PartLayout& layout, int i, const float (&reach)[2]) {
    const Symmetric& inverse = footprint.inverse;
    const float radius = __int_as_float(curve.radius_bits);
    const float per_across = reciprocal(inverse.across), per_skew = reciprocal(inverse.skew);
    TapSums sums = {};
    #pragma unroll 1
    for (int y = __float2int_ru(footprint.centre[1] - reach[1]); y <= footprint.centre[1] + reach[1]; y++) {
        // Each pair of the parallelogram's sides bounds the row.
        const float down = y - footprint.centre[1];
        float left = fmaxf((-radius - inverse.skew * down) * per_across, -reach[0]);
        float right = fminf((radius - inverse.skew * down) * per_across, reach[0]);
        if (fabsf(inverse.skew) > 1e-5f) {
            const float middle = -inverse.down * down * per_skew, half = radius * fabsf(per_skew);
            left = fmaxf(left, middle - half);
            right = fminf(right, middle + half);
        }
        // A sum for each row keeps the rounding small in a footprint of a million taps.
        TapSums row = {};
        const int last = __float2int_rd(footprint.centre[0] + right);
        #pragma unroll 1
        for (int x = __float2int_ru(footprint.centre[0] + left); x <= last; x++) {
            const float across = x - footprint.centre[0];
            const float weight = curve_at(curve, fabsf(inverse.across * across + inverse.skew * down)) *
                                 curve_at(curve, fabsf(inverse.skew * across + inverse.down * down));
            add_weighted(row, footprint, source, layout, i, {x, y}, weight);
        }
        #pragma unroll
        for (int k = 0; k < MAX_CHANNELS; k++) sums.channels[k] += row.channels[k];
        sums.counted += row.counted;
        sums.total += row.total;
    }
    return sums;
}

// Resamples the source for the pixel at `place`. Returns the share of its weight that lies in the picture.
DEVICE float resample(float (&values)[MAX_CHANNELS], const PassShape& pass, const WarpJob& job,
                      const WarpSource& source, Point place) {
    const PartGrids& part = pass.parts[0];
    const Curve& curve = pass.curve;
    const auto mapped = [&](int r) {
        return fmaf(job.to_source[r][0], place.x, fmaf(job.to_source[r][1], place.y, job.to_source[r][2]));
    };
    const float per_depth = reciprocal(mapped(2)), centre[2] = {mapped(0) * per_depth, mapped(1) * per_depth};
    const bool widens = curve.antialiases && curve.interpolation != NEAREST;
    const float radius = __int_as_float(curve.radius_bits);
    float coverage = 0.0f;
    UNROLL_IF_COMPILED_IN
    for (int i = 0; i < part.layout.input_count; i++) {
        const Spacing(&grid)[2] = part.inputs[i];
        Footprint footprint = {{}, {}, grid[0].shift + grid[1].shift == 0, false, {1, 0, 1}, {1, 0, 1}};
        float slopes[2][2];
        #pragma unroll
        for (int d = 0; d < 2; d++) {
            footprint.centre[d] = from_luma(grid[d], centre[d]);
            footprint.window[d] = coarser({source.picture[d][0], source.picture[d][1]}, grid[d].shift);
            #pragma unroll
            for (int e = 0; e < 2; e++) {
                const float slope = (job.to_source[d][e] - centre[d] * job.to_source[2][e]) * per_depth;
                if (widens && !(fabsf(slope) <= MAX_SHRINK * LEAST_STRETCH)) return 0.0f;
                slopes[d][e] = slope * (1.0f / (1 << grid[d].shift));
            }
        }
        if (widens) widen(footprint, slopes);
        const Symmetric& stretch = footprint.stretch;
        const float reach[2] = {radius * (stretch.across + fabsf(stretch.skew)),
                                radius * (stretch.down + fabsf(stretch.skew))};
        #pragma unroll
        for (int d = 0; d < 2; d++) {
            // Both comparisons fail for a NaN.
            const bool is_near = footprint.centre[d] + reach[d] >= footprint.window[d].first &&
                                 footprint.centre[d] - reach[d] < footprint.window[d].end - 1;
            if (i == 0 && !is_near) return 0.0f;
        }
        const TapSums sums = footprint.is_wide || curve.interpolation == LANCZOS
                                 ? sum_parallelogram(footprint, curve, source.frame, part.layout, i, reach)
                                 : sum_square(footprint, curve, source.frame, part.layout, i, 2.0f * radius);
        if (i == 0) coverage = sums.counted == sums.total ? 1.0f : sums.counted * reciprocal(sums.total);
        put_input(values, part.layout, i, sums.channels, reciprocal(sums.counted));
    }
    return coverage;
}

KERNEL(THREADS) warp_pictures(Given<Params> params) {
    let_next_kernel_start();
    const PassShape& pass = shape_in_use(params.shape).pass;
    const PartLayout& layout = pass.parts[0].layout;
    wait_for_previous_kernel();
    WarpJob& shared_job = *reinterpret_cast<WarpJob*>(shared_memory());
    if (threadIdx.x == 0) {
        shared_job = params.list.matrices ? job_from_device(params) : record_in<WarpJob>(params, blockIdx.y);
    }
    __syncthreads();
    const WarpJob job = shared_job;
    const int x = blockIdx.x % params.tiles_across * TILE_WIDTH + threadIdx.x % TILE_WIDTH;
    if (job.source == OTHER_LAUNCH || x >= params.slot_size[0]) return;

    const WarpSource& source = record_in<WarpSource>(params, max(job.source, 0));
    const int top = blockIdx.x / params.tiles_across * params.tile_rows;
    const int end = min(top + params.tile_rows, params.slot_size[1]);
    #pragma unroll 1
    for (int y = top + threadIdx.x / TILE_WIDTH; y < end; y += THREADS / TILE_WIDTH) {
        float values[MAX_CHANNELS] = {};
        const float coverage = job.source == ALL_PADDING ? 0.0f : resample(values, pass, job, source, {x, y});
        Blend with_padding;
        #pragma unroll
        for (int c = 0; c < MAX_CHANNELS; c++) {
            with_padding.gains[c] = coverage;
            with_padding.behind[c] = (1.0f - coverage) * params.padding[c];
        }
        const Pixel pixel = finish_pixel(layout, params.color, values, x, y, with_padding);
        write_pixel(
            layout.output, shown_or_padding(params.color, fabsf(coverage) >= LEAST_COVERAGE, pixel),
            [&](int c) { return pixel_at(params.first_slot, layout.output, c, x, y) + job.slot * params.slot_bytes; });
    }
}
