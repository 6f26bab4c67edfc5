// The portable kernel as NVRTC builds it, with its shape compiled in.
#include "hardware.h"

#define SHAPE_WORDS

namespace {
#include "portable.cu"
}

EXPORT(run_portable, resample_portably, SHAPE)
