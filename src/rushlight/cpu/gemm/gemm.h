#pragma once

#include <cstdint>

#include "rushlight/cpu/kernels/block_product.h"
#include "rushlight/cpu/packed_weights.h"

namespace rushlight::cpu {

/// A batch of matrices with any non-negative strides, in elements.
template <class T>
struct MatrixInput {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_stride = 0;
};

/// `c[i] = a[i] @ b[i] + bias` for each of `batch` products, with a: m x k and b: k x n.
template <class T>
struct Gemm {
  int64_t batch = 1, m, n, k;
  MatrixInput<T> a, b;
  T* c;                                  // Dense and row-major; overwritten.
  const T* bias = nullptr;               // One value for each column, or null.
  PackedWeightCache* b_cache = nullptr;  // Only with a batch of one.
  Epilogue epilogue = {};                // Only for float.
  /// Other kernels than `block_kernels()`, with the same sizes, that read A and B in their own way.
  const BlockKernels<T>* kernels = nullptr;
};

/// For float and double. Threaded; every size is at least 1.
template <class T>
void gemm(const Gemm<T>& product);

}  // namespace rushlight::cpu
