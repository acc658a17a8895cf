#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/index/index.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/index/writes.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

void check_enough(int64_t selected, const Tensor& source) {
  RL_CHECK(selected <= source.numel(), "'mask' selects {} elements, but 'source' has only {}",
           selected, source.numel());
}

Tensor masked_scatter_by_loop(const Tensor& self, const Tensor& mask, const Tensor& source) {
  const Reader flags(contiguous(mask)), values(contiguous(source));
  const std::span selects(flags.data<uint8_t>(), mask.numel());
  check_enough(mask.numel() - std::ranges::count(selects, 0), source);
  Tensor result = clone(self, MemoryFormat::Contiguous);
  const Writer writer(result);
  cpu::visit_element_size(self.dtype(), [&]<class T>(T) {
    const T* next = values.data<T>();
    for (size_t i = 0; i < selects.size(); ++i) {
      if (selects[i] != 0) writer.data<T>()[i] = *next++;
    }
  });
  return result;
}

}  // namespace

Tensor replace_part(const Tensor& tensor, const Tensor& values,
                    FunctionRef<Tensor(const Tensor&)> part) {
  Tensor whole = clone(tensor);
  const Tensor place = part(whole);
  check_sizes(values, "src", place.sizes());
  copy_(place, values);
  return whole;
}

Tensor scatter_with_operation(const Tensor& self, int64_t dim, const Tensor& index,
                              const Tensor& src, std::string_view reduce) {
  if (reduce == "add") return scatter_add_(self, dim, index, src);
  RL_CHECK(reduce == "multiply", "'reduce' must be 'add' or 'multiply', but is '{}'", reduce);
  return scatter_reduce_(self, dim, index, src, "prod");
}

Tensor scatter_reduce_composite(const Tensor& self, int64_t dim, const Tensor& index,
                                const Tensor& src, std::string_view reduce, bool include_self) {
  const bool adds = reduce == "sum" || reduce == "mean";
  RL_CHECK(adds || reduce == "prod" || reduce == "amax" || reduce == "amin",
           "'reduce' must be 'sum', 'prod', 'mean', 'amax' or 'amin', but is '{}'", reduce);
  // A maximum or a minimum may start from any one of its terms.
  const Tensor start = include_self       ? self
                       : adds             ? scatter(self, dim, index, Scalar(0))
                       : reduce == "prod" ? scatter(self, dim, index, Scalar(1))
                                          : scatter(self, dim, index, src.alias());
  if (!adds) return _scatter_combine(start, dim, index, src, reduce, include_self);
  Tensor total = scatter_add(start, dim, index, src);
  if (reduce == "sum") return total;
  const Tensor counts = full_like(self, include_self, number_type(self.dtype()));
  scatter_add_(counts, dim, index, expand(new_ones(counts, {}), index.sizes()));
  clamp_min_(counts, 1);
  return cast(self.is_floating() ? total / counts : floor_divide(total, counts), self.dtype());
}

