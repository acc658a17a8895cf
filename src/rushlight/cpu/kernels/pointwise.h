#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// A rectangle of each operand, contiguous along its rows and in the compute type. A result that is
/// a truth value is a byte. The result may be one of the inputs.
struct PointwiseBlock {
  static constexpr int kMaxOperands = 7;

  char* data[kMaxOperands];          // The result first.
  int64_t row_stride[kMaxOperands];  // In bytes.
  int64_t rows, columns;
  /// A bit for each operand that is one value along a row. Only for floats and several inputs.
  uint32_t uniform = 0;
};

using PointwiseKernel = void (*)(const PointwiseBlock& block);

/// The kernels, indexed by the number that the operator table gives each expression. Null
/// where an operator does not take floats.
struct PointwiseKernels {
  const PointwiseKernel* by_expression;
};

const PointwiseKernels& pointwise_kernels();
const PointwiseKernels& float64_pointwise_kernels();

}  // namespace rushlight::cpu
