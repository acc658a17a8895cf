#include <cmath>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/wide_loops.h"
#include "rushlight/cuda/map.h"
#include "rushlight/ops/common.h"

namespace rushlight {
namespace {

/// Fills a vector with `element(index)`. The index and the element are both of type T.
template <class T, class Element>
Tensor tabulate(const Tensor& result, const Element& element) {
  const Writer writer(result);
  const cpu::Plane target{writer.data(), 0, result.element_size(), result.dtype()};
  parallel_for(result.numel(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    constexpr int kBlock = 512;
    T values[kBlock];
    for (; begin < end; begin += kBlock) {
      const auto count = static_cast<int>(std::min<int64_t>(kBlock, end - begin));
      cpu::run_widely([=, &values] {
        for (int i = 0; i < count; ++i) values[i] = element(static_cast<T>(begin) + i);
      });
      cpu::copy_plane(target.at(0, begin),
                      {reinterpret_cast<std::byte*>(values), 0, sizeof(T), kDTypeOf<T>}, 1, count);
    }
  });
  return result;
}

}  // namespace

Tensor arange_kernel(const Scalar& start, const Scalar& end, const Scalar& step,
                     std::optional<DType> dtype, std::optional<Device> device) {
  const bool is_real = start.is_floating() || end.is_floating() || step.is_floating();
  const DType type = dtype.value_or(is_real ? default_dtype() : DType::Int64);
  RL_CHECK(type != DType::Bool, "'dtype' cannot be bool");
  // A long double holds every int64.
  const auto first = start.to<long double>(), last = end.to<long double>(),
             increment = step.to<long double>();
  RL_CHECK(increment != 0 && !std::isnan(increment), "'step' must be nonzero");
  RL_CHECK(type != DType::Int64 || std::abs(increment) >= 1, "'step' {} is zero as an integer",
           step);
  RL_CHECK(std::isfinite(first) && std::isfinite(last), "the range from {} to {} must be finite",
           start, end);
  RL_CHECK((last - first) * increment >= 0 || last == first,
           "the range from {} to {} runs against the sign of 'step' {}", start, end, step);
  const long double count =
      is_real ? std::ceil((end.to<double>() - start.to<double>()) / step.to<double>())
              : std::ceil((last - first) / increment);
  RL_CHECK(count < 0x1p60, "the range from {} to {} in steps of {} is too long", start, end, step);
  Tensor result = empty({static_cast<int64_t>(count)}, type, device);
  if (result.is_cuda()) {
    cuda::map({"first step", "first + result_offset * step"},
              is_real ? DType::Float64 : DType::Int64, result, {{nullptr, start}, {nullptr, step}});
    return result;
  }
  const auto sequence = [&]<class T>(T) {
    return tabulate<T>(
        result, [base = start.to<T>(), stride = step.to<T>()](T i) { return base + i * stride; });
  };
  return is_real ? sequence(double()) : sequence(int64_t());
}

Tensor linspace_kernel(const Scalar& start, const Scalar& end, int64_t steps,
                       std::optional<DType> dtype, std::optional<Device> device) {
  RL_CHECK(steps >= 0, "'steps' must not be negative, but is {}", steps);
  const auto first = start.to<double>(), last = end.to<double>();
  const double step = steps > 1 ? (last - first) / static_cast<double>(steps - 1) : 0;
  Tensor result = empty({steps}, dtype, device);
  // Counting from the nearer end makes both ends exact.
  if (result.is_cuda()) {
    cuda::map({"first last step steps",
               "select(2 * result_offset < steps, first + result_offset * step, last - (steps - 1 "
               "- result_offset) * step)"},
              DType::Float64, result,
              {{nullptr, first}, {nullptr, last}, {nullptr, step}, {nullptr, steps}});
    return result;
  }
  return tabulate<double>(result, [=, count = static_cast<double>(steps)](double i) {
    return 2 * i < count ? first + i * step : last - (count - 1 - i) * step;
  });
}

Tensor eye_kernel(int64_t n, std::optional<int64_t> m, std::optional<DType> dtype,
                  std::optional<Device> device) {
  Tensor result = zeros({n, m.value_or(n)}, dtype, device);
  fill_(diagonal(result), 1);
  return result;
}

}  // namespace rushlight
