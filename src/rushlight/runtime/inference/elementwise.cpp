#include "rushlight/runtime/inference/elementwise.h"

#include "rushlight/cpu/strided_loop.h"

namespace rushlight::inference {

/// Numbers the values of a chain as they come: sources from 0, constants from `kConstants` and
/// results from `kResults`. `finish` closes the gaps.
class Elementwise::Builder {
 public:
  int source(const View& view) {
    for (size_t i = 0; i < step_.sources.size(); ++i) {
      if (is_same({step_.sources[i].place.region, layer_->sources_[i]}, view))
        return static_cast<int>(i);
    }
    step_.sources.push_back({view.place()});
    layer_->sources_.push_back(view.geometry);
    return static_cast<int>(step_.sources.size()) - 1;
  }

  int constant(float value) {
    chain_.constants.push_back(value);
    return kConstants + static_cast<int>(chain_.constants.size()) - 1;
  }

  int result(const Operator& op, SmallVector<int, 4> operands) {
    layer_->operators_.push_back(&op);
    chain_.steps.push_back({op.pointwise->expression, false, std::move(operands)});
    return kResults + static_cast<int>(chain_.steps.size()) - 1;
  }

  /// Repeats a step's work and gives its result. `value` stands in for its source `replaced`.
  int repeat(const Step& step, size_t replaced = SIZE_MAX, int value = 0) {
    const Elementwise& other = *step.as<Elementwise>();
    SmallVector<int, 32> values;
    for (size_t i = 0; i < step.sources.size(); ++i) {
      values.push_back(i == replaced ? value
                                     : source({step.sources[i].place.region, other.sources_[i]}));
    }
    for (const float number : other.chain_.constants) values.push_back(constant(number));
    for (size_t i = 0; i < other.operators_.size(); ++i) {
      SmallVector<int, 4> operands = other.chain_.steps[i].operands;
      for (int& operand : operands) operand = values[operand];
      values.push_back(result(*other.operators_[i], std::move(operands)));
    }
    return values.back();
  }

  Step finish(const View& target) {
    const auto sources = static_cast<int>(step_.sources.size());
    const std::array starts{0, sources, sources + static_cast<int>(chain_.constants.size())};
    for (cpu::PointwiseChain::Step& step : chain_.steps) {
      for (int& operand : step.operands) operand = starts[operand / kGap] + operand % kGap;
    }
    chain_.outputs = {static_cast<int>(chain_.steps.size()) - 1};
    layer_->target_ = target.geometry;
    step_.layer = std::move(layer_);
    step_.target = target.place();
    return std::move(step_);
  }

 private:
  static constexpr int kGap = 256, kConstants = kGap, kResults = 2 * kGap;

  std::shared_ptr<Elementwise> layer_ = std::make_shared<Elementwise>();
  cpu::PointwiseChain& chain_ = layer_->chain_;
  Step step_;
};

Step Elementwise::step(const Operator& op, std::span<const Operand> operands, const View& target) {
  Builder builder;
  SmallVector<int, 4> values;
  for (const Operand& operand : operands) {
    const View* view = std::get_if<View>(&operand);
    values.push_back(view ? builder.source(*view) : builder.constant(std::get<float>(operand)));
  }
  builder.result(op, std::move(values));
  return builder.finish(target);
}

std::optional<Step> Elementwise::merged(const Step& earlier, const Step& later, size_t index) {
  const Elementwise &first = *earlier.as<Elementwise>(), &second = *later.as<Elementwise>();
  const View target{later.target.region, second.target_};
  const auto is_like_target = [&](const Tensor& geometry) {
    return geometry.sizes() == target.geometry.sizes() &&
           same_strides(geometry.sizes(), geometry.strides(), target.geometry.strides());
  };
  // A chain's blocks are too small to transpose in, or to take short rows one by one.
  const bool has_long_rows =
      target.geometry.dim() > 0 && target.geometry.size(order_of(target)[0]) >= 16;
  const auto is_quick = [&](const Tensor& source) {
    return is_like_target(source) ||
           (has_long_rows &&
            (source.numel() < target.geometry.numel() ||
             (source.dim() == target.geometry.dim() && as_rows({0, source}, order_of(target)))));
  };
  if (first.operators_.size() + second.operators_.size() > cpu::kMostChainSteps ||
      !is_like_target(first.target_) || !is_like_target(second.sources_[index]) ||
      !std::ranges::all_of(first.sources_, is_quick) ||
      !std::ranges::all_of(second.sources_, is_quick))
    return std::nullopt;
  Builder builder;
  builder.repeat(later, index, builder.repeat(earlier));
  Step step = builder.finish(target);
  if (step.sources.size() >= cpu::kMaxOperands) return std::nullopt;
  return step;
}

void Elementwise::run(Sources sources, const Target& target) const {
  SmallVector<Tensor, cpu::kMaxOperands> inputs;
  for (size_t i = 0; i < sources.size(); ++i) inputs.push_back(wrap(sources[i].data, sources_[i]));
  const Tensor result = wrap(target.data, target_);
  if (chain_.steps.size() > 1) return cpu::run_chain(chain_, {result}, inputs);
  SmallVector<cpu::PointwiseInput, 4> operands;
  for (const size_t value : chain_.steps[0].operands) {
    operands.push_back(value < inputs.size()
                           ? cpu::PointwiseInput{&inputs[value]}
                           : cpu::PointwiseInput{nullptr, chain_.constants[value - inputs.size()]});
  }
  cpu::run_pointwise(cpu::pointwise_kernel(chain_.steps[0].expression, DType::Float32),
                     DType::Float32, DType::Float32, result, Writer::kFresh, operands);
}

std::string Elementwise::name() const {
  std::string names;
  for (const Operator* op : operators_) names += format(names.empty() ? "{}" : " + {}", op->name);
  return format("{} {}", names, target_.sizes());
}

}  // namespace rushlight::inference
