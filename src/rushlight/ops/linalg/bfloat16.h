// Matrix products with the processor's own bfloat16 instructions.
#pragma once

#include "rushlight/core/tensor.h"

namespace rushlight {

/// For factors that have been checked to be matrices, or batches of them, that fit each other.
bool has_bfloat16_product(const Tensor& a, const Tensor& b);

/// `a @ b + bias`, summed in float32. A packed `b` may be kept in the storage of `weight`.
Tensor bfloat16_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& weight);

}  // namespace rushlight
