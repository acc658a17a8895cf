#include <cmath>

#include "rushlight/core/access.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/reduce/order.ops.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/scan.ops.h"
#include "rushlight/ops/reduce/sets.ops.h"
#include "rushlight/ops/shape/join.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

/// The order of a matrix's rows, as in a dictionary: stable sorts, from the last column back.
Tensor order_of_rows(const Tensor& rows) {
  Tensor order = argsort(select(rows, 1, -1));
  for (int64_t column = rows.size(1) - 2; column >= 0; --column)
    order = gather(order, 0, argsort(gather(select(rows, 1, column), 0, order)));
  return order;
}

Tensor count_in_bins(const Tensor& bins, int64_t count) {
  return scatter_add_(new_zeros(bins, {count}), 0, bins, expand(new_ones(bins, {}), bins.sizes()));
}

/// As `unique`, for integers such as labels, which span few values and so need no sort. It gives
/// nothing for others.
std::vector<Tensor> unique_by_counting(const Tensor& input, bool return_inverse,
                                       bool return_counts) {
  const Tensor values = flatten(cast(input, DType::Int64));
  const auto lowest = amin(values).item().to<int64_t>(),
             highest = amax(values).item().to<int64_t>();
  if (static_cast<uint64_t>(highest - lowest) > static_cast<uint64_t>(input.numel())) return {};
  const Tensor bins = lowest == 0 ? values : values - lowest,
               counts = count_in_bins(bins, highest - lowest + 1), occurs = ne(counts, 0),
               used = flatten(_nonzero(occurs));
  std::vector<Tensor> results{cast(used + lowest, input.dtype())};
  if (return_inverse)
    results.push_back(view(gather(cumsum(occurs, 0) - 1, 0, bins), input.sizes()));
  if (return_counts) results.push_back(gather(counts, 0, used));
  return results;
}

}  // namespace

Tensor searchsorted_composite(const Tensor& sequence, const Tensor& values, bool out_int32,
                              bool right, std::optional<std::string_view> side,
                              const Tensor& sorter) {
  RL_CHECK(!side || side == "right" || (side == "left" && !right),
           "'side' must be 'left' or 'right', and agree with 'right', but is '{}'", *side);
  check_rank(sequence, "sorted_sequence", 1, kMaxDims);
  check_sizes(sorter, "sorter", sequence.sizes());
  const IntArray batch = sequence.sizes().first(sequence.dim() - 1);
  RL_CHECK(batch.empty() || (values.dim() == sequence.dim() &&
                             IntArray(values.sizes().first(batch.size())) == batch),
           "'sorted_sequence' {} must be a vector, or match 'input' {} but for its last dimension",
           sequence.sizes(), values.sizes());
  const DType dtype = result_type(sequence, values);
  const Tensor sorted = sorter.defined() ? gather(sequence, -1, sorter) : sequence;
  const int64_t rows = product(batch), columns = batch.empty() ? values.numel() : values.size(-1);
  // No gradient passes, so nothing needs to know of these views.
  const auto shaped = [](const Tensor& tensor, IntArray sizes) {
    return may_run_directly(tensor) && tensor.is_contiguous()
               ? tensor.alias(sizes, contiguous_strides(sizes), tensor.offset())
               : reshape(tensor, sizes);
  };
  const Tensor places = _search(shaped(cast(sorted, dtype), {rows, sequence.size(-1)}),
                                shaped(to(values, sequence.device(), dtype), {rows, columns}),
                                right || side == "right");
  return cast(shaped(places, values.sizes()), out_int32 ? DType::Int32 : DType::Int64);
}

Tensor isin_composite(const Tensor& elements, const Tensor& tests, bool /*assume_unique*/,
                      bool invert) {
  if (tests.numel() == 0) return full_like(elements, invert, DType::Bool);
  constexpr int64_t kFewPairs = 4096;  // Comparing them all is quicker than sorting.
  if (may_run_directly(elements) && elements.dim() > 0 && elements.dim() < kMaxDims &&
      tests.dim() > 0 && elements.numel() <= kFewPairs / tests.numel()) {
    const Tensor found = any(
        eq(unsqueeze(contiguous(elements), 0), along_dim(flatten(tests), 0, elements.dim() + 1)),
        IntArray{0});
    return invert ? logical_not(found) : found;
  }
  Tensor candidates = tests;
  if (tests.dim() > 0) {
    const Tensor sorted = sort(flatten(tests))[0];
    // The last element is the candidate for everything above the others.
    candidates = _index(sorted, {searchsorted(_slice(sorted, 0, 0, -1), elements)});
  }
  return invert ? ne(elements, candidates) : eq(elements, candidates);
}

