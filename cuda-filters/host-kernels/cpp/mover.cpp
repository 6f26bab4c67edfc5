#include "hardware.h"

namespace {
#include "mover.cu"
}

EXPORT(run_mover, move_samples, SHAPE)
