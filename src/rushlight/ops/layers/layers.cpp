#include <cfloat>
#include <cmath>

#include "rushlight/ops/common.h"
#include "rushlight/ops/layers/layers.ops.h"
#include "rushlight/ops/linalg/matmul.ops.h"
#include "rushlight/ops/pointwise/activations.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/random/random.ops.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/statistics.ops.h"

namespace rushlight {
namespace {

/// A dropped element takes the lowest value of `selu`; a scale and a shift then restore the
/// moments.
Tensor alpha_drop(const Tensor& input, double p, bool train, size_t varying_dims) {
  RL_CHECK(p >= 0 && p <= 1, "dropout probability has to be between 0 and 1, but got {}", p);
  if (!train || p == 0 || input.numel() == 0) return input;
  if (p == 1) return input * new_zeros(input, {});
  check_floating(input, "input");
  constexpr double kLowest = -1.7580993408473766;
  Shape sizes = to_shape(input.sizes().first(varying_dims));
  sizes.resize(input.dim(), 1);
  const Tensor is_kept = ge(rand(sizes, {}, DType::Float32, input.device()), p);
  const double scale = 1 / std::sqrt((1 - p) * (1 + p * kLowest * kLowest));
  const Tensor factor = cast(is_kept, compute_type(input.dtype())) * scale;
  return cast(addcmul(add(scale * (1 - p) * kLowest, factor, -kLowest), input, factor),
              input.dtype());
}

}  // namespace

Tensor alpha_dropout_composite(const Tensor& input, double p, bool train) {
  return alpha_drop(input, p, train, input.dim());
}

Tensor feature_alpha_dropout_composite(const Tensor& input, double p, bool train) {
  if (train && p > 0 && p < 1) check_rank(input, "input", 2, kMaxDims);
  return alpha_drop(input, p, train, 2);
}

Tensor rms_norm_composite(const Tensor& input, IntArray normalized_shape, const Tensor& weight,
                          std::optional<double> eps) {
  check_floating(input, "input");
  const size_t count = normalized_shape.size();
  RL_CHECK(count > 0 && count <= input.sizes().size() &&
               IntArray(input.sizes().last(count)) == normalized_shape,
           "'normalized_shape' {} must be the last sizes of 'input' {}", normalized_shape,
           input.sizes());
  check_sizes(weight, "weight", normalized_shape);
  Shape dims;
  while (dims.size() < count) dims.push_back(-1 - std::ssize(dims));
  const Tensor values = widen(input), power = mean(square(values), IntArray(dims), true);
  const double floor = eps.value_or(input.dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON);
  const Tensor scale = rsqrt(power + floor);
  return cast(weight.defined() ? _triple_product(values, scale, weight) : values * scale,
              input.dtype());
}

Tensor bilinear_composite(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                          const Tensor& bias) {
  check_rank(weight, "weight", 3);
  check_rank(input2, "input2", 1, kMaxDims);
  Shape sizes = to_shape(input2.sizes());
  sizes.back() = weight.size(1);
  check_sizes(input1, "input1", sizes);
  check_sizes(bias, "bias", {weight.size(0)});
  check_same_dtype(input1, "input1", weight, "weight");
  const Tensor halves =
      unflatten(linear(input2, flatten(weight, 0, 1)), -1, weight.sizes().first(2));
  const Tensor result = sum(halves * unsqueeze(input1, -2), IntArray{-1}, false, input1.dtype());
  return bias.defined() ? result + bias : result;
}

Tensor cosine_similarity_composite(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const DType dtype = result_type(x1, x2);
  RL_CHECK(is_floating(dtype), "the inputs must be floating-point, but are {}", dtype);
  RL_CHECK(eps >= 0, "'eps' must not be negative, but is {}", eps);
  const Shape sizes = broadcast_shapes(x1.sizes(), x2.sizes());
  const auto direction = [&](const Tensor& x) {
    const Tensor vectors = expand(cast(x, compute_type(dtype)), sizes),
                 length = norm(vectors, Scalar(2), IntArray{dim}, true);
    // The bound changes the value alone, and leaves the length its gradient.
    return vectors / (length + relu(eps - detach(length)));
  };
  return cast(sum(direction(x1) * direction(x2), IntArray{dim}), dtype);
}

}  // namespace rushlight
