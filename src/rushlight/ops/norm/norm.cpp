// The norms' argument checks, and their definitions in terms of other operators. Those serve
// float64 and second derivatives; norm_cpu.cpp and norm_cuda.cpp have the kernels.

#include "rushlight/ops/norm/norm.h"

#include "rushlight/base/function_ref.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/cudnn/cudnn.h"
#include "rushlight/ops/cudnn/cudnn.ops.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/fusion/forms.h"
#include "rushlight/ops/norm/norm.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"

namespace rushlight {
namespace {

/// The mean of each set of elements that are normalised together, broadcastable to its argument.
using Average = FunctionRef<Tensor(const Tensor&)>;

/// One value for each channel, or for each channel of each sample, shaped to broadcast over
/// `images`.
Tensor per_channel(const Tensor& values, const Tensor& images) {
  if (!values.defined()) return values;
  Shape sizes(images.dim(), 1);
  sizes[0] = values.dim() == 1 ? 1 : values.size(0);
  sizes[1] = images.size(1);
  return reshape(values, sizes);
}

auto group_average(int64_t groups) {
  return [groups](const Tensor& images) {
    const int64_t batch = images.size(0), channels = images.size(1);
    if (groups == kOverBatch)
      return per_channel(mean(reshape(images, {batch, channels, -1}), IntArray{0, 2}), images);
    const Tensor means = mean(reshape(images, {batch, groups, -1}), IntArray{2}, true);
    return per_channel(expand(means, {batch, groups, channels / groups}), images);
  };
}

Tensor row_average(const Tensor& rows) { return mean(rows, IntArray{-1}, true); }

struct Standardized {
  Standardized(const Tensor& input, const Tensor& given_mean, const Tensor& given_var,
               Average average, double eps)
      : mean(given_mean.defined() ? given_mean : average(input)),
        var(given_var.defined() ? given_var : average(square(input - mean))),
        rstd(rsqrt(var + eps)),
        values((input - mean) * rstd),
        is_of_input(!given_mean.defined()) {}

  Tensor output(const Tensor& weight, const Tensor& bias) const {
    const Tensor weighted = weight.defined() ? values * weight : values;
    return bias.defined() ? weighted + bias : weighted;
  }

  Tensor input_gradient(const Tensor& grad, const Tensor& weight, Average average) const {
    const Tensor weighted = weight.defined() ? grad * weight : grad;
    return rstd * (is_of_input ? weighted - average(weighted) - values * average(weighted * values)
                               : weighted);
  }

