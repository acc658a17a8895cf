#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "rushlight/base/format.h"
#include "rushlight/base/small_vector.h"

namespace rushlight {

/// A read-only span that a braced list converts to, and that compares by value. For parameters.
template <class T>
class ArrayRef : public std::span<const T> {
 public:
  ArrayRef() = default;
  ArrayRef(std::initializer_list<T> values) : std::span<const T>(values.begin(), values.size()) {}
  template <class Container>
  requires std::is_same_v<typename Container::value_type, T> ArrayRef(const Container& values)
      : std::span<const T>(values.data(), values.size()) {}

  /// The predicate keeps these few elements from a call to memcmp.
  friend bool operator==(ArrayRef a, ArrayRef b) {
    return a.size() == b.size() &&
           std::equal(a.begin(), a.end(), b.begin(), [](const T& x, const T& y) { return x == y; });
  }
};

using IntArray = ArrayRef<int64_t>;

/// Owned sizes, strides or dimensions.
using Shape = SmallVector<int64_t, 5>;

inline Shape to_shape(IntArray values) { return {values.begin(), values.end()}; }

}  // namespace rushlight
