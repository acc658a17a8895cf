// Fractional max pooling (Graham, 2014) on the CPU. Other devices, scripts and traces use the
// composite in nn/functional, which picks the same elements.

#include <cmath>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/pool/pool.h"

namespace rushlight {
namespace {

struct Axis {
  int64_t input = 1, kernel = 1, output = 1, sample = 0;
};
using Axes = std::array<Axis, 3>;
using Offsets = SmallVector<int64_t, 64>;

/// Where the windows along an axis start, in elements of the plane.
template <class T>
void find_starts(const Axis& axis, T phase, int64_t stride, Offsets& starts) {
  const int64_t last = axis.input - axis.kernel;
  const auto step = static_cast<T>(static_cast<double>(last) /
                                   static_cast<double>(std::max<int64_t>(axis.output - 1, 1)));
  // Other samples pass, as in PyTorch, as long as their windows lie in the plane.
  const auto check = [](bool holds) { RL_CHECK(holds, "'_random_samples' must be from 0 to 1"); };
  check(std::abs(phase * step) < T{0x1p60});
  starts.resize(axis.output);
  for (int64_t i = 0; i + 1 < axis.output; ++i) {
    const int64_t start = static_cast<int64_t>((static_cast<T>(i) + phase) * step) -
                          static_cast<int64_t>(phase * step);
    check(start >= 0 && start <= last);
    starts[i] = start * stride;
  }
  starts.back() = last * stride;
}

template <class T>
void pool_plane(const T* plane, const std::array<Offsets, 3>& starts, const Offsets& taps,
                T* values, int64_t* indices) {
  for (const int64_t z : starts[0]) {
    for (const int64_t y : starts[1]) {
      for (const int64_t x : starts[2]) {
        const T* window = plane + z + y + x;
        int64_t best = 0;
        T largest = window[0], total = 0;
        for (const int64_t tap : taps) {
          best += -int64_t{window[tap] > largest} & (tap - best);
          largest = std::max(largest, window[tap]);
          total += window[tap];
        }
        if (std::isnan(total)) [[unlikely]] {  // The last NaN wins, if there is one.
          for (const int64_t tap : taps) best = std::isnan(window[tap]) ? tap : best;
        }
        *values++ = window[best];
        *indices++ = z + y + x + best;
      }
    }
  }
}

}  // namespace

std::array<Tensor, 2> fractional_max_pool_kernel(const Tensor& input, IntArray kernel_size,
                                                 IntArray output_size, const Tensor& samples) {
  const int64_t rank = std::ssize(kernel_size);
  RL_CHECK((rank == 2 || rank == 3) && std::ssize(output_size) == rank,
           "'kernel_size' {} and 'output_size' {} must both have 2 or 3 entries", kernel_size,
           output_size);
  check_rank(input, "input", rank + 1, rank + 2);
  RL_CHECK(input.dtype() == DType::Float32 || input.dtype() == DType::Float64,
           "'input' must be float32 or float64, but is {}", input.dtype());
  check_same_dtype(samples, "_random_samples", input, "input");
  Shape sizes = to_shape(input.sizes().first(input.dim() - rank));
  const int64_t planes = product(sizes);
  RL_CHECK(samples.numel() == planes * rank,
           "'_random_samples' {} must have {} numbers for each plane of 'input' {}",
           samples.sizes(), rank, input.sizes());
  Axes axes;
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = input.size(d - rank);
    RL_CHECK(
        kernel_size[d] >= 1 && output_size[d] >= 1 && output_size[d] <= size - kernel_size[d] + 1,
        "{} windows of {} do not fit 'input' {}", output_size, kernel_size, input.sizes());
    // In 2-D the width's sample comes first.
    axes[3 - rank + d] = {size, kernel_size[d], output_size[d], rank == 2 ? 1 - d : d};
    sizes.push_back(output_size[d]);
  }
  const std::array<int64_t, 3> strides{axes[1].input * axes[2].input, axes[2].input, 1};
  Offsets taps;
  for (int64_t z = 0; z < axes[0].kernel && planes > 0; ++z) {
    for (int64_t y = 0; y < axes[1].kernel; ++y) {
      for (int64_t x = 0; x < axes[2].kernel; ++x)
        taps.push_back(z * strides[0] + y * strides[1] + x);
    }
  }

  const auto dense = [](const Tensor& tensor) {
    return Reader(tensor.is_contiguous() ? tensor : contiguous(tensor));
  };
  const Reader images = dense(input), phases = dense(samples);
  std::array results{Tensor::allocate(sizes, input.dtype()), Tensor::allocate(sizes, DType::Int64)};
  const Writer values(results[0], Writer::kFresh), indices(results[1], Writer::kFresh);
  const int64_t pixels = axes[0].input * strides[0], count = product(output_size);
  parallel_for(planes, grain_for(4 * count * std::ssize(taps)), [&](int64_t begin, int64_t end) {
    visit_float(input.dtype(), [&]<class T>(T) {
      std::array<Offsets, 3> starts;
      for (int64_t plane = begin; plane < end; ++plane) {
        for (size_t d = 0; d < 3; ++d) {
          find_starts(axes[d], phases.data<T>()[plane * rank + axes[d].sample], strides[d],
                      starts[d]);
        }
        pool_plane(images.data<T>() + plane * pixels, starts, taps,
                   values.data<T>() + plane * count, indices.data<int64_t>() + plane * count);
      }
    });
  });
  return results;
}

Tensor add_to_planes(const Tensor& values, const Tensor& indices, IntArray sizes, int64_t rank) {
  Shape flat = to_shape(sizes.first(sizes.size() - rank));
  flat.push_back(product(sizes.last(rank)));
  return view(
      scatter_add_(new_zeros(values, flat), -1, flatten(indices, -rank), flatten(values, -rank)),
      sizes);
}

}  // namespace rushlight
