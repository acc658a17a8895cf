#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// One point, and `count` others.
struct PointPairs {
  static constexpr int64_t kPadding = 64;  // So many values can be read after a row of `others`.

  const float* point;
  /// Each coordinate is a row, and the rows lie `stride` apart, so that vectors run over the
  /// others. With a stride of zero they run over the coordinates: each point is a row, with no
  /// padding.
  const float* others;
  int64_t coordinates, count, stride;
  bool is_euclidean;  // Or else the distance is the sum of the differences' magnitudes.
};

struct DistanceKernels {
  void (*distances)(const PointPairs& pairs, float* target);
  /// For each coordinate, the sum over the others of a weight times the difference, or its sign.
  void (*pull)(const PointPairs& pairs, const float* weights, float* target);
};

const DistanceKernels& distance_kernels();

}  // namespace rushlight::cpu
