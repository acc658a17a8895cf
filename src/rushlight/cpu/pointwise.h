#pragma once

#include "rushlight/core/access.h"
#include "rushlight/core/value.h"
#include "rushlight/cpu/kernels/pointwise.h"

namespace rushlight::cpu {

/// The kernel of a numbered expression for a dtype, or null. Each compute type that the expression
/// takes has one. Those of uint8 and int32 give what that of int64 would.
PointwiseKernel pointwise_kernel(int expression, DType compute);

/// One input of an expression: a tensor that broadcasts to the result, or else a constant.
struct PointwiseInput {
  const Tensor* tensor;
  Scalar constant = 0;
};

/// Overwrites `result`. Inputs and result may have any dtypes and strides; an input either is the
/// result, element for element, or does not overlap it. The kernel gives `produced`.
void run_pointwise(PointwiseKernel kernel, DType compute, DType produced, const Tensor& result,
                   Writer::Mode mode, std::span<const PointwiseInput> inputs);

}  // namespace rushlight::cpu
