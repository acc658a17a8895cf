// Resizing and sampling.
#include <cmath>
#include <numeric>

#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

enum Mode { kNearest, kLinear, kCubic };
enum Mapping { kHalfPixel, kPyTorch, kAlignCorners, kAsymmetric, kSymmetric, kShifted, kCrop };
enum Rounding { kPreferFloor, kPreferCeil, kFloor, kCeil };

Symbol real(Int value) { return cast(integers({value}, 0), DType::Float64); }

/// A tensor of settings, which training leaves alone.
Symbol settings(Symbol values) {
  return cast(values->data.defined() ? constant(values->data) : call("detach", {values}, *values),
              DType::Float64);
}

/// Empty tensors stand for inputs that are left out, in the opsets that need them.
Symbol given(Symbol input) {
  return input && input.known_rank() == 1 && input.expected_size(0) == 0 ? Symbol() : input;
}

struct Axis {
  int64_t index;
  Int from, to;
  Symbol scale;       // Null if `to` over `from` is the scale.
  Symbol start, end;  // Of the region, for kCrop.

  std::optional<double> known_scale() const {
    return scale && scale.is_constant() ? std::optional(scale->data.item<double>()) : std::nullopt;
  }
  bool is_whole() const {
    const double known = known_scale().value_or(0);
    return known >= 1 && known == std::floor(known);
  }
};

class Resizer {
 public:
  explicit Resizer(const Call& node) : node_(node), x_(node[0]) {
    const bool is_early = node.opset < 11;
    mode_ = static_cast<Mode>(node.choice("mode", "nearest linear cubic"));
    mapping_ = is_early ? kAsymmetric
                        : static_cast<Mapping>(node.choice(
                              "coordinate_transformation_mode",
                              "half_pixel pytorch_half_pixel align_corners asymmetric "
                              "half_pixel_symmetric tf_half_pixel_for_nn tf_crop_and_resize"));
    rounding_ = is_early ? kFloor
                         : static_cast<Rounding>(node.choice(
                               "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"));
    Symbol scales = given(node.optional(is_early ? 1 : 2));
    if (const Attribute* attribute = node.find("scales")) scales = constant(floats_of(*attribute));
    const Symbol lengths = is_early ? Symbol() : given(node.optional(3));
    RL_CHECK(scales || lengths, "it has neither scales nor sizes");
    Sizes indices = node.list("axes");
    if (indices.empty())
      for (int64_t d = 0; d < x_.rank(); ++d) indices.push_back(d);
    RL_CHECK(std::ssize(indices) <= x_.rank(), "it has too many axes");
    for (const int64_t index : indices) axes_.push_back({x_.axis(index), size(x_, index)});
    lengths ? set_lengths(ints(lengths, std::ssize(axes_))) : set_scales(settings(scales));
    for (int64_t i = 0; mapping_ == kCrop && i < std::ssize(axes_); ++i) {
      axes_[i].start = select(settings(node[1]), 0, i);
      axes_[i].end = select(settings(node[1]), 0, std::ssize(axes_) + i);
    }
  }

  Symbol run() const {
    const char* mode = native_mode();
    return branch(
        is_true(mode ? suits_operator() : 0), [&] { return Symbols{interpolate(mode)}; },
        [&] { return Symbols{resample()}; })[0];
  }

 private:
  void set_scales(Symbol scales) {
    const int64_t count = scales.expected_size(0);
    RL_CHECK(count == kUnknown || count == std::ssize(axes_), "it needs a scale for each axis");
    for (int64_t i = 0; i < std::ssize(axes_); ++i) {
      Axis& axis = axes_[i];
      axis.scale = select(scales, 0, i);
      // A product with a short binary fraction is exact. Any other is rounded as ONNX's is.
      constexpr double kSteps = 64;
      const double steps = axis.known_scale().value_or(0) * kSteps;
      if (steps >= 1 && steps <= INT32_MAX && steps == std::floor(steps)) {
        const int64_t divisor = std::gcd(static_cast<int64_t>(steps), static_cast<int64_t>(kSteps));
        axis.to = floor_divide(axis.from * (static_cast<int64_t>(steps) / divisor),
                               static_cast<int64_t>(kSteps) / divisor);
      } else {
        axis.to = to_int(cast(real(axis.from) * axis.scale, DType::Float32));
      }
    }
  }

  void set_lengths(const Ints& lengths) {
    RL_CHECK(lengths.size() == axes_.size(), "it needs a size for each axis");
    const int policy = node_.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    Symbol scale;
    for (size_t i = 0; i < axes_.size(); ++i) {
      axes_[i].to = lengths[i];
      if (policy == 0) continue;
      const Symbol own = real(lengths[i]) / real(axes_[i].from);
      scale = scale ? map(policy == 1 ? "minimum" : "maximum", {scale, own}) : own;
    }
    if (policy == 0) return;
    for (Axis& axis : axes_) {
      axis.scale = scale;
      axis.to = to_int(real(axis.from) * scale + 0.5);
    }
  }

