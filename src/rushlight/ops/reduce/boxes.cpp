#include <algorithm>

#include "rushlight/core/access.h"
#include "rushlight/cuda/kernel.h"
#include "rushlight/ops/common.h"

namespace rushlight {
namespace {

/// The survivors so far, side by side, so that a candidate meets a whole block of them at once.
/// The empty boxes that fill the last block overlap nothing.
template <class T>
struct BoxBlock {
  static constexpr int kSize = 16;
  T left[kSize]{}, top[kSize]{}, right[kSize]{}, bottom[kSize]{}, area[kSize]{};

  bool suppresses(const T* box, T own_area, T threshold) const {
    T overlaps[kSize];
    for (int i = 0; i < kSize; ++i) {
      const T width = std::min(right[i], box[2]) - std::max(left[i], box[0]);
      const T height = std::min(bottom[i], box[3]) - std::max(top[i], box[1]);
      const T shared = (width + std::abs(width)) * (height + std::abs(height)) * T{0.25};
      overlaps[i] = shared / (area[i] + own_area - shared);
    }
    int hits = 0;
    for (const T overlap : overlaps) hits += overlap > threshold;
    return hits > 0;
  }
};

template <class T>
void mark_survivors(const T* box, const int64_t* groups, int64_t count, T threshold,
                    bool* survives) {
  std::vector<BoxBlock<T>> blocks;
  for (int64_t i = 0, kept = 0; i < count; ++i, box += 4) {
    if (groups && i > 0 && groups[i] != groups[i - 1]) {
      blocks.clear();
      kept = 0;
    }
    const T area = (box[2] - box[0]) * (box[3] - box[1]);
    survives[i] = std::ranges::none_of(
        blocks, [&](const BoxBlock<T>& block) { return block.suppresses(box, area, threshold); });
    if (!survives[i]) continue;
    const int64_t lane = kept++ % BoxBlock<T>::kSize;
    BoxBlock<T>& block = lane == 0 ? blocks.emplace_back() : blocks.back();
    block.left[lane] = box[0];
    block.top[lane] = box[1];
    block.right[lane] = box[2];
    block.bottom[lane] = box[3];
    block.area[lane] = area;
  }
}

}  // namespace

Tensor surviving_boxes_kernel(const Tensor& boxes, const Tensor& groups, double iou_threshold) {
  check_floating(boxes, "boxes");
  check_rank(boxes, "boxes", 2);
  check_sizes(boxes, "boxes", {boxes.size(0), 4});
  check_sizes(groups, "groups", {boxes.size(0)});
  check_dtype(groups, "groups", DType::Int64);
  const Tensor runs = groups.defined() ? contiguous(groups) : groups;
  const Tensor rows = contiguous(widen(boxes));
  Tensor survives = Tensor::allocate({rows.size(0)}, DType::Bool, rows.device());
  if (rows.is_cuda()) {
    cuda::Kernel("boxes.cu", "suppress_boxes", cuda::Definitions().type("T", rows.dtype()))
        .launch({.block = {cuda::kBlockThreads}}, cuda::read(rows), cuda::read(runs),
                cuda::write(survives), rows.size(0), iou_threshold);
    return survives;
  }
  const Reader in(rows), run(runs);
  const Writer out(survives);
  if (rows.dtype() == DType::Float64) {
    mark_survivors(in.data<double>(), run.data<int64_t>(), rows.size(0), iou_threshold,
                   out.data<bool>());
  } else {
    mark_survivors(in.data<float>(), run.data<int64_t>(), rows.size(0),
                   static_cast<float>(iou_threshold), out.data<bool>());
  }
  return survives;
}

}  // namespace rushlight