  Tensor mean, var, rstd, values;
  bool is_of_input;
};

/// A parameter has the input's dtype, or is float32 beside a 16-bit input.
void check_parameter(const Tensor& parameter, const char* name, const Tensor& input,
                     IntArray sizes) {
  check_sizes(parameter, name, sizes);
  if (parameter.defined() && parameter.dtype() != compute_type(input.dtype()))
    check_same_dtype(parameter, name, input, "input");
}

void check_constant(const RunningStatistics& running) {
  RL_CHECK(
      !is_recording() || !running.mean.defined() ||
          !(running.mean.requires_grad() || running.var.requires_grad()),
      "is not differentiable with respect to the running statistics, so they cannot require grad");
}

/// Only a GPU's kernels read 16-bit floats.
Tensor kernel_input(const Tensor& input) { return input.is_cuda() ? input : widen(input); }

/// Images in neither layout as planes, so that the backward pass need not copy them again.
Tensor gathered(const Tensor& images) {
  const bool is_scattered = may_run_directly(images) && !images.is_contiguous() &&
                            !images.is_pending() &&
                            images.suggest_memory_format() == MemoryFormat::Contiguous &&
                            !is_dense_in(images, ImageLayout::ChannelsLast);
  return is_scattered ? contiguous(images) : images;
}

void update(const RunningStatistics& running, const Tensor& means, const Tensor& vars,
            int64_t count) {
  const NoGradGuard no_grad;
  const auto blend = [&](const Tensor& target, const Tensor& values, double factor) {
    const Tensor batch = values.size(0) == 1 ? values : mean(values, IntArray{0});
    add_(mul_(target, 1 - running.momentum), view(batch, target.sizes()),
         running.momentum * factor);
  };
  blend(running.mean, means, 1);
  blend(running.var, vars, static_cast<double>(count) / static_cast<double>(count - 1));
}

}  // namespace

cpu::NormShape norm_shape(const Tensor& input, int64_t groups) {
  check_rank(input, "input", 2, kMaxDims);
  const ImageShape shape = ImageShape::of(input.sizes());
  RL_CHECK(
      input.numel() > 0 && groups >= 0 && (groups == kOverBatch || shape.channels % groups == 0),
      "cannot normalise 'input' {} in {} groups", input.sizes(), groups);
  if (groups == kOverBatch) return {1, shape.batch * shape.pixels, shape.channels, shape.channels};
  return {shape.batch, shape.pixels, shape.channels, groups};
}

void check_vector(const Tensor& tensor, int64_t count) {
  RL_CHECK(!tensor.defined() || (tensor.dtype() == DType::Float32 && tensor.numel() == count),
           "expected {} float32 values, but got {} {}", count, tensor.dtype(), tensor.sizes());
}

Tensor batch_norm_composite(const Tensor& input, const Tensor& weight, const Tensor& bias,
                            const Tensor& running_mean, const Tensor& running_var, bool training,
                            double momentum, double eps, bool cudnn_enabled) {
  if (input.sizes() == IntArray{0}) return clone(input);  // An empty batch, of unknown channels.
  const RunningStatistics running{running_mean, running_var, momentum};
  if (!cudnn_enabled || !uses_cudnn_batch_norm(input, weight, bias, running, training, eps))
    return normalize_channels(input, weight, bias, running, training, kOverBatch, eps);
  check_constant(running);
  return cudnn_batch_norm(input, weight, bias, running_mean, running_var, training, momentum,
                          eps)[0];
}

Tensor normalize_channels(const Tensor& input, const Tensor& weight, const Tensor& bias,
                          const RunningStatistics& running, bool from_input, int64_t groups,
                          double eps) {
  check_rank(input, "input", 2, kMaxDims);
  check_floating(input, "input");
  const int64_t channels = input.size(1);
  RL_CHECK(groups == kOverBatch || channels % groups == 0,
           "the {} channels of 'input' {} do not divide into {} groups", channels, input.sizes(),
           groups);
  check_parameter(weight, "weight", input, {channels});
  check_parameter(bias, "bias", input, {channels});
  check_parameter(running.mean, "running_mean", input, {channels});
  check_parameter(running.var, "running_var", input, {channels});
  RL_CHECK_AS(Value, running.mean.defined() == running.var.defined(),
              "'running_mean' and 'running_var' must both be given, or both be None");
  RL_CHECK(from_input || running.mean.defined(),
           "'running_mean' and 'running_var' must be given in evaluation mode");
  check_constant(running);
  if (input.numel() == 0) {
    const Tensor weighted = weight.defined() ? input * per_channel(weight, input) : clone(input);
    return cast(bias.defined() ? weighted + per_channel(bias, input) : weighted, input.dtype());
  }

  const Tensor given_mean = from_input ? Tensor() : widen(running.mean),
               given_var = from_input ? Tensor() : widen(running.var);
  std::array<Tensor, 3> results;
  if (input.dtype() == DType::Float64) {
    const Standardized standard(input, per_channel(given_mean, input),
                                per_channel(given_var, input), group_average(groups), eps);
    results = {contiguous(standard.output(per_channel(weight, input), per_channel(bias, input)),
                          input.suggest_memory_format()),
               standard.mean, standard.var};
  } else {
    results = _channel_norm(gathered(kernel_input(input)), widen(weight), widen(bias), given_mean,
                            given_var, groups, eps);
  }
  if (from_input && running.mean.defined())
    update(running, results[1], results[2], input.numel() / results[1].numel());
  return cast(results[0], input.dtype());
}

std::array<Tensor, 3> channel_norm_gradients(Tensor grad, const Tensor& input, const Tensor& weight,
                                             const ChannelMoments& moments, int64_t groups,
                                             double eps, bool needs_input) {
  if (!grad_enabled && input.is_cuda())
    return channel_norm_gradients_cuda(grad, input, weight, moments, groups, eps, needs_input);
  if (!grad_enabled)
    return fused_channel_norm_gradients(std::move(grad), input, weight, moments, groups, eps,
                                        needs_input);
  return plain_channel_norm_gradients(grad, input, weight, moments, groups, eps);
}

std::array<Tensor, 3> plain_channel_norm_gradients(const Tensor& grad, const Tensor& input,
                                                   const Tensor& weight,
                                                   const ChannelMoments& moments, int64_t groups,
                                                   double eps) {
  if (is_reduced_float(input.dtype()))
    return plain_channel_norm_gradients(widen(grad), widen(input), weight, moments, groups, eps);
  const auto given = [&](const Tensor& values) {
    return moments.are_of_input ? Tensor() : per_channel(values, input);
  };
  const auto channel_sums = [](const Tensor& images) {
    return sum(reshape(images, {images.size(0), images.size(1), -1}), IntArray{0, 2});
  };
  const Standardized standard(input, given(moments.mean), given(moments.var), group_average(groups),
                              eps);
  return {standard.input_gradient(grad, per_channel(weight, input), group_average(groups)),
          channel_sums(grad * standard.values), channel_sums(grad)};
}

Tensor layer_norm_composite(const Tensor& input, IntArray normalized_shape, const Tensor& weight,
                            const Tensor& bias, double eps, bool /*cudnn_enable*/) {
  check_floating(input, "input");
  const int64_t first = input.dim() - std::ssize(normalized_shape);
  RL_CHECK(!normalized_shape.empty() && first >= 0 &&
               IntArray(input.sizes().subspan(first)) == normalized_shape,
           "'normalized_shape' {} must be the last sizes of 'input' {}", normalized_shape,
           input.sizes());
  check_parameter(weight, "weight", input, normalized_shape);
  check_parameter(bias, "bias", input, normalized_shape);
  const auto flat = [](const Tensor& parameter) {
    return parameter.defined() ? flatten(widen(parameter)) : parameter;
  };
  const Tensor rows = flatten(kernel_input(input), first);
  const Tensor output =
      rows.dtype() != DType::Float64 && rows.numel() > 0
          ? _layer_norm(rows, flat(weight), flat(bias), eps)[0]
          : contiguous(
                Standardized(rows, {}, {}, &row_average, eps).output(flat(weight), flat(bias)));
  return cast(normalized_shape.size() == 1 ? output : view(output, input.sizes()), input.dtype());
}

std::array<Tensor, 3> layer_norm_gradients(const Tensor& grad, const Tensor& input,
                                           const Tensor& weight, const Tensor& mean,
                                           const Tensor& rstd, double eps) {
  if (!grad_enabled) {
    const auto run = input.is_cuda() ? layer_norm_gradients_cuda : fused_layer_norm_gradients;
    return run(grad, input, weight, mean, rstd);
  }
  if (is_reduced_float(input.dtype()))
    return layer_norm_gradients(widen(grad), widen(input), weight, mean, rstd, eps);
  const Standardized standard(input, {}, {}, &row_average, eps);
  return {standard.input_gradient(grad, weight, &row_average), grad * standard.values, grad};
}

}  // namespace rushlight
