#include "rushlight/runtime/inference/layers.h"

#include "rushlight/base/scratch.h"
#include "rushlight/cpu/conv/algorithm.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/gemm/sparse_row.h"
#include "rushlight/cpu/resample/resample.h"

namespace rushlight::inference {
namespace {

void copy_rows(const cpu::ImageInput<float>& source, const Target& target, cpu::BatchShape shape) {
  // Each sample has a cost of its own, which matters where they are single rows.
  if (source.layout == ImageLayout::ChannelsLast && source.transform.sample_stride == 0)
    shape.pixels *= std::exchange(shape.batch, 1);
  cpu::copy_images(source, target, shape);
}

std::string describe(std::string_view what, const cpu::BatchShape& shape) {
  return format("{} [{}, {}, {}]", what, shape.batch, shape.channels, shape.pixels);
}

/// As "56x56", without the dimensions that the images lack.
std::string describe(const cpu::Extent& extent, const cpu::Extent& images) {
  std::string text;
  for (int d = images[0] > 1 ? 0 : images[1] > 1 || images[2] == 1 ? 1 : 2; d < 3; ++d)
    text += format(d < 2 ? "{}x" : "{}", extent[d]);
  return text;
}

std::string describe_kernel(const cpu::ConvShape& shape) {
  const int64_t stride = std::ranges::max(shape.stride);
  return describe(shape.kernel, shape.input) + (stride > 1 ? format("/{}", stride) : "");
}

}  // namespace

void Copy::run(Sources sources, const Target& target) const {
  copy_rows(sources[0], target, shape);
}

std::string Copy::name() const { return describe("pass", shape); }

void Concatenation::run(Sources sources, const Target& target) const {
  Target part = target;
  for (size_t i = 0; i < sources.size(); part.data += parts_[i++].channels) {
    if (sources[i].data != part.data) copy_rows(sources[i], part, parts_[i]);
  }
}

void StridedCopy::run(Sources sources, const Target& target) const {
  if (table_) return table_->run(target.data, sources[0].data);
  cpu::copy(wrap(target.data, target_), wrap(sources[0].data, source_));
}

std::string StridedCopy::name() const { return format("reorder {}", target_.sizes()); }

void Convolution::run(Sources sources, const Target& target) const {
  const auto pass = transposed ? cpu::conv_input_gradient<float> : cpu::conv_forward<float>;
  pass(shape, sources[0], taps(), bias.data<float>(), target);
}

std::string Convolution::name() const {
  const auto pass = transposed ? cpu::ConvPass::InputGradient : cpu::ConvPass::Forward;
  return format("{} {} {} to {} at {} ({})", transposed ? "conv_transpose" : "conv",
                describe_kernel(shape), transposed ? shape.out_channels : shape.in_channels,
                transposed ? shape.in_channels : shape.out_channels,
                describe(transposed ? shape.output : shape.input, shape.input),
                cpu::conv_algorithm(shape, pass));
}

void SeparableBlock::run(Sources sources, const Target& target) const {
  std::array<cpu::BlockStage, 3> stages{};
  for (size_t i = 0; i < stages.size(); ++i) {
    if (const auto& layer = stages_[i].layer)
      stages[i] = {layer->taps(), layer->bias.data<float>(), stages_[i].activation};
  }
  cpu::run_block(shape, stages, sources[0], target, target.averages);
}

std::string SeparableBlock::name() const {
  const cpu::ConvShape& conv = shape.depthwise;
  return format("{}depthwise {} of {} at {}{}",
                shape.in_channels > 0 ? format("expand {} + ", shape.in_channels) : "",
                describe_kernel(conv), conv.in_channels, describe(conv.input, conv.input),
                shape.out_channels > 0 ? format(" + project to {}", shape.out_channels) : "");
}

void Linear::run(Sources sources, const Target& target) const {
  const Tensor& matrix = weight->tensor;
  (skips_zeros ? cpu::sparse_row_product
               : cpu::gemm<float>)({.m = rows,
                                    .n = matrix.size(0),
                                    .k = matrix.size(1),
                                    .a = {sources[0].data, sources[0].pitch(matrix.size(1)), 1},
                                    .b = {weight->data(), matrix.stride(1), matrix.stride(0)},
                                    .c = target.data,
                                    .bias = bias.data<float>(),
                                    .b_cache = weight.get(),
                                    .epilogue = target.epilogue});
}

std::string Linear::name() const {
  return format("linear {} to {} at {}{}", weight->tensor.size(1), weight->tensor.size(0), rows,
                skips_zeros ? " (sparse)" : "");
}

void MaxPooling::run(Sources sources, const Target& target) const {
  pool_.forward(sources[0], target, nullptr);
}

std::string MaxPooling::name() const { return describe("max_pool", source_); }

void Resampling::run(Sources sources, const Target& target) const {
  cpu::resample(map, source.batch, source.channels, sources[0], fill, target);
}

std::string Resampling::name() const { return describe(label, source); }

void Statistics::run(Sources sources, const Target& target) const {
  const int64_t count = shape_.samples * shape_.channels;
  const Scratch<float> moments(2 * count);
  cpu::channel_moments(shape_, sources[0].data, moments.data(), moments.data() + count);
  cpu::channel_affine(shape_, moments.data(), moments.data() + count, parameters_.eps,
                      parameters_.weight.data<float>(), parameters_.bias.data<float>(),
                      target.data);
}

std::string Statistics::name() const {
  return describe("statistics", {shape_.samples, shape_.channels, shape_.pixels});
}

void LayerNorm::run(Sources sources, const Target& target) const {
  const Scratch<float> moments(2 * rows_);
  cpu::layer_norm({sources[0].data, parameters_.weight.data<float>(), rows_, columns_},
                  parameters_.bias.data<float>(), parameters_.eps, target.data, moments.data(),
                  moments.data() + rows_);
}

std::string LayerNorm::name() const { return format("layer_norm [{}, {}]", rows_, columns_); }

}  // namespace rushlight::inference
