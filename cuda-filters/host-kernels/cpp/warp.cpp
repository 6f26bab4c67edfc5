// The kernel as its embedded PTX is built, with no shape compiled in.
#include "hardware.h"

namespace {
#include "warp.cu"
__thread int NO_SHAPE;
}  // namespace

EXPORT(run_warp, warp_pictures, NO_SHAPE)
