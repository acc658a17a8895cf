// The distances between rows of matrices.

#include "rushlight/ops/linalg/distances.h"

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/kernels/distance.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/layers/layers.ops.h"
#include "rushlight/ops/linalg/matmul.ops.h"
#include "rushlight/ops/linalg/products.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/redirection.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/statistics.ops.h"
#include "rushlight/ops/shape/join.ops.h"
#include "rushlight/ops/shape/matrices.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

/// An export needs the distances in terms of other operators.
bool has_kernel(const Tensor& points, double p) {
  return (p == 1 || p == 2) && points.dtype() == DType::Float32 && !points.is_cuda() &&
         points.numel() > 0 && !redirection;
}

/// Calls `visit(row, pairs)`, in parallel, for each row of `x1` with all those of `x2`.
void for_each_point(const Tensor& x1, const Tensor& x2, bool is_euclidean,
                    FunctionRef<void(int64_t, cpu::PointPairs)> visit) {
  const int64_t rows = x1.size(-2), count = x2.size(-2), coordinates = x1.size(-1);
  const bool are_few = count <= std::max<int64_t>(coordinates, 8);
  const int64_t stride = are_few ? 0 : round_up(count, 16) + cpu::PointPairs::kPadding;
  const Tensor arranged =
      are_few ? contiguous(x2) : new_zeros(x2, with_size(mT(x2).sizes(), -1, stride));
  if (!are_few) copy_(narrow(arranged, -1, 0, count), mT(x2));
  const Reader points(contiguous(x1)), others(arranged);
  parallel_for(x1.numel() / coordinates, grain_for(count * coordinates / 4),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row) {
                   visit(row,
                         {points.data<float>() + row * coordinates,
                          others.data<float>() + row / rows * arranged.size(-2) * arranged.size(-1),
                          coordinates, count, stride, is_euclidean});
                 }
               });
}

/// For each row of `x1`, the weighted sum of its differences from those of `x2`, or of their signs.
Tensor pull(const Tensor& x1, const Tensor& x2, const Tensor& weights, bool is_euclidean) {
  if (grad_enabled || x1.is_cuda()) {
    const Tensor gaps = unsqueeze(x1, -2) - unsqueeze(x2, -3);
    return sum(unsqueeze(weights, -1) * (is_euclidean ? gaps : sign(gaps)), IntArray{-2});
  }
  Tensor result = Tensor::allocate(x1.sizes(), DType::Float32);
  const Reader factors(contiguous(weights));
  const Writer writer(result);
  for_each_point(x1, x2, is_euclidean, [&](int64_t row, const cpu::PointPairs& pairs) {
    cpu::distance_kernels().pull(pairs, factors.data<float>() + row * pairs.count,
                                 writer.data<float>() + row * pairs.coordinates);
  });
  return result;
}

/// The first and the second row of each pair, in the order of `pdist`.
std::vector<Tensor> pairs_of_rows(const Tensor& points) {
  return unbind(triu_indices(points.size(0), points.size(0), 1, DType::Int64, points.device()));
}

/// |a - b|^2 = |a|^2 - 2 a.b + |b|^2, as one product of rows with two more columns.
Tensor distances_by_product(const Tensor& a, const Tensor& b) {
  const Tensor a_squares = sum(square(a), IntArray{-1}, true);
  const Tensor b_squares = sum(square(b), IntArray{-1}, true);
  const Tensor squares = matmul(cat({-2 * a, a_squares, ones_like(a_squares)}, -1),
                                mT(cat({b, ones_like(b_squares), b_squares}, -1)));
  return root_of_sum(clamp_min(squares, 0));
}

}  // namespace

