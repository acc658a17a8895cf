#include "rushlight/runtime/inference/upsampling.h"

#include "rushlight/cpu/conv/algorithm.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/shape/join.ops.h"

namespace rushlight::inference {
namespace {

/// Whether each source appears twice, and those at the ends `edge` times more.
bool doubles(const cpu::AxisMap<float>& axis, int64_t edge) {
  if (axis.targets() != 2 * (axis.sources + edge) || std::ssize(axis.indices) != axis.targets())
    return false;
  for (int64_t i = 0; i < axis.targets(); ++i) {
    if (axis.indices[i] != std::clamp<int64_t>(i - edge, 0, 2 * axis.sources - 1) / 2) return false;
  }
  return true;
}

/// Turns each axis of taps (a, b, c) into (c, b + c, a + b, a), and swaps the channels' roles.
Tensor spread_taps(const Tensor& weight) {
  Tensor taps = transpose(weight, 0, 1);
  for (int64_t d = 2; d < weight.dim(); ++d) {
    if (weight.size(d) == 1) continue;
    const std::vector<Tensor> old = split(taps, 1, d);
    taps = cat({old[2], old[1] + old[2], old[0] + old[1], old[0]}, d);
  }
  return contiguous(taps);
}

}  // namespace

SmallerLayers absorb_upsampling(const Resampling& selection, const Convolution& conv,
                                Weights& weights) {
  const cpu::ConvShape& large = conv.shape;
  if (large.groups > 1 || cpu::volume(large.stride) * cpu::volume(large.dilation) > 1) return {};
  cpu::ConvShape small = large;
  std::swap(small.in_channels, small.out_channels);
  small.input = large.output;
  cpu::ImageMap<float> padding;
  bool pads = false;
  for (int d = 0; d < 3; ++d) {
    const cpu::AxisMap<float>& axis = selection.map[d];
    const bool keeps_one = axis.sources == 1 && axis.targets() == 1 && axis.indices.size() == 1;
    if (keeps_one && large.kernel[d] == 1 && large.output[d] == 1 && large.padding[d] == 0)
      continue;
    const int64_t edge = 1 - large.padding[d];
    if (large.kernel[d] != 3 || edge < 0 || !doubles(axis, edge) ||
        large.output[d] != 2 * axis.sources)
      return {};
    padding[d] = cpu::padding_map<float>(axis.sources, edge, edge, cpu::PadMode::Replicate);
    pads |= edge > 0;
    small.output[d] = padding[d].targets();
    small.kernel[d] = 4;
    small.stride[d] = 2;
    small.padding[d] = 1 + 2 * edge;
  }
  if (cpu::conv_cycles(small, cpu::ConvPass::InputGradient) >
      cpu::conv_cycles(large, cpu::ConvPass::Forward))
    return {};
  return {
      pads ? std::make_shared<Resampling>("pad", std::move(padding), selection.source, 0) : nullptr,
      std::make_shared<Convolution>(small, true, weights.of(conv.weight->tensor, spread_taps),
                                    conv.bias)};
}

}  // namespace rushlight::inference
