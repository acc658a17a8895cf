#pragma once

#include <cstdint>
#include <type_traits>

namespace rushlight::cpu {

enum class Reduction : uint8_t { Sum, Product, Maximum, Minimum };

/// What a sum adds for each element.
enum class Terms : uint8_t { Values, Squares, Numbers };  // Numbers leaves out NaN.

inline constexpr int64_t kMostReducedColumns = 1024;

/// What elements are reduced to. Sums that wide come out the same in float32 whichever layout their
/// terms were read in.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;

template <class T>
struct ReduceKernels {
  /// Reduces the rows of a `rows` x `columns` matrix, whose rows lie `stride` apart, to one. One
  /// column with a stride of 1 is the reduction of a contiguous run. Only floats have a product,
  /// and only float32 other terms than the values.
  void (*reduce)(Reduction reduction, Terms terms, const T* source, int64_t rows, int64_t stride,
                 int64_t columns, Total<T>* target);

  /// For each of `columns` columns, the first row of its largest or smallest value, or of a NaN.
  /// There are fewer than 2^31 rows.
  void (*find_extreme)(bool largest, const T* source, int64_t rows, int64_t stride, int64_t columns,
                       int64_t* target);
};

/// For float, double and int64_t.
template <class T>
const ReduceKernels<T>& reduce_kernels();

}  // namespace rushlight::cpu
