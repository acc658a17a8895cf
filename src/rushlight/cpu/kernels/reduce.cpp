#include "rushlight/cpu/kernels/reduce.h"

#include <limits>

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/reduce.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr T kHighest = std::is_integral_v<T> ? std::numeric_limits<T>::max()
                                             : std::numeric_limits<T>::infinity();
template <class T>
constexpr T kLowest = -kHighest<T> - 1;

template <class T>
HWY_INLINE hn::Mask<Tag<T>> is_nan(Vec<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return hn::FirstN(Tag<T>(), 0);
  } else {
    return hn::IsNaN(x);
  }
}

/// The first `count` lanes, and `filler` in the others.
template <class T>
HWY_INLINE Vec<T> padded(Vec<T> x, int64_t count, T filler) {
  return count >= kLanes<T> ? x : hn::IfThenElse(hn::FirstN(Tag<T>(), count), x, splat(filler));
}

/// The vector steps of a reduction. Extremes are exact in float32, which has twice the lanes.
template <class Source, Reduction kReduction, Terms kTerms = Terms::Values>
struct Fold {
  static constexpr bool kIsExtreme =
      kReduction == Reduction::Maximum || kReduction == Reduction::Minimum;
  using T = std::conditional_t<kIsExtreme, Source, Total<Source>>;
  static constexpr int64_t kWidth = kLanes<T>;
  static constexpr T kIdentity = kReduction == Reduction::Sum       ? 0
                                 : kReduction == Reduction::Product ? 1
                                 : kReduction == Reduction::Maximum ? kLowest<T>
                                                                    : kHighest<T>;

  static HWY_INLINE Vec<T> combine(Vec<T> a, Vec<T> b) {
    if constexpr (kReduction == Reduction::Sum) return hn::Add(a, b);
    if constexpr (kReduction == Reduction::Product) return hn::Mul(a, b);
    // A NaN in the second operand comes through Max and Min.
    const Vec<T> extreme = kReduction == Reduction::Maximum ? hn::Max(b, a) : hn::Min(b, a);
    return std::is_integral_v<T> ? extreme : hn::IfThenElse(is_nan<T>(b), b, extreme);
  }

  /// The first `count` terms, and then the identity.
  static HWY_INLINE Vec<T> terms(const Source* source, int64_t count) {
    Vec<T> values;
    if constexpr (std::is_same_v<T, Source>) {
      values = load(source, count);
    } else {
      const hn::Rebind<float, Tag<double>> narrow;
      values =
          hn::PromoteTo(Tag<T>(), count >= kWidth ? hn::LoadU(narrow, source)
                                                  : hn::LowerHalf(narrow, load(source, count)));
    }
    if constexpr (kTerms == Terms::Squares) values = hn::Mul(values, values);
    if constexpr (kTerms == Terms::Numbers) values = hn::IfThenZeroElse(hn::IsNaN(values), values);
    return padded(values, count, kIdentity);
  }

  static HWY_INLINE T across_lanes(Vec<T> total) {
    const Tag<T> tag;
    if constexpr (kReduction == Reduction::Sum) return hn::GetLane(hn::SumOfLanes(tag, total));
    if constexpr (kIsExtreme) {
      if (!hn::AllFalse(tag, is_nan<T>(total))) return std::numeric_limits<T>::quiet_NaN();
      return hn::GetLane(kReduction == Reduction::Maximum ? hn::MaxOfLanes(tag, total)
                                                          : hn::MinOfLanes(tag, total));
    }
    T lanes[kWidth];
    store(total, lanes);
    for (int64_t lane = 1; lane < kWidth; ++lane) lanes[0] *= lanes[lane];
    return lanes[0];
  }

  static T along_run(const Source* source, int64_t count) {
    const Vec<T> identity = splat(kIdentity);
    Vec<T> totals[4] = {identity, identity, identity, identity};
    int64_t i = 0;
    for (; i + 4 * kWidth <= count; i += 4 * kWidth) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < 4; ++v)
        totals[v] = combine(totals[v], terms(source + i + v * kWidth, kWidth));
    }
    Vec<T> total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
    for (; i < count; i += kWidth) total = combine(total, terms(source + i, count - i));
    return across_lanes(total);
  }

  static void down_columns(const Source* source, int64_t rows, int64_t stride, int64_t columns,
                           T* target) {
    constexpr int64_t kRowsAtOnce = 8;  // Few enough for the prefetcher to follow.
    for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
      const int64_t last = HWY_MIN(rows, first + kRowsAtOnce);
      for_each_vector<T>(columns, [&](int64_t column, int64_t count) {
        Vec<T> total = first == 0 ? splat(kIdentity) : load(target + column, count);
        for (int64_t row = first; row < last; ++row)
          total = combine(total, terms(source + row * stride + column, count));
        store(total, target + column, count);
      });
    }
  }

  static void reduce(const Source* source, int64_t rows, int64_t stride, int64_t columns,
                     Total<Source>* target) {
    if (stride == 1) {
      *target = along_run(source, rows);
    } else if constexpr (std::is_same_v<T, float>) {
      float extremes[kMostReducedColumns];
      down_columns(source, rows, stride, columns, extremes);
      for (int64_t i = 0; i < columns; ++i) target[i] = extremes[i];
    } else {
      down_columns(source, rows, stride, columns, target);
    }
  }
};

