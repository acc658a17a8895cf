#pragma once

#include <string>
#include <vector>

#include "rushlight/base/ref.h"

namespace rushlight::ir {

/// What a Datum's str holds: UTF-8, indexed by code points as Python's strings are.
class Str final : public RefCounted {
 public:
  explicit Str(std::string bytes) : bytes_(std::move(bytes)) { count_from(0); }

  const std::string& bytes() const { return bytes_; }
  size_t length() const { return length_; }
  bool is_ascii() const { return marks_.empty(); }

  /// Where a code point starts. At `length()` that is the end of the bytes.
  size_t offset_of(size_t index) const { return is_ascii() ? index : walk_to(index); }
  /// The inverse.
  size_t index_at(size_t offset) const;
  /// The code points from `start` up to `stop`, where `start <= stop <= length()`.
  std::string_view part(size_t start, size_t stop) const {
    const size_t first = offset_of(start);
    return {bytes_.data() + first, offset_of(stop) - first};
  }

  /// Only for the sole owner.
  void append(std::string_view more);

 private:
  static constexpr size_t kStride = 16;

  void count_from(size_t offset);
  size_t walk_to(size_t index) const;

  std::string bytes_;
  size_t length_ = 0;
  std::vector<size_t> marks_;  // The offset of each kStride-th code point. Empty for ASCII.
};

}  // namespace rushlight::ir