bool equal_composite(const Tensor& self, const Tensor& other) {
  if (self.sizes() != other.sizes()) return false;
  const DType dtype = self.dtype();
  const bool are_alike = may_run_directly(self) && !other.is_cuda() && other.dtype() == dtype &&
                         self.is_contiguous() && other.is_contiguous();
  if (are_alike && dtype == compute_type(dtype) && dtype != DType::Bool) {
    // Tensors that differ mostly do so at once.
    const int64_t count = std::min<int64_t>(self.numel(), 256);
    const Reader a(self), b(other);
    const auto start_alike = [&]<class T>(T) {
      return std::equal(a.data<T>(), a.data<T>() + count, b.data<T>());
    };
    if (!(is_floating(dtype) ? visit_float(dtype, start_alike) : start_alike(int64_t{})))
      return false;
    if (count == self.numel()) return true;
  }
  return all(eq(self, other)).item().to<bool>();
}

Tensor bincount_composite(const Tensor& self, const Tensor& weights, int64_t minlength) {
  check_rank(self, "input", 1);
  RL_CHECK(minlength >= 0, "'minlength' must not be negative, but is {}", minlength);
  if (self.numel() == 0) return new_zeros(self, {minlength}, DType::Int64);
  RL_CHECK(category(self.dtype()) == 1 && amin(self).item().to<int64_t>() >= 0,
           "'input' must hold integers that are not negative");
  const int64_t count = std::max(checked_numel({amax(self).item().to<int64_t>()}) + 1, minlength);
  if (!weights.defined()) return count_in_bins(widen(self), count);
  check_sizes(weights, "weights", self.sizes());
  const Tensor terms = weights.dtype() == DType::Float32 ? weights : cast(weights, DType::Float64);
  return scatter_add_(new_zeros(terms, {count}), 0, widen(self), terms);
}

Tensor histc_composite(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  check_floating(self, "input");
  RL_CHECK(bins > 0, "'bins' must be positive, but is {}", bins);
  auto low = min.to<double>(), high = max.to<double>();
  if (low == high && self.numel() > 0) {
    low = amin(self).item().to<double>();
    high = amax(self).item().to<double>();
  }
  if (low == high) --low, ++high;
  RL_CHECK(std::isfinite(high - low) && low < high,
           "the range from {} to {} must be finite and not reversed", low, high);
  // What lies outside the range goes to one more bin.
  const Tensor values = flatten(widen(self.alias()));
  const Tensor places = clamp_max((values - low) * bins / (high - low), bins - 1);
  const Tensor inside = eq(clamp(values, low, high), values);
  const Tensor counts = count_in_bins(cast(where(inside, places, bins), DType::Int64), bins + 1);
  return cast(narrow(counts, 0, 0, bins), self.dtype());
}

std::vector<Tensor> unique_composite(const Tensor& self, std::optional<int64_t> dim,
                                     bool consecutive, bool return_inverse, bool return_counts) {
  const int64_t count = dim ? self.size(*dim) : self.numel();
  const Tensor items = dim ? movedim(self.alias(), {*dim}, {0}) : flatten(self.alias());
  if (items.numel() == 0) {
    RL_CHECK(count == 0, "the slices of 'input' {} along dimension {} are empty", self.sizes(),
             *dim);
    const Tensor none = new_empty(self, {0}, DType::Int64);
    std::vector<Tensor> results{dim ? clone(self) : clone(items)};
    if (return_inverse) results.push_back(dim ? clone(none) : empty_like(self, DType::Int64));
    if (return_counts) results.push_back(none);
    return results;
  }
  if (!dim && !consecutive && !self.is_floating() && !self.is_cuda()) {
    std::vector<Tensor> results = unique_by_counting(self, return_inverse, return_counts);
    if (!results.empty()) return results;
  }
  const Tensor order = consecutive ? Tensor() : order_of_rows(reshape(items, {count, -1}));
  const Tensor sorted = consecutive ? items : index_select(items, 0, order);
  Tensor changes = ne(narrow(sorted, 0, 1, count - 1), narrow(sorted, 0, 0, count - 1));
  if (changes.dim() > 1) changes = cast(any(flatten(changes, 1), IntArray{1}), DType::Bool);
  const Tensor starts = flatten(_nonzero(cat({new_ones(changes, {1}), changes})));

  const Tensor values = index_select(sorted, 0, starts);
  std::vector<Tensor> results{dim ? movedim(values, {0}, {*dim}) : values};
  if (return_inverse) {
    const Tensor groups = cumsum(cat({new_zeros(changes, {1}), changes}), 0);
    const Tensor inverse = consecutive ? groups : scatter_(empty_like(groups), 0, order, groups);
    results.push_back(dim ? inverse : view(inverse, self.sizes()));
  }
  if (return_counts)
    results.push_back(cat({_slice(starts, 0, 1, {}), new_full(starts, {1}, count)}) - starts);
  return results;
}

}  // namespace rushlight
