#include "rushlight/runtime/inference/fusion.h"

#include "rushlight/cpu/conv/algorithm.h"
#include "rushlight/cpu/conv/direct/geometry.h"
#include "rushlight/runtime/inference/elementwise.h"
#include "rushlight/runtime/inference/layers.h"
#include "rushlight/runtime/inference/upsampling.h"

namespace rushlight::inference {
namespace {

using cpu::ActivationKind;

/// Whether each target is one source as it stands, or has none.
bool only_selects(const cpu::ImageMap<float>& map) {
  return std::ranges::all_of(map, [](const cpu::AxisMap<float>& axis) {
    return axis.most_taps() <= 1 && std::ranges::count(axis.weights, 1) == std::ssize(axis.weights);
  });
}

/// How many targets with no taps come before the sources, if only such padding surrounds them.
std::optional<int64_t> padding_before(const cpu::AxisMap<float>& axis) {
  const int64_t before = std::ranges::count(axis.starts, 0) - 1;
  if (std::ssize(axis.indices) != axis.sources || before + axis.sources > axis.targets()) return {};
  for (int64_t i = 0; i < axis.sources; ++i) {
    if (axis.starts[before + i] != i || axis.indices[i] != i) return {};
  }
  return before;
}

bool averages_all(const cpu::ImageMap<float>& map) {
  return std::ranges::all_of(map, [](const cpu::AxisMap<float>& axis) {
    const auto average = cpu::pooling_map<float>({axis.sources, 1}, cpu::PoolDivisor::Inside);
    return axis.targets() == 1 && axis.indices == average.indices &&
           axis.weights == average.weights;
  });
}

cpu::Extent targets_of(const cpu::ImageMap<float>& map) {
  return {map[0].targets(), map[1].targets(), map[2].targets()};
}

/// Null unless the step is a forward convolution from channels-last images.
std::shared_ptr<const Convolution> plain_convolution(const Step* step) {
  const Convolution* conv = step ? step->as<Convolution>() : nullptr;
  return conv && !conv->transposed && step->sources[0].layout == ImageLayout::ChannelsLast
             ? std::shared_ptr<const Convolution>(step->layer, conv)
             : nullptr;
}

bool is_pointwise(const Step* step) {
  const auto conv = plain_convolution(step);
  return conv && conv->shape.groups == 1 && cpu::direct::is_pointwise(conv->shape);
}

class Fuser {
 public:
  Fuser(Plan& plan, Weights& weights)
      : plan_(plan),
        weights_(weights),
        writers_(plan.regions.size()),
        readers_(plan.regions.size()) {
    for (size_t i = 0; i < plan.regions.size(); ++i)
      readers_[i] = plan.regions[i].home == Region::Output;
    for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
      if (readers_[step->target.region] == 0) {
        step->layer = nullptr;
        continue;
      }
      writers_[step->target.region] = &*step;
      count_reads(*step, 1);
    }
  }

  /// Each rule moves the work of an earlier step into a later one, whose operands all exist.
  void run() {
    for (const auto rule : {&Fuser::fuse_epilogue, &Fuser::fuse_resampling, &Fuser::fuse_padding,
                            &Fuser::fuse_upsampling, &Fuser::fuse_projection,
                            &Fuser::fuse_expansion, &Fuser::fuse_average, &Fuser::skip_zeros,
                            &Fuser::fuse_transform, &Fuser::fuse_elementwise}) {
      for (Step& step : plan_.steps) {
        if (step.layer) (this->*rule)(step);
      }
    }
    std::erase_if(plan_.steps, [](const Step& step) { return !step.layer; });
  }

 private:
  /// Whether the source is all of its region, as it stands.
  bool is_whole(const Source& source) const {
    return source.is_dense() && source.numel() == plan_.regions[source.place.region].size &&
           !source.has_transform() && source.layout == ImageLayout::ChannelsLast;
  }

  /// The step whose whole result the source is, if nothing else reads that.
  Step* sole_writer(const Source& source) const {
    const int32_t region = source.place.region;
    return is_whole(source) && readers_[region] == 1 ? writers_[region] : nullptr;
  }