template <class T>
void reduce(Reduction reduction, Terms terms, const T* source, int64_t rows, int64_t stride,
            int64_t columns, Total<T>* target) {
  using enum Reduction;
  auto kernel = reduction == Maximum   ? Fold<T, Maximum>::reduce
                : reduction == Minimum ? Fold<T, Minimum>::reduce
                                       : Fold<T, Sum>::reduce;
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == Product) kernel = Fold<T, Product>::reduce;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (terms == Terms::Squares) kernel = Fold<T, Sum, Terms::Squares>::reduce;
    if (terms == Terms::Numbers) kernel = Fold<T, Sum, Terms::Numbers>::reduce;
  }
  kernel(source, rows, stride, columns, target);
}

template <class T>
int64_t find_in_run(bool largest, const T* source, int64_t count) {
  // Finding the value first keeps both loops free of long chains.
  const Vec<T> wanted = splat(largest ? Fold<T, Reduction::Maximum>::along_run(source, count)
                                      : Fold<T, Reduction::Minimum>::along_run(source, count));
  for (int64_t i = 0;; i += kLanes<T>) {
    const Vec<T> values = load(source + i, count - i);
    const intptr_t lane =
        hn::FindFirstTrue(Tag<T>(), hn::Or(hn::Eq(values, wanted), is_nan<T>(values)));
    if (lane >= 0 || i + kLanes<T> >= count) return HWY_MIN(i + HWY_MAX(lane, 0), count - 1);
  }
}

/// The largest value so far in each lane, and where it was first seen.
template <class T>
struct Record {
  using Index = hwy::MakeSigned<T>;

  HWY_INLINE Record() : value(splat(kLowest<T>)), index(splat(Index{0})) {}
  HWY_INLINE void see(Vec<T> candidate, Vec<Index> place) {
    const auto wins =
        hn::Or(hn::Gt(candidate, value), hn::AndNot(is_nan<T>(value), is_nan<T>(candidate)));
    value = hn::IfThenElse(wins, candidate, value);
    index = hn::IfThenElse(hn::RebindMask(Tag<Index>(), wins), place, index);
  }
  Vec<T> value;
  Vec<Index> index;
};

template <class T>
void find_extreme(bool largest, const T* source, int64_t rows, int64_t stride, int64_t columns,
                  int64_t* target) {
  if (stride == 1) {
    *target = find_in_run(largest, source, rows);
    return;
  }
  using Index = typename Record<T>::Index;
  // Flipping a float's sign, or all the bits of an integer, reverses the order.
  const Vec<T> flip = splat(static_cast<T>(largest ? 0 : std::is_integral_v<T> ? -1 : -0.0));
  constexpr int64_t kVectors = 4;
  for (int64_t column = 0; column < columns; column += kVectors * kLanes<T>) {
    const int64_t width = HWY_MIN(columns - column, kVectors * kLanes<T>);
    Record<T> records[kVectors];
    for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int64_t v = 0, i = 0; v < kVectors; ++v, i += kLanes<T>) {
        if (i < width)
          records[v].see(hn::Xor(load(source + row * stride + column + i, width - i), flip),
                         splat(row));
      }
    }
    Index found[kVectors * kLanes<T>];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) store(records[v].index, found + v * kLanes<T>);
    for (int64_t i = 0; i < width; ++i) target[column + i] = found[i];
  }
}

template <class T>
constexpr ReduceKernels<T> kKernels{reduce<T>, find_extreme<T>};
RL_TYPED_KERNEL_TABLES(kKernels)
RL_KERNEL_TABLE(kKernels<int64_t>)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_TYPED_KERNELS(ReduceKernels, reduce_kernels)
template <>
RL_EXPORT_KERNELS(ReduceKernels<int64_t>, reduce_kernels)
}  // namespace rushlight::cpu
#endif
