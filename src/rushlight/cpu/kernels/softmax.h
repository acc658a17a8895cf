#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// Each of `columns` columns of `length` rows, which lie `stride` apart, is one softmax. A stride
/// of 1 makes that a single run.
struct SoftmaxBlock {
  static constexpr int64_t kMostColumns = 256;

  int64_t length, stride, columns;
  bool logarithm;
};

struct SoftmaxKernels {
  void (*forward)(const SoftmaxBlock& block, const float* source, float* target);
  /// The gradient of the source, from the `output` and the gradient of that.
  void (*gradient)(const SoftmaxBlock& block, const float* grad, const float* output,
                   float* target);
};

const SoftmaxKernels& softmax_kernels();

}  // namespace rushlight::cpu