  /// Makes a layer add the residual and apply the activation that follow it.
  void fuse_epilogue(Step& step) {
    if (!step.as<Copy>()) return;
    const auto absorber = [&](const Source& source) {
      Step* writer = sole_writer(source);
      const bool is_plain = !step.residual && step.activation.kind == ActivationKind::None;
      const bool has_room = writer && writer->layer->takes_epilogue() &&
                            writer->activation.kind == ActivationKind::None &&
                            !(writer->residual && step.residual);
      return is_plain || has_room ? writer : nullptr;
    };
    Source& source = step.sources[0];
    Step* writer = absorber(source);
    if (step.residual && source.is_dense() && !source.has_transform()) {
      // Either term will do. The later one's operands are likelier to be in cache.
      if (Step* other = absorber({step.residual, source.shape});
          other && (!writer || other > writer)) {
        step.residual = {source.place.region, source.place.offset};
        writer = other;
      }
    }
    if (!writer) return;
    Step merged = std::exchange(*writer, {});
    merged.target.region = step.target.region;
    if (step.residual) merged.residual = step.residual;
    if (step.activation.kind != ActivationKind::None) merged.activation = step.activation;
    step = std::move(merged);
  }

  /// The step that only selects or pads the pixels of images of this extent, for the source.
  Step* selection_before(const Source& source, const cpu::Extent& extent) const {
    Step* writer = sole_writer(source);
    const Resampling* layer = writer ? writer->as<Resampling>() : nullptr;
    return layer && layer->source.channels == source.shape.channels &&
                   targets_of(layer->map) == extent && only_selects(layer->map)
               ? writer
               : nullptr;
  }

  /// Makes one pass of two that only select pixels, such as upsampling and padding.
  void fuse_resampling(Step& step) {
    const Resampling* second = step.as<Resampling>();
    if (!second || !only_selects(second->map)) return;
    const cpu::ImageMap<float>& outer = second->map;
    Step* writer =
        selection_before(step.sources[0], {outer[0].sources, outer[1].sources, outer[2].sources});
    if (!writer) return;
    const Resampling& first = *writer->as<Resampling>();
    cpu::ImageMap<float> map;
    for (int d = 0; d < 3; ++d) {
      const cpu::AxisMap<float>& inner = first.map[d];
      if (std::ssize(inner.indices) < inner.targets()) return;
      map[d] = outer[d];
      map[d].sources = inner.sources;
      for (int64_t& index : map[d].indices) index = inner.indices[index];
    }
    step.layer = std::make_shared<Resampling>(first.label + " + " + second->label, std::move(map),
                                              first.source, second->fill);
    step.sources = std::exchange(*writer, {}).sources;
  }

  /// Lets a convolution pad with zeros by itself, even unevenly.
  void fuse_padding(Step& step) {
    const Convolution* conv = step.as<Convolution>();
    Step* writer =
        conv && !conv->transposed ? selection_before(step.sources[0], conv->shape.input) : nullptr;
    if (!writer || writer->as<Resampling>()->fill != 0) return;
    cpu::ConvShape shape = conv->shape;
    for (int d = 0; d < 3; ++d) {
      const cpu::AxisMap<float>& axis = writer->as<Resampling>()->map[d];
      const std::optional<int64_t> before = padding_before(axis);
      if (!before) return;
      shape.input[d] = axis.sources;
      shape.padding[d] += *before;
    }
    step.layer = std::make_shared<Convolution>(shape, false, conv->weight, conv->bias);
    step.sources = std::exchange(*writer, {}).sources;
  }

  /// See upsampling.h.
  void fuse_upsampling(Step& step) {
    const auto conv = plain_convolution(&step);
    Step* writer = conv ? selection_before(step.sources[0], conv->shape.input) : nullptr;
    if (!writer) return;
    auto [padding, transposed] = absorb_upsampling(*writer->as<Resampling>(), *conv, weights_);
    if (!transposed) return;
    step.layer = std::move(transposed);
    if (!padding) {
      step.sources = std::exchange(*writer, {}).sources;
      return;
    }
    Source& source = step.sources[0];
    source.shape.pixels = cpu::volume(targets_of(padding->map));
    plan_.regions[source.place.region].size = source.numel();
    writer->layer = std::move(padding);
  }

  /// The convolution that feeds this one alone, and has no residual.
  Step* convolution_before(const Step& step) const {
    Step* writer = sole_writer(step.sources[0]);
    const auto conv = plain_convolution(writer);
    return conv && !writer->residual && conv->shape.out_channels == step.sources[0].shape.channels
               ? writer
               : nullptr;
  }

