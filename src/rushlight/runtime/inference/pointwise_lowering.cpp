#include "rushlight/runtime/inference/pointwise_lowering.h"

#include <cmath>

#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/create/factories.ops.h"
#include "rushlight/ops/pointwise/evaluate.h"
#include "rushlight/runtime/inference/layers.h"

namespace rushlight::inference {
namespace {

using cpu::Activation;
using enum cpu::ActivationKind;

/// The value of a number, or of a constant tensor with one element.
std::optional<double> number_in(const Value& argument) {
  const auto* tensor = argument.get_if<Tensor>();
  if (!tensor) return argument.to<double>();
  if (tensor->numel() != 1 || Placeholder::of(*tensor)) return {};
  return tensor->item().to<double>();
}

/// What the operator applies to its first argument, if kernels have that as an activation.
std::optional<Activation> activation_of(std::string_view name, Arguments arguments) {
  std::array<float, 2> numbers{};
  for (size_t i = 1; i < std::min<size_t>(arguments.size(), 3); ++i) {
    const std::optional<double> number = number_in(arguments[i]);
    if (!number || std::isnan(*number)) return {};
    numbers[i - 1] = static_cast<float>(*number);
  }
  if (name == "relu") return Activation{Relu};
  if (name == "hardtanh" || name == "_clamp") return Activation{Hardtanh, numbers[0], numbers[1]};
  if (name == "clamp_min") return Activation{Hardtanh, numbers[0], INFINITY};
  if (name == "clamp_max") return Activation{Hardtanh, -INFINITY, numbers[0]};
  if (name == "leaky_relu" || name == "_prelu") return Activation{LeakyRelu, numbers[0]};
  if (name == "silu") return Activation{Silu};
  if (name == "_gelu") return Activation{Gelu};
  if (name == "hardswish") return Activation{Hardswish};
  return {};
}

}  // namespace

bool PointwiseLowering::Formula::is(Gate other, double other_scale, double other_shift) const {
  // Relative, as a later factor may undo a tiny scale.
  const double tolerance = 1e-6 * std::abs(other_scale);
  return gate == other && std::isfinite(tolerance) && std::abs(scale - other_scale) <= tolerance &&
         std::abs(shift - other_shift) <= tolerance;
}

std::optional<Activation> PointwiseLowering::Formula::activation() const {
  if (times_x && is(Sigmoid, 1, 0)) return Activation{Silu};
  if (times_x && is(HalfErf, 0.5, 0.5)) return Activation{Gelu};
  if (times_x && is(Hardsigmoid, 1, 0)) return Activation{Hardswish};
  return {};
}

PointwiseLowering::Formula PointwiseLowering::formula_of(const View& view) const {
  const auto found = std::ranges::lower_bound(formulas_, view.region, {},
                                              [](const auto& entry) { return entry.first.region; });
  return found != formulas_.end() && is_same(found->first, view) ? found->second : Formula{view};
}

std::optional<PointwiseLowering::Formula> PointwiseLowering::formula_of(const Operator& op,
                                                                        Arguments arguments) {
  const std::string_view name = op.name;
  const bool is_sum = name == "add" && number_in(arguments[2]) == 1;
  const bool swaps = (is_sum || name == "mul") && number_in(arguments[0]);
  const auto& operand = arguments[swaps].to<Tensor>();
  if (!Placeholder::of(operand)) return {};
  const View view = recorder_.locate(operand);
  Formula result = formula_of(view);
  const std::optional<double> number =
      arguments.size() > 1 ? number_in(arguments[!swaps]) : std::nullopt;

  if (number && (name == "mul" || name == "true_divide")) {
    const double factor = name == "mul" ? *number : 1 / *number;
    result.scale *= factor;
    result.shift *= factor;
  } else if (number && is_sum && !result.times_x) {
    result.shift += *number;
  } else if (name == "mul" && Placeholder::of(arguments[1].to<Tensor>())) {
    Formula other = formula_of(recorder_.locate(arguments[1].to<Tensor>()));
    if (result.gate == Formula::Identity) std::swap(result, other);
    if (!is_same(result.x, other.x) || result.times_x || other.times_x ||
        !other.is(Formula::Identity, other.scale, 0))
      return {};
    return Formula{result.x, result.gate, result.scale * other.scale, result.shift * other.scale,
                   true};
  } else if (name == "sigmoid" || name == "hardsigmoid") {
    return Formula{view, name == "sigmoid" ? Formula::Sigmoid : Formula::Hardsigmoid};
  } else if (name == "erf" && !result.times_x && result.is(Formula::Identity, M_SQRT1_2, 0)) {
    return Formula{result.x, Formula::HalfErf};
  } else {
    // A clamp that takes hold where x is -3 and 3.
    const std::optional<Activation> clamp = activation_of(name, arguments);
    if (!clamp || clamp->kind != Hardtanh || result.times_x) return {};
    const double range = clamp->second - clamp->first;
    if (!(range > 0) || !result.is(Formula::Identity, range / 6, clamp->first + range / 2))
      return {};
    return Formula{result.x, Formula::Hardsigmoid, range, clamp->first};
  }
  return result;
}

bool PointwiseLowering::add_activation(const View& source, Activation activation,
                                       const View& target) {
  if (source.geometry.sizes() != target.geometry.sizes()) return false;
  const std::optional<Source> rows = as_rows(source, order_of(target));
  if (!rows) return false;
  recorder_.add_step({std::make_shared<Copy>(rows->shape),
                      {*rows},
                      target.place(rows->shape.channels),
                      {},
                      activation});
  return true;
}

bool PointwiseLowering::add_sum(const View& a, const View& b, const View& target) {
  if (b.geometry.sizes() != target.geometry.sizes()) return false;
  const std::optional<Source> addend = as_rows(b, order_of(target));
  if (!addend || !addend->is_dense() || !add_activation(a, {}, target)) return false;
  recorder_.plan.steps.back().residual = b.place();
  return true;
}

bool PointwiseLowering::add_channel_scale(const View& source, const View& factors,
                                          const View& target) {
  const IntArray sizes = target.geometry.sizes();
  const int64_t missing = std::ssize(sizes) - factors.geometry.dim();
  if (sizes.size() < 2) return false;
  const auto stride = [&](int64_t d) {
    return d < missing || factors.geometry.size(d - missing) == 1
               ? 0
               : factors.geometry.stride(d - missing);
  };
  const Shape order = order_of(target);
  const int64_t channels = sizes[order[0]], sample_stride = stride(order.back());
  const int64_t count = channels * (sample_stride > 0 ? sizes[order.back()] : 1);
  if (stride(order[0]) != 1 || (sample_stride != 0 && sample_stride != channels) ||
      factors.geometry.numel() != count || count == target.geometry.numel() ||
      !add_activation(source, {}, target))
    return false;
  const Place nothing = recorder_.locate(zeros({count}, DType::Float32)).place();
  Source& scaled = recorder_.plan.steps.back().sources[0];
  scaled.affine = {nothing, factors.place(), nothing};
  scaled.sample_stride = sample_stride;
  return true;
}

bool PointwiseLowering::add_absorbable(std::string_view name, Arguments arguments,
                                       std::span<const Elementwise::Operand> operands,
                                       const View& target) {
  // Within a run of pointwise operators it is better to join their pass, unless a layer is at hand.
  bool follows_pointwise = false, follows_layer = false;
  for (const Elementwise::Operand& operand : operands) {
    const View* view = std::get_if<View>(&operand);
    const Region* region = view ? &recorder_.plan.regions[view->region] : nullptr;
    if (!region || !region->writer || region->size != target.geometry.numel()) continue;
    follows_pointwise |= region->writer->as<Elementwise>() != nullptr;
    follows_layer |= region->writer->takes_epilogue() && !region->is_read;
  }
  const View* a = std::get_if<View>(operands.data());
  if (!a || (follows_pointwise && !follows_layer)) return false;
  if (const auto activation = activation_of(name, arguments))
    return add_activation(*a, *activation, target);
  const View* b = operands.size() > 1 ? std::get_if<View>(&operands[1]) : nullptr;
  if (b && name == "add" && number_in(arguments[2]) == 1)
    return add_sum(*a, *b, target) || add_sum(*b, *a, target);
  return b && name == "mul" &&
         (add_channel_scale(*a, *b, target) || add_channel_scale(*b, *a, target));
}

Tensor PointwiseLowering::lower(const Operator& op, Arguments arguments) {
  SmallVector<const Tensor*, 4> tensors;
  Shape sizes;
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors()) {
      require(!tensor.is_cuda(), "tensors on the CPU");
      sizes = broadcast_shapes(sizes, tensor.sizes());
      tensors.push_back(&tensor);
    }
  }
  require(promoted_type(tensors) == DType::Float32 && !op.pointwise->gives_bool, "float32 results");
  const Shape strides = result_strides(sizes, tensors);
  // The result follows a hidden layout if any operand of its size has one.
  const Tensor* model = nullptr;
  for (const Tensor* tensor : tensors) {
    const Placeholder* contents = Placeholder::of(*tensor);
    if (contents && tensor->sizes() == sizes && (!model || contents->hidden.has_layout()))
      model = tensor;
  }
  Tensor result =
      model ? recorder_.allocate_like(*model, strides) : recorder_.allocate(sizes, strides);
  const View target = recorder_.locate(result);

  if (const std::optional<Formula> formula = formula_of(op, arguments)) {
    if (const auto activation = formula->activation();
        activation && add_activation(formula->x, *activation, target))
      return result;
    formulas_.emplace_back(target, *formula);
  }
  SmallVector<Elementwise::Operand, 4> operands;
  for (const Value& argument : arguments) {
    if (const std::optional<double> number = number_in(argument)) {
      operands.push_back(static_cast<float>(*number));
    } else {
      const auto& tensor = argument.to<Tensor>();
      operands.push_back(
          recorder_.locate(Placeholder::of(tensor) ? tensor : to(tensor, DType::Float32)));
    }
  }
  if (!add_absorbable(op.name, arguments, operands, target))
    recorder_.add_step(Elementwise::step(op, operands, target));
  return result;
}

}  // namespace rushlight::inference
