// Resampling, padding and the rearranging of images.

#include <cmath>

#include "rushlight/onnx/export/rule.h"
#include "rushlight/onnx/export/rules/taps.h"

namespace rushlight::onnx::exporter {
namespace {

using cpu::Interpolation;

/// The arguments of `_interpolate`.
class Resizing {
 public:
  explicit Resizing(const Call& c)
      : extent_(c.sizes(1)), aligns_(c.flag(4)), antialiases_(c.flag(5)), scales_(extent_.size()) {
    const std::string& name = c.text(3);
    mode_ = name == "nearest"         ? Interpolation::Nearest
            : name == "nearest-exact" ? Interpolation::NearestExact
            : name == "bicubic"       ? Interpolation::Cubic
            : name == "lanczos"       ? Interpolation::Lanczos
                                      : Interpolation::Linear;
    for (size_t d = 0; c.has(2) && !aligns_ && d < scales_.size(); ++d) {
      refuse_unless(c.list(2).at(d).known() != nullptr, "needs constant scales");
      scales_[d] = c.list(2)[d].known()->item<double>();
    }
  }

  Wire apply(Wire x) const {
    if (const Wire whole = is_nearest() ? repeat_pixels(x) : resize(x)) return whole;
    for (int64_t dim = 2; dim < x.rank(); ++dim) {
      const Size from = x.size(dim), to = extent_[dim - 2];
      if (!are_static({from, to})) {
        x = resize_dynamic_axis(x, dim);
      } else if (from != to || scales_[dim - 2] != 0) {
        const cpu::InterpolationAxis axis{from.value(), to.value(), scales_[dim - 2],
                                          mode_,        aligns_,    antialiases_};
        x = Taps(cpu::interpolation_map<double>(axis)).weighted_sum(x, dim);
      }
    }
    return x;
  }

  bool is_nearest() const { return mode_ < Interpolation::Linear; }

 private:
  Sizes sizes_for(Wire x) const { return join(part(x.sizes(), 0, 2), extent_); }

  static Wire floats(const std::vector<float>& values) {
    const Tensor list = Tensor::allocate({std::ssize(values)}, DType::Float32);
    std::ranges::copy(values, Writer(list).data<float>());
    return constant(list);
  }

  /// Only for whole factors do all runtimes pick the pixels that we do.
  Wire repeat_pixels(Wire x) const {
    std::vector<float> factors{1, 1};
    for (int64_t dim = 2; dim < x.rank(); ++dim) {
      const Size to = extent_[dim - 2], ratio = to / x.size(dim);
      const bool is_whole = ratio.is_static() && ratio * x.size(dim) == to;
      const double scale = scales_[dim - 2];
      if (is_whole ? scale != 0 && scale != static_cast<double>(ratio.value())
                   : to.is_static() || scale < 1 || scale != std::floor(scale))
        return {};
      factors.push_back(static_cast<float>(is_whole ? static_cast<double>(ratio.value()) : scale));
    }
    if (opset() < 9)
      return emit("Upsample", {x}, x.dtype(), sizes_for(x),
                  {{"mode", "nearest"}, {"scales", factors}});
    if (opset() < 11)
      return emit(opset() < 10 ? "Upsample" : "Resize", {x, floats(factors)}, x.dtype(),
                  sizes_for(x), {{"mode", "nearest"}});
    return emit("Resize", {x, opset() < 13 ? floats({}) : Wire(), floats(factors)}, x.dtype(),
                sizes_for(x),
                {{"mode", "nearest"},
                 {"nearest_mode", "floor"},
                 {"coordinate_transformation_mode", "asymmetric"}});
  }

  /// Resize serves where the scales are the ratios of the sizes.
  Wire resize(Wire x) const {
    if (opset() < 11 || antialiases_) return {};
    for (int64_t dim = 2; dim < x.rank(); ++dim) {
      const Size from = x.size(dim), to = extent_[dim - 2];
      const double scale = scales_[dim - 2];
      if (are_static({from, to}) ? scale != 0 && scale * static_cast<double>(from.value()) !=
                                                     static_cast<double>(to.value())
                                 : scale != std::floor(scale))
        return {};
    }
    const Wire nothing = opset() < 13 ? floats({}) : Wire();
    return emit("Resize", {x, nothing, nothing, integers(sizes_for(x))}, x.dtype(), sizes_for(x),
                {{"mode", mode_ == Interpolation::Cubic ? "cubic" : "linear"},
                 {"coordinate_transformation_mode", aligns_ ? "align_corners" : "half_pixel"}});
  }

