// The register-tiled matrix product that every GEMM and convolution algorithm sits on.
#pragma once

#include <cstdint>

#include "rushlight/cpu/kernels/channel_transform.h"

namespace rushlight::cpu {

/// Where one term of a sum of products starts in A and in B, in elements.
struct Tap {
  int64_t a, b;
};

/// `runs` stretches of `bytes` bytes, `stride` bytes apart.
struct MemoryRegion {
  uintptr_t start;
  int64_t bytes, runs, stride;
};

/// The part of a `Prefetcher`'s list that is still to be fetched.
struct PrefetchCursor {
  uintptr_t line;
  MemoryRegion region;  // No runs are left once all is fetched.
  const MemoryRegion* next;
  float lines_per_multiply_add;  // Counting vector instructions.
};

/// `C = sum over taps of A @ B`, on one thread and with no cache blocking of its own: the caller
/// keeps A, and one panel of B, within the level-2 cache. Sizes are at least 1, and strides are in
/// elements.
///
/// Each element is one chain of multiply-adds from zero, over the taps and then the depth, with the
/// bias or its old value added last. Its bits thus depend on neither strides nor tiling.
template <class T>
struct BlockProduct {
  int64_t rows, columns, depth;

  /// A is read one element at a time, so it needs no packing.
  const T* a;
  int64_t a_row_stride = 0;
  int64_t a_depth_stride = 1;
  const int64_t* a_rows = nullptr;  // The offset of each row, in place of the stride.

  /// B is a series of panels of adjacent columns. Its rows must be readable up to a whole number
  /// of vectors; the extra lanes may hold anything.
  const T* b;
  int64_t b_depth_stride;
  int64_t panel_columns = 0;   // From `panel_columns()`; 0 if B is a plain row-major matrix.
  int64_t b_panel_stride = 0;  // Goes with `panel_columns`.

  /// Exactly `columns` elements of each row are written.
  T* c;
  int64_t c_row_stride = 0;
  const int64_t* c_rows = nullptr;  // The offset of each row, in place of the stride.

  const Tap* taps = nullptr;  // Null stands for one tap at offsets of zero.
  int64_t tap_count = 1;      // May be 0.

  bool accumulate = false;  // Adds to C instead of overwriting it.
  const T* bias = nullptr;  // One value for each column, added when C is overwritten.
  Epilogue epilogue = {};   // For float32 only. Its residual goes with `c`.

  /// Memory that the caller will read next, to be fetched bit by bit behind the arithmetic.
  /// It comes from a `Prefetcher` (gemm/prefetcher.h), and successive products may share it.
  PrefetchCursor* prefetch = nullptr;
};

template <class T>
struct BlockKernels {
  int64_t lanes;         // Elements in a vector.
  int64_t tile_vectors;  // The width of the widest register tile.
  void (*multiply)(const BlockProduct<T>& product);

  /// The width of the panels into which `columns` columns are best split: whole vectors, and as
  /// even as possible. Only the last panel may be partly filled.
  [[gnu::always_inline]] int64_t panel_columns(int64_t columns) const {
    const auto vectors = static_cast<uint64_t>(columns + lanes - 1) >> __builtin_ctzll(lanes);
    if (vectors <= static_cast<uint64_t>(tile_vectors)) return lanes * vectors;
    const bool by_three = tile_vectors == 4 && (vectors == 5 || vectors == 6 || vectors == 9);
    return lanes * (by_three ? 3 : tile_vectors);
  }
};

/// A multiple of the height of every register tile. Other row counts cost little more.
inline constexpr int64_t kTileRowMultiple = 24;

/// For float and double.
template <class T>
const BlockKernels<T>& block_kernels();

/// Kernels that take each element of A and of B as two bfloat16 neighbours along the depth, or null
/// if the processor cannot multiply those. The sums are float32.
const BlockKernels<float>* bfloat16_pair_kernels();

}  // namespace rushlight::cpu
