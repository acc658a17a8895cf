#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/channel_norm.h"
#include "rushlight/cpu/kernels/norm.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/fusion/deferred.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/norm/norm.h"
#include "rushlight/ops/reduce/reduce.ops.h"

namespace rushlight {
namespace {

/// A float32 vector of `count` values, or null.
struct Vector : Reader {
  Vector(const Tensor& tensor, int64_t count)
      : Reader(!tensor.defined() || tensor.is_contiguous() ? tensor : contiguous(tensor)) {
    check_vector(tensor, count);
  }
  operator const float*() const { return data<float>(); }
};

Tensor floats(IntArray sizes) { return Tensor::allocate(sizes, DType::Float32); }

/// Whether a norm reads images as planes, and leaves any change of layout to its reader.
bool stays_planar(const Tensor& images) {
  constexpr int64_t kLeastPixels = 16;
  return !images.is_pending() && images.size(1) > 1 &&
         ImageShape::of(images.sizes()).pixels >= kLeastPixels &&
         visible_layout_like(images) == ImageLayout::Planar &&
         !is_dense_in(images, ImageLayout::ChannelsLast);
}

std::array<Tensor, 3> planar_gradients(const cpu::NormShape& shape, const Tensor& grad,
                                       const Tensor& input, const Tensor& weight,
                                       const ChannelMoments& moments, double eps,
                                       bool needs_input) {
  std::array results{needs_input ? floats(input.sizes()) : Tensor(), floats({shape.channels}),
                     floats({shape.channels})};
  cpu::channel_norm_gradient(shape, {Reader(contiguous(input)).data<float>(),
                                     {Reader(contiguous(grad)).data<float>()},
                                     nullptr,
                                     Reader(moments.mean).data<float>(),
                                     Reader(moments.var).data<float>(),
                                     static_cast<float>(eps),
                                     Vector(weight, shape.channels),
                                     moments.are_of_input,
                                     Writer(results[0]).data<float>(),
                                     Writer(results[1]).data<float>(),
                                     Writer(results[2]).data<float>(),
                                     ImageShape::of(input.sizes()).pixels});
  return results;
}

/// The gradient that reaches a norm, taken apart. The tensor itself is let go, to learn whether
/// anybody else can still see its bytes.
class UpstreamGradient {
 public:
  UpstreamGradient(Tensor grad, bool is_one_sample) {
    auto form = PendingGradient::of(grad);
    if (form && !(is_one_sample && form->input().forward.sample_stride != 0)) {
      input_ = form->input();
      bytes_ = form->grad->source;
      addend_ = form->addend;
      forward_ = form->forward;
      if (!grad.impl().is_unique() || !grad.storage().is_unique()) {
        shared = grad;
        form_ = form;
      }
    } else {
      form = nullptr;
      const auto bare = as_form(grad, false);
      input_ = {bare->input().data};
      bytes_ = bare->source;
    }
    form = nullptr;
    grad = {};
    if (bytes_.impl().is_unique() && bytes_.storage().is_unique()) spare = bytes_;
  }

  cpu::GradientInput input() const { return input_; }

  /// Saves the other users of a shared gradient from computing it again.
  void share_values(const Tensor& values) const {
    if (form_)
      shared.storage().replace_form(
          form_.get(), Ref<TransformedImages>::make(form_->shape, form_->visible_layout, values));
  }

  Tensor spare;   // The bytes, if they are ours to overwrite.
  Tensor shared;  // The gradient, if it is pending and has other users.

