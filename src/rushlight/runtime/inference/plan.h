// What a group does for one shape of its inputs. See Note [The inference engine] in engine.h.
#pragma once

#include <typeinfo>

#include "rushlight/core/access.h"
#include "rushlight/cpu/relayout.h"
#include "rushlight/ir/datum.h"
#include "rushlight/ops/fusion/forms.h"

namespace rushlight::inference {

class Layer;

/// Some floats that one step writes, or that come from outside. An input of another dtype is
/// converted.
struct Region {
  enum Home : uint8_t { Arena, Input, Output, Constant };

  int64_t size;
  Home home = Arena;
  int64_t position = 0;  // The offset in the arena, or the number of the input.
  Reader constant{Tensor()};

  // As far as the steps have been recorded.
  const Layer* writer = nullptr;
  bool is_read = false;
};

/// Where an operand starts.
struct Place {
  int32_t region = -1;
  int64_t offset = 0;
  /// The distance between its rows of channels. Zero if the layer takes no other than the present.
  int64_t pixel_stride = 0;

  explicit operator bool() const { return region >= 0; }
};

/// A `cpu::ImageInput`, before memory is given out.
struct Source {
  Place place;
  cpu::BatchShape shape = {};
  ImageLayout layout = ImageLayout::ChannelsLast;
  std::array<Place, 3> affine = {};  // Means, scales and shifts, or none.
  int64_t sample_stride = 0;
  cpu::Activation activation = {};

  bool has_transform() const { return affine[0] || activation.kind != cpu::ActivationKind::None; }
  int64_t numel() const { return shape.batch * shape.channels * shape.pixels; }
  bool is_dense() const { return place.pixel_stride == 0 || place.pixel_stride == shape.channels; }
};

using Sources = std::span<const cpu::ImageInput<float>>;

struct Target : cpu::ImageOutput<float> {
  float* averages;
};

/// A kernel with its sizes and weights. Many threads may run it at once.
class Layer {
 public:
  virtual ~Layer() = default;
  virtual void run(Sources sources, const Target& target) const = 0;
  /// Its name in a profile.
  virtual std::string name() const = 0;

  virtual bool takes_transform() const { return false; }
  virtual bool takes_epilogue() const { return false; }

  /// Null unless the layer is of this final class. It is several times faster than a dynamic_cast.
  template <class Kind>
  const Kind* as() const {
    return &typeid(*this) == &typeid(Kind) ? static_cast<const Kind*>(this) : nullptr;
  }
};

/// A tensor over a layer's operand, with the sizes and strides of `geometry`.
Tensor wrap(const float* data, const Tensor& geometry);

/// Fills a region. Until memory is planned, it is the only step that writes there.
struct Step {
  std::shared_ptr<const Layer> layer;
  SmallVector<Source, 1> sources;
  Place target;
  Place residual = {};
  cpu::Activation activation = {};
  Place averages = {};  // A second region that a block may fill, with the mean of each plane.

  template <class Kind>
  const Kind* as() const {
    return layer ? layer->as<Kind>() : nullptr;
  }
  void for_each_read(FunctionRef<void(Place&)> visit);
};

/// A tensor that a call brings.
struct Input {
  explicit Input(Tensor given);

  /// The images that the storage holds as channels-last bytes behind planar strides, or zeros.
  ImageShape hidden() const;
  /// Its offset in its region, which is all of a form, and otherwise starts with the tensor.
  int64_t offset() const { return form ? tensor.offset() : 0; }

  Tensor tensor;
  Ref<const ImageForm> form;  // Null unless it is pending.
};

/// The contents of a placeholder's storage. Reading its bytes throws.
class Placeholder final : public Form {
 public:
  Placeholder(int32_t region, ImageShape hidden) : region(region), hidden(hidden) {}

  /// Null for a tensor with values.
  static const Placeholder* of(const Tensor& tensor);
  Ref<Buffer> settle() const override;

  // A write in place moves the storage to a new region, so no region is ever written twice.
  mutable int32_t region;
  mutable ImageShape hidden;  // As Input's.
  int32_t input = -1;         // The number of the input whose storage this stands for, if any.
};

struct Plan {
  void run(std::span<const Input> inputs, std::span<ir::Datum> outputs) const;

  std::vector<Region> regions;
  std::vector<Step> steps;
  std::vector<ir::Datum> results;            // With placeholders for their tensors.
  std::vector<const Placeholder*> contents;  // Of those tensors, in order. Null for a constant.
  int64_t arena_floats = 0;
};

}  // namespace rushlight::inference
