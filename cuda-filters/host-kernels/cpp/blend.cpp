// The blend kernel as NVRTC builds it, with its shape compiled in.
#include "hardware.h"

#define SHAPE_WORDS

namespace {
#include "blend.cu"
}

EXPORT(run_blend, blend_layer, SHAPE)
