#include "rushlight/cpu/resample/padding.h"

#include <algorithm>
#include <bit>

#include "rushlight/base/thread_pool.h"
#include "rushlight/cpu/kernels/convert.h"

namespace rushlight::cpu {
namespace {

bool only_selects(const AxisMap<float>& axis) {
  return axis.most_taps() <= 1 &&
         std::ranges::all_of(axis.weights, [](float weight) { return weight == 1; });
}

/// Negative for a target that gets the fill.
int64_t source_of(const AxisMap<float>& axis, int64_t target) {
  return axis.taps(target) > 0 ? axis.indices[axis.starts[target]] : -1;
}

/// How many targets, from one that has a source up to `end`, read consecutive sources.
int64_t run_length(const AxisMap<float>& axis, int64_t first, int64_t end) {
  const int64_t shift = source_of(axis, first) - first;
  int64_t last = first + 1;
  while (last < end && source_of(axis, last) == last + shift) ++last;
  return last - first;
}

}  // namespace

bool try_pad_planes(const ImageMap<float>& map, int64_t planes, const float* source, float fill,
                    float* target) {
  const AxisMap<float>&rows = map[1], &columns = map[2];
  const int64_t height = rows.targets(), width = columns.targets();
  if (map[0].sources != 1 || map[0].targets() != 1 || map[0].taps(0) != 1 || width < 16 ||
      !std::ranges::all_of(map, only_selects) || source_of(columns, width / 2) < 0)
    return false;
  // The columns around the middle are copied, and the others are moved one by one.
  int64_t left = width / 2;
  while (left > 0 && source_of(columns, left) > 0 &&
         source_of(columns, left - 1) + 1 == source_of(columns, left))
    --left;
  const int64_t run = run_length(columns, left, width);
  if (4 * run < 3 * width) return false;

  constexpr int64_t kSize = sizeof(float);
  const int64_t stride = columns.sources, in_cache = grain_for(8 * width);
  const ConvertKernels& kernels = convert_kernels();
  parallel_for(planes * height, grain_for(width), [&](int64_t line, int64_t end) {
    for (int64_t count; line < end; line += count) {
      const int64_t y = line % height, row = source_of(rows, y);
      float* const to = target + line * width;
      count = row < 0 ? 1 : run_length(rows, y, std::min({height, y + end - line, y + in_cache}));
      if (row < 0) {
        kernels.fill(std::bit_cast<uint32_t>(fill), reinterpret_cast<uint32_t*>(to), width);
        continue;
      }
      const float* const from = source + (line / height * rows.sources + row) * stride;
      kernels.copy({reinterpret_cast<const uint8_t*>(from + source_of(columns, left)),
                    stride * kSize, reinterpret_cast<uint8_t*>(to + left), width * kSize, count,
                    run * kSize});
      for (int64_t x = left == 0 ? run : 0; x < width; x += x + 1 == left ? run + 1 : 1) {
        const int64_t column = source_of(columns, x), step = column < 0 ? 0 : stride;
        const float* const value = column < 0 ? &fill : from + column;
        for (int64_t i = 0; i < count; ++i) to[i * width + x] = value[i * step];
      }
    }
  });
  return true;
}

}  // namespace rushlight::cpu
