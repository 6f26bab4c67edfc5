// Sample positions and weights along one direction, worked out on the GPU, so that every job may
// have a geometry of its own. `src/plan/axis.rs` and `weights.rs` do the same on the host.
#ifndef CUFRAME_AXIS_CUH
#define CUFRAME_AXIS_CUH

#include "abi/jobs.cuh"
#include "common/kahan.cuh"

// Half a sample, as a position.
constexpr i64 HALF_SAMPLE = 1ll << (POSITION_BITS - 1);
constexpr float POSITION_UNIT = 0.5f / HALF_SAMPLE;

// A position is up to 2^-27 samples off. The nearest sample is looked up 2^-24 further on, so that a
// centre that lies just on an edge always takes the later sample.
constexpr i64 TIE_MARGIN = HALF_SAMPLE >> 23;

// See `MOST_OUTSIDE` in `src/plan/axis.rs`.
constexpr float MOST_OUTSIDE = 0.375f;

// Samples from `first` up to `end`.
struct Range {
    int first;
    int end;
};

DEVICE int length(Range range) { return range.end - range.first; }
DEVICE bool contains(Range range, int i) { return range.first <= i && i < range.end; }
DEVICE int nearest_in(Range range, int i) { return min(max(i, range.first), range.end - 1); }
DEVICE Range hull(Range a, Range b) { return {min(a.first, b.first), max(a.end, b.end)}; }
DEVICE Range overlap(Range a, Range b) { return {max(a.first, b.first), min(a.end, b.end)}; }

// The range in units of 2^shift samples, rounded outward.
DEVICE Range coarser(Range range, int shift) { return {range.first >> shift, (range.end + (1 << shift) - 1) >> shift}; }

// The rows of `range` in the field that starts at `first_row`, counted within that field.
DEVICE Range in_field(Range range, int first_row) {
    return {(range.first + 1 - first_row) / 2, (range.end + 1 - first_row) / 2};
}

// The map from the samples of an output plane to those of a source plane.
struct Axis {
    i64 start;  // the centre of the first output sample in the picture
    i64 stride;
    Range window;    // the source samples that may be read
    Range picture;   // the output samples that are not padding
    float widening;  // how many times wider than usual the curve is
    int picks;       // whether each output sample is one source sample
};

// The output samples of a part that show the picture, along the source's x (`d` 0) or y (1).
DEVICE Range picture_of(const JobSetup& setup, const PassShape& pass, const PartGrids& part, const Job& job, int d) {
    const Range picture = coarser({job.spans[d].shown[0], job.spans[d].shown[1]}, part.output[d].shift);
    return d == 1 && pass.writes_field ? in_field(picture, setup.output_field) : picture;
}

// The same positions, counted in every second source row from `first_row` on.
DEVICE Axis reading_field(Axis axis, int first_row) {
    axis.start = (axis.start + (1 - 2 * first_row) * HALF_SAMPLE) >> 1;
    axis.window = in_field(axis.window, first_row);
    return axis;
}

// The axis that starts at the picture's first row in the field that starts at `first_row`.
DEVICE Axis writing_field(Axis axis, int first_row) {
    if (axis.picture.first % 2 != first_row) axis.start += axis.stride;
    axis.picture = in_field(axis.picture, first_row);
    return axis;
}

// The axis from input `i` of a part, along the source's x (`d` 0) or y (1).
DEVICE Axis axis_of(const JobSetup& setup, const PassShape& pass, const PartGrids& part, const Job& job, int i, int d) {
    const Span& span = job.spans[d];
    const Spacing &source = part.inputs[i][d], &output = part.output[d];
    const int subsampling = 1 << output.shift;
    Axis axis;
    axis.window = coarser({span.window[0], span.window[1]}, source.shift);
    axis.picture = coarser({span.shown[0], span.shown[1]}, output.shift);
    axis.picks = job.only_moves || pass.curve.interpolation == NEAREST;
    if (job.only_moves) {
        axis.start = (span.stride < 0 ? 2 * axis.window.end - 1 : 2 * axis.window.first + 1) * HALF_SAMPLE;
        axis.stride = span.stride;
    } else {
        // The first sample's centre, in half luma samples from where the picture starts.
        const int centre = 2 * (axis.picture.first * subsampling - span.shown[0]) + subsampling + output.site;
        axis.start = (span.start + (span.stride >> 1) * centre - source.site * HALF_SAMPLE) >> source.shift;
        // This can overflow only for a picture of one sample, whose stride is never used.
        axis.stride = static_cast<u64>(span.stride >> source.shift) << output.shift;
    }
    float ratio = fabsf(static_cast<float>(span.stride >> source.shift)) * (POSITION_UNIT * subsampling);
    if (d == 1 && pass.writes_field) {
        // Both sides have half the rows, so the stride stays.
        axis = reading_field(writing_field(axis, setup.output_field), setup.source_field);
    } else if (d == 1 && pass.reads_field) {
        axis = reading_field(axis, setup.source_field);
        axis.stride >>= 1;
        ratio *= 0.5f;
    }
    const bool widens = pass.curve.antialiases && !axis.picks;
    axis.widening = pass.curve.interpolation == AREA ? ratio : widens ? fmaxf(ratio, 1.0f) : 1.0f;
    return axis;
}

// The source samples that one output sample is made from.
struct Taps {
    int edge;     // the sample whose leading edge is nearest to the output's centre
    float past;   // how far past that edge the centre lies
    Range range;  // it may reach outside the window
};

