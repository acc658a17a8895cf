#include "rushlight/ops/linalg/matmul.h"

#include "rushlight/base/config.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/gemm/gemm.h"
#include "rushlight/cuda/gemm.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/fusion/packed_weights.h"
#include "rushlight/ops/linalg/bfloat16.h"
#include "rushlight/ops/linalg/matmul.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"

namespace rushlight {
namespace {

template <class T>
cpu::MatrixInput<T> matrix_input(const Reader& reader, const Tensor& tensor) {
  return {reader.data<T>(), tensor.stride(-2), tensor.stride(-1),
          tensor.dim() == 3 ? tensor.stride(0) : 0};
}

void integer_gemm(const cpu::Gemm<int64_t>& product) {
  parallel_for(
      product.batch * product.m, grain_for(product.n * product.k), [&](int64_t begin, int64_t end) {
        const auto& [batch, m, n, k, a, b, c, bias, cache, epilogue, kernels] = product;
        for (int64_t row = begin; row < end; ++row) {
          int64_t* target = c + row * n;
          for (int64_t j = 0; j < n; ++j) target[j] = bias ? bias[j] : 0;
          for (int64_t i = 0; i < k; ++i) {
            const int64_t factor =
                a.data[row / m * a.batch_stride + row % m * a.row_stride + i * a.column_stride];
            const int64_t* source = b.data + row / m * b.batch_stride + i * b.row_stride;
            for (int64_t j = 0; j < n; ++j) target[j] += factor * source[j * b.column_stride];
          }
        }
      });
}

/// For products, such as those of 3 x 3 transforms, that are over before the GEMM has set one up.
template <class T>
void tiny_gemm(const cpu::Gemm<T>& product) {
  parallel_for(product.batch, grain_for(4 * product.m * product.n * product.k),
               [&](int64_t begin, int64_t end) {
                 const auto [batch, m, n, k, a, b, c, bias, cache, epilogue, kernels] = product;
                 T* target = c + begin * m * n;
                 for (int64_t item = begin; item < end; ++item) {
                   for (int64_t row = 0; row < m; ++row) {
                     const T* left = a.data + item * a.batch_stride + row * a.row_stride;
                     for (int64_t j = 0; j < n; ++j) {
                       const T* right = b.data + item * b.batch_stride + j * b.column_stride;
                       T total = bias ? bias[j] : 0;
                       for (int64_t i = 0; i < k; ++i)
                         total += left[i * a.column_stride] * right[i * b.row_stride];
                       *target++ = total;
                     }
                   }
                 }
               });
}

/// `weight` is the tensor in whose storage a packed `b` may be kept.
Tensor multiply(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& weight) {
  check_same_dtype(a, "input", b, "other");
  check_same_dtype(bias, "bias", a, "input");
  RL_CHECK(a.dtype() != DType::Bool, "is not defined for bool tensors");
  RL_CHECK(a.dim() == b.dim() && (a.dim() == 2 || (a.dim() == 3 && a.size(0) == b.size(0))) &&
               a.size(-1) == b.size(-2),
           "the shapes {} and {} cannot be multiplied", a.sizes(), b.sizes());
  check_sizes(bias, "bias", {b.size(-1)});
  RL_CHECK_AS(NotImplemented, a.is_floating() || !a.is_cuda(), "has no CUDA kernel for {} tensors",
              a.dtype());
  if (!kInferenceOnly && has_bfloat16_product(a, b)) return bfloat16_product(a, b, bias, weight);
  if (a.dtype() != compute_type(a.dtype()) && !a.is_cuda())
    return cast(multiply(widen(a), widen(b), widen(bias), {}), a.dtype());

  Shape sizes = to_shape(a.sizes());
  sizes.back() = b.size(-1);
  Tensor result = Tensor::allocate(sizes, a.dtype(), a.device());
  if (result.numel() == 0 || a.size(-1) == 0)
    return bias.defined() ? copy_(result, bias) : zero_(result);
  if (a.is_cuda()) {
    cuda::gemm(result, a, b, bias);
    return result;
  }

  const Reader left(a), right(b), offsets(bias.defined() ? contiguous(bias) : bias);
  const Writer writer(result);
  const auto describe = [&]<class T>(T) {
    return cpu::Gemm<T>{a.dim() == 3 ? a.size(0) : 1,
                        a.size(-2),
                        b.size(-1),
                        a.size(-1),
                        matrix_input<T>(left, a),
                        matrix_input<T>(right, b),
                        writer.data<T>(),
                        offsets.data<T>()};
  };
  if (!a.is_floating()) {
    integer_gemm(describe(int64_t()));
    return result;
  }
  std::optional<WeightCache> cache;
  if (weight.defined()) cache.emplace(weight);
  visit_float(a.dtype(), [&](auto element) {
    auto product = describe(element);
    constexpr int64_t kTinyProduct = 64;
    if (product.batch > 1 && product.m * product.n * product.k <= kTinyProduct)
      return tiny_gemm(product);
    product.b_cache = cache ? cache->get() : nullptr;
    cpu::gemm(product);
  });
  return result;
}

/// A product of rows, with the leading dimensions of the tensor that they came from.
Tensor restore_rows(const Tensor& rows, const Tensor& model) {
  if (model.dim() == 2) return rows;
  Shape sizes = to_shape(model.sizes());
  sizes.back() = rows.size(1);
  return view(rows, sizes);
}

}  // namespace

Tensor as_rows(const Tensor& tensor) {
  return tensor.dim() == 2
             ? tensor
             : reshape(tensor, {product(tensor.sizes().first(tensor.dim() - 1)), tensor.size(-1)});
}

Tensor gemm_kernel(const Tensor& a, const Tensor& b, const Tensor& bias) {
  return multiply(a, b, bias, {});
}

Tensor linear_kernel(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  check_rank(input, "input", 1, kMaxDims);
  check_rank(weight, "weight", 2);
  check_same_dtype(input, "input", weight, "weight");
  RL_CHECK(input.size(-1) == weight.size(1),
           "'weight' {} needs {} input features, but 'input' {} has {}", weight.sizes(),
           weight.size(1), input.sizes(), input.size(-1));
  // Images that were permuted to channels-last are rows already, behind their strides.
  const Tensor bytes =
      input.dim() > 2 && !input.is_contiguous() ? contiguous(unhide(input)) : input;
  const Tensor transposed = weight.alias({weight.size(1), weight.size(0)},
                                         {weight.stride(1), weight.stride(0)}, weight.offset());
  return restore_rows(multiply(as_rows(bytes), transposed, bias, weight), input);
}

Tensor linear_composite(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  check_rank(weight, "weight", 1, 2);
  if (weight.dim() == 2 && (!bias.defined() || bias.sizes() == IntArray{weight.size(0)}))
    return _linear(input, weight, bias);
  const Tensor product = matmul(input, t(weight));
  return bias.defined() ? add_product(bias, product, 1, 1) : product;
}

Tensor matmul_composite(const Tensor& self, const Tensor& other) {
  check_rank(self, "input", 1, kMaxDims);
  check_rank(other, "other", 1, kMaxDims);
  RL_CHECK(self.size(-1) == other.size(other.dim() == 1 ? 0 : -2),
           "the shapes {} and {} cannot be multiplied", self.sizes(), other.sizes());
  if (other.dim() == 1) return squeeze(matmul(self, unsqueeze(other, 1)), IntArray{-1});
  if (other.dim() == 2) return restore_rows(_gemm(as_rows(self), other), self);
  if (self.dim() == 1) return squeeze(matmul(unsqueeze(self, 0), other), IntArray{-2});
  const Shape batch =
      broadcast_shapes(self.sizes().first(self.dim() - 2), other.sizes().first(other.dim() - 2));
  const auto batch_of = [&](int64_t rows, int64_t columns) {
    Shape sizes = batch;
    sizes.push_back(rows);
    sizes.push_back(columns);
    return sizes;
  };
  const auto stacked = [&](const Tensor& factor) {
    const int64_t rows = factor.size(-2), columns = factor.size(-1);
    return reshape(expand(factor, batch_of(rows, columns)), {product(batch), rows, columns});
  };
  return view(_gemm(stacked(self), stacked(other)), batch_of(self.size(-2), other.size(-1)));
}

Tensor dot_kernel(const Tensor& self, const Tensor& tensor) {
  const int64_t size = self.numel();
  if (!may_run_directly(self) || tensor.numel() != size) return matmul(self, tensor);
  const Tensor product =
      _gemm(self.alias({1, size}, {size * self.stride(0), self.stride(0)}, self.offset()),
            tensor.alias({size, 1}, {tensor.stride(0), 1}, tensor.offset()));
  return product.alias({}, {}, product.offset());
}

Tensor add_product(const Tensor& input, const Tensor& product, const Scalar& beta,
                   const Scalar& alpha) {
  check_same_dtype(input, "input", product, "the factors");
  RL_CHECK(broadcasts_to(input.sizes(), product.sizes()),
           "'input' {} does not broadcast to the product's shape {}", input.sizes(),
           product.sizes());
  const Tensor start = beta.equals(0) ? where(false, input, false) : input;
  if (input.is_floating()) return add(scaled(product, alpha), start, beta);
  const auto whole = [&](const Scalar& factor) {
    RL_CHECK(factor.equals(factor.to<int64_t>()),
             "'alpha' ({}) and 'beta' ({}) must be integers, as the tensors are {}", alpha, beta,
             input.dtype());
    return Tensor::scalar(factor.to<int64_t>(), input.dtype());
  };
  return product * whole(alpha) + start * whole(beta);
}

Tensor right_factor_gradient(const Tensor& grad, const Tensor& a, bool b_is_transposed) {
  return b_is_transposed ? mT(_gemm(mT(grad), a)) : _gemm(mT(a), grad);
}

}  // namespace rushlight
