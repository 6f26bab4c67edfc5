// The kernel as its embedded PTX is built, with no shape compiled in.
#include "hardware.h"

namespace {
#include "deinterlace.cu"
__thread int NO_SHAPE;
}  // namespace

EXPORT(run_deinterlace, deinterlace_field, NO_SHAPE)
