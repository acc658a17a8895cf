// The primitives that go along one dimension in order.

#include "rushlight/cpu/order.h"

#include "rushlight/cuda/order.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

/// Contiguous, and float32, float64 or int64.
Tensor as_computed(const Tensor& tensor, IntArray sizes) {
  const Tensor numbers = cast(tensor, number_type(tensor.dtype()));
  return numbers.is_contiguous() && numbers.sizes() == sizes ? numbers
                                                             : view(contiguous(numbers), sizes);
}

cpu::Scan scan_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"sum", "prod", "amax", "amin", "logsumexp"};
  const auto* found = std::ranges::find(kNames, name);
  RL_CHECK(found != std::end(kNames), "there is no scan named '{}'", name);
  return static_cast<cpu::Scan>(found - kNames);
}

}  // namespace

Tensor order_kernel(const Tensor& self, int64_t dim, bool descending, int64_t count) {
  const int64_t size = size_along(self, dim);
  RL_CHECK(count >= 0 && count <= size, "'k' must be from 0 to the dimension's size {}, but is {}",
           size, count);
  if (self.dim() == 0) return new_zeros(self, {}, DType::Int64);
  if (self.numel() == 0 || count == 0)
    return new_empty(self, with_size(self.sizes(), dim, count), DType::Int64);
  // A float32's index has 32 bits while it is sorted.
  const Tensor runs = transpose(
      self.is_floating() && size > UINT32_MAX ? cast(self, DType::Float64) : self, dim, -1);
  const Tensor indices = (self.is_cuda() ? cuda::sort_indices : cpu::sort_indices)(
      as_computed(runs, {-1, size}), descending, count);
  return contiguous(transpose(view(indices, with_size(runs.sizes(), -1, count)), dim, -1));
}

Tensor scan_kernel(const Tensor& self, int64_t dim, std::string_view combine) {
  const cpu::Scan kind = scan_named(combine);
  if (kind == cpu::Scan::LogSumExp) check_floating(self, "input");
  dim = wrap_dim(dim, self.dim());
  if (self.numel() <= 1) return clone(self, MemoryFormat::Contiguous);
  const Tensor input = as_computed(self, {product(self.sizes().first(dim)), self.size(dim), -1});
  return cast(view((self.is_cuda() ? cuda::scan : cpu::scan)(kind, input), self.sizes()),
              self.dtype());
}

std::array<Tensor, 2> scan_extremes_kernel(const Tensor& self, int64_t dim,
                                           std::string_view combine) {
  const bool largest = scan_named(combine) == cpu::Scan::Maximum;
  dim = wrap_dim(dim, self.dim());
  if (self.numel() <= 1)
    return {clone(self, MemoryFormat::Contiguous), new_zeros(self, self.sizes(), DType::Int64)};
  const auto [values, indices] = cpu::scan_extremes(
      largest, as_computed(self, {product(self.sizes().first(dim)), self.size(dim), -1}));
  return {cast(view(values, self.sizes()), self.dtype()), view(indices, self.sizes())};
}

Tensor search_kernel(const Tensor& rows, const Tensor& values, bool right) {
  check_rank(rows, "sorted_sequence", 2);
  check_sizes(values, "input", {rows.size(0), values.size(-1)});
  check_same_dtype(values, "input", rows, "sorted_sequence");
  if (rows.numel() == 0 || values.numel() == 0)
    return new_zeros(values, values.sizes(), DType::Int64);
  return (rows.is_cuda() ? cuda::search_sorted : cpu::search_sorted)(
      as_computed(rows, rows.sizes()), as_computed(values, values.sizes()), right);
}

}  // namespace rushlight
