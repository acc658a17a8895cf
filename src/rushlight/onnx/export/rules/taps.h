#pragma once

#include "rushlight/core/access.h"
#include "rushlight/cpu/resample/axis_map.h"
#include "rushlight/onnx/export/tensors.h"

namespace rushlight::onnx::exporter {

/// A map's taps as [targets, taps]. A target with fewer repeats its last, with no weight.
struct Taps {
  explicit Taps(const cpu::AxisMap<double>& map) {
    const int64_t most = map.most_taps();
    const Tensor places = Tensor::allocate({map.targets(), most}, DType::Int64);
    const Tensor factors = Tensor::allocate(places.sizes(), DType::Float64);
    const Writer place(places), factor(factors);
    for (int64_t i = 0; i < places.numel(); ++i) {
      const int64_t count = map.taps(i / most),
                    tap = map.starts[i / most] + std::min(i % most, count - 1);
      place.data<int64_t>()[i] = map.indices.at(tap);
      factor.data<double>()[i] = i % most < count ? map.weights[tap] : 0;
    }
    indices = constant(places);
    weights = constant(factors);
  }

  Wire weighted_sum(Wire x, int64_t dim) const {
    if (indices.size(1) == 1) return take(x, dim, flatten(indices));
    const Wire factors =
        reshape(cast(weights, x.dtype()), join(weights.sizes(), Sizes(x.rank() - dim - 1, 1)));
    return reduce("ReduceSum", take(x, dim, indices) * factors, {dim + 1}, false);
  }

  Wire indices, weights;
};

}  // namespace rushlight::onnx::exporter
