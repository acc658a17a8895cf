#include "rushlight/ops/fusion/deferred.h"

#include "rushlight/core/profiler.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/pixel_loop.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/pointwise/evaluate.h"

namespace rushlight {
namespace {

// Smaller images are in the level-1 cache, where a pass costs less than a form.
constexpr int64_t kLeastElements = 4096;

/// Whether the tensor is a form, or could become one with no copy.
bool is_deferrable(const Tensor& tensor) {
  if (tensor.dim() < 3 || tensor.dtype() != DType::Float32) return false;
  if (tensor.is_pending()) return bool(whole_form(tensor));
  return !tensor.is_contiguous() && tensor.numel() >= kLeastElements &&
         !tensor.storage().is_pinned() && is_dense_in(tensor, ImageLayout::ChannelsLast) &&
         tensor.covers_storage();
}

/// The strides that the plain operator would give its result.
class VisibleStrides {
 public:
  VisibleStrides(IntArray sizes, TensorPointers inputs)
      : sizes_(sizes), strides_(result_strides(sizes, inputs)) {}

  std::optional<ImageLayout> layout() const {
    if (is_contiguous(sizes_, strides_)) return ImageLayout::Planar;
    return same_strides(sizes_, strides_, channels_last_strides(sizes_))
               ? std::optional(ImageLayout::ChannelsLast)
               : std::nullopt;
  }

  /// They can differ from the layout's own only where a size is 1.
  Tensor applied_to(Tensor result) const {
    result.impl().strides = strides_;
    return result;
  }

