#include "rushlight/cpu/resample/resample.h"

#include <functional>

#include "rushlight/base/scratch.h"
#include "rushlight/cpu/resample/padding.h"
#include "rushlight/cpu/resample/row_plan.h"

namespace rushlight::cpu {

template <class T>
void resample(const ImageMap<T>& map, int64_t batch, int64_t channels, ImageInput<T> source, T fill,
              ImageOutput<T> target) {
  const ImageLayout layout = source.layout;
  const RowSource<T> images(
      layout, source, source_shape(map, batch, channels),
      std::ssize(map[0].indices) * std::ssize(map[1].indices) * map[2].sources);
  write_rows_in<T>(
      layout, target, target_shape(map, batch, channels), [&](T* data, int64_t stride) {
        if constexpr (std::is_same_v<T, float>) {
          if (layout == ImageLayout::Planar &&
              try_pad_planes(map, batch * channels, images.data(), fill, data))
            return;
        }
        const RowPlan<T> plan(map, batch, channels, layout, std::multiplies<T>(),
                              {images.pixel_stride(), stride});
        plan.for_each_block([&](const RowBlock<T>& block, int64_t channel) {
          const int64_t rows = block.span.channels < plan.kernels.lanes ? kRowsAtOnce : 1;
          const Scratch<T> scratch(rows * plan.source_row_elements());
          plan.kernels.sum(block, images.data() + channel, images.transform(channel), fill,
                           scratch.data(), data + channel);
        });
      });
}

template decltype(resample<float>) resample<float>;
template decltype(resample<double>) resample<double>;

}  // namespace rushlight::cpu
