#pragma once

#include "rushlight/runtime/inference/elementwise.h"

namespace rushlight::inference {

/// Turns activations, sums and factors for each channel into steps that others can absorb, and any
/// other pointwise operator into a step of its own.
class PointwiseLowering {
 public:
  explicit PointwiseLowering(Recorder& recorder) : recorder_(recorder) {}

  Tensor lower(const Operator& op, Arguments arguments);

 private:
  /// What a value is known to be, so that an activation is recognised where it is spelled out, in
  /// whatever order: `scale * gate(x) + shift`, perhaps times `x`.
  struct Formula {
    enum Gate : uint8_t {
      Identity,
      Sigmoid,
      HalfErf,
      Hardsigmoid
    };  // HalfErf is erf(x / sqrt(2)).

    View x;
    Gate gate = Identity;
    double scale = 1, shift = 0;
    bool times_x = false;

    bool is(Gate other, double other_scale, double other_shift) const;
    std::optional<cpu::Activation> activation() const;
  };

  Formula formula_of(const View& view) const;
  std::optional<Formula> formula_of(const Operator& op, Arguments arguments);

  // Each returns false, and adds no step, for operands that do not suit it.
  bool add_absorbable(std::string_view name, Arguments arguments,
                      std::span<const Elementwise::Operand> operands, const View& target);
  bool add_activation(const View& source, cpu::Activation activation, const View& target);
  bool add_sum(const View& a, const View& b, const View& target);
  bool add_channel_scale(const View& source, const View& factors, const View& target);

  Recorder& recorder_;
  std::vector<std::pair<View, Formula>> formulas_;  // In the order of their regions.
};

}  // namespace rushlight::inference
