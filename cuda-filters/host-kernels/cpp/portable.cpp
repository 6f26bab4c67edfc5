#include "hardware.h"

namespace {
#include "portable.cu"
__thread int NO_SHAPE;
}

EXPORT(run_portable, resample_portably, NO_SHAPE)
