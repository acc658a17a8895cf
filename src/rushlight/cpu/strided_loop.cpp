#include "rushlight/cpu/strided_loop.h"

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"

namespace rushlight::cpu {
namespace {

constexpr int64_t kTransposedTileSide = 128, kSmallTile = 256;

}  // namespace

StridedLoop::StridedLoop(IntArray sizes) : numel_(product(sizes)) {
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) dimensions_.push_back({*size, {}});
}

void StridedLoop::add(const void* data, DType dtype, IntArray sizes, IntArray strides) {
  origins_[operands_] = {static_cast<std::byte*>(const_cast<void*>(data)), 0, 0, dtype};
  for (int64_t i = 0, d = std::ssize(sizes) - 1; d >= 0; ++i, --d) {
    if (sizes[d] != 1) dimensions_[i].strides[operands_] = strides[d] * element_size(dtype);
  }
  ++operands_;
}

void StridedLoop::merge_dimensions() {
  size_t kept = 0;
  for (const Dimension& next : dimensions_) {
    if (next.size == 1) continue;
    bool continues = kept > 0;
    for (size_t i = 0; continues && i < operands_; ++i) {
      continues = dimensions_[kept - 1].strides[i] * dimensions_[kept - 1].size == next.strides[i];
    }
    if (continues) {
      dimensions_[kept - 1].size *= next.size;
    } else {
      dimensions_[kept++] = next;
    }
  }
  dimensions_.resize(kept);
  while (dimensions_.size() < 2) dimensions_.push_back({1, {}});
}

bool StridedLoop::pair_transposed_dimension() {
  for (size_t i = 1; i < operands_; ++i) {
    const int64_t size = element_size(origins_[i].dtype);
    if (dimensions_[0].strides[i] <= size) continue;
    for (size_t d = 1; d < dimensions_.size(); ++d) {
      if (dimensions_[d].strides[i] != size) continue;
      std::rotate(&dimensions_[1], &dimensions_[d], &dimensions_[d] + 1);
      return true;
    }
  }
  return false;
}

void StridedLoop::lengthen_small_tiles() {
  if (dimensions_.size() < 3 || dimensions_[0].size * dimensions_[1].size >= kSmallTile ||
      dimensions_[2].size < 2 * dimensions_[1].size)
    return;
  std::swap(dimensions_[1], dimensions_[2]);
  inner_dimensions_ = 3;
}

void StridedLoop::run(FunctionRef<void(const Tile&)> body) {
  if (numel_ == 0) return;
  for (size_t d = 1; d < dimensions_.size(); ++d) {
    for (size_t i = d; i > 0 && dimensions_[i].strides[0] < dimensions_[i - 1].strides[0]; --i) {
      std::swap(dimensions_[i], dimensions_[i - 1]);
    }
  }
  merge_dimensions();
  int64_t widest = kElementsPerTask;
  if (pair_transposed_dimension()) {
    widest /= std::min(dimensions_[1].size, kTransposedTileSide);
  } else {
    lengthen_small_tiles();
  }
  const int64_t columns = std::min(dimensions_[0].size, widest / 16 * 16);
  // Tiles whose rows alternate in memory stay in the cache together.
  const int64_t elements = inner_dimensions_ > 2 ? 4 * kSmallTile : kElementsPerTask;
  run_tiles(std::min(dimensions_[1].size, elements / columns), columns, true, body);
}

void StridedLoop::run_in_order(FunctionRef<void(const Tile&)> body) {
  if (numel_ == 0) return;
  merge_dimensions();
  run_tiles(dimensions_[1].size, dimensions_[0].size, false, body);
}

void StridedLoop::run_tiles(int64_t rows, int64_t columns, bool threaded,
                            FunctionRef<void(const Tile&)> body) const {
  const Dimension& across = dimensions_[0];
  const Dimension& down = dimensions_[1];
  const int64_t tiles_across = ceil_div(across.size, columns);
  const int64_t tiles_down = ceil_div(down.size, rows);
  const int64_t count = numel_ / (across.size * down.size) * tiles_across * tiles_down;
  parallel_for(
      count, threaded ? grain_for(rows * columns) : count, [&](int64_t begin, int64_t end) {
        Tile tile;
        for (int64_t index = begin; index < end; ++index) {
          std::array<int64_t, kMaxOperands> offsets{};
          int64_t rest = index;
          const auto step = [&](const Dimension& dimension, int64_t places, int64_t length) {
            if (places == 1) return length;
            const int64_t first = rest % places * length;
            rest /= places;
            for (size_t i = 0; i < operands_; ++i) offsets[i] += first * dimension.strides[i];
            return std::min(length, dimension.size - first);
          };
          tile.columns = step(across, tiles_across, columns);
          size_t d = 2;
          for (; d < inner_dimensions_; ++d) step(dimensions_[d], dimensions_[d].size, 1);
          tile.rows = step(down, tiles_down, rows);
          for (; rest > 0; ++d) step(dimensions_[d], dimensions_[d].size, 1);
          for (size_t i = 0; i < operands_; ++i) {
            tile.planes[i] = {origins_[i].data + offsets[i], down.strides[i], across.strides[i],
                              origins_[i].dtype};
          }
          body(tile);
        }
      });
}

}  // namespace rushlight::cpu