std::array<Tensor, 2> scatter_combine_gradients(const Tensor& grad, const Tensor& start,
                                                int64_t dim, const Tensor& index, const Tensor& src,
                                                const Tensor& result, std::string_view reduce,
                                                bool counts_start) {
  if (index.numel() == 0) return {grad, zeros_like(src)};
  const auto used = [&](const Tensor& whole) { return leading_corner(whole, index.sizes()); };
  const auto at_terms = [&](const Tensor& totals) { return gather(totals, dim, index); };
  const auto count = [&](const Tensor& in_start, const Tensor& in_terms) {
    return scatter_add(cast(in_start, grad.dtype()), dim, index, cast(in_terms, grad.dtype()));
  };
  const Tensor terms = used(src);
  if (reduce != "prod") {  // Ties share the gradient.
    Tensor start_wins = eq(start, result);
    if (!counts_start) start_wins = scatter(start_wins, dim, index, Scalar(false));
    const Tensor term_wins = eq(terms, at_terms(result));
    const Tensor share = grad / count(start_wins, term_wins);
    return {where(start_wins, share, 0),
            embed_in_zeros(where(term_wins, at_terms(share), 0), src.sizes(), used)};
  }
  // Each factor gets the product of the others, as in `prod_gradient`.
  const Tensor is_alone = eq(count(eq(start, 0), eq(terms, 0)), 1);
  const Tensor start_is_only_zero = logical_and(eq(start, 0), is_alone);
  const Tensor term_is_only_zero = logical_and(eq(terms, 0), at_terms(is_alone));
  const Tensor without_it = _scatter_combine(where(start_is_only_zero, 1, start), dim, index,
                                             where(term_is_only_zero, 1, terms), reduce, true);
  const auto others = [](const Tensor& factor, const Tensor& is_only_zero, const Tensor& rest,
                         const Tensor& total) {
    return where(is_only_zero, rest, total / where(eq(factor, 0), 1, factor));
  };
  const Tensor of_terms = others(terms, term_is_only_zero, at_terms(without_it), at_terms(result));
  return {grad * others(start, start_is_only_zero, without_it, result),
          embed_in_zeros(at_terms(grad) * of_terms, src.sizes(), used)};
}

Tensor index_fill_composite(const Tensor& self, int64_t dim, const Tensor& index,
                            const Tensor& value) {
  check_rank(index, "index", 0, 1);
  check_rank(value, "value", 0);
  RL_CHECK_AS(Index, !is_mask(index), "'index' must hold integers, but is {}", index.dtype());
  dim = wrap_dim(dim, self.dim());
  const Tensor target = at_least_1d(self);
  if (value.requires_grad()) {  // A repeated index must count once in its gradient.
    const Tensor mask = new_zeros(self, {target.size(dim)}, DType::Bool);
    masked_fill_(target, along_dim(index_fill_(mask, 0, index, true), dim, target.dim()), value);
  } else {
    std::vector<Tensor> indices(dim + 1);
    indices[dim] = index;
    index_put_(target, indices, new_full(self, {}, value.item()));
  }
  return self;
}

Tensor put_composite(const Tensor& self, const Tensor& index, const Tensor& source,
                     bool accumulate) {
  check_dtype(index, "index", DType::Int64);
  RL_CHECK_AS(Index, index.numel() == source.numel(),
              "'index' {} and 'source' {} must have the same number of elements", index.sizes(),
              source.sizes());
  const Tensor dense = contiguous(self);
  index_put_(view(dense, IntArray{self.numel()}), {flatten(index)}, flatten(source), accumulate);
  return dense.is_same(self) ? self : copy_(self, dense);
}

Tensor masked_scatter_composite(const Tensor& self, const Tensor& mask, const Tensor& source) {
  check_dtype(mask, "mask", DType::Bool);
  const Shape sizes = broadcast_shapes(self.sizes(), mask.sizes());
  if (may_run_directly(self) && !mask.is_cuda() && !source.is_cuda() && self.numel() <= 4096 &&
      self.sizes() == mask.sizes() && self.dtype() == source.dtype() &&
      !(is_recording() && (self.requires_grad() || source.requires_grad())))
    return masked_scatter_by_loop(self, mask, source);
  const Tensor places = _nonzero(flatten(expand(mask, sizes)));
  check_enough(places.numel(), source);
  return put(expand(self, sizes), places, narrow(flatten(source), 0, 0, places.numel()));
}

Tensor fill_diagonal_composite(const Tensor& self, const Scalar& value, bool wrap) {
  check_rank(self, "input", 2, kMaxDims);
  RL_CHECK(self.dim() == 2 || self.sizes() == Shape(self.dim(), self.size(0)),
           "more than two dimensions must be of equal size, but the shape is {}", self.sizes());
  Tensor line = self;
  while (line.dim() > 1) line = diagonal(line);
  fill_(line, value);
  const int64_t period = self.size(1) + 1;
  for (int64_t row = period; wrap && self.numel() > 0 && row < self.size(0); row += period)
    fill_(diagonal(self, -row), value);
  return self;
}

}  // namespace rushlight
