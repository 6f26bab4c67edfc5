// It reads its shape from its parameters.
#include "hardware.h"

namespace {
#include "basic.cu"
__thread int NO_SHAPE;
}  // namespace

EXPORT(run_embedded_basic, resample_with_any_shape, NO_SHAPE)
