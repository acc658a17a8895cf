// Hands out placeholders, and knows where their elements will lie.
#pragma once

#include "rushlight/runtime/inference/plan.h"
#include "rushlight/runtime/inference/weights.h"

namespace rushlight::inference {

/// Throws, and so leaves the group to the interpreter, unless `holds`.
void require(bool holds, const char* what);

/// A tensor's elements in a region.
struct View {
  int32_t region;
  Tensor geometry;  // Only its sizes, strides and offset count.

  Place place(int64_t pixel_stride = 0) const { return {region, geometry.offset(), pixel_stride}; }
};

bool is_same(const View& a, const View& b);

/// Orders of dimensions, innermost first: that of channels-last images, that of a contiguous
/// tensor, and that in which a dense view lies.
Shape image_order(int64_t rank);
Shape row_order(int64_t rank);
Shape order_of(const View& view);

/// The view as evenly spaced rows, if it is that in this order. The first `inner` dimensions make a
/// row, and the last counts the samples.
std::optional<Source> as_rows(const View& view, IntArray order, size_t inner = 1);

class Recorder {
 public:
  explicit Recorder(Weights& weights) : weights(weights) {}

  Tensor add_input(const Input& input, int32_t index);
  void add_result(const ir::Datum& result);
  void add_step(Step step);

  /// A placeholder with dense strides, in a new region. If `hidden` has a layout, the strides are
  /// contiguous and the bytes channels-last.
  Tensor allocate(IntArray sizes, IntArray strides, ImageShape hidden = {});
  /// Channels-last bytes, behind the strides of `visible`.
  Tensor allocate_images(IntArray sizes, ImageLayout visible);
  /// For the elements of `model` or values computed from them, in an order that is quick to write.
  Tensor allocate_like(const Tensor& model, IntArray strides);

  /// Takes a placeholder or a float32 constant.
  View locate(const Tensor& tensor);

  /// As `as_rows`, but copies what is not in that order, or not `dense` if that is asked for.
  Source rows(const View& view, IntArray order, size_t inner = 1, bool dense = false);
  /// In either layout.
  Source images(const Tensor& tensor);
  /// Where a layer writes newly allocated images.
  Place image_target(const Tensor& images) { return locate(images).place(images.size(1)); }

  /// `target` fills its region.
  void copy(const View& source, const View& target);
  /// Stands for writing `values`, which nothing else refers to, over `target`.
  void overwrite(const Tensor& target, const Tensor& values);

  Weights& weights;
  Plan plan;

 private:
  int32_t add_region(Region region);
};

}  // namespace rushlight::inference
