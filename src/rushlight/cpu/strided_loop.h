#pragma once

#include <array>

#include "rushlight/base/function_ref.h"
#include "rushlight/core/tensor.h"

namespace rushlight::cpu {

inline constexpr size_t kMaxOperands = 7;

/// Rows and columns of elements anywhere in memory. Strides are in bytes.
struct Plane {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
  DType dtype;

  Plane at(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride, dtype};
  }
  template <class T>
  T& element(int64_t row, int64_t column) const {
    return *reinterpret_cast<T*>(at(row, column).data);
  }
};

/// The same rectangle of each operand.
struct Tile {
  std::array<Plane, kMaxOperands> planes;
  int64_t rows, columns;
};

/// The one driver of element-by-element work. It broadcasts, puts dimensions in memory order,
/// merges them, and hands out two-dimensional tiles; the kernels know nothing of shapes.
class StridedLoop {
 public:
  explicit StridedLoop(IntArray sizes);

  /// `data` is the tensor's first element, and its sizes broadcast to the loop's. The first operand
  /// decides the order of dimensions.
  void add(const void* data, const Tensor& tensor) {
    add(data, tensor.dtype(), tensor.sizes(), tensor.strides());
  }
  void add(const void* data, DType dtype, IntArray sizes, IntArray strides);

  /// On the pool, in any order.
  void run(FunctionRef<void(const Tile&)> body);
  /// On this thread, in the order of the indices.
  void run_in_order(FunctionRef<void(const Tile&)> body);

 private:
  struct Dimension {
    int64_t size;
    std::array<int64_t, kMaxOperands> strides;  // In bytes.
  };

  void merge_dimensions();
  /// Makes a dimension along which another operand is contiguous the rows. False if there is none.
  bool pair_transposed_dimension();
  /// Makes the third dimension the rows, if the first two are too short to repay a tile.
  void lengthen_small_tiles();
  void run_tiles(int64_t rows, int64_t columns, bool threaded,
                 FunctionRef<void(const Tile&)> body) const;

  SmallVector<Dimension, 6> dimensions_;  // Innermost first.
  std::array<Plane, kMaxOperands> origins_;
  size_t operands_ = 0;
  int64_t numel_;
  size_t inner_dimensions_ = 2;  // So many run faster than the tiles down the rows.
};

}  // namespace rushlight::cpu