  /// The mode in which `_interpolate` computes the same, or null.
  const char* native_mode() const {
    const int64_t rank = x_.rank() - 2;
    if (rank < 1 || rank > 3 || !x_.is_floating() || node_.flag("antialias")) return nullptr;
    const bool is_centred = mapping_ == kHalfPixel || mapping_ == kPyTorch;
    if (mode_ == kNearest) {
      if (mapping_ == kAsymmetric && rounding_ == kFloor) return "nearest";
      return is_centred && rounding_ == kPreferCeil ? "nearest-exact" : nullptr;
    }
    if (!is_centred && mapping_ != kAlignCorners) return nullptr;
    if (mode_ == kLinear) return rank == 1 ? "linear" : rank == 2 ? "bilinear" : "trilinear";
    const bool is_standard =
        node_.real("cubic_coeff_a", -0.75) == -0.75 && !node_.flag("exclude_outside");
    return rank == 2 && is_standard ? "bicubic" : nullptr;
  }

  /// Whether `_interpolate` is told the scale, which need not be the ratio of the sizes then.
  /// One just above 1 may keep the size, and the operator would copy the axis.
  bool passes_scale(const Axis& axis) const {
    const double scale = axis.known_scale().value_or(1);
    return mode_ == kLinear && mapping_ != kAlignCorners && axis.index >= 2 &&
           (scale < 1 || (scale >= 1.5 && !axis.is_whole()));
  }

  /// 1 if only the image is resized, and the operator maps its pixels alike.
  Int suits_operator() const {
    Int suits = 1;
    for (const Axis& axis : axes_) {
      const bool is_ratio =
          !axis.scale || axis.is_whole() || (mapping_ == kAlignCorners && axis.known_scale());
      if (!is_ratio && !passes_scale(axis)) return 0;
      if (axis.index < 2) {
        suits = suits * is_equal(axis.to, axis.from);
      } else if (mapping_ == kPyTorch && !axis.is_whole()) {
        suits = suits * (1 - is_equal(axis.to, 1));
      }
    }
    return suits;
  }

  Symbol interpolate(const char* mode) const {
    Ints lengths = sizes(x_, 2);
    std::vector<ir::Var*> scales;
    for (const Axis& axis : axes_) {
      if (axis.index >= 2) lengths[axis.index - 2] = axis.to;
      if (!passes_scale(axis)) continue;
      scales.resize(lengths.size(), var_of(0.0));  // Zero stands for the ratio.
      scales[axis.index - 2] = var_of(axis.known_scale().value_or(0));
    }
    return call("_interpolate",
                {x_, lengths, scales.empty() ? Arg(nullptr) : emitter().builder.tuple(scales), mode,
                 mapping_ == kAlignCorners, false});
  }

  /// Where each output element lies in the input.
  Symbol coordinates(const Axis& axis) const {
    // Which neighbour is nearest can hang on the rounding, so that is done as ONNX Runtime does it.
    const DType dtype = mode_ == kNearest ? DType::Float32 : DType::Float64;
    const Symbol places = arange(0, axis.to, 1, dtype), from = cast(real(axis.from), dtype),
                 to = cast(real(axis.to), dtype),
                 scale = axis.scale ? cast(axis.scale, dtype) : to / from,
                 exact_to = axis.scale ? from * scale : to;
    const Symbol is_several = compare("gt", {to, 1});
    switch (mapping_) {
      case kHalfPixel:
        return (places + 0.5) / scale - 0.5;
      case kPyTorch:
        return where(is_several, (places + 0.5) / scale - 0.5, 0);
      case kAlignCorners:
        // See Note [Disputed results].
        if (axis.scale && !axis.known_scale() && !node_.find("keep_aspect_ratio_policy")) {
          raise_if(is_true(compare("gt", {exact_to - to, 1e-3})),
                   "ONNX's releases disagree on aligned corners where a scale gives no whole size");
        }
        return where(is_several, places * (from - 1) / (to - 1), 0);
      case kAsymmetric:
        return places / scale;
      case kSymmetric:
        return (places + 0.5) / scale - 0.5 + from / 2 * map("rsub", {to / exact_to, 1});
      case kShifted:
        return (places + 0.5) / scale;
      default: {
        const Symbol span = (axis.end - axis.start) * (from - 1);
        return where(is_several, places * span / (to - 1), span / 2) + axis.start * (from - 1);
      }
    }
  }

