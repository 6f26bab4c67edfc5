// The basic kernel as NVRTC builds it, with its shape compiled in.
#include "hardware.h"

#define SHAPE_WORDS

namespace {
#include "basic.cu"
}

EXPORT(run_basic, resample_with_any_shape, SHAPE)
