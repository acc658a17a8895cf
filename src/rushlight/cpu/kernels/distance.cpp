#include "rushlight/cpu/kernels/distance.h"

#include "rushlight/base/config.h"
#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/distance.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kSums = 4;  // They do not wait on each other.

template <class Step>
HWY_INLINE void for_each_sum(const Step& step) {
#pragma GCC unroll 4
  for (int64_t s = 0; s < kSums; ++s) step(s);
}

HWY_INLINE Floats add_gap(const PointPairs& p, Floats gap, Floats sum) {
  return p.is_euclidean ? fma(gap, gap, sum) : abs(gap) + sum;
}

HWY_INLINE Floats slope(const PointPairs& p, Floats gap) {
  return p.is_euclidean ? gap : select(gap == 0, 0, copysign(1, gap));
}

HWY_INLINE Floats gap_along_row(const PointPairs& p, int64_t other, int64_t k, int64_t count) {
  return Floats(load(p.point + k, count)) - load(p.others + other * p.coordinates + k, count);
}

[[gnu::flatten]] void distances_of_rows(const PointPairs p, float* target) {
  for (int64_t i = 0; i < p.count; ++i) {
    Floats sum = 0, other = 0;
    for_each_vector<float>(p.coordinates, [&](int64_t k, int64_t count) {
      const Floats next = add_gap(p, gap_along_row(p, i, k, count), other);
      other = sum;
      sum = next;
    });
    sum = sum_of_lanes(sum + other);
    target[i] = hn::GetLane((p.is_euclidean ? sqrt(sum) : sum).v);
  }
}

[[gnu::flatten]] void pull_of_rows(const PointPairs p, const float* weights, float* target) {
  for_each_vector<float>(p.coordinates, [&](int64_t k, int64_t count) {
    Floats sum = 0;
    for (int64_t i = 0; i < p.count; ++i)
      sum = fma(splat(weights[i]), slope(p, gap_along_row(p, i, k, count)), sum);
    store(sum.v, target + k, count);
  });
}

[[gnu::flatten]] void distances(const PointPairs& given, float* target) {
  constexpr int64_t kRun = 64;  // Adding runs, and then their sums, keeps long points accurate.
  const PointPairs p = given;
  if (p.stride == 0) return distances_of_rows(p, target);
  for (int64_t first = 0; first < p.count; first += kSums * kLanes<float>) {
    Vec<float> totals[kSums];
    for_each_sum([&](int64_t s) { totals[s] = splat(0.0F); });
    for (int64_t start = 0; start < p.coordinates; start += kRun) {
      Vec<float> sums[kSums];
      for_each_sum([&](int64_t s) { sums[s] = splat(0.0F); });
      for (int64_t k = start; k < HWY_MIN(start + kRun, p.coordinates); ++k) {
        for_each_sum([&](int64_t s) {
          const Floats gap =
              Floats(splat(p.point[k])) - load(p.others + k * p.stride + first + s * kLanes<float>);
          sums[s] = add_gap(p, gap, sums[s]).v;
        });
      }
      for_each_sum([&](int64_t s) { totals[s] = hn::Add(totals[s], sums[s]); });
    }
    for_each_sum([&](int64_t s) {
      const int64_t i = first + s * kLanes<float>;
      if (i < p.count)
        store(p.is_euclidean ? hn::Sqrt(totals[s]) : totals[s], target + i, p.count - i);
    });
  }
}

[[gnu::flatten]] void pull(const PointPairs& given, const float* weights, float* target) {
  const PointPairs p = given;
  if (p.stride == 0) return pull_of_rows(p, weights, target);
  for (int64_t first = 0; first < p.coordinates; first += kSums) {
    const auto coordinate = [&](int64_t s) { return HWY_MIN(first + s, p.coordinates - 1); };
    Vec<float> sums[kSums];
    for_each_sum([&](int64_t s) { sums[s] = splat(0.0F); });
    for_each_vector<float>(p.count, [&](int64_t i, int64_t count) {
      const Floats weight = load(weights + i, count);
      for_each_sum([&](int64_t s) {
        const int64_t k = coordinate(s);
        const Floats gap =
            first_lanes(Floats(splat(p.point[k])) - load(p.others + k * p.stride + i), count);
        sums[s] = fma(weight, slope(p, gap), sums[s]).v;
      });
    });
    for_each_sum([&](int64_t s) { target[coordinate(s)] = hn::GetLane(sum_of_lanes(sums[s]).v); });
  }
}

constexpr DistanceKernels kTable{distances, kInferenceOnly ? nullptr : pull};
RL_KERNEL_TABLE(kTable)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(DistanceKernels, distance_kernels)
}
#endif
