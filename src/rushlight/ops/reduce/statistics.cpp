#include <cmath>

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/kernels/softmax.h"
#include "rushlight/cuda/reduce.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/linalg/matmul.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/pointwise/math.ops.h"
#include "rushlight/ops/reduce/reduce.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/statistics.ops.h"

namespace rushlight {
namespace {

/// `power(total)`, kept away from zero, where a root's derivative is infinite.
template <class Power>
Tensor guarded_root(const Tensor& total, const Power& power) {
  if (!total.requires_grad()) return power(total);
  const Tensor is_zero = eq(total, 0);
  return where(is_zero, 0, power(where(is_zero, 1, total)));
}

/// Calls `visit(block, its offset)`, in parallel, over a contiguous tensor of these sizes.
void for_each_softmax(IntArray sizes, int64_t dim, bool logarithm,
                      FunctionRef<void(const cpu::SoftmaxBlock&, int64_t)> visit) {
  constexpr int64_t kColumns = cpu::SoftmaxBlock::kMostColumns;
  const int64_t length = sizes[dim], inner = product(sizes.subspan(dim + 1)),
                blocks = ceil_div(inner, kColumns);
  parallel_for(product(sizes.first(dim)) * blocks,
               grain_for(4 * length * std::min(inner, kColumns)), [&](int64_t begin, int64_t end) {
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t column = task % blocks * kColumns;
                   visit({length, inner, std::min(kColumns, inner - column), logarithm},
                         task / blocks * length * inner + column);
                 }
               });
}

Tensor softmax_float32(const Tensor& input, int64_t dim, bool logarithm) {
  Tensor result = Tensor::allocate(input.sizes(), DType::Float32);
  const Reader reader(input);
  const Writer writer(result);
  const auto forward = cpu::softmax_kernels().forward;
  for_each_softmax(input.sizes(), dim, logarithm, [&](const auto& block, int64_t offset) {
    forward(block, reader.data<float>() + offset, writer.data<float>() + offset);
  });
  return result;
}

Tensor softmax_gradient_float32(const Tensor& grad, const Tensor& output, int64_t dim,
                                bool logarithm) {
  Tensor result = Tensor::allocate(output.sizes(), DType::Float32);
  const Reader grads(grad), outputs(output);
  const Writer writer(result);
  const auto gradient = cpu::softmax_kernels().gradient;
  for_each_softmax(output.sizes(), dim, logarithm, [&](const auto& block, int64_t offset) {
    gradient(block, grads.data<float>() + offset, outputs.data<float>() + offset,
             writer.data<float>() + offset);
  });
  return result;
}

}  // namespace

Tensor variance(const Tensor& input, Dims dims, const Scalar& correction, bool keepdim) {
  check_floating(input, "input");
  const Tensor values = widen(input);
  const double divisor = std::max(
      static_cast<double>(reduced_count(input.sizes(), dims)) - correction.to<double>(), 0.0);
  return cast(_variance(values, dims, divisor, keepdim), input.dtype());
}

Tensor cov_composite(const Tensor& self, int64_t correction, const Tensor& fweights,
                     const Tensor& aweights) {
  check_rank(self, "input", 0, 2);
  RL_CHECK(self.dtype() != DType::Bool, "is not defined for bool tensors");
  RL_CHECK(!fweights.defined() || category(fweights.dtype()) == 1, "'fweights' must hold integers");
  if (aweights.defined()) check_floating(aweights, "aweights");
  const Tensor rows = cast(self.dim() < 2 ? reshape(self, {1, self.numel()}) : self,
                           self.is_floating() ? self.dtype() : default_dtype());
  Tensor weights = new_ones(rows, {rows.size(1)});
  for (const auto& [given, name] : {std::pair(fweights, "fweights"), {aweights, "aweights"}}) {
    if (!given.defined()) continue;
    RL_CHECK(
        given.dim() <= 1 && given.numel() == rows.size(1) && all(ge(given, 0)).item().to<bool>(),
        "'{}' must be {} values that are not negative", name, rows.size(1));
    weights = weights * cast(given, rows.dtype());
  }
  const Tensor total = sum(weights);
  RL_CHECK(rows.size(1) == 0 || !total.item().equals(0), "the weights add up to zero");
  const Tensor centred = rows - sum(rows * weights, IntArray{1}, true) / total;
  const Tensor lost = aweights.defined() ? sum(weights * aweights) / total : Operand(1);
  const Tensor divisor = cast(clamp_min(total - lost * correction, 0), rows.dtype());
  return squeeze(mm(centred, t(centred * weights)) / divisor);
}

Tensor corrcoef_composite(const Tensor& self) {
  const Tensor covariance = cov_composite(self, 1, {}, {});
  if (covariance.dim() == 0) return covariance / covariance;
  const Tensor deviations = sqrt(diagonal(covariance));
  return clamp(covariance / unsqueeze(deviations, 1) / deviations, -1, 1);
}

Tensor root_of_sum(const Tensor& squares) {
  return guarded_root(squares, [](const Tensor& total) { return sqrt(total); });
}