 private:
  cpu::GradientInput input_{};
  Tensor bytes_;
  Ref<const TransformedImages> addend_, forward_;
  Ref<const PendingGradient> form_;
};

/// Images that were permuted to channels-last are contiguous rows already, behind their strides.
Tensor dense_rows(const Tensor& tensor) { return contiguous(unhide(tensor)); }

}  // namespace

std::array<Tensor, 3> channel_norm_kernel(const Tensor& input, const Tensor& weight,
                                          const Tensor& bias, const Tensor& given_mean,
                                          const Tensor& given_var, int64_t groups, double eps) {
  check_dtype(input, "input", DType::Float32);
  const cpu::NormShape shape = norm_shape(input, groups);
  const int64_t count = shape.samples * shape.channels;
  const auto form = stays_planar(input) ? nullptr : as_form(input, false);
  // A clone shares the bytes. Pinned ones cannot be shared, so their form is settled at once.
  const bool is_pinned = input.storage().is_pinned();
  const Tensor source = form        ? form->source
                        : is_pinned ? contiguous(input)
                                    : clone(input, MemoryFormat::Contiguous);
  const auto normalized = [&](const float* means, const float* vars) {
    const Tensor affine = floats({3, shape.samples, shape.channels});
    cpu::channel_affine(shape, means, vars, static_cast<float>(eps), Vector(weight, shape.channels),
                        Vector(bias, shape.channels), Writer(affine).data<float>());
    if (!form) {
      Tensor output = make_pending(Ref<TransformedPlanes>::make(source, affine), input.sizes());
      if (is_pinned) output.storage().buffer_to_read();
      return output;
    }
    return make_pending(
        Ref<TransformedImages>::make(form->shape, visible_layout_like(input), source, affine),
        input.sizes());
  };
  if (given_mean.defined() && given_var.defined()) {
    // Backward needs copies, as training may update the statistics before it runs.
    const auto kept = [](const Tensor& given) {
      return grad_enabled ? clone(view(given, {-1, given.size(-1)}), MemoryFormat::Contiguous)
                          : Tensor();
    };
    return {normalized(Vector(given_mean, count), Vector(given_var, count)), kept(given_mean),
            kept(given_var)};
  }
  const Tensor mean = floats({shape.samples, shape.channels}), var = floats(mean.sizes());
  const Writer means(mean), vars(var);
  cpu::channel_moments(shape, Reader(source).data<float>(), means.data<float>(), vars.data<float>(),
                       form ? 1 : ImageShape::of(input.sizes()).pixels);
  return {normalized(means.data<float>(), vars.data<float>()), mean, var};
}

std::array<Tensor, 3> fused_channel_norm_gradients(Tensor grad, const Tensor& input,
                                                   const Tensor& weight,
                                                   const ChannelMoments& moments, int64_t groups,
                                                   double eps, bool needs_input) {
  const cpu::NormShape shape = norm_shape(input, groups);
  if (stays_planar(input) && stays_planar(grad))
    return planar_gradients(shape, grad, input, weight, moments, eps, needs_input);
  const auto images = as_form(input, false);
  UpstreamGradient upstream(std::move(grad), shape.samples == 1);
  const cpu::GradientInput pending = upstream.input();
  const auto fresh = [&] {
    return allocate_images(input.sizes(), DType::Float32, ImageLayout::ChannelsLast);
  };

  Tensor grad_input =
      !needs_input ? Tensor()
      : upstream.spare.defined()
          ? upstream.spare.alias(input.sizes(), channels_last_strides(input.sizes()), 0)
          : fresh();
  // The first pass keeps the gradient's values if others will want them too, or if that saves the
  // second pass a stream or an exponential.
  const bool is_costly = pending.addend ||
                         (pending.source && pending.source != images->input().data) ||
                         pending.forward.activation.kind > ActivationKind::LeakyRelu;
  const Tensor computed = upstream.shared.defined() ? fresh() : is_costly ? grad_input : Tensor();
  const Tensor grad_weight = floats({shape.channels}), grad_bias = floats({shape.channels});
  const Writer input_writer(grad_input, Writer::kOverwrite);
  cpu::channel_norm_gradient(
      shape, {images->input().data, pending, Writer(computed).data<float>(),
              Reader(moments.mean).data<float>(), Reader(moments.var).data<float>(),
              static_cast<float>(eps), Vector(weight, shape.channels), moments.are_of_input,
              input_writer.data<float>(), Writer(grad_weight).data<float>(),
              Writer(grad_bias).data<float>()});
  upstream.share_values(computed);
  return {needs_input ? present(std::move(grad_input), visible_layout_like(input)) : Tensor(),
          grad_weight, grad_bias};
}

std::array<Tensor, 3> layer_norm_kernel(const Tensor& input, const Tensor& weight,
                                        const Tensor& bias, double eps) {
  check_dtype(input, "input", DType::Float32);
  RL_CHECK(input.numel() > 0, "'input' {} is empty", input.sizes());
  const int64_t columns = input.size(-1), rows = input.numel() / columns;
  const Reader values(dense_rows(input));
  const Vector weights(weight, columns), biases(bias, columns);
  std::array results{floats(input.sizes()), floats({rows}), floats({rows})};
  const Writer output(results[0]), mean(results[1]), rstd(results[2]);
  cpu::layer_norm({values.data<float>(), weights, rows, columns}, biases, static_cast<float>(eps),
                  output.data<float>(), mean.data<float>(), rstd.data<float>());
  return results;
}

std::array<Tensor, 3> fused_layer_norm_gradients(const Tensor& grad, const Tensor& input,
                                                 const Tensor& weight, const Tensor& mean,
                                                 const Tensor& rstd) {
  const int64_t columns = input.size(-1), rows = input.numel() / columns,
                padded = round_up(columns, cpu::kSumPadding);
  // Each block of rows has its own sums, so that the order of additions is fixed.
  const int64_t share = ceil_div(rows, thread_count()),
                block = std::clamp<int64_t>(ceil_div(share, 2), std::min<int64_t>(share, 8), 512),
                blocks = ceil_div(rows, block);
  const Reader values(dense_rows(input)), upstream(dense_rows(grad)), means(mean), rstds(rstd);
  const Vector weights(weight, columns);
  const Tensor grad_input = floats(input.sizes()),
               partial = zeros({blocks, 2, padded}, DType::Float32);
  const Writer output(grad_input), sums(partial);
  parallel_for(blocks, grain_for(2 * block * columns), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index * block, offset = row * columns;
      float* own = sums.data<float>() + index * 2 * padded;
      cpu::norm_kernels().layer_norm_gradient(
          {values.data<float>() + offset, weights, std::min(block, rows - row), columns},
          upstream.data<float>() + offset, means.data<float>() + row, rstds.data<float>() + row,
          output.data<float>() + offset, own, own + padded);
    }
  });
  const Tensor totals = sum(partial, IntArray{0});
  return {grad_input, totals.alias({columns}, {1}, 0), totals.alias({columns}, {1}, padded)};
}

}  // namespace rushlight
