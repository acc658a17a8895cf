#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// One point, and `count` others. Vectors run over the others, so points may have few coordinates.
struct PointPairs {
  static constexpr int64_t kPadding = 64;  // So many values can be read after each row.

  const float* point;
  const float* others;  // Each coordinate is a row, and the rows lie `stride` apart.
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
