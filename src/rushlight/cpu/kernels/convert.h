#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// Converts whole vectors only, and says how many elements that was.
using ConvertVectors = int64_t (*)(const void* source, void* target, int64_t count);

/// A rectangle to copy, whose elements follow each other along its rows. Strides are in bytes.
struct RowCopy {
  const uint8_t* source;
  int64_t source_stride;
  uint8_t* target;
  int64_t target_stride;
  int64_t rows, columns;
};

/// The runs that copies, and the buffers of pointwise operators, spend most of their time on.
/// Source and target do not overlap.
struct ConvertKernels {
  void (*fill)(uint32_t bits, uint32_t* target, int64_t count);
  /// Each byte is first lowered to at most `highest`, which is 1 for bools.
  void (*bytes_to_floats)(const uint8_t* source, uint8_t highest, float* target, int64_t count);
  /// Of bytes. The C library's way with rows of a few kilobytes takes up to twice as long.
  void (*copy)(const RowCopy& copy);
  /// Of 32-bit elements, reading each row downwards.
  void (*reverse)(const RowCopy& copy);
  /// The source's rows become the target's columns. They do nothing, and return false, if the
  /// rectangle is too thin for their vectors.
  bool (*transpose_bytes)(const RowCopy& copy), (*transpose_pairs)(const RowCopy& copy);
  /// Between float32 and other floats, rounding to the nearest.
  ConvertVectors from_half, to_half, from_bfloat16, to_bfloat16, from_double, to_double;
};

const ConvertKernels& convert_kernels();

}  // namespace rushlight::cpu
