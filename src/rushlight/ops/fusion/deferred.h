// Pointwise operators that join a pending form instead of passing over memory. Each returns an
// undefined tensor where it does not apply, and otherwise the very bits of the plain operator.
#pragma once

#include "rushlight/ops/fusion/forms.h"

namespace rushlight {

using cpu::ActivationKind;

/// `grad + addend`, taken back through an activation. A norm's backward computes it as it reads.
class PendingGradient final : public ImageForm {
 public:
  using Part = Ref<const TransformedImages>;

  /// `grad` and `addend` are bare; `forward` ends in the activation. One of the last two may be
  /// null.
  PendingGradient(ImageLayout visible_layout, Part grad, Part addend, Part forward)
      : ImageForm(grad->shape, visible_layout),
        grad(std::move(grad)),
        addend(std::move(addend)),
        forward(std::move(forward)) {}

  /// Null unless `tensor` is the whole of such a form.
  static Ref<const PendingGradient> of(const Tensor& tensor);

  Tensor evaluate() const override;
  cpu::GradientInput input() const;

  const Part grad, addend, forward;
};

/// The sum of two gradients of one tensor.
Tensor defer_gradient_sum(const Tensor& a, const Tensor& b);

Tensor defer_activation(const Tensor& input, cpu::Activation activation);

/// `saved` is the activation's input, or for ReLU its output.
Tensor defer_activation_gradient(const Tensor& grad, const Tensor& saved,
                                 cpu::Activation activation);

/// Whether those are the sizes of one value for each channel, or for each channel of each sample.
/// The images have three dimensions or more.
bool is_channel_factor(IntArray factor, IntArray images);

/// Images times such a factor.
Tensor defer_channel_scale(const Tensor& a, const Tensor& b);

/// The sum of images of one shape, in a single pass that applies their pending transforms.
Tensor add_transformed(const Tensor& a, const Tensor& b);

}  // namespace rushlight
