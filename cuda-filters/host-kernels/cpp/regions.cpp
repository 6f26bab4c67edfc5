#include "hardware.h"

namespace {
#include "regions.cu"
}

EXPORT(run_regions, resample_regions, SHAPE)
