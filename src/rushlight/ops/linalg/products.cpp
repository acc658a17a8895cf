#include "rushlight/core/access.h"
#include "rushlight/cpu/strided_loop.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/linalg/matmul.h"
#include "rushlight/ops/linalg/matmul.ops.h"
#include "rushlight/ops/linalg/products.ops.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/shape/join.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

/// A tensor as a matrix whose columns run over some dimensions. The others' sizes join `kept`.
Tensor with_columns(const Tensor& tensor, IntArray dims, Shape& kept) {
  const uint64_t mask = dims.empty() ? 0 : dim_mask(dims, tensor.dim());
  Shape order;
  int64_t rows = 1, columns = 1;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    const bool is_column = (mask >> d & 1) != 0;
    (is_column ? columns : rows) *= tensor.size(d);
    if (is_column) continue;
    order.push_back(d);
    kept.push_back(tensor.size(d));
  }
  order.append(dims.begin(), dims.end());
  return reshape(permute(tensor, order), {rows, columns});
}

/// `cross` for float32 on the CPU, in one pass over the first coordinates.
Tensor cross_of_floats(const Tensor& a, const Tensor& b, int64_t dim) {
  Tensor result = Tensor::allocate(a.sizes(), DType::Float32);
  const Reader left(a), right(b);
  const Writer writer(result);
  const Shape sizes = with_size(a.sizes(), dim, 1);
  cpu::StridedLoop loop(sizes);
  loop.add(writer.data(), DType::Float32, sizes, result.strides());
  loop.add(left.data(), DType::Float32, sizes, a.strides());
  loop.add(right.data(), DType::Float32, sizes, b.strides());
  loop.run([to = result.stride(dim), p = a.stride(dim), q = b.stride(dim)](const cpu::Tile& tile) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t column = 0; column < tile.columns; ++column) {
        const float* u = &tile.planes[1].element<float>(row, column);
        const float* v = &tile.planes[2].element<float>(row, column);
        float* w = &tile.planes[0].element<float>(row, column);
        w[0] = u[p] * v[2 * q] - u[2 * p] * v[q];
        w[to] = u[2 * p] * v[0] - u[0] * v[2 * q];
        w[2 * to] = u[0] * v[q] - u[p] * v[0];
      }
    }
  });
  return result;
}

}  // namespace

Tensor addbmm_composite(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                        const Scalar& beta, const Scalar& alpha) {
  check_rank(batch1, "batch1", 3);
  check_sizes(batch2, "batch2", {batch1.size(0), batch1.size(2), batch2.size(-1)});
  return addmm(self, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha);
}

Tensor addr_composite(const Tensor& self, const Tensor& vec1, const Tensor& vec2,
                      const Scalar& beta, const Scalar& alpha) {
  if (vec1.dim() == 1 && vec2.dim() == 1 && vec1.is_floating() && beta.equals(1) &&
      broadcasts_to(self.sizes(), {vec1.numel(), vec2.numel()}) && self.dim() > 0) {
    return addcmul(self, unsqueeze(vec1, 1), vec2, alpha);
  }
  const Tensor product = outer(vec1, vec2);
  const DType dtype = promote_types(self.dtype(), product.dtype());
  return add_product(cast(self, dtype), cast(product, dtype), beta, alpha);
}

Tensor kron_composite(const Tensor& self, const Tensor& other) {
  Shape outer_sizes, inner_sizes, sizes;
  for (int64_t d = -std::max(self.dim(), other.dim()); d < 0; ++d) {
    const int64_t outer = -d <= self.dim() ? self.size(d) : 1;
    const int64_t inner = -d <= other.dim() ? other.size(d) : 1;
    outer_sizes.push_back(outer);
    outer_sizes.push_back(1);
    inner_sizes.push_back(1);
    inner_sizes.push_back(inner);
    sizes.push_back(checked_numel({outer, inner}));
  }
  return reshape(view(contiguous(self), outer_sizes) * view(contiguous(other), inner_sizes), sizes);
}

Tensor cross_composite(const Tensor& self, const Tensor& other, std::optional<int64_t> dim) {
  check_same_dtype(other, "other", self, "input");
  const IntArray sizes = self.sizes();
  const int64_t d = dim.value_or(std::ranges::find(sizes, 3) - sizes.begin());
  RL_CHECK(self.dim() == other.dim() && d < self.dim() && self.size(d) == 3 && other.size(d) == 3,
           "'input' {} and 'other' {} must have the same rank, and size 3 along 'dim'",
           self.sizes(), other.sizes());
  return _cross(self, other, d);
}

Tensor cross_kernel(const Tensor& self, const Tensor& other, int64_t dim) {
  RL_CHECK(self.size(dim) == 3 && other.size(dim) == 3, "needs size 3 along 'dim'");
  if (self.dtype() == DType::Float32 && other.dtype() == DType::Float32 && !self.is_cuda() &&
      self.sizes() == other.sizes())
    return cross_of_floats(self, other, dim);
  const std::vector<Tensor> a = unbind(self, dim), b = unbind(other, dim);
  const auto minor = [&](int i, int j) { return addcmul(a[i] * b[j], a[j], b[i], -1); };
  return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, dim);
}

Tensor tensordot_composite(const Tensor& self, const Tensor& other, IntArray dims_self,
                           IntArray dims_other) {
  RL_CHECK(dims_self.size() == dims_other.size(),
           "the lists of dimensions {} and {} must have the same length", dims_self, dims_other);
  Tensor a = self, b = other;
  for (size_t i = 0; i < dims_self.size(); ++i) {
    const int64_t size = a.size(dims_self[i]), other_size = b.size(dims_other[i]);
    if (size == other_size) continue;
    RL_CHECK(size == 1 || other_size == 1,
             "dimension {} of {} and dimension {} of {} must have the same size", dims_self[i],
             self.sizes(), dims_other[i], other.sizes());
    if (size == 1) b = sum(b, IntArray{dims_other[i]}, true, b.dtype());
    if (other_size == 1) a = sum(a, IntArray{dims_self[i]}, true, a.dtype());
  }
  Shape sizes;
  const Tensor left = with_columns(a, dims_self, sizes), right = with_columns(b, dims_other, sizes);
  return view(mm(left, t(right)), sizes);
}

}  // namespace rushlight
