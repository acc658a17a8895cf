// Several pointwise expressions in one pass over memory. Their kernels take turns on a block that
// stays in the first-level cache, so nothing is compiled, and each rounds as it does alone.
#pragma once

#include "rushlight/cpu/pointwise.h"

namespace rushlight::cpu {

/// More steps than this would push their buffers out of the cache.
inline constexpr size_t kMostChainSteps = 24;

/// Values are numbered: the inputs, then the constants, then the result of each step.
struct PointwiseChain {
  struct Step {
    int expression;
    bool gives_bool;
    SmallVector<int, 4> operands;
  };

  std::vector<float> constants;
  std::vector<Step> steps;
  std::vector<int> outputs;  // The steps whose results leave the chain.
};

/// Overwrites `results`, which are new float32 tensors of one shape. The inputs broadcast to that,
/// and there are at most kMaxOperands of both together.
void run_chain(const PointwiseChain& chain, TensorList results, TensorList inputs);

}  // namespace rushlight::cpu
