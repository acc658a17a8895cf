#pragma once

#include "rushlight/core/tensor.h"

namespace rushlight {

/// A pointwise function of many 16-bit floats, by a table of its values for all of them. Undefined
/// where computing each is quicker.
Tensor by_table(const Tensor& input, Tensor (*function)(const Tensor&));

Tensor glu_gradient(const Tensor& grad, const Tensor& input, int64_t dim);
Tensor gelu_tanh_gradient(const Tensor& grad, const Tensor& input);
Tensor mish_gradient(const Tensor& grad, const Tensor& input);

}  // namespace rushlight
