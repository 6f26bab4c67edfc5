#include "hardware.h"

namespace {
#include "tensor.cu"
}

EXPORT(run_tensor, resample_on_tensor_cores, SHAPE)
