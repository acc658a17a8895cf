#include "rushlight/ops/reduce/ranks.h"

#include <cmath>

#include "rushlight/core/access.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/pointwise/math.ops.h"
#include "rushlight/ops/reduce/order.ops.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/sets.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

int64_t nonzero_size(const Tensor& input, int64_t dim) {
  const int64_t size = size_along(input, dim);
  RL_CHECK_AS(Index, size > 0, "cannot reduce over a dimension of size zero in {}", input.sizes());
  return size;
}

/// How many elements along a dimension are not NaN. They come first once it is sorted.
Tensor count_numbers(const Tensor& input, int64_t dim) {
  return sum(eq(input, input), IntArray{dim}, true);
}

constexpr int64_t kFewElements = 1024;

/// For each sorted row, the entry of `order` where its first longest run of equal values ends.
Tensor ends_of_longest_runs(const Tensor& sorted, const Tensor& order) {
  const int64_t size = sorted.size(-1);
  Tensor ends = Tensor::allocate(with_size(sorted.sizes(), -1, 1), DType::Int64);
  const Reader values(sorted), places(order);
  const Writer writer(ends, Writer::kFresh);
  const auto find = [&]<class T>(T) {
    for (int64_t row = 0; row < ends.numel(); ++row) {
      const T* line = values.data<T>() + row * size;
      // NaNs are sorted last, and win only a row that has nothing else.
      int64_t best = size - 1, longest = 0;
      for (int64_t i = 0, length = 0; i < size && !std::isnan(line[i]); ++i) {
        length = i > 0 && line[i] == line[i - 1] ? length + 1 : 1;
        if (length > longest) best = i, longest = length;
      }
      writer.data<int64_t>()[row] = places.data<int64_t>()[row * size + best];
    }
  };
  sorted.is_floating() ? visit_float(sorted.dtype(), find) : find(int64_t{});
  return ends;
}

}  // namespace

std::array<Tensor, 2> kthvalue_composite(const Tensor& self, int64_t k, int64_t dim, bool keepdim) {
  const int64_t size = nonzero_size(self, dim);
  RL_CHECK(k >= 1 && k <= size, "'k' must be from 1 to the dimension's size {}, but is {}", size,
           k);
  const Tensor order = _order(self, dim, false, k);
  return values_and_indices(self, dim, self.dim() > 0 ? clone(narrow(order, dim, k - 1, 1)) : order,
                            keepdim);
}

std::array<Tensor, 2> median_along(const Tensor& input, int64_t dim, bool keepdim, bool skips_nan) {
  const int64_t size = nonzero_size(input, dim);
  const Tensor count = count_numbers(input, dim);
  const Tensor rank =
      skips_nan ? _trunc_divide(count - 1, 2) : where(lt(count, size), count, (size - 1) / 2);
  return values_and_indices(input, dim, gather(argsort(input, dim), dim, rank), keepdim);
}

Tensor overall_median(const Tensor& input, bool skips_nan) {
  if (input.numel() == 0) return cast(mean(widen(input * 1.0)), input.dtype());
  Tensor value = median_along(flatten(input.alias()), 0, false, skips_nan)[0];
  if (!input.requires_grad()) return value;
  // Equal elements share the gradient, as they do in `amax`.
  const Tensor is_median = logical_or(eq(input, value), logical_and(isnan(input), isnan(value)));
  return amax(where(is_median, input, -__builtin_inf()));
}

std::array<Tensor, 2> mode_composite(const Tensor& self, int64_t dim, bool keepdim) {
  const int64_t size = nonzero_size(self, dim);
  if (self.dim() == 0) return max(self, dim);
  const auto [sorted, order] = sort(transpose(self.alias(), dim, -1));
  Tensor indices;
  if (may_run_directly(self) && self.numel() <= kFewElements) {
    indices = ends_of_longest_runs(contiguous(cast(sorted, number_type(sorted.dtype()))),
                                   contiguous(order));
  } else {
    // Each element's distance from the start of its run peaks at the end of the longest run.
    const Tensor places = arange(size, DType::Int64, self.device());
    const Tensor distances = places - searchsorted(sorted, sorted);
    indices = gather(order, -1, argmax(distances, -1, true));
  }
  return values_and_indices(self, dim, transpose(indices, dim, -1), keepdim);
}

Tensor quantiles(const Tensor& input, const Tensor& q, std::optional<int64_t> dim, bool keepdim,
                 std::string_view interpolation, bool skips_nan) {
  check_floating(input, "input");
  RL_CHECK(input.numel() > 0, "'input' must not be empty");
  check_rank(q, "q", 0, 1);
  if (!q.impl().is_number) check_same_dtype(q, "q", input, "input");
  RL_CHECK(all(logical_and(ge(q, 0), le(q, 1))).item().to<bool>(), "'q' must be from 0 to 1");

  const Tensor runs = dim ? at_least_1d(movedim(input, {*dim}, {-1})) : flatten(input);
  const Tensor order = argsort(runs), count = count_numbers(runs, -1);
  const int64_t last = runs.size(-1) - 1;
  // Float32 counts only so far.
  const DType real = last < (1 << 24) ? compute_type(input.dtype()) : DType::Float64;
  const Tensor levels = flatten(to(q, input.device(), real));
  const Tensor ranks =
      skips_nan ? levels * clamp_min(count - 1, 0) : where(le(count, last), last, levels * last);
  const auto at = [&](const Tensor& rank) {
    return gather(runs, -1, gather(order, -1, cast(rank, DType::Int64)));
  };
  Tensor result;
  if (interpolation == "linear" || interpolation == "midpoint") {
    const Tensor weights =
        interpolation == "linear" ? cast(frac(ranks), input.dtype()) : Operand(0.5);
    result = lerp(at(ranks), at(ceil(ranks)), weights);
  } else {
    RL_CHECK(
        interpolation == "lower" || interpolation == "higher" || interpolation == "nearest",
        "'interpolation' must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', but is '{}'",
        interpolation);
    result = at(interpolation == "lower"    ? ranks
                : interpolation == "higher" ? ceil(ranks)
                                            : round(ranks));
  }
  Shape sizes = to_shape(q.sizes());
  const Shape kept = reduced_sizes(
      input.sizes(), dim ? dim_mask(IntArray{*dim}, input.dim()) : ~uint64_t{0}, keepdim);
  sizes.append(kept.begin(), kept.end());
  return contiguous(reshape(movedim(result, {-1}, {0}), sizes));
}

}  // namespace rushlight
