// The portable kernel as the embedded PTX is built: it reads its shape from its parameters.
#include "hardware.h"

namespace {
#include "portable.cu"
__thread int NO_SHAPE;
}  // namespace

EXPORT(run_embedded, resample_portably, NO_SHAPE)
