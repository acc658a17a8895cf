#include "rushlight/cpu/kernels/softmax.h"

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/softmax.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

/// The lanes are parts of one softmax, which has one vector of each statistic.
struct AlongRun {
  static constexpr int64_t kSlots = 1;
  SoftmaxBlock block;

  /// Calls `step(offset, lanes, slot)` for every vector. The slot is that of its statistics.
  template <class Step>
  HWY_INLINE void each(const Step& step) const {
    for_each_vector<float>(block.length, [&](int64_t i, int64_t count) { step(i, count, 0); });
  }
  HWY_INLINE int64_t slots() const { return 1; }
  static HWY_INLINE Vec<float> largest(Vec<float> x) { return hn::MaxOfLanes(Tag<float>(), x); }
  static HWY_INLINE Floats total(Floats x) { return sum_of_lanes(x); }
};

/// Each lane is its own softmax. Going row by row reads memory in order, whatever the stride.
struct DownColumns {
  static constexpr int64_t kSlots = SoftmaxBlock::kMostColumns / kLanes<float>;
  SoftmaxBlock block;

  template <class Step>
  HWY_INLINE void each(const Step& step) const {
    for (int64_t row = 0; row < block.length; ++row) {
      for_each_vector<float>(block.columns, [&](int64_t i, int64_t count) {
        step(row * block.stride + i, count, static_cast<uint64_t>(i) / kLanes<float>);
      });
    }
  }
  HWY_INLINE int64_t slots() const { return (block.columns + kLanes<float> - 1) / kLanes<float>; }
  static HWY_INLINE Vec<float> largest(Vec<float> x) { return x; }
  static HWY_INLINE Floats total(Floats x) { return x; }
};

/// Kahan's summation, for long rows.
struct Sum {
  HWY_INLINE Sum() : total(splat(0.0F)), lost(total) {}
  HWY_INLINE void add(Floats value) {
    const Floats term = value - lost, next = term + total;
    lost = (next - total - term).v;
    total = next.v;
  }
  Vec<float> total, lost;
};

/// A NaN spreads through the sum.
template <class Walk>
[[gnu::flatten]] HWY_NOINLINE void softmax(const Walk walk, const float* source, float* target) {
  const bool logarithm = walk.block.logarithm;
  const auto value = [&](int64_t i, int64_t count) {
    return first_lanes(load(source + i, count), count, -kInfinity);
  };
  Vec<float> largest[Walk::kSlots];
  Sum sums[Walk::kSlots];
  for (Vec<float>& slot : largest) slot = splat(-kInfinity);
  walk.each([&](int64_t i, int64_t count, int64_t s) {
    largest[s] = hn::Max(largest[s], value(i, count).v);
  });
  largest[0] = Walk::largest(largest[0]);
  walk.each([&](int64_t i, int64_t count, int64_t s) {
    const Floats weight = exp(value(i, count) - largest[s]);
    sums[s].add(weight);
    if (!logarithm) store(weight.v, target + i, count);
  });
  for (int64_t s = 0; s < walk.slots(); ++s) {
    const Floats total = Walk::total(sums[s].total);
    sums[s].total = (logarithm ? log(total) : 1 / total).v;
  }
  if (logarithm) {
    walk.each([&](int64_t i, int64_t count, int64_t s) {
      store((Floats(load(source + i, count)) - largest[s] - sums[s].total).v, target + i, count);
    });
  } else {
    walk.each([&](int64_t i, int64_t count, int64_t s) {
      store(hn::Mul(load(target + i, count), sums[s].total), target + i, count);
    });
  }
}

template <class Walk>
[[gnu::flatten]] HWY_NOINLINE void softmax_gradient(const Walk walk, const float* grad,
                                                    const float* output, float* target) {
  const bool logarithm = walk.block.logarithm;
  // Summed in blocks, so that a long row loses little to rounding.
  constexpr int64_t kBlock = 1024;
  Vec<float> totals[Walk::kSlots], parts[Walk::kSlots];
  for (Vec<float>& slot : totals) slot = splat(0.0F);
  for (int64_t start = 0; start < walk.block.length; start += kBlock) {
    for (Vec<float>& slot : parts) slot = splat(0.0F);
    Walk part = walk;
    part.block.length = HWY_MIN(kBlock, walk.block.length - start);
    part.each([&](int64_t i, int64_t count, int64_t s) {
      i += start * walk.block.stride;
      const Floats term = load(grad + i, count);
      parts[s] = hn::Add(parts[s], (logarithm ? term : term * load(output + i, count)).v);
    });
    for (int64_t s = 0; s < walk.slots(); ++s) totals[s] = hn::Add(totals[s], parts[s]);
  }
  totals[0] = Walk::total(totals[0]).v;
  walk.each([&](int64_t i, int64_t count, int64_t s) {
    const Floats given = load(grad + i, count), value = load(output + i, count), total = totals[s];
    store((logarithm ? fma(exp(value), -total, given) : (given - total) * value).v, target + i,
          count);
  });
}

void forward(const SoftmaxBlock& block, const float* source, float* target) {
  block.stride == 1 ? softmax(AlongRun{block}, source, target)
                    : softmax(DownColumns{block}, source, target);
}

void gradient(const SoftmaxBlock& block, const float* grad, const float* output, float* target) {
  block.stride == 1 ? softmax_gradient(AlongRun{block}, grad, output, target)
                    : softmax_gradient(DownColumns{block}, grad, output, target);
}

constexpr SoftmaxKernels kTable{forward, gradient};
RL_KERNEL_TABLE(kTable)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(SoftmaxKernels, softmax_kernels)
}
#endif
