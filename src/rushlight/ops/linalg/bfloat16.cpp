// Two neighbours along the depth have the bytes of one float. The float32 GEMM packs and blocks
// such pairs as it does floats, and only its innermost instruction differs.

#include "rushlight/ops/linalg/bfloat16.h"

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/gemm/gemm.h"
#include "rushlight/cpu/wide_loops.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/fusion/packed_weights.h"

namespace rushlight {
namespace {

/// A contiguous [batch, depth, width], with each two rows woven into one: [batch, pairs, width].
Tensor woven(const Tensor& matrices) {
  const int64_t depth = matrices.size(1), width = matrices.size(2), pairs = ceil_div(depth, 2);
  Tensor result = Tensor::allocate({matrices.size(0), pairs, width}, DType::Int32);
  const Reader reader(matrices);
  const Writer writer(result);
  parallel_for(matrices.size(0) * pairs, grain_for(width), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t row = line % pairs * 2;
      const uint16_t* first = reader.data<uint16_t>() + (line / pairs * depth + row) * width;
      uint32_t* target = writer.data<uint32_t>() + line * width;
      cpu::run_widely([=] {
        if (row + 1 == depth) return static_cast<void>(std::copy_n(first, width, target));
        for (int64_t i = 0; i < width; ++i) target[i] = first[i] | uint32_t{first[width + i]} << 16;
      });
    }
  });
  return result;
}

/// A factor [batch, depth, width] as [batch, pairs, width]. An odd depth gains a zero.
class Pairs {
 public:
  explicit Pairs(const Tensor& factor)
      : is_in_place_(has_pairs(factor)),
        tensor_(is_in_place_ ? factor : woven(contiguous(factor))),
        reader_(tensor_) {}

  bool is_in_place() const { return is_in_place_; }

  cpu::MatrixInput<float> input() const {
    const int64_t per_pair = is_in_place_ ? 2 : 1;
    return {reader_.data<float>(), tensor_.stride(1), tensor_.stride(2) / per_pair,
            tensor_.stride(0) / per_pair};
  }

 private:
  static bool has_pairs(const Tensor& factor) {
    return factor.stride(1) == 1 &&
           (factor.size(1) | factor.stride(0) | factor.stride(2)) % 2 == 0 &&
           reinterpret_cast<uintptr_t>(Reader(factor).data()) % sizeof(float) == 0;
  }

  bool is_in_place_;
  Tensor tensor_;
  Reader reader_;
};

Tensor as_batch(const Tensor& factor) { return factor.dim() == 3 ? factor : unsqueeze(factor, 0); }

}  // namespace

bool has_bfloat16_product(const Tensor& a, const Tensor& b) {
  // Narrower or shallower products have quicker ways in float32.
  constexpr int64_t kLeastSide = 8;
  return a.dtype() == DType::BFloat16 && !a.is_cuda() && a.numel() > 0 &&
         std::min(b.size(-2), b.size(-1)) >= kLeastSide && cpu::bfloat16_pair_kernels();
}

Tensor bfloat16_product(const Tensor& a, const Tensor& b, const Tensor& bias,
                        const Tensor& weight) {
  const Pairs left(mT(as_batch(a))), right(as_batch(b));
  Shape sizes = to_shape(a.sizes());
  sizes.back() = b.size(-1);
  const Tensor sums = Tensor::allocate(sizes, DType::Float32);
  std::optional<WeightCache> cache;
  if (weight.defined() && right.is_in_place()) cache.emplace(weight);
  const Reader offsets(bias.defined() ? contiguous(widen(bias)) : bias);
  cpu::MatrixInput<float> rows = left.input();
  std::swap(rows.row_stride, rows.column_stride);
  cpu::gemm<float>({.batch = a.dim() == 3 ? a.size(0) : 1,
                    .m = a.size(-2),
                    .n = b.size(-1),
                    .k = ceil_div(a.size(-1), 2),
                    .a = rows,
                    .b = right.input(),
                    .c = Writer(sums).data<float>(),
                    .bias = offsets.data<float>(),
                    .b_cache = cache ? cache->get() : nullptr,
                    .kernels = cpu::bfloat16_pair_kernels()});
  return cast(sums, DType::BFloat16);
}

}  // namespace rushlight
