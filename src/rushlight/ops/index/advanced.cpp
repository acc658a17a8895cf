// Indexing with a list of tensors, one for each leading dimension, as NumPy does it.

#include "rushlight/cpu/index.h"
#include "rushlight/cuda/index.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/create/copy.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/index/index.h"
#include "rushlight/ops/index/index.ops.h"

namespace rushlight {
namespace {

/// `tensor` on the device of `other`.
Tensor beside(const Tensor& other, const Tensor& tensor) {
  return tensor.device() == other.device() ? tensor : to(tensor, other.device(), {}, true);
}

/// One integer index, or an undefined tensor, for each dimension.
std::vector<Tensor> expand_masks(const Tensor& tensor, TensorList indices) {
  std::vector<Tensor> expanded;
  for (const Tensor& index : indices) {
    RL_CHECK(
        !index.defined() || !index.is_cuda() || index.device() == tensor.device(),
        "indices must be on the CPU or on the device of the indexed tensor, {}, but one is on {}",
        tensor.device(), index.device());
    const int64_t covered = index.defined() && is_mask(index) ? index.dim() : 1;
    RL_CHECK_AS(Index, std::ssize(expanded) + covered <= tensor.dim(),
                "too many indices for tensor of dimension {}", tensor.dim());
    if (!index.defined() || !is_mask(index)) {
      expanded.push_back(index);
      continue;
    }
    RL_CHECK_AS(
        Index,
        covered > 0 && index.sizes() == IntArray(tensor.sizes().subspan(expanded.size(), covered)),
        "the mask {} does not match the indexed tensor {} from dimension {}", index.sizes(),
        tensor.sizes(), expanded.size());
    const Tensor rows = _nonzero(index);
    for (int64_t d = 0; d < covered; ++d) expanded.push_back(select(rows, 1, d));
  }
  expanded.resize(tensor.dim());
  return expanded;
}

/// The indexed dimensions make way for the indices' own: in their place if they are neighbours, and
/// otherwise in front.
cpu::IndexedElements indexed_elements(const Tensor& tensor, TensorList given) {
  const std::vector<Tensor> indices = expand_masks(tensor, given);
  Shape sizes, strides, index_sizes;
  Tensor offsets;
  size_t place = 0;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (!indices[d].defined()) {
      sizes.push_back(tensor.size(d));
      strides.push_back(tensor.stride(d));
      continue;
    }
    place = !offsets.defined() || place == sizes.size() ? sizes.size() : 0;
    index_sizes = broadcast_shapes(index_sizes, indices[d].sizes());
    const Tensor positions = beside(tensor, checked_positions(indices[d], tensor.size(d), d, true));
    offsets = offsets.defined() ? add(offsets, positions, tensor.stride(d))
                                : scaled(positions, tensor.stride(d));
  }
  RL_CHECK_AS(Index, offsets.defined(), "at least one index must be a tensor");
  for (size_t after = sizes.size() - place; after > 0; --after) offsets = unsqueeze(offsets, -1);
  for (const int64_t size : index_sizes) {
    sizes.insert(place, size);
    strides.insert(place++, 0);
  }
  checked_numel(sizes);
  return {tensor.alias(sizes, strides, tensor.offset()), offsets, 1, tensor.is_dense(),
          tensor.is_dense() ? tensor.numel() : 0};
}

}  // namespace

Tensor index_kernel(const Tensor& self, TensorList indices) {
  const cpu::IndexedElements elements = indexed_elements(unhide(self), indices);
  Tensor result = Tensor::allocate(elements.origins.sizes(), self.dtype(), self.device());
  (self.is_cuda() ? cuda::gather : cpu::gather)(result, elements);
  return result;
}

Tensor index_put_kernel(const Tensor& self, TensorList indices, const Tensor& values,
                        bool accumulate) {
  check_same_dtype(values, "values", self, "input");
  RL_CHECK(
      values.device() == self.device() || (values.dim() == 0 && !values.is_cuda()),
      "Expected all tensors to be on the same device, but 'input' is on {} and 'values' is on {}",
      self.device(), values.device());
  std::vector<Tensor> apart(indices.begin(), indices.end());
  for (Tensor& index : apart) {
    if (index.defined() && may_overlap(index, self)) index = clone(index);
  }
  const cpu::IndexedElements elements = indexed_elements(self, apart);
  RL_CHECK(broadcasts_to(values.sizes(), elements.origins.sizes()),
           "'values' {} cannot be broadcast to the indexed shape {}", values.sizes(),
           elements.origins.sizes());
  (self.is_cuda() ? cuda::scatter : cpu::scatter)(
      elements, may_overlap(values, self) ? clone(values) : beside(self, values),
      accumulate ? std::optional(cpu::Reduction::Sum) : std::nullopt);
  return self;
}

Tensor nonzero_kernel(const Tensor& self) {
  return (self.is_cuda() ? cuda::nonzero : cpu::nonzero)(contiguous(cast(self, DType::Bool)));
}

Tensor masked_select_composite(const Tensor& self, const Tensor& mask) {
  check_dtype(mask, "mask", DType::Bool);
  const Shape sizes = broadcast_shapes(self.sizes(), mask.sizes());
  return gather(flatten(expand(self, sizes)), 0, flatten(_nonzero(flatten(expand(mask, sizes)))));
}

}  // namespace rushlight
