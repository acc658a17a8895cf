#pragma once

#include <array>

#include "rushlight/core/tensor.h"

namespace rushlight {

/// Those of `_distances`, for the inputs that need one.
std::array<Tensor, 2> distance_gradients(const Tensor& grad, const Tensor& x1, const Tensor& x2,
                                         const Tensor& distances, bool is_euclidean,
                                         std::array<bool, 2> needed);

}  // namespace rushlight
