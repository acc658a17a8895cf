#include "loss_scaling.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "gil.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"

namespace rushlight::python {
namespace {

constexpr int64_t kLanes = 4, kVectors = 4;
using Floats [[gnu::vector_size(4 * kLanes), gnu::aligned(4), gnu::may_alias]] = float;

/// Whether all the products are finite. Zero times any other is NaN, which a sum keeps.
bool scale_run(float* first, const float* end, float factor) {
  Floats sums[kVectors] = {};
  for (; end - first >= kVectors * kLanes; first += kVectors * kLanes) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i)
      sums[i] += (reinterpret_cast<Floats*>(first)[i] *= factor) * 0;
  }
  Floats sum = sums[0] + sums[1] + sums[2] + sums[3];
  for (; first < end; ++first) sum[0] += (*first *= factor) * 0;
  return !std::isnan(sum[0] + sum[1] + sum[2] + sum[3]);
}

/// Scales, in one pass, the gradients that are dense float32 on the CPU. Returns whether those are
/// then finite, and the others.
std::pair<bool, std::vector<Tensor>> scale_gradients(const std::vector<Tensor>& grads,
                                                     float factor) {
  const ReleasedGil released;
  std::vector<Tensor> others;
  std::vector<Writer> guards;
  std::vector<int64_t> starts{0};  // As if they were one vector.
  for (const Tensor& grad : grads) {
    if (grad.dtype() != DType::Float32 || grad.is_cuda() || !grad.is_dense()) {
      others.push_back(grad);
      continue;
    }
    guards.emplace_back(grad);
    grad.bump_version();
    starts.push_back(starts.back() + grad.numel());
  }
  std::atomic<bool> are_finite = true;
  parallel_for(starts.back(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    auto i = std::upper_bound(starts.begin(), starts.end(), begin) - starts.begin() - 1;
    for (; begin < end; begin = starts[++i]) {
      auto* data = guards[i].data<float>();
      const int64_t last = std::min(end, starts[i + 1]) - starts[i];
      if (!scale_run(data + (begin - starts[i]), data + last, factor)) are_finite = false;
    }
  });
  return {are_finite, std::move(others)};
}

}  // namespace

void bind_loss_scaling(nb::module_& module) { module.def("_scale_gradients", scale_gradients); }

}  // namespace rushlight::python
