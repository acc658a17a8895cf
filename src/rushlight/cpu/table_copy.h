// A copy whose innermost dimensions are too short for vectors, as in a pixel or a channel shuffle.
// It fills the target a block at a time, by a table of where in the source each element lies.
#pragma once

#include <optional>

#include "rushlight/core/tensor.h"

namespace rushlight::cpu {

class TableCopy {
 public:
  /// Nothing where `copy` is faster. The tensors give only their geometry; the target is dense.
  static std::optional<TableCopy> if_faster(const Tensor& target, const Tensor& source);

  void run(float* target, const float* source) const;

 private:
  struct Dimension {
    int64_t size, target_stride, source_stride;
  };
  using Dimensions = SmallVector<Dimension, 6>;

  explicit TableCopy(const Dimensions& dimensions);

  std::vector<int64_t> offsets_{0};
  Dimensions blocks_;  // Each step along these is one block.
  size_t cut_ = 0;     // The one of them that a block has a part of,
  int64_t last_size_;  // and the size of the last block along that.
};

}  // namespace rushlight::cpu