  /// As cpu::interpolation_map, but when the model runs.
  Wire resize_dynamic_axis(Wire x, int64_t dim) const {
    refuse_unless(mode_ <= Interpolation::Linear && !antialiases_,
                  "needs static sizes in this mode");
    const auto real = [](Wire number) { return cast(number, DType::Float32); };
    const Size from = x.size(dim), to = extent_[dim - 2];
    const Wire step = scales_[dim - 2] != 0
                          ? scalar(1 / scales_[dim - 2], DType::Float32)
                          : formula(aligns_ ? "(from - 1) / larger(to - 1, 1)" : "from / to",
                                    "from to", {real(from.wire()), real(to.wire())});
    const Wire last = real((from - 1).wire());
    const Wire position = formula(mode_ == Interpolation::NearestExact ? "(i + 0.5) * step"
                                  : is_nearest() || aligns_            ? "i * step"
                                                            : "larger((i + 0.5) * step - 0.5, 0)",
                                  "i step", {real(arange(to)), step});
    const auto pixels = [&](Wire at) {
      return take(x, dim, cast(minimum(at, last), DType::Int64));
    };
    if (is_nearest()) return pixels(position);
    const Wire left = emit_like("Floor", {position});
    const Wire weight = along(cast(position - left, x.dtype()), dim, x.rank());
    return pointwise("lerp", {pixels(left), pixels(left + 1), weight});
  }