  Symbol nearest(const Axis& axis, Symbol places) const {
    // The early opsets round up where they shrink.
    const bool rounds_up = node_.opset < 11 && axis.known_scale().value_or(1) < 1;
    if (rounding_ == kCeil || rounds_up) return map("ceil", {places});
    if (rounding_ == kFloor) return map("floor", {places});
    constexpr double kHalf = 0.5 + 1e-6;  // A tie that has been rounded is still one.
    places = cast(places, DType::Float64);
    return rounding_ == kPreferFloor ? map("ceil", {places - kHalf})
                                     : map("floor", {places + kHalf});
  }

  Symbol filter(Symbol distances) const {
    const Symbol d = map("abs", {distances});
    if (mode_ == kLinear) return map("clamp_min", {map("rsub", {d, 1}), 0});
    const double a = node_.real("cubic_coeff_a", -0.75);
    const Symbol near = (d * (a + 2) - (a + 3)) * d * d + 1, far = (((d - 5) * d + 8) * d - 4) * a;
    return where(compare("le", {d, 1}), near, where(compare("lt", {d, 2}), far, 0));
  }

  Symbol pick(Symbol x, const Axis& axis, Symbol places) const {
    return index_select(x, axis.index,
                        map("clamp", {cast(flatten(places), DType::Int64), 0, axis.from - 1}));
  }

  Symbol blend(Symbol x, const Axis& axis, Symbol places) const {
    Int radius = mode_ == kLinear ? 1 : 2;
    Symbol squeeze = scalar(1.0, DType::Float64);
    if (node_.flag("antialias")) {
      squeeze = map("clamp_max", {axis.scale ? axis.scale : real(axis.to) / real(axis.from), 1});
      radius = to_int(map("ceil", {real(radius) / squeeze}));
    }
    places = unsqueeze(places, 1);
    const Symbol taps = map("floor", {places}) + arange(1 - radius, radius + 1, 1, DType::Float64);
    Symbol weights = filter((taps - places) * squeeze);
    if (node_.flag("exclude_outside")) weights = where(is_inside(axis, taps), weights, 0);
    weights = cast(weights / reduce("sum", weights, {1}, true), x.dtype());
    for (int64_t d = axis.index + 1; d < x.rank(); ++d) weights = unsqueeze(weights, -1);
    const Symbol values = call(
        "unflatten", {pick(x, axis, taps), axis.index, Ints{axis.to, radius * 2}}, x.blurred(1));
    return reduce("sum", values * weights, {axis.index + 1}, false);
  }

  static Symbol is_inside(const Axis& axis, Symbol places) {
    return compare("eq", {places, map("clamp", {places, 0, axis.from - 1})});
  }

  /// Any case, one axis at a time.
  Symbol resample() const {
    Symbol x = mode_ == kNearest || x_.is_floating() ? x_ : cast(x_, DType::Float32), is_kept;
    for (const Axis& axis : axes_) {
      const bool is_same =
          axis.scale ? axis.known_scale() == 1.0 : is_equal(axis.to, axis.from).is(1);
      if (is_same && mapping_ != kCrop && mapping_ != kShifted) continue;
      const Symbol places = coordinates(axis);
      x = mode_ == kNearest ? pick(x, axis, nearest(axis, places)) : blend(x, axis, places);
      if (mapping_ != kCrop) continue;
      const Symbol inside = along(is_inside(axis, places), axis.index, x.rank());
      is_kept = is_kept ? map("logical_and", {is_kept, inside}) : inside;
    }
    if (is_kept) x = where(is_kept, x, scalar(node_.real("extrapolation_value", 0), x.dtype()));
    return x.dtype() == x_.dtype() ? x : cast(map("round", {x}), x_.dtype());
  }

  const Call& node_;
  Symbol x_;
  Mode mode_;
  Mapping mapping_;
  Rounding rounding_;
  std::vector<Axis> axes_;
};

Symbol resize(Call& node) { return Resizer(node).run(); }

Symbol grid_sample(Call& node) {
  const int mode = node.choice("mode", "linear nearest cubic bilinear nearest bicubic") % 3;
  return call("grid_sampler",
              {node[0], cast(node[1], node[0].dtype()), mode,
               node.choice("padding_mode", "zeros border reflection"), node.flag("align_corners")});
}

Symbol affine_grid(Call& node) {
  const Ints shape = ints(node[1]);
  return call("affine_grid_generator", {node[0], shape, node.flag("align_corners")},
              of_rank(node[0].dtype(), std::ssize(shape)));
}

constexpr Rule kRules[] = {
    {"AffineGrid", 2, "align_corners", affine_grid},
    {"GridSample", 2, "align_corners mode padding_mode", grid_sample},
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resize},
    {"Upsample", 2, "mode scales", resize},
};

}  // namespace

Rules resize_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