// The taps of output sample `i`. Padding gets those of the nearest sample in the picture.
DEVICE Taps taps_of(const Axis& axis, const Curve& curve, int i) {
    const i64 position = axis.start + axis.stride * (nearest_in(axis.picture, i) - axis.picture.first);
    if (axis.picks) {
        const int under = nearest_in(axis.window, (position + TIE_MARGIN) >> POSITION_BITS);
        return {under, 0.5f, {under, under + 1}};
    }
    int edge = (position + HALF_SAMPLE) >> POSITION_BITS;
    float past = static_cast<float>(position - 2 * HALF_SAMPLE * edge) * POSITION_UNIT;
    if (curve.drops_edges) {
        const float margin = MOST_OUTSIDE * axis.widening;
        if (edge - axis.window.first + past < -margin) edge = axis.window.first, past = -margin;
        if (edge - axis.window.end + past > margin) edge = axis.window.end, past = margin;
    }
    // These are the distances from the centre to a tap's near edge, at which its weight ends.
    const float reach = __int_as_float(curve.radius_bits) * axis.widening - (curve.interpolation == AREA ? 0.0f : 0.5f);
    return {edge, past, {edge + __float2int_rd(past - reach), edge + __float2int_ru(past + reach)}};
}

DEVICE bool is_inside_window(const Axis& axis, Range taps) {
    return axis.window.first <= taps.first && taps.end <= axis.window.end;
}

// The samples of the window that stand in for some taps.
DEVICE Range samples_for(const Axis& axis, Range taps) {
    const Range window = axis.window;
    return {nearest_in(window, min(taps.first, 2 * window.end - taps.end)),
            nearest_in(window, max(taps.end, 2 * window.first - taps.first) - 1) + 1};
}

// The height of a bilinear, bicubic or Lanczos curve at a distance `x` from its centre.
DEVICE float curve_at(const Curve& curve, float x) {
    const float near = __saturatef(1.0f - x);
    if (curve.interpolation == BICUBIC) {
        // The cubic is a polynomial in `near` up to a distance of 1, and one in `far` beyond. Each
        // is zero where the other holds, so they can be added.
        const float c = __int_as_float(curve.c_bits), far = __saturatef(2.0f - x);
        return fmaf(near, fmaf(near, fmaf(near, c - 2.0f, 3.0f - 2.0f * c), c), far * far * fmaf(far, c, -c));
    }
    if (curve.interpolation != LANCZOS) return near;
    constexpr float PI_SQUARED = 9.869604401f;
    const float radius = __int_as_float(curve.radius_bits);
    const float sinc = radius * sinpif(x) * sinpif(x * (1.0f / radius)) * reciprocal(PI_SQUARED * x * x);
    return x < 1e-6f ? 1.0f : x < radius ? sinc : 0.0f;
}

// The weight of the tap that lies `offset` samples past `taps.edge`, before the weights are scaled
// to sum to one. It is zero for any sample that is not a tap.
DEVICE float height(const Axis& axis, const Curve& curve, const Taps& taps, float offset) {
    if (curve.interpolation == AREA) {
        const float half = 0.5f * axis.widening;
        return fmaxf(fminf(offset + 1.0f - taps.past, half) - fmaxf(offset - taps.past, -half), 0.0f);
    }
    return curve_at(curve, fabsf(offset - (taps.past - 0.5f)) * reciprocal(axis.widening));
}

// What the window's first sample and its last gain from the taps that lie so far outside that
// their mirror images pass the other end. Only a window narrower than the curve has any.
struct Overflow {
    float to_ends[2];
};

// A region may have millions of such taps. Over a 512th of its unit the curve is straight to within
// the precision of a float, so the middle one of so many taps stands for them all. The last few are
// taken one by one, as the curve ends among them.
DEVICE Overflow overflow_of(const Axis& axis, const Curve& curve, const Taps& taps) {
    Overflow overflow = {};
    if (curve.drops_edges) return overflow;
    const int width = length(axis.window), at_once = fmaxf(axis.widening * (1.0f / 512), 1.0f);
    #pragma unroll
    for (int side = 0; side < 2; side++) {
        const Range far = side == 0 ? Range{axis.window.end + width, taps.range.end}
                                    : Range{taps.range.first, axis.window.first - width};
        float lost = 0.0f;
        #pragma unroll 1
        for (int left = length(far); left > 0;) {
            const int count = left > at_once ? at_once : 1,
                      first = side == 0 ? far.end - left : far.first + left - count;
            add_partial(overflow.to_ends[side], lost,
                        count * height(axis, curve, taps, first - taps.edge + 0.5f * (count - 1)));
            left -= count;
        }
    }
    return overflow;
}

// The tap outside the window that a sample stands in for, past its start (`side` 0) or its end (1).
DEVICE int mirror_image(const Axis& axis, int side, int sample) {
    return 2 * (side == 0 ? axis.window.first : axis.window.end) - 1 - sample;
}

// What a sample gains from the overflow.
DEVICE float overflow_at(const Axis& axis, const Overflow& overflow, int sample) {
    return (sample == axis.window.first ? overflow.to_ends[0] : 0.0f) +
           (sample == axis.window.end - 1 ? overflow.to_ends[1] : 0.0f);
}

// The weight of a sample, with that of every tap outside the window that it stands in for.
DEVICE float folded_height(const Axis& axis, const Curve& curve, const Taps& taps, const Overflow& overflow,
                           int sample) {
    if (!contains(axis.window, sample)) return 0.0f;
    float weight = overflow_at(axis, overflow, sample);
    #pragma unroll 1
    for (int image = 0; image < (curve.drops_edges ? 1 : 3); image++) {
        const int tap = image == 0 ? sample : mirror_image(axis, image - 1, sample);
        if (contains(taps.range, tap)) weight += height(axis, curve, taps, tap - taps.edge);
    }
    return weight;
}

#endif
