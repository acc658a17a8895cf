#include "rushlight/ops/reduce/calculus.h"

#include "rushlight/ops/common.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/reduce/calculus.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/shape/join.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

/// All but the last element along a dimension, and all but the first.
std::array<Tensor, 2> neighbours(const Tensor& tensor, int64_t dim) {
  return {_slice(tensor, dim, 0, -1), _slice(tensor, dim, 1, {})};
}

Tensor slopes_along(const Tensor& input, const Tensor& spacing, int64_t dim, int64_t edge_order) {
  const int64_t size = input.size(dim);
  RL_CHECK(size > edge_order, "dimension {} of 'input' {} must be longer than 'edge_order' {}", dim,
           input.sizes(), edge_order);
  const bool is_even = spacing.dim() == 0;
  if (!is_even) check_sizes(spacing, "spacing", {size});
  const Tensor steps = is_even ? spacing : along_dim(diff(spacing), dim, input.dim());
  const Tensor chords = diff(input, 1, dim) / steps;
  const auto [left, right] = neighbours(chords, dim);
  // The slope of a parabola through three points is a weighted mean of its two chords'.
  const auto [before, after] = is_even ? std::array{steps, steps} : neighbours(steps, dim);
  const Tensor middle =
      lerp(left, right, is_even ? Operand(0.5) : cast(before / (before + after), chords.dtype()));
  // And it changes linearly, so a chord's is the mean of those at its ends.
  const auto edge = [&](int64_t index) {
    const Tensor chord = narrow(chords, dim, index, 1);
    return edge_order == 1 ? chord : 2 * chord - narrow(middle, dim, index, 1);
  };
  return cat({edge(0), middle, edge(-1)}, dim);
}

}  // namespace

Tensor diff_composite(const Tensor& self, int64_t n, int64_t dim, const Tensor& prepend,
                      const Tensor& append) {
  check_rank(self, "input", 1, kMaxDims);
  RL_CHECK(n >= 0, "'n' must not be negative, but is {}", n);
  std::vector<Tensor> parts{prepend, self, append};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  if (n == 0) return clone(self);
  Tensor result = parts.size() > 1 ? cat(parts, dim) : self;
  if (result.numel() == 0) return clone(_slice(result, dim, n, {}));
  for (n = std::min(n, result.size(dim) + 1); n > 0; --n) {
    const auto [earlier, later] = neighbours(result, dim);
    result = result.dtype() == DType::Bool ? ne(later, earlier) : later - earlier;
  }
  return result;
}

std::vector<Tensor> slopes(const Tensor& input, TensorList spacing, Dims dims, int64_t edge_order) {
  RL_CHECK(edge_order == 1 || edge_order == 2, "'edge_order' must be 1 or 2, but is {}",
           edge_order);
  dim_mask(dims, input.dim());
  const int64_t count = dims ? std::ssize(*dims) : input.dim();
  RL_CHECK(std::ssize(spacing) == count, "'spacing' must have {} entries, but has {}", count,
           spacing.size());
  const Tensor values = input.is_floating() ? input : cast(input, default_dtype());
  std::vector<Tensor> results;
  for (int64_t i = 0; i < count; ++i)
    results.push_back(slopes_along(values, spacing[i], dims ? (*dims)[i] : i, edge_order));
  return results;
}

std::vector<Tensor> slopes_by_steps(const Tensor& self, ArrayRef<double> spacing, Dims dim,
                                    int64_t edge_order) {
  std::vector<Tensor> steps;
  for (const double step : spacing) steps.push_back(Tensor::number(step));
  return slopes(self, steps, dim, edge_order);
}

Tensor even_trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const auto step = dx.to<double>();
  if (y.dtype() != compute_type(y.dtype()) || !y.is_floating() || y.size(dim) < 2)
    return sum(doubled_areas(y, {}, dim), IntArray{dim}) * (step / 2);
  // Every point counts in full, but for the two ends.
  return sub(sum(y, IntArray{dim}), select(y, dim, 0) + select(y, dim, -1), 0.5) * step;
}

Tensor doubled_areas(const Tensor& y, const Tensor& x, int64_t dim) {
  RL_CHECK(y.dtype() != DType::Bool, "is not defined for bool tensors");
  const auto [left, right] = neighbours(y, dim);
  if (!x.defined()) return left + right;
  if (x.dim() == 1) check_sizes(x, "x", {y.size(dim)});
  Tensor points = x.dim() == 1 ? along_dim(x, dim, y.dim()) : x;
  while (points.dim() < y.dim()) points = unsqueeze(points, 0);
  return (left + right) * diff(points, 1, wrap_dim(dim, y.dim()));
}

}  // namespace rushlight
