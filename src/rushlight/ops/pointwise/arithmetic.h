#pragma once

#include "rushlight/core/tensor.h"

namespace rushlight {

/// `a + b` where that is quicker than with an `alpha` of 1, or else an undefined tensor.
Tensor add_unscaled(const Tensor& a, const Tensor& b);

/// `grad * other`, for a factor of these sizes. If that scales whole channels, as a gate does, the
/// products are added up as they are made.
Tensor factor_gradient(const Tensor& grad, const Tensor& other, IntArray sizes);

Tensor pow_base_gradient(const Tensor& grad, const Tensor& base, const Tensor& exponent);

}  // namespace rushlight
