#include "rushlight/cpu/table_copy.h"

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"

namespace rushlight::cpu {
namespace {

constexpr int64_t kMostOffsets = 1024;

/// Puts an item before the first with a larger key, and returns its index.
template <class Items, class Item>
size_t insert_sorted(Items& items, const Item& item, int64_t Item::*key) {
  size_t index = 0;
  while (index < items.size() && items[index].*key <= item.*key) ++index;
  items.insert(index, item);
  return index;
}

}  // namespace

std::optional<TableCopy> TableCopy::if_faster(const Tensor& target, const Tensor& source) {
  Dimensions sorted, merged;
  for (int64_t d = 0; d < target.dim(); ++d) {
    if (target.size(d) == 1) continue;
    insert_sorted(sorted, Dimension{target.size(d), target.stride(d), source.stride(d)},
                  &Dimension::target_stride);
  }
  for (const Dimension& next : sorted) {
    if (!merged.empty() && merged.back().size * merged.back().source_stride == next.source_stride) {
      merged.back().size *= next.size;
    } else {
      merged.push_back(next);
    }
  }
  if (merged.empty()) return std::nullopt;
  const Dimension& inner = merged[0];
  const auto* dense = std::ranges::find(merged, 1, &Dimension::source_stride);
  // `copy` has vector code for runs, and for transposing tiles.
  const bool has_vectors = inner.source_stride <= 1
                               ? inner.size >= 16
                               : dense != merged.end() && inner.size * dense->size >= 96 &&
                                     std::max(inner.size, dense->size) >= 16 &&
                                     (merged.size() <= 3 || std::min(inner.size, dense->size) >= 8);
  return has_vectors ? std::nullopt : std::optional(TableCopy(merged));
}

TableCopy::TableCopy(const Dimensions& dimensions) {
  offsets_.reserve(kMostOffsets);
  size_t d = 0;
  int64_t taken = 0;
  for (;; ++d) {
    const int64_t known = std::ssize(offsets_);
    taken = std::min(dimensions[d].size, kMostOffsets / known);
    for (int64_t i = known; i < taken * known; ++i)
      offsets_.push_back(offsets_[i - known] + dimensions[d].source_stride);
    if (taken < dimensions[d].size || d + 1 == dimensions.size()) break;
  }
  // In the source's order, blocks that read the same cache lines follow each other.
  for (size_t outer = d + 1; outer < dimensions.size(); ++outer)
    insert_sorted(blocks_, dimensions[outer], &Dimension::source_stride);
  const auto [size, target_stride, source_stride] = dimensions[d];
  const Dimension cut{ceil_div(size, taken), taken * target_stride, taken * source_stride};
  cut_ = insert_sorted(blocks_, cut, &Dimension::source_stride);
  last_size_ = (size - (cut.size - 1) * taken) * target_stride;
}

void TableCopy::run(float* target, const float* source) const {
  int64_t count = 1;
  for (const Dimension& dimension : blocks_) count *= dimension.size;
  parallel_for(count, grain_for(std::ssize(offsets_)), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      float* __restrict to = target;
      const float* from = source;
      int64_t size = std::ssize(offsets_), rest = block;
      for (size_t d = 0; d < blocks_.size(); rest /= blocks_[d++].size) {
        const int64_t position = rest % blocks_[d].size;
        to += position * blocks_[d].target_stride;
        from += position * blocks_[d].source_stride;
        if (d == cut_ && position + 1 == blocks_[d].size) size = last_size_;
      }
      const int64_t* const offsets = offsets_.data();
#pragma GCC unroll 8
      for (int64_t i = 0; i < size; ++i) to[i] = from[offsets[i]];
    }
  });
}

}  // namespace rushlight::cpu
