// The kernel as its embedded PTX is built, with no shape compiled in.
#include "hardware.h"

namespace {
#include "blend.cu"
__thread int NO_SHAPE;
}  // namespace

EXPORT(run_embedded_blend, blend_layer, NO_SHAPE)
