#pragma once

#include "rushlight/core/tensor.h"

namespace rushlight {

Tensor reduce_loss(const Tensor& losses, std::string_view reduction);

/// The loss of log-probabilities against class indices, of which `smoothing` is spread over all
/// classes.
Tensor class_loss(const Tensor& log_probabilities, const Tensor& target, const Tensor& weight,
                  std::string_view reduction, int64_t ignore_index, double smoothing);

}  // namespace rushlight
