// Long sums of floats.
#ifndef CUFRAME_KAHAN_CUH
#define CUFRAME_KAHAN_CUH

#include "common/hardware.cuh"

// Adds to a sum, and keeps what rounding loses (Kahan's method). At the largest ratios a sum has
// thousands of terms, and 16-bit results would drift without it.
DEVICE void add_partial(float& sum, float& lost, float term) {
    const float corrected = term + lost, before = sum;
    sum += corrected;
    lost = corrected - (sum - before);
}

#endif
