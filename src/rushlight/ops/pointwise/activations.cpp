#include "rushlight/ops/pointwise/activations.h"

#include <numeric>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/pointwise/activations.ops.h"
#include "rushlight/ops/shape/join.ops.h"

namespace rushlight {

Tensor prelu_composite(const Tensor& self, const Tensor& weight) {
  check_rank(weight, "weight", 0, 1);
  check_same_dtype(weight, "weight", self, "input");
  const int64_t channels = self.dim() > 1 ? self.size(1) : 1;
  RL_CHECK(weight.numel() == 1 || weight.numel() == channels,
           "'weight' {} needs one value, or one for each of the {} channels of 'input' {}",
           weight.sizes(), channels, self.sizes());
  Shape sizes(self.dim(), 1);
  if (self.dim() > 1) sizes[1] = weight.numel();
  return _prelu(self, reshape(weight, sizes));
}

Tensor gelu_composite(const Tensor& self, std::string_view approximate) {
  RL_CHECK(approximate == "none" || approximate == "tanh",
           "'approximate' must be 'none' or 'tanh', but is '{}'", approximate);
  return approximate == "none" ? _gelu(self) : _gelu_tanh(self);
}

Tensor by_table(const Tensor& input, Tensor (*function)(const Tensor&)) {
  constexpr int64_t kValues = 1 << 16;
  if (!may_run_directly(input) || input.numel() < 16 * kValues || !input.is_contiguous()) return {};
  const Tensor all = Tensor::allocate({kValues}, input.dtype());
  auto* const bits = Writer(all, Writer::kFresh).data<uint16_t>();
  std::iota(bits, bits + kValues, uint16_t{0});
  const Reader table(function(all)), reader(input);
  Tensor result = Tensor::allocate(input.sizes(), input.dtype());
  const Writer writer(result, Writer::kFresh);
  parallel_for(input.numel(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    const uint16_t *values = table.data<uint16_t>(), *from = reader.data<uint16_t>();
    auto* __restrict to = writer.data<uint16_t>();
#pragma GCC unroll 8
    for (int64_t i = begin; i < end; ++i) to[i] = values[from[i]];
  });
  return result;
}

Tensor glu_kernel(const Tensor& self, int64_t dim) {
  check_floating(self, "input");
  check_rank(self, "input", 1, kMaxDims);
  const int64_t half = self.size(dim) / 2;
  RL_CHECK(2 * half == self.size(dim), "dimension {} of 'input' {} must have an even size", dim,
           self.sizes());
  return _gate(narrow(self, dim, 0, half), narrow(self, dim, half, half));
}

Tensor glu_gradient(const Tensor& grad, const Tensor& input, int64_t dim) {
  const int64_t half = grad.size(dim);
  const Tensor values = narrow(input, dim, 0, half), logits = narrow(input, dim, half, half);
  return cat({_gate(grad, logits), _gate_backward(grad, values, logits)}, dim);
}

Tensor gelu_tanh_gradient(const Tensor& grad, const Tensor& input) {
  // The activation is x * sigmoid(a x + b x^3).
  constexpr double kLinear = 1.5957691216057308, kCubic = 0.044715 * kLinear;
  const Tensor gate = sigmoid(input * addcmul(kLinear, input, input, kCubic));
  return grad *
         (gate + _sigmoid_backward(input * addcmul(kLinear, input, input, 3 * kCubic), gate));
}

Tensor mish_gradient(const Tensor& grad, const Tensor& input) {
  const Tensor gate = tanh(softplus(input));
  return grad * (gate + _tanh_backward(input * sigmoid(input), gate));
}

}  // namespace rushlight
