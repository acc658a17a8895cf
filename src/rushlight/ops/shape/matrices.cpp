#include "rushlight/ops/shape/matrices.h"

#include <cstring>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/shape/arrange.h"
#include "rushlight/ops/shape/join.ops.h"
#include "rushlight/ops/shape/matrices.ops.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight {
namespace {

Tensor triangle_mask(int64_t rows, int64_t columns, int64_t offset, bool upper,
                     std::optional<Device> device) {
  if (checked_numel({rows, columns}) == 0) return empty({rows, columns}, DType::Bool, device);
  // A flag for each diagonal, from the bottom left. Each row is a window on these.
  const Tensor flags = full({rows + columns}, upper, DType::Bool, device);
  const int64_t boundary = std::clamp(offset, -rows, columns) + rows - (upper ? 1 : 0);
  fill_(narrow(flags, 0, 0, std::max<int64_t>(boundary, 0)), !upper);
  return flip(as_strided(flags, {rows, columns}, {1, 1}), {0});
}

Tensor copy_triangles(const Tensor& matrices, int64_t offset, bool upper) {
  Tensor result = Tensor::allocate(matrices.sizes(), matrices.dtype());
  if (result.numel() == 0) return result;
  const int64_t rows = result.size(-2), columns = result.size(-1), size = result.element_size(),
                first_edge = std::clamp(offset, -rows, columns) + (upper ? 0 : 1),
                bytes = columns * size;
  const Reader reader(matrices);
  const Writer writer(result);
  parallel_for(result.numel() / columns, grain_for(columns), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t edge = std::clamp<int64_t>(first_edge + line % rows, 0, columns) * size,
                    kept = upper ? bytes - edge : edge, start = line * bytes + (upper ? edge : 0);
      std::memcpy(writer.data() + start, reader.data() + start, kept);
      std::memset(writer.data() + line * bytes + (upper ? 0 : edge), 0, bytes - kept);
    }
  });
  return result;
}

/// `block_diag` with one write to each element, and no derivative.
Tensor blocks_in_place(TensorList blocks, int64_t rows, int64_t columns) {
  Tensor result = new_empty(blocks[0], {rows, columns});
  int64_t top = 0, left = 0;
  for (const Tensor& block : blocks) {
    const int64_t height = block.size(0), right = left + block.size(1);
    const auto part = [&](int64_t begin, int64_t end) {
      return result.alias({height, end - begin}, result.strides(), top * columns + begin);
    };
    if (height > 0 && left > 0) cpu::copy(part(0, left), Tensor::scalar(0, result.dtype()));
    if (block.numel() > 0) cpu::copy(part(left, right), block);
    if (height > 0 && right < columns)
      cpu::copy(part(right, columns), Tensor::scalar(0, result.dtype()));
    top += height;
    left = right;
  }
  return result;
}

}  // namespace

Tensor triangle(const Tensor& matrices, int64_t offset, bool upper) {
  check_rank(matrices, "input", 2, kMaxDims);
  // A stack of short float32 rows is quicker through a mask than with two calls a row.
  const bool is_stack = matrices.dtype() == DType::Float32 && matrices.size(-1) < 128 &&
                        matrices.numel() > 2 * kElementsPerTask;
  if (!matrices.is_cuda() && !is_stack) return copy_triangles(contiguous(matrices), offset, upper);
  const Tensor mask =
      triangle_mask(matrices.size(-2), matrices.size(-1), offset, upper, matrices.device());
  return contiguous(where(mask, matrices, false));
}

Tensor triangle_indices(int64_t rows, int64_t columns, int64_t offset, bool upper,
                        std::optional<DType> dtype, std::optional<Device> device) {
  const int64_t lines = checked_numel({rows, columns}) == 0 ? 0 : rows,
                first_edge = std::clamp(offset, -rows, columns) + (upper ? 0 : 1);
  // Rows that hold nothing are not visited, as there may be far more of them than results.
  const int64_t begin = upper ? 0 : std::max<int64_t>(1 - first_edge, 0),
                end = upper ? std::min(lines, columns - first_edge) : lines;
  const auto kept = [&](int64_t row) {
    const int64_t edge = std::clamp<int64_t>(first_edge + row, 0, columns);
    return upper ? columns - edge : edge;
  };
  const Tensor starts = Tensor::allocate({std::max<int64_t>(end - begin, 0) + 1}, DType::Int64);
  const Writer start_writer(starts);
  int64_t* const start = start_writer.data<int64_t>();
  start[0] = 0;
  for (int64_t i = 0; i < end - begin; ++i) start[i + 1] = start[i] + kept(begin + i);
  const int64_t count = start[starts.numel() - 1];
  const Tensor places = Tensor::allocate({2, count}, DType::Int64);
  const Writer writer(places);
  parallel_for(end - begin, grain_for(columns), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      int64_t* const target = writer.data<int64_t>() + start[i];
      const int64_t length = start[i + 1] - start[i], row = begin + i,
                    column = upper ? columns - length : 0;
      for (int64_t k = 0; k < length; ++k) target[k] = row, target[count + k] = column + k;
    }
  });
  return to(places, device, dtype);
}

Tensor diag_embed_composite(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t length = self.size(-1), rank = self.dim() + 1;
  dim_mask(IntArray{dim1, dim2}, rank);
  RL_CHECK(offset > -INT32_MAX && offset < INT32_MAX, "'offset' {} is too large", offset);
  const int64_t first = wrap_dim(dim1, rank), second = wrap_dim(dim2, rank);
  Shape sizes = to_shape(self.sizes().first(self.dim() - 1));
  sizes.insert(std::min(first, second), length + std::abs(offset));
  sizes.insert(std::max(first, second), length + std::abs(offset));
  return embed_in_zeros(self, sizes,
                        [&](const Tensor& whole) { return diagonal(whole, offset, dim1, dim2); });
}

Tensor trace_composite(const Tensor& self) {
  if (!may_run_directly(self) || self.dtype() != DType::Float32 ||
      (is_recording() && self.requires_grad()))
    return sum(diagonal(self));
  const Reader reader(self);
  const int64_t count = std::min(self.size(0), self.size(1)),
                step = self.stride(0) + self.stride(1);
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += reader.data<float>()[i * step];
  return Tensor::scalar(static_cast<float>(total), DType::Float32);
}

Tensor diag_composite(const Tensor& self, int64_t offset) {
  check_rank(self, "input", 1, 2);
  return self.dim() == 1 ? diag_embed(self, offset) : clone(diagonal(self, offset));
}

Tensor block_diag_composite(TensorList tensors) {
  if (tensors.empty()) return empty({1, 0});
  const std::vector<Tensor> blocks = each_at_least(tensors, 2);
  int64_t height = 0, columns = 0;
  bool is_plain_copy = true;
  for (const Tensor& block : blocks) {
    check_rank(block, "tensors", 0, 2);
    height += block.size(0);
    columns += block.size(1);
    is_plain_copy &= may_run_directly(block) && block.dtype() == blocks[0].dtype() &&
                     !(is_recording() && block.requires_grad());
  }
  if (is_plain_copy) return blocks_in_place(blocks, height, columns);
  std::vector<Tensor> bands;
  int64_t before = 0;
  for (const Tensor& block : blocks) {
    const Tensor zero = new_zeros(block, {});
    const int64_t rows = block.size(0), after = columns - before - block.size(1);
    bands.push_back(cat({expand(zero, {rows, before}), block, expand(zero, {rows, after})}, 1));
    before += block.size(1);
  }
  return cat(bands);
}

}  // namespace rushlight