Tensor distances_kernel(const Tensor& x1, const Tensor& x2, bool is_euclidean) {
  const Tensor& others = x2.defined() ? x2 : x1;
  check_rank(x1, "x1", 2, x2.defined() ? kMaxDims : 2);
  check_dtype(x1, "x1", DType::Float32);
  check_dtype(others, "x2", DType::Float32);
  const int64_t count = others.size(-2);
  check_sizes(others, "x2", with_size(x1.sizes(), -2, count));
  RL_CHECK(x1.numel() > 0 && count > 0, "the points must not be empty");
  if (const double p = is_euclidean ? 2 : 1; x1.is_cuda())
    return x2.defined() ? cdist(x1, x2, p, "donot_use_mm_for_euclid_dist") : pdist(x1, p);
  const auto pairs_before = [=](int64_t row) { return row * (2 * count - row - 1) / 2; };
  Tensor result = Tensor::allocate(x2.defined() ? with_size(x1.sizes(), -1, count)
                                                : Shape{checked_numel({count, count - 1}) / 2},
                                   DType::Float32);
  const Writer writer(result);
  const auto distances = cpu::distance_kernels().distances;
  for_each_point(x1, others, is_euclidean, [&](int64_t row, cpu::PointPairs pairs) {
    if (x2.defined()) return distances(pairs, writer.data<float>() + row * count);
    pairs.others += (row + 1) * (pairs.stride == 0 ? pairs.coordinates : 1);
    pairs.count -= row + 1;
    distances(pairs, writer.data<float>() + pairs_before(row));
  });
  return result;
}

std::array<Tensor, 2> distance_gradients(const Tensor& grad, const Tensor& x1, const Tensor& x2,
                                         const Tensor& distances, bool is_euclidean,
                                         std::array<bool, 2> needed) {
  // Points that coincide get no gradient.
  const Tensor weights =
      is_euclidean ? grad / where(eq(distances, 0), __builtin_inf(), distances) : grad;
  if (x2.defined()) {
    return {needed[0] ? pull(x1, x2, weights, is_euclidean) : Tensor(),
            needed[1] ? pull(x2, x1, mT(weights), is_euclidean) : Tensor()};
  }
  const Tensor upper =
      index_put_(new_zeros(x1, {x1.size(0), x1.size(0)}), pairs_of_rows(x1), weights);
  return {pull(x1, x1, upper + t(upper), is_euclidean), Tensor()};
}

Tensor cdist_composite(const Tensor& x1, const Tensor& x2, double p, std::string_view mode) {
  check_rank(x1, "x1", 2, kMaxDims);
  check_rank(x2, "x2", 2, kMaxDims);
  check_floating(x1, "x1");
  check_same_dtype(x2, "x2", x1, "x1");
  RL_CHECK(x1.size(-1) == x2.size(-1), "the rows of 'x1' {} and 'x2' {} must be equally long",
           x1.sizes(), x2.sizes());
  RL_CHECK(p >= 0, "'p' must not be negative, but is {}", p);
  const bool if_many = mode == "use_mm_for_euclid_dist_if_necessary";
  const bool always = mode == "use_mm_for_euclid_dist";
  RL_CHECK_AS(Value, if_many || always || mode == "donot_use_mm_for_euclid_dist",
              "'{}' is not a valid 'compute_mode'", mode);
  if (x1.numel() == 0 || x2.numel() == 0) return matmul(x1, mT(x2));
  if (p == 2 && (always || (if_many && std::max(x1.size(-2), x2.size(-2)) > 25)))
    return distances_by_product(x1, x2);
  if (has_kernel(x1, p)) {
    const Shape batch =
        broadcast_shapes(x1.sizes().first(x1.dim() - 2), x2.sizes().first(x2.dim() - 2));
    const auto in_batch = [&](const Tensor& points) {
      Shape sizes = batch;
      sizes.append(points.sizes().end() - 2, points.sizes().end());
      return expand(points, sizes);
    };
    return _distances(in_batch(x1), in_batch(x2), p == 2);
  }
  // A few rows at a time, so that their differences fit in the cache.
  const int64_t rows = 1 + (int64_t{1} << 20) / x2.numel();
  std::vector<Tensor> bands = split(x1, rows, -2);
  for (Tensor& band : bands)
    band = norm(unsqueeze(band, -2) - unsqueeze(x2, -3), Scalar(p), IntArray{-1});
  return bands.size() == 1 ? bands[0] : cat(bands, -2);
}

Tensor pdist_composite(const Tensor& self, double p) {
  check_floating(self, "input");
  check_rank(self, "input", 2);
  RL_CHECK(p >= 0, "'p' must not be negative, but is {}", p);
  if (has_kernel(self, p)) return _distances(self, {}, p == 2);
  const std::vector<Tensor> rows = pairs_of_rows(self);
  return norm(index_select(self, 0, rows[0]) - index_select(self, 0, rows[1]), Scalar(p),
              IntArray{1});
}

}  // namespace rushlight
