#include "hardware.h"

namespace {
#include "two_step.cu"
}

EXPORT(run_two_step, resample_in_two_steps, SHAPE)
