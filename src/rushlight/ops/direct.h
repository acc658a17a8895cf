#pragma once

#include "rushlight/base/config.h"
#include "rushlight/ops/interceptor.h"
#include "rushlight/ops/redirection.h"

namespace rushlight {

/// Whether a composite may leave its general form for one that is quicker on the CPU, and read the
/// tensor's values to do so. Exports and plans need the general form, and the inference-only
/// library has room for no other.
inline bool may_run_directly(const Tensor& tensor) {
  return !kInferenceOnly && !tensor.is_cuda() && !redirection && !interceptor;
}

}  // namespace rushlight