 private:
  IntArray sizes_;
  Shape strides_;
};

bool has_transform(const Tensor& tensor) {
  const auto form = transformed_form(tensor);
  return form && !form->input().transform.is_identity();
}

}  // namespace

bool is_channel_factor(IntArray factor, IntArray images) {
  const auto missing = std::ssize(images) - std::ssize(factor);
  if (missing < 0 || missing > 1 || !broadcasts_to(factor, images)) return false;
  return factor[1 - missing] == images[1] && product(factor.subspan(2 - missing)) == 1 &&
         product(factor) < product(images);
}

Ref<const PendingGradient> PendingGradient::of(const Tensor& tensor) {
  return Ref<const PendingGradient>::share(
      dynamic_cast<const PendingGradient*>(whole_form(tensor).get()));
}

cpu::GradientInput PendingGradient::input() const {
  const cpu::ImageInput<float> source = forward ? forward->input() : cpu::ImageInput<float>{};
  return {grad->input().data, addend ? addend->input().data : nullptr, source.data,
          source.transform};
}

Tensor PendingGradient::evaluate() const {
  const ProfiledScope profiled("apply_pending_gradient");
  Tensor values = Tensor::allocate({shape.numel()}, DType::Float32);
  const Writer writer(values);
  cpu::parallel_pixels(shape.batch, shape.pixels, shape.channels,
                       [&](int64_t sample, int64_t first, int64_t count) {
                         const int64_t offset = first * shape.channels;
                         cpu::channel_transform_kernels().gradient(
                             input().at(sample, offset), writer.data<float>() + offset, count,
                             shape.channels, cpu::stores_for(shape.numel(), shape.channels));
                       });
  return values;
}

Tensor defer_activation(const Tensor& input, cpu::Activation activation) {
  if (!is_deferrable(input)) return {};
  Ref<const ImageForm> activated = whole_form(input);
  const auto* planes = dynamic_cast<const TransformedPlanes*>(activated.get());
  if (planes && planes->activation.kind == ActivationKind::None) {
    activated = Ref<TransformedPlanes>::make(planes->source, planes->affine, activation);
  } else {
    const auto form = as_form(input, true);
    activated = Ref<TransformedImages>::make(form->shape, form->visible_layout, form->source,
                                             form->affine, activation);
  }
  return VisibleStrides(input.sizes(), {&input})
      .applied_to(make_pending(std::move(activated), input.sizes()));
}

Tensor defer_activation_gradient(const Tensor& grad, const Tensor& saved,
                                 cpu::Activation activation) {
  if (!saved.is_pending() || grad.dtype() != DType::Float32 || grad.sizes() != saved.sizes())
    return {};
  const VisibleStrides visible(grad.sizes(), {&grad, &saved});
  const auto form = transformed_form(saved);
  if (!form || !visible.layout()) return {};
  // ReLU's input and output are positive in the same places.
  const cpu::Activation pending = form->input().transform.activation;
  if (pending.kind != ActivationKind::None &&
      !(pending.kind == ActivationKind::Relu && pending == activation))
    return {};
  auto forward = Ref<TransformedImages>::make(form->shape, form->visible_layout, form->source,
                                              form->affine, activation);
  const auto sum = PendingGradient::of(grad);
  const bool extends_sum = sum && !sum->forward;
  return visible.applied_to(make_pending(
      Ref<PendingGradient>::make(*visible.layout(), extends_sum ? sum->grad : as_form(grad, false),
                                 extends_sum ? sum->addend : nullptr, std::move(forward)),
      grad.sizes()));
}

Tensor defer_gradient_sum(const Tensor& a, const Tensor& b) {
  if (!is_deferrable(a) || !is_deferrable(b) || has_transform(a) || has_transform(b)) return {};
  const VisibleStrides visible(a.sizes(), {&a, &b});
  return visible.applied_to(make_pending(
      Ref<PendingGradient>::make(*visible.layout(), as_form(a, false), as_form(b, false), nullptr),
      a.sizes()));
}

Tensor defer_channel_scale(const Tensor& a, const Tensor& b) {
  const bool first_is_images = a.numel() > b.numel();
  const Tensor& images = first_is_images ? a : b;
  const Tensor& factor = first_is_images ? b : a;
  if (!is_deferrable(images) || factor.dtype() != DType::Float32 ||
      !is_channel_factor(factor.sizes(), images.sizes()))
    return {};
  const VisibleStrides visible(images.sizes(), {&a, &b});
  if (!visible.layout()) return {};

  const int64_t count = factor.numel();
  const Tensor affine =
      Tensor::allocate({3, count / images.size(1), images.size(1)}, DType::Float32);
  std::fill_n(Writer(affine).data<float>(), count, 0.0F);
  cpu::copy(affine.alias(factor.sizes(), contiguous_strides(factor.sizes()), count), factor);
  std::fill_n(Writer(affine).data<float>() + 2 * count, count, -0.0F);  // It keeps a zero's sign.
  const auto form = as_form(images, false);
  return visible.applied_to(make_pending(
      Ref<TransformedImages>::make(form->shape, *visible.layout(), form->source, affine),
      images.sizes()));
}

Tensor add_transformed(const Tensor& a, const Tensor& b) {
  if (!(a.is_pending() || b.is_pending()) || a.sizes() != b.sizes() || a.dtype() != b.dtype() ||
      !(has_transform(a) || has_transform(b)))
    return {};
  const VisibleStrides visible(a.sizes(), {&a, &b});
  if (!visible.layout()) return {};
  const Images images_a(a, Images::kChannelsLast), images_b(b, Images::kChannelsLast);
  cpu::ImageInput<float> first = images_a.input<float>(), second = images_b.input<float>();
  if (first.transform.activation.kind > ActivationKind::Relu) std::swap(first, second);
  if (first.transform.activation.kind > ActivationKind::Relu) return {};

  const ImageShape shape = ImageShape::of(a.sizes());
  Tensor result = allocate_images(a.sizes(), DType::Float32, ImageLayout::ChannelsLast);
  const Writer writer(result);
  cpu::parallel_pixels(
      shape.batch, shape.pixels, shape.channels, [&](int64_t sample, int64_t pixel, int64_t count) {
        const int64_t offset = pixel * shape.channels;
        cpu::channel_transform_kernels().add(first.transform.at(sample), first.data + offset,
                                             second.transform.at(sample), second.data + offset,
                                             writer.data<float>() + offset, count, shape.channels,
                                             cpu::stores_for(shape.numel(), shape.channels));
      });
  return visible.applied_to(present(std::move(result), *visible.layout()));
}

}  // namespace rushlight
