#include "rushlight/ir/str.h"

#include <algorithm>
#include <cstring>

#include "rushlight/ir/characters.h"

namespace rushlight::ir {
namespace {

bool is_all_ascii(std::string_view text) {
  uint64_t bits = 0;
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const unsigned char byte : text) bits |= byte;
  return (bits & 0x8080808080808080) == 0;
}

}  // namespace

void Str::count_from(size_t offset) {
  if (is_ascii()) {
    const bool stays_ascii = is_all_ascii(std::string_view(bytes_).substr(offset));
    length_ = stays_ascii ? bytes_.size() : 0;
    if (stays_ascii) return;
    offset = 0;
  }
  for (; offset < bytes_.size(); ++offset) {
    if (offset > 0 && is_continuation(bytes_[offset])) continue;
    if (length_++ % kStride == 0) marks_.push_back(offset);
  }
}

size_t Str::walk_to(size_t index) const {
  if (index >= length_) return bytes_.size();
  size_t offset = marks_[index / kStride];
  for (size_t left = index % kStride; left > 0;) left -= is_continuation(bytes_[++offset]) ? 0 : 1;
  return offset;
}

size_t Str::index_at(size_t offset) const {
  if (is_ascii()) return offset;
  const size_t mark = std::ranges::upper_bound(marks_, offset) - marks_.begin() - 1;
  size_t index = mark * kStride;
  for (size_t at = marks_[mark]; at < offset;) index += is_continuation(bytes_[++at]) ? 0 : 1;
  return index;
}

void Str::append(std::string_view more) {
  bytes_ += more;
  count_from(bytes_.size() - more.size());
}

}  // namespace rushlight::ir
