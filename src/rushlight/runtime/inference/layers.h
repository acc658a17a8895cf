// The layers that steps run. Each is a thin call of a kernel that eager mode uses too.
#pragma once

#include "rushlight/cpu/channel_norm.h"
#include "rushlight/cpu/conv/separable_block.h"
#include "rushlight/cpu/resample/max_pool.h"
#include "rushlight/cpu/table_copy.h"
#include "rushlight/runtime/inference/plan.h"
#include "rushlight/runtime/inference/weights.h"

namespace rushlight::inference {

/// Copies rows through the source's transform and the step's epilogue.
class Copy final : public Layer {
 public:
  explicit Copy(cpu::BatchShape shape) : shape(shape) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;
  bool takes_epilogue() const override { return true; }

  const cpu::BatchShape shape;
};

/// Lays the sources' rows side by side. It skips those that lie in their place already.
class Concatenation final : public Layer {
 public:
  explicit Concatenation(std::vector<cpu::BatchShape> parts) : parts_(std::move(parts)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override { return "cat"; }

 private:
  std::vector<cpu::BatchShape> parts_;
};

/// From any strides to dense ones. The tensors give only their geometry.
class StridedCopy final : public Layer {
 public:
  StridedCopy(const Tensor& source, const Tensor& target)
      : source_(source), target_(target), table_(cpu::TableCopy::if_faster(target, source)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

 private:
  Tensor source_, target_;
  std::optional<cpu::TableCopy> table_;
};

class Convolution final : public Layer {
 public:
  /// The bias is contiguous, or undefined.
  Convolution(const cpu::ConvShape& shape, bool transposed, std::shared_ptr<Weight> weight,
              Reader bias)
      : shape(shape), transposed(transposed), weight(std::move(weight)), bias(std::move(bias)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;
  bool takes_transform() const override { return true; }
  bool takes_epilogue() const override { return true; }

  cpu::ConvWeight<float> taps() const {
    return {weight->data(), cpu::WeightLayout::TapsLast, weight.get()};
  }

  const cpu::ConvShape shape;
  const bool transposed;
  const std::shared_ptr<Weight> weight;
  const Reader bias;
};

/// A depthwise convolution, with a 1x1 convolution before it, after it, or both.
class SeparableBlock final : public Layer {
 public:
  /// A stage's layer is null if the block lacks it.
  struct Stage {
    std::shared_ptr<const Convolution> layer;
    cpu::Activation activation;
  };

  SeparableBlock(const cpu::BlockShape& shape, std::array<Stage, 3> stages)
      : shape(shape), stages_(std::move(stages)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

  const cpu::BlockShape shape;

 private:
  std::array<Stage, 3> stages_;
};

/// Its target is dense.
class Linear final : public Layer {
 public:
  Linear(int64_t rows, std::shared_ptr<Weight> weight, Reader bias, bool skips_zeros = false)
      : rows(rows), weight(std::move(weight)), bias(std::move(bias)), skips_zeros(skips_zeros) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;
  bool takes_epilogue() const override { return true; }

  const int64_t rows;
  const std::shared_ptr<Weight> weight;
  const Reader bias;
  const bool skips_zeros;  // Only with one row.
};

class MaxPooling final : public Layer {
 public:
  MaxPooling(const std::array<cpu::PoolAxis, 3>& axes, cpu::BatchShape source)
      : source_(source), pool_(axes, source.batch, source.channels) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

 private:
  cpu::BatchShape source_;
  cpu::MaxPool<float> pool_;
};

/// Average pooling, padding and interpolation.
class Resampling final : public Layer {
 public:
  Resampling(std::string label, cpu::ImageMap<float> map, cpu::BatchShape source, float fill)
      : label(std::move(label)), map(std::move(map)), source(source), fill(fill) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;
  bool takes_transform() const override { return true; }

  const std::string label;
  const cpu::ImageMap<float> map;
  const cpu::BatchShape source;
  const float fill;
};

/// A norm's weight and bias, each of which may be null.
struct NormParameters {
  Reader weight, bias;
  float eps;
};

/// From dense images to the means, scales and shifts that normalise them.
class Statistics final : public Layer {
 public:
  Statistics(cpu::NormShape shape, NormParameters parameters)
      : shape_(shape), parameters_(std::move(parameters)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

 private:
  cpu::NormShape shape_;
  NormParameters parameters_;
};

/// Between dense rows.
class LayerNorm final : public Layer {
 public:
  LayerNorm(int64_t rows, int64_t columns, NormParameters parameters)
      : rows_(rows), columns_(columns), parameters_(std::move(parameters)) {}
  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

 private:
  int64_t rows_, columns_;
  NormParameters parameters_;
};

}  // namespace rushlight::inference