  /// Makes one block that ends with `last`, if that pays. The projection may be null.
  void fuse_block(Step& last, Step& depthwise, Step* projection) {
    Step* expansion = convolution_before(depthwise);
    if (!is_pointwise(expansion)) expansion = nullptr;
    const std::array steps{expansion, &depthwise, projection};
    std::array<SeparableBlock::Stage, 3> stages;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i]) stages[i] = {plain_convolution(steps[i]), steps[i]->activation};
    }
    const cpu::BlockShape shape{stages[1].layer->shape,
                                expansion ? stages[0].layer->shape.in_channels : 0,
                                projection ? stages[2].layer->shape.out_channels : 0};
    if ((!expansion && !projection) || !cpu::block_pays(shape)) return;
    last.sources = (expansion ? *expansion : depthwise).sources;
    last.layer = std::make_shared<SeparableBlock>(shape, std::move(stages));
    if (expansion) *expansion = {};
    if (projection) depthwise = {};
  }

  void fuse_projection(Step& step) {
    if (Step* before = is_pointwise(&step) ? convolution_before(step) : nullptr)
      fuse_block(step, *before, &step);
  }

  void fuse_expansion(Step& step) {
    if (plain_convolution(&step)) fuse_block(step, step, nullptr);
  }

  /// Lets a depthwise convolution average its results while they are in cache, as for a gate.
  void fuse_average(Step& step) {
    const Resampling* pooling = step.as<Resampling>();
    const Source& source = step.sources[0];
    Step* writer = writers_[source.place.region];
    if (!pooling || !writer || writer->averages || !is_whole(source) || !averages_all(pooling->map))
      return;
    const auto conv = plain_convolution(writer);
    const auto* block = writer->as<SeparableBlock>();
    if (!block && !(conv && cpu::block_pays({conv->shape}))) return;
    const cpu::BlockShape shape = block ? block->shape : cpu::BlockShape{conv->shape};
    if (shape.out_channels > 0 || shape.depthwise.batch != source.shape.batch ||
        shape.depthwise.out_channels != source.shape.channels)
      return;
    if (conv)
      writer->layer = std::make_shared<SeparableBlock>(
          shape, std::array<SeparableBlock::Stage, 3>{{{}, {conv}, {}}});
    writer->averages = {step.target.region};
    writers_[step.target.region] = nullptr;
    step = {};
  }

  /// For one row that comes from a ReLU, and a weight that is too large for the caches. A zero must
  /// spare several cache lines to repay looking for it.
  void skip_zeros(Step& step) {
    constexpr int64_t kLeastWeights = 1 << 20, kLeastOutputs = 128;
    const Linear* linear = step.as<Linear>();
    if (!linear || linear->rows > 1 || linear->weight->tensor.numel() < kLeastWeights ||
        linear->weight->tensor.size(0) < kLeastOutputs)
      return;
    const auto moves_values = [](const Step& other) {
      const auto* resampling = other.as<Resampling>();
      return other.as<MaxPooling>() || other.as<StridedCopy>() ||
             (resampling && only_selects(resampling->map));
    };
    const Step* writer = writers_[step.sources[0].place.region];
    while (writer && moves_values(*writer)) writer = writers_[writer->sources[0].place.region];
    if (writer && writer->activation.floor() == 0)
      step.layer = std::make_shared<Linear>(1, linear->weight, linear->bias, true);
  }

  /// Makes a layer apply the norm, factor or activation before it as it reads.
  void fuse_transform(Step& step) {
    if (!step.layer->takes_transform()) return;
    Source& source = step.sources[0];
    Step* writer = sole_writer(source);
    if (!writer || !writer->as<Copy>() || writer->residual) return;
    Source earlier = writer->sources[0];
    if (earlier.shape.channels != source.shape.channels ||
        (earlier.sample_stride != 0 && earlier.shape.batch != source.shape.batch))
      return;
    earlier.shape = source.shape;
    earlier.activation = writer->activation;
    source = earlier;
    *writer = {};
  }

  /// Makes one pass of pointwise operators that feed only each other.
  void fuse_elementwise(Step& step) {
    for (size_t i = 0; step.as<Elementwise>() && i < step.sources.size();) {
      const int32_t region = step.sources[i].place.region;
      Step* writer = readers_[region] == 1 ? writers_[region] : nullptr;
      std::optional<Step> merged = writer && writer->as<Elementwise>()
                                       ? Elementwise::merged(*writer, step, i)
                                       : std::nullopt;
      i = merged ? 0 : i + 1;
      if (!merged) continue;
      count_reads(*writer, -1);
      count_reads(step, -1);
      *writer = {};
      count_reads(step = *std::move(merged), 1);
    }
  }

  void count_reads(Step& step, int32_t change) {
    step.for_each_read([&](const Place& place) { readers_[place.region] += change; });
  }

  Plan& plan_;
  Weights& weights_;
  std::vector<Step*> writers_;  // By region.
  std::vector<int32_t> readers_;
};

}  // namespace

void fuse_steps(Plan& plan, Weights& weights) { Fuser(plan, weights).run(); }

}  // namespace rushlight::inference