  Sizes extent_;
  bool aligns_, antialiases_;
  std::vector<double> scales_;  // Or 0, to derive one from the sizes.
  Interpolation mode_;
};

Results interpolate(const Call& c) {
  const Resizing resizing(c);
  if (c[0].is_floating() || resizing.is_nearest()) return resizing.apply(c[0]);
  return formula("round(clamp(x, 0, 255))", "x", {resizing.apply(cast(c[0], DType::Float32))});
}

Results affine_grid(const Call& c) {
  const Sizes extent = part(c.sizes(1), 2);
  const auto rank = std::ssize(extent);
  const Sizes sizes = join({c[0].size(0)}, extent, {rank});
  const auto is_long = [](Size size) { return size.is_static() && size.value() > 1; };
  if (opset() >= 20 && std::ranges::all_of(extent, is_long)) {
    return emit("AffineGrid", {c[0], integers(c.sizes(1))}, c.dtype(), sizes,
                {{"align_corners", c.flag(2) ? 1 : 0}});
  }
  // The grid is the sum of one term for each axis, whose coordinates go from -1 to 1.
  const auto column = [&](int64_t i) {
    return reshape(select(c[0], 2, i), join({c[0].size(0)}, Sizes(rank, 1), {rank}));
  };
  Wire grid = column(rank);
  for (int64_t d = 0; d < rank; ++d) {
    const Wire coordinates =
        formula(c.flag(2) ? "(2 * i + 1 - n) / (n - T(n > 1))" : "(2 * i + 1 - n) / n", "i n",
                {cast(arange(extent[d]), c.dtype()), cast(extent[d].wire(), c.dtype())});
    grid = grid + along(coordinates, d + 1, rank + 2) * column(rank - 1 - d);
  }
  return grid;
}

Results grid_sample(const Call& c) {
  constexpr const char* kModes[][3] = {{"bilinear", "nearest", "bicubic"},
                                       {"linear", "nearest", "cubic"}};
  constexpr const char* kPaddings[] = {"zeros", "border", "reflection"};
  refuse_unless(c[0].rank() == 4 || opset() >= 20, "needs a GridSample for 5-D inputs");
  const Sizes sizes = join(part(c[0].sizes(), 0, 2), part(c[1].sizes(), 1, c[1].rank() - 1));
  return emit("GridSample", {c[0], c[1]}, c.dtype(), sizes,
              {{"mode", kModes[opset() >= 20 ? 1 : 0][c.integer(2)]},
               {"padding_mode", kPaddings[c.integer(3)]},
               {"align_corners", c.flag(4) ? 1 : 0}});
}

Results pad_rule(const Call& c) {
  const bool has_mode = c.arguments.size() > 3;
  const std::string mode = has_mode ? c.text(2) : "constant";
  const size_t value = has_mode ? 3 : 2;
  const Sizes given = c.sizes(1);
  Wire x = c[0];
  const int64_t rank = x.rank();
  Sizes amounts(2 * rank);
  for (int64_t i = 0; i < std::ssize(given); ++i)
    amounts[i % 2 * rank + rank - 1 - i / 2] = given[i];
  if (mode != "circular")
    return pad(x, amounts, mode == "replicate" ? "edge" : mode.c_str(), c[value]);
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t before = amounts[d].value(), after = amounts[rank + d].value();
    x = slice(x, d, std::max<int64_t>(-before, 0), after < 0 ? after : INT64_MAX);
    Wires pieces{x};
    if (before > 0) pieces.insert(pieces.begin(), slice(x, d, -before));
    if (after > 0) pieces.push_back(narrow(x, d, 0, after));
    x = concat(pieces, d);
  }
  return x;
}

/// Splits the last three dimensions into five, permutes those, and joins them into three.
Wire regroup(Wire x, const Sizes& split, IntArray order, const Sizes& joined) {
  const Sizes batch = part(x.sizes(), 0, x.rank() - 3);
  Shape dims{0};
  for (const int64_t dim : order) dims.push_back(dim + 1);
  return reshape(permute(reshape(x, join({product(batch)}, split)), dims), join(batch, joined));
}

Results pixel_shuffle(const Call& c) {
  const Wire x = c[0];
  const Size r = c.size(1), channels = x.size(-3) / (r * r), height = x.size(-2),
             width = x.size(-1);
  const Sizes joined{channels, height * r, width * r};
  if (opset() >= 11 && x.rank() == 4 && x.is_floating())
    return emit("DepthToSpace", {x}, x.dtype(), join({x.size(0)}, joined),
                {{"blocksize", r.value()}, {"mode", "CRD"}});
  return regroup(x, {channels, r, r, height, width}, {0, 3, 1, 4, 2}, joined);
}

Results pixel_unshuffle(const Call& c) {
  const Size r = c.size(1), channels = c[0].size(-3), height = c[0].size(-2) / r,
             width = c[0].size(-1) / r;
  return regroup(c[0], {channels, height, r, width, r}, {0, 2, 4, 1, 3},
                 {channels * r * r, height, width});
}

Results channel_shuffle(const Call& c) {
  const Wire x = c[0];
  const Wire groups =
      reshape(x, join({x.size(0), c.size(1), x.size(1) / c.size(1)}, part(x.sizes(), 2)));
  return reshape(transpose(groups, 1, 2), x.sizes());
}

Results im2col(const Call& c) {
  const Sizes kernel = c.sizes(1, 2), dilation = c.sizes(2, 2), stride = c.sizes(4, 2);
  const int64_t rows = c[0].rank() - 2;
  const Sizes amounts = join(Sizes(rows), c.sizes(3, 2));
  Wire x = pad(c[0], join(amounts, amounts));
  for (const int64_t d : {1, 0}) {
    const Size count = (x.size(rows + d) - (dilation[d] * (kernel[d] - 1) + 1)) / stride[d] + 1;
    x = take(
        x, rows + d,
        unsqueeze(arange(kernel[d]) * dilation[d].wire(), 1) + arange(count) * stride[d].wire());
  }
  return flatten(flatten(transpose(x, -3, -2), rows + 2), rows - 1, rows + 2);
}

Results col2im(const Call& c) {
  const Wire x = c[0].rank() == 2 ? unsqueeze(c[0], 0) : c[0];
  const Sizes extent = c.sizes(1, 2), kernel = c.sizes(2, 2), padding = c.sizes(4, 2);
  const Wire y = emit("Col2Im", {x, integers(extent), integers(kernel)}, x.dtype(),
                      join({x.size(0), x.size(1) / product(kernel)}, extent),
                      {{"dilations", c.ints(3, 2)},
                       {"pads", values_of(join(padding, padding))},
                       {"strides", c.ints(5, 2)}});
  return c[0].rank() == 2 ? squeeze(y, {0}) : y;
}

constexpr const char* kGridSamplers = "grid_sampler grid_sampler_2d grid_sampler_3d";

constexpr Rule kRules[] = {
    {"_interpolate", 7, interpolate,
     "dynamic image sizes with `antialias` or bicubic; uint8 except in the nearest modes"},
    {"_interpolate", 11, interpolate,
     "dynamic image sizes with `antialias`, or bicubic with a fractional scale"},
    {"affine_grid_generator", 7, affine_grid},
    {kGridSamplers, 16, grid_sample, "5-D inputs"},
    {kGridSamplers, 20, grid_sample},
    {"pad constant_pad_nd", 7, pad_rule},
    {"pixel_shuffle", 7, pixel_shuffle},
    {"pixel_unshuffle", 7, pixel_unshuffle},
    {"channel_shuffle", 7, channel_shuffle},
    {"_im2col", 7, im2col},
    {"_col2im", 18, col2im},
};

}  // namespace

std::span<const Rule> image_rules() { return kRules; }

}  // namespace rushlight::onnx::exporter