Tensor norm_composite(const Tensor& self, std::optional<Scalar> p, Dims dim, bool keepdim,
                      std::optional<DType> dtype) {
  const Tensor input = cast(self, dtype.value_or(self.dtype()));
  check_floating(input, "input");
  const Tensor values = widen(input);
  const auto order = p.value_or(2).to<double>();
  Tensor result;
  if (order == 2) {
    result = root_of_sum(_sum_of_squares(values, dim, keepdim));
  } else if (order == 0) {
    result = sum(abs(sign(values)), dim, keepdim);
  } else if (std::isinf(order)) {
    result = order > 0 ? amax(abs(values), dim, keepdim) : amin(abs(values), dim, keepdim);
  } else {
    const auto raised = [](const Tensor& base, double exponent) {
      const auto power = [=](const Tensor& total) { return pow(total, exponent); };
      return exponent > 0 && exponent < 1 ? guarded_root(base, power) : power(base);
    };
    result = raised(sum(raised(abs(values), order), dim, keepdim), 1 / order);
  }
  return cast(result, input.dtype());
}

Tensor named_norm(const Tensor& self, std::string_view p, Dims dim, bool keepdim,
                  std::optional<DType> dtype) {
  if (p == "fro") return norm_composite(self, 2, dim, keepdim, dtype);
  RL_CHECK(p == "nuc", "'p' must be a number, 'fro' or 'nuc', but is '{}'", p);
  RL_CHECK((dim ? std::ssize(*dim) : self.dim()) == 2, "the nuclear norm needs two dimensions");
  check_floating(self, "input");
  const Shape dims = dim ? to_shape(*dim) : Shape{0, 1};
  Tensor matrices = movedim(cast(self, DType::Float64), dims, {-2, -1});
  if (matrices.size(-2) < matrices.size(-1)) matrices = mT(matrices);
  // The Newton-Schulz iteration takes every singular value above 1e-10 of the largest to 1. What
  // is left is the polar factor, whose inner product with the matrix is their sum.
  Tensor factor = matrices / (norm_composite(matrices, 2, IntArray{-2, -1}, true, {}) + 1e-300);
  for (int step = 0; step < 64; ++step)
    factor = sub(1.5 * factor, matmul(factor, matmul(mT(factor), factor)), 0.5);
  const Tensor total = cast(sum(factor * matrices, IntArray{-2, -1}), dtype.value_or(self.dtype()));
  return view(total, reduced_sizes(self.sizes(), dim_mask(dims, self.dim()), keepdim));
}

Tensor renorm_composite(const Tensor& self, const Scalar& p, int64_t dim, const Scalar& maxnorm) {
  check_rank(self, "input", 2, kMaxDims);
  RL_CHECK(p.to<double>() > 0 && maxnorm.to<double>() >= 0,
           "'p' ({}) must be positive, and 'maxnorm' ({}) not negative", p, maxnorm);
  Shape others;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (d != wrap_dim(dim, self.dim())) others.push_back(d);
  }
  const Tensor norms = norm_composite(self, p, others, true, {});
  return self * where(gt(norms, maxnorm), maxnorm / (norms + 1e-7), 1);
}

Tensor logsumexp_composite(const Tensor& self, IntArray dim, bool keepdim) {
  const DType dtype = self.is_floating() ? self.dtype() : default_dtype();
  const Tensor values = cast(self, compute_type(dtype));
  if (self.numel() == 0) return cast(log(sum(values, dim, keepdim)), dtype);
  const Tensor largest = amax(values.alias(), dim, true), shift = where(isinf(largest), 0, largest);
  const Tensor total = log(sum(exp(values - shift), dim, keepdim));
  return cast(total + view(shift, total.sizes()), dtype);
}

Tensor softmax_kernel(const Tensor& self, int64_t dim, bool logarithm) {
  check_floating(self, "input");
  dim = wrap_dim(dim, self.dim());
  if (self.numel() == 0) return new_empty(self, self.sizes());
  if (self.is_cuda()) {
    const Shape parts{product(self.sizes().first(dim)), self.dim() > 0 ? self.size(dim) : 1, -1};
    return view(cuda::softmax(view(contiguous(self), parts), logarithm), self.sizes());
  }
  const Tensor input = contiguous(widen(self));
  if (input.dtype() == DType::Float32 && input.dim() > 0)
    return cast(softmax_float32(input, dim, logarithm), self.dtype());
  const Tensor shifted = input - amax(input, IntArray{dim}, true),
               weights = logarithm ? exp(shifted) : exp_(shifted),
               total = sum(weights, IntArray{dim}, true);
  return cast(logarithm ? sub_(shifted, log(total)) : true_divide_(weights, total), self.dtype());
}

Tensor softmax_backward_kernel(const Tensor& grad, const Tensor& output, int64_t dim,
                               bool logarithm) {
  check_sizes(grad, "grad_output", output.sizes());
  check_same_dtype(grad, "grad_output", output, "output");
  dim = wrap_dim(dim, output.dim());
  if (!output.is_cuda() && output.dtype() == DType::Float32 && output.numel() > 0 &&
      output.dim() > 0)
    return softmax_gradient_float32(contiguous(grad), contiguous(output), dim, logarithm);
  return logarithm ? addcmul(grad, exp(output), sum(grad, IntArray{dim}, true), -1)
                   : _scaled_difference(grad, sum(grad * output, IntArray{dim}, true), output);
}

}  // namespace rushlight
