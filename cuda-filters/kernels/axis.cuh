// Sample positions and weights, worked out on the GPU from whole numbers, so that a crop can
// change with every launch. `src/plan/axis.rs` does the same sums on the host and explains them.
#ifndef CUFRAME_AXIS_CUH
#define CUFRAME_AXIS_CUH

#include "hardware.cuh"

// One direction of a pass, in luma samples: see `Span` in `src/plan/geometry.rs`.
struct Span {
    u16 origin;
    u16 length;
    u16 scaled;
    u16 skip;
    u16 shown;
    u16 offset;
};

// A grid along one direction.
struct Spacing {
    int shift;  // the subsampling's base-2 logarithm
    int site;   // a sample's distance from its cell's middle, in half luma samples
};

enum Interpolation { NEAREST, BILINEAR, BICUBIC, LANCZOS };

struct Curve {
    int interpolation;
    int antialiases;
    int radius_bits;  // of floats, as a shape is made of whole numbers
    int c_bits;
};

// Samples from `first` up to `end`.
struct Range {
    int first;
    int end;
};

// Output sample `i` is centred on (start + i * step) / denominator.
struct Axis {
    i64 start;
    int step;
    int denominator;
    Range window;
};

// The source samples that make one output sample. They may lie outside the window.
struct Taps {
    Range range;
    int under;      // the sample under the output's centre
    float past;     // how far the output's centre lies past that sample's
    float squeeze;  // from a distance in samples to one on the curve
};

DEVICE int cells(int samples, const Spacing& spacing) { return (samples + (1 << spacing.shift) - 1) >> spacing.shift; }

// The rows of `range` in the field that starts at `first_row`, counted within that field.
DEVICE Range in_field(Range range, int first_row) {
    return {(range.first + 1 - first_row) / 2, (range.end + 1 - first_row) / 2};
}

// The output samples that show the picture.
DEVICE Range picture_of(const Span& span, const Spacing& output) {
    const int first = span.offset >> output.shift;
    return {first, first + cells(span.shown, output)};
}

DEVICE Axis axis_of(const Span& span, bool flips, bool only_moves, const Spacing& source, const Spacing& output) {
    Axis axis;
    axis.window = {span.origin >> source.shift, cells(span.origin + span.length, source)};
    if (only_moves) {
        axis.start = flips ? 2 * axis.window.end - 1 : 2 * axis.window.first + 1;
        axis.step = flips ? -2 : 2;
        axis.denominator = 2;
    } else {
        const int cell = 1 << output.shift, centre = 2 * span.skip + cell + output.site;
        axis.start = static_cast<i64>(flips ? 2 * span.scaled - centre : centre) * span.length +
                     static_cast<i64>(2 * span.origin - source.site) * span.scaled;
        axis.step = (flips ? -2 : 2) * cell * span.length;
        axis.denominator = 2 * span.scaled << source.shift;
    }
    axis.start -= static_cast<i64>(span.offset >> output.shift) * axis.step;
    return axis;
}

DEVICE Axis between_fields(const Axis& axis, int source_row, int output_row) {
    const i64 centre = axis.start + output_row * axis.step;
    return {2 * centre + (1 - 2 * source_row) * axis.denominator, 4 * axis.step, 4 * axis.denominator,
            in_field(axis.window, source_row)};
}

DEVICE Taps taps_of(const Axis& axis, const Curve& curve, bool only_moves, int i) {
    // A float quotient is at most one off, and the exact remainder mends it.
    const i64 position = axis.start + static_cast<i64>(i) * axis.step;
    const float unit = reciprocal(axis.denominator);
    int under = __float2int_rd(static_cast<float>(position) * unit);
    int remainder = static_cast<int>(position - static_cast<i64>(under) * axis.denominator);
    const int correction = remainder < 0 ? -1 : remainder >= axis.denominator ? 1 : 0;
    under += correction;
    remainder -= correction * axis.denominator;
    if (only_moves || curve.interpolation == NEAREST) {
        under = min(max(under, axis.window.first), axis.window.end - 1);
        return {{under, under + 1}, under, 0.0f, 0.0f};
    }
    const float past = (2 * remainder - axis.denominator) * 0.5f * unit;
    const float stretch = curve.antialiases ? fmaxf(abs(axis.step) * unit, 1.0f) : 1.0f;
    const float reach = __int_as_float(curve.radius_bits) * stretch;
    const Range range = {under + __float2int_rd(past - reach) + 1, under + __float2int_ru(past + reach)};
    return {range, under, past, reciprocal(stretch)};
}

// The weight of one of the taps, before the weights are scaled to sum to one.
DEVICE float weight_of(const Taps& taps, const Curve& curve, int tap) {
    const float x = fabsf((tap - taps.under) - taps.past) * taps.squeeze;
    const float radius = __int_as_float(curve.radius_bits), c = __int_as_float(curve.c_bits);
    if (curve.interpolation == BICUBIC) {
        const float near = fmaf(fmaf(2.0f - c, x, c - 3.0f), x * x, 1.0f);
        return x < 1.0f ? near : -c * (x - 1.0f) * (x - 2.0f) * (x - 2.0f);
    }
    if (curve.interpolation != LANCZOS || x == 0.0f) return 1.0f - x;
    constexpr float PI_SQUARED = 9.869604401f;
    return radius * sinpif(x) * sinpif(x * (1.0f / radius)) * reciprocal(PI_SQUARED * x * x);
}

// The sample that stands in for `tap`.
DEVICE int mirrored(const Range& window, int tap) {
    const int inside = tap < window.first ? 2 * window.first - 1 - tap : min(tap, 2 * window.end - 1 - tap);
    return min(max(inside, window.first), window.end - 1);
}

#endif
