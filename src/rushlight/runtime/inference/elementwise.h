// Steps of pointwise operators that no other layer absorbs. Several may share one pass over memory.
#pragma once

#include "rushlight/cpu/pointwise_chain.h"
#include "rushlight/ops/operator.h"
#include "rushlight/runtime/inference/recorder.h"

namespace rushlight::inference {

/// Between any strides. Its sources broadcast to its target.
class Elementwise final : public Layer {
 public:
  using Operand = std::variant<View, float>;

  static Step step(const Operator& op, std::span<const Operand> operands, const View& target);
  /// One step for two of this kind, where `earlier` writes source `index` of `later`. Nothing if
  /// one pass cannot do both, or would be slower.
  static std::optional<Step> merged(const Step& earlier, const Step& later, size_t index);

  void run(Sources sources, const Target& target) const override;
  std::string name() const override;

 private:
  class Builder;

  cpu::PointwiseChain chain_;
  SmallVector<const Operator*, 2> operators_;
  SmallVector<Tensor, 3> sources_;  // As the target, they give only their geometry.
  Tensor target_;
};

}  // namespace rushlight::inference
